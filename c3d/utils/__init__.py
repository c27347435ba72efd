"""General utilities that know nothing about games: errors, limits, files, parsing and threads."""
