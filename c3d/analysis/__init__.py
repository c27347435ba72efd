"""Analysing a position, and reviewing a game."""
