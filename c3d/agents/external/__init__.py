"""External agents: the user's own classes, and other programs."""
