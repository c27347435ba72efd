"""Conway's Game of Life: another grid, and the same question of what lies past its edges."""
