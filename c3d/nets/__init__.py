"""The networks, their input features, and the files that hold them."""
