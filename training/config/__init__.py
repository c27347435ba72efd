"""What a config may say, its file, and the checks before a run."""
