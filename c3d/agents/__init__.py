"""Agents, which choose moves and label positions for training, and the specs that name them."""
