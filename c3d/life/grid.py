"""Stepping a pattern, on a grid with edges or on an unbounded one."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from c3d.life.patterns import Cells, Pattern, bounds, check_size
from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError

_AROUND = [(dx, dy) for dx in (-1, 0, 1) for dy in (-1, 0, 1) if dx or dy]


def step_grid(grid: Array, wrap: bool) -> Array:
    padded = np.pad(grid.astype(np.uint8), 1, "wrap" if wrap else "constant")
    height, width = grid.shape
    near = sum(padded[1 + dy :, 1 + dx :][:height, :width] for dx, dy in _AROUND)
    return np.asarray((near == 3) | (grid & (near == 2)))


def step_unbounded(cells: Cells) -> Cells:
    near = Counter((x + dx, y + dy) for x, y in cells for dx, dy in _AROUND)
    return {cell for cell, count in near.items() if count == 3 or (count == 2 and cell in cells)}


def _to_grid(cells: Cells, left: int, top: int, width: int, height: int) -> Array:
    check_size(width, height)
    grid = np.zeros((height, width), bool)
    for x, y in cells:
        if 0 <= x - left < width and 0 <= y - top < height:
            grid[y - top, x - left] = True
    return grid


def frames(
    pattern: Pattern, steps: int, edges: str, size: tuple[int, int], every: bool
) -> Iterator[Array]:
    """Yield the grid after `steps` generations or, with `every`, each generation from the start.

    The pattern starts in the middle of a grid of this `size`. With no edges, that grid is only a
    window, and without `every` the one frame is instead fitted to the live cells.
    """
    cells, (width, height) = pattern.cells, pattern.size
    window = (-((size[0] - width) // 2), -((size[1] - height) // 2), *size)
    if edges == "none":
        for _ in range(steps):
            if every:
                yield _to_grid(cells, *window)
            cells = step_unbounded(cells)
        yield _to_grid(cells, *(window if every else bounds(cells)))
        return
    if width > size[0] or height > size[1]:
        raise C3DError(f"the pattern is {width}x{height}, which does not fit {size[0]}x{size[1]}")
    grid = _to_grid(cells, *window)
    for _ in range(steps):
        if every:
            yield grid
        grid = step_grid(grid, edges == "wrap")
    yield grid
