"""The rules, the batch engine, and positions as text."""
