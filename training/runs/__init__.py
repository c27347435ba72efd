"""A run's folder, its saved states, and resuming from them."""
