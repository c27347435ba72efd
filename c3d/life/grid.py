"""Conway's Game of Life: another grid, and the same question of what lies past its edges."""

import re
import shutil
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from c3d.support.arrays import Array
from c3d.support.errors import C3DError, unknown
from c3d.support.files import read_text

Cells = set[tuple[int, int]]  # the (x, y) of live cells

MOST_CELLS = 4_000_000
_SIZE = (40, 20)
_AROUND = [(dx, dy) for dx in (-1, 0, 1) for dy in (-1, 0, 1) if dx or dy]


class Pattern(NamedTuple):
    cells: Cells
    size: tuple[int, int]  # as its file gives it, empty margins included


def parse_pattern(text: str) -> Pattern:
    """A pattern in the RLE format, or in plaintext."""
    rows = [row.rstrip() for row in text.rstrip().split("\n") if not row.lstrip().startswith("#")]
    # A line that starts with ! is a comment in plaintext, but the end of the pattern in RLE.
    kept = [row for row in rows if not row.lstrip().startswith("!")]
    body = "\n".join(kept)
    if not body.strip():
        raise C3DError("there is no pattern in it")
    if re.search(r"[=$!b\d]", body, re.IGNORECASE):
        return _parse_rle("\n".join(rows).lower())
    if stray := re.search(r"[^.oO*\n ]", body):
        raise C3DError(f"a plaintext pattern holds . and O, not {stray[0]!r}")
    cells = {(x, y) for y, row in enumerate(kept) for x, mark in enumerate(row) if mark in "oO*"}
    return Pattern(cells, (max(map(len, kept)), len(kept)))


def _parse_rle(body: str) -> Pattern:
    rule = re.search(r"rule\s*=\s*(\S+)", body)
    if rule and rule[1] not in ("b3/s23", "s23/b3", "23/3", "b3s23", "life"):
        raise C3DError(f"its rule is {rule[1].upper()}, and only Life's own, B3/S23, is played")
    runs = re.sub(r"\s", "", re.sub(r"^\s*x\s*=.*", "", body)).partition("!")[0]
    cells: Cells = set()
    x = y = 0
    for digits, tag in re.findall(r"([0-9]{0,9})(.)", runs):
        count = int(digits or 1)
        if tag not in "bo$":
            raise C3DError(f"an RLE pattern holds counts before b, o and $, not {digits + tag!r}")
        if tag == "o":
            if len(cells) + count > MOST_CELLS:
                raise C3DError(f"it is over the limit of {MOST_CELLS:,} cells")
            cells.update((x + i, y) for i in range(count))
        x, y = (0, y + count) if tag == "$" else (x + count, y)
    left, top, width, height = _bounds(cells)
    stated = re.match(r"\s*x\s*=\s*([0-9]{1,9})\s*,\s*y\s*=\s*([0-9]{1,9})", body)
    across, down = map(int, stated.groups()) if stated else (0, 0)
    return Pattern(cells, (max(across, left + width), max(down, top + height)))


def step_grid(grid: Array, wrap: bool) -> Array:
    padded = np.pad(grid.astype(np.uint8), 1, "wrap" if wrap else "constant")
    height, width = grid.shape
    near = sum(padded[1 + dy :, 1 + dx :][:height, :width] for dx, dy in _AROUND)
    return np.asarray((near == 3) | (grid & (near == 2)))


def step_unbounded(cells: Cells) -> Cells:
    near = Counter((x + dx, y + dy) for x, y in cells for dx, dy in _AROUND)
    return {cell for cell, count in near.items() if count == 3 or (count == 2 and cell in cells)}


def _bounds(cells: Cells) -> tuple[int, int, int, int]:
    """Left, top, width and height."""
    xs, ys = zip(*(cells or {(0, 0)}), strict=True)
    return min(xs), min(ys), max(xs) - min(xs) + 1, max(ys) - min(ys) + 1


def _to_grid(cells: Cells, left: int, top: int, width: int, height: int) -> Array:
    if width * height > MOST_CELLS:
        raise C3DError(f"a grid of {width}x{height} is over the limit of {MOST_CELLS:,} cells")
    grid = np.zeros((height, width), bool)
    for x, y in cells:
        if 0 <= x - left < width and 0 <= y - top < height:
            grid[y - top, x - left] = True
    return grid


def _read_size(size: str) -> tuple[int, int]:
    found = re.fullmatch(r"\s*([1-9][0-9]{0,8})\s*[xX×*]\s*([1-9][0-9]{0,8})\s*", size)
    if not found:
        raise C3DError(f"--size takes a width and a height, as in 40x20, not {size!r}")
    return int(found[1]), int(found[2])


def _load(pattern: str, size: tuple[int, int], seed: int | None) -> Pattern:
    if pattern.lower() == "random":
        soup = np.random.default_rng(seed).random(_to_grid(set(), 0, 0, *size).shape) < 0.3
        return Pattern({(x, y) for y, x in np.argwhere(soup).tolist()}, size)
    text = read_text(Path(pattern))
    try:
        return parse_pattern(text)
    except C3DError as error:
        raise C3DError(f"{pattern}: {error}") from None


def _frames(
    pattern: Pattern, steps: int, edges: str, size: tuple[int, int], every: bool
) -> Iterator[Array]:
    """The pattern starts in the middle. The last frame of an unbounded grid shows all of it."""
    cells, (width, height) = pattern
    window = (-((size[0] - width) // 2), -((size[1] - height) // 2), *size)
    if edges == "none":
        for _ in range(steps):
            if every:
                yield _to_grid(cells, *window)
            cells = step_unbounded(cells)
        yield _to_grid(cells, *(window if every else _bounds(cells)))
        return
    if width > size[0] or height > size[1]:
        raise C3DError(f"the pattern is {width}x{height}, which does not fit {size[0]}x{size[1]}")
    grid = _to_grid(cells, *window)
    for _ in range(steps):
        if every:
            yield grid
        grid = step_grid(grid, edges == "wrap")
    yield grid


def plaintext(grid: Array) -> str:
    return "\n".join("".join(row) for row in np.where(grid, "O", "."))


def run(pattern: str, steps: int, edges: str, size: str | None, seed: int | None) -> None:
    if (edges := edges.lower()) not in ("wrap", "dead", "none"):
        raise unknown("kind of edges", edges, ("wrap", "dead", "none"))
    width, height = _read_size(size) if size else _SIZE
    start = _load(pattern, (width, height), seed)
    if size is None:
        width, height = max(width, start.size[0]), max(height, start.size[1])
    animate = sys.stdout.isatty()
    for generation, grid in enumerate(_frames(start, steps, edges, (width, height), animate)):
        if animate:
            columns, rows = shutil.get_terminal_size()
            shown = (
                plaintext(grid[: rows - 2, : columns // 2]).replace(".", "  ").replace("O", "██")
            )
            print(f"\x1b[H\x1b[J{shown}\ngeneration {generation}", flush=True)
            time.sleep(0.05)
        else:
            print(plaintext(grid))
