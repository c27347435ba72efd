"""Tools for experiments: sweeping settings, comparing runs, and making datasets."""
