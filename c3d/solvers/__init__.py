"""Searches that need no network: alpha-beta, threat-space search and exact endgames."""
