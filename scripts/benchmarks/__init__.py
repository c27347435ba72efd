"""The sections of `benchmark.py`. Each has a `measure()` that returns figures by name."""
