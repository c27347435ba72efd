"""Conway's Game of Life, on a grid whose edges wrap around, are dead, or do not exist."""
