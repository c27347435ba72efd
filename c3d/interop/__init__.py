"""Adapters that let other tools use c3d's games, networks and agents."""
