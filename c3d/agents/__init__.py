"""Everything that picks moves, and the specs that name them."""
