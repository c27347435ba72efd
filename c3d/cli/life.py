"""`c3d life`: running Conway's Game of Life in the terminal."""

import re
import shutil
import sys
import time

import numpy as np

from c3d.life.grid import frames
from c3d.life.patterns import load_pattern
from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError, unknown

_SIZE = (40, 20)
_EDGES = ("wrap", "dead", "none")


def _read_size(size: str) -> tuple[int, int]:
    found = re.fullmatch(r"\s*([1-9][0-9]{0,8})\s*[xX×*]\s*([1-9][0-9]{0,8})\s*", size)
    if not found:
        raise C3DError(f"--size takes a width and a height, as in 40x20, not {size!r}")
    return int(found[1]), int(found[2])


def plaintext(grid: Array) -> str:
    return "\n".join("".join(row) for row in np.where(grid, "O", "."))


def run(pattern: str, steps: int, edges: str | None, size: str | None, seed: int | None) -> None:
    """`edges` and `size`, if given, override the grid that the pattern's file specifies."""
    width, height = _read_size(size) if size else _SIZE
    start = load_pattern(pattern, (width, height), seed)
    edges = (edges or (start.grid.edges if start.grid else "wrap")).lower()
    if edges not in _EDGES:
        raise unknown("kind of edges", edges, _EDGES)
    if size is None:
        roomy = max(width, start.size[0]), max(height, start.size[1])
        width, height = start.grid.size if start.grid else roomy
    animate = sys.stdout.isatty()
    for generation, grid in enumerate(frames(start, steps, edges, (width, height), animate)):
        if animate:
            columns, rows = shutil.get_terminal_size()
            shown = (
                plaintext(grid[: rows - 2, : columns // 2]).replace(".", "  ").replace("O", "██")
            )
            print(f"\x1b[H\x1b[J{shown}\ngeneration {generation}", flush=True)
            time.sleep(0.05)
        else:
            print(plaintext(grid))
