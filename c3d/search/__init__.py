"""Compiled searches: alpha-beta, forcing sequences, exact endgames and Gumbel tree search."""
