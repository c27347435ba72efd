"""The games and networks in the forms that other tools take."""
