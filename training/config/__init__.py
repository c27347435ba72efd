"""A run's config: its keys and their validation (`keys.py`), and its TOML file (`file.py`)."""
