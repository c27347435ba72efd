"""Measuring checkpoints: the gauntlet, the gate and held-out positions."""
