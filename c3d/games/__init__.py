"""The games: their rules, the engines that play them, and text for positions and records."""
