"""Patterns, and the files that people keep them in: RLE, plaintext, Life 1.05 and Life 1.06."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from c3d.utils import limits
from c3d.utils.errors import C3DError, error_prefix
from c3d.utils.files import read_text

Cells = set[tuple[int, int]]  # the (x, y) of live cells

_SOUP_DENSITY = 0.3
_LIFE_RULES = ("b3/s23", "s23/b3", "23/3", "b3s23", "life")
_EDGES = {"t": "wrap", "p": "dead"}  # torus and plane
_POINT = r"([-+]?[0-9]{1,9})[\s,]+([-+]?[0-9]{1,9})"
_LIVE = "oxy"


class Grid(NamedTuple):
    edges: str
    size: tuple[int, int]


class Pattern(NamedTuple):
    cells: Cells
    size: tuple[int, int]  # as its file gives it, empty margins included
    grid: Grid | None = None  # if the file's rule specifies one, as in B3/S23:T8,8


def parse_pattern(text: str) -> Pattern:
    rows = [row.rstrip() for row in text.rstrip().lower().split("\n")]
    # A line that starts with ! is a comment in plaintext, but the end of the pattern in RLE.
    drawn = [row for row in rows if not row.lstrip().startswith(("#", "!"))]
    body = "\n".join(drawn)
    if not body.strip():
        raise C3DError("there is no pattern in it")
    is_list = rows[0].startswith("#life 1.06")
    is_rle = not is_list and re.search(r"[=$!b\d]", body)
    if is_rle:
        rows = _up_to_the_end(rows)
    grid = _read_rule(rows)
    if is_list:
        return _from_corner(_parse_list(drawn), grid)
    if is_rle:
        return _parse_rle([row for row in rows if not row.lstrip().startswith("#")], grid)
    if stray := re.search(rf"[^.*\n {_LIVE}]", body):
        raise C3DError(f"a plaintext pattern holds . and O, not {stray[0].upper()!r}")
    if any(re.match(r"\s*#p\s", row) for row in rows):
        return _from_corner(_parse_blocks(rows), grid)
    return Pattern(_drawn_cells(drawn, 0, 0), (max(map(len, drawn)), len(drawn)), grid)


def _up_to_the_end(rows: list[str]) -> list[str]:
    """Whatever follows the ! that ends an RLE pattern is a comment."""
    for index, row in enumerate(rows):
        if "!" in row and not row.lstrip().startswith("#"):
            return [*rows[:index], row.partition("!")[0]]
    return rows


def _read_rule(rows: list[str]) -> Grid | None:
    """Check the rule, from a header or a `#r` line; return the grid that it names."""
    grid = None
    for row in rows:
        found = re.match(r"\s*(?:#r\s|(?:x\s*=.*)?rule\s*=)(.*)", row)
        # `#R` followed by two numbers gives the position of the pattern's corner, not a rule.
        if not found or re.fullmatch(_POINT, found[1].strip()):
            continue
        rule, bounded, topology = re.sub(r"\s", "", found[1]).partition(":")
        if rule not in _LIFE_RULES:
            raise C3DError(f"its rule is {rule.upper()}, and only Life's own, B3/S23, is played")
        if bounded:
            shape = re.fullmatch(r"([tp])([1-9][0-9]{0,8})(?:,([1-9][0-9]{0,8}))?", topology)
            if not shape:
                raise C3DError(
                    f"its grid is :{topology.upper()}, and only a torus or a plane with both sizes "
                    "is played, as in :T8,8 and :P8,8"
                )
            grid = Grid(_EDGES[shape[1]], (int(shape[2]), int(shape[3] or shape[2])))
    return grid


def _drawn_cells(rows: list[str], left: int, top: int) -> Cells:
    marks = ((x, y, mark) for y, row in enumerate(rows) for x, mark in enumerate(row))
    return {(left + x, top + y) for x, y, mark in marks if mark in _LIVE + "*"}


def _parse_blocks(rows: list[str]) -> Cells:
    """Life 1.05: each `#P` line gives the top left corner of the rows that follow it."""
    cells: Cells = set()
    x = y = 0
    for row in rows:
        if block := re.match(r"\s*#p\s(.*)", row):
            if not (corner := re.fullmatch(_POINT, block[1].strip())):
                raise C3DError(f"#P takes two whole numbers, not {block[1].strip()[:40]!r}")
            x, y = int(corner[1]), int(corner[2])
        elif not row.lstrip().startswith(("#", "!")):
            cells |= _drawn_cells([row], x, y)
            y += 1
    return cells


def _parse_list(rows: list[str]) -> Cells:
    """Life 1.06: a line for each live cell."""
    cells = set()
    for row in filter(None, rows):
        if not (point := re.fullmatch(_POINT, row.strip())):
            raise C3DError(f"a line of Life 1.06 holds two whole numbers, not {row[:40]!r}")
        cells.add((int(point[1]), int(point[2])))
    return cells


def _from_corner(cells: Cells, grid: Grid | None) -> Pattern:
    left, top, width, height = bounds(cells)
    return Pattern({(x - left, y - top) for x, y in cells}, (width, height), grid)


def _parse_rle(rows: list[str], grid: Grid | None) -> Pattern:
    body = "\n".join(rows)
    runs = re.sub(r"\s", "", re.sub(r"^\s*x\s*=.*", "", body))
    cells: Cells = set()
    x = y = 0
    for digits, tag in re.findall(r"([0-9]{0,9})(.)", runs):
        count = int(digits or 1)
        if tag not in "b$" + _LIVE:
            raise C3DError(f"an RLE pattern holds counts before b, o and $, not {digits + tag!r}")
        if tag in _LIVE:
            if len(cells) + count > limits.LIFE_CELLS:
                raise C3DError(f"it is over the limit of {limits.LIFE_CELLS:,} cells")
            cells.update((x + i, y) for i in range(count))
        x, y = (0, y + count) if tag == "$" else (x + count, y)
    left, top, width, height = bounds(cells)
    stated = re.match(r"\s*x\s*=\s*([0-9]{1,9})\s*,\s*y\s*=\s*([0-9]{1,9})", body)
    across, down = map(int, stated.groups()) if stated else (0, 0)
    return Pattern(cells, (max(across, left + width), max(down, top + height)), grid)


def bounds(cells: Cells) -> tuple[int, int, int, int]:
    """The bounding box of the cells: its left, top, width and height."""
    xs, ys = zip(*(cells or {(0, 0)}), strict=True)
    return min(xs), min(ys), max(xs) - min(xs) + 1, max(ys) - min(ys) + 1


def check_size(width: int, height: int) -> None:
    if width * height > limits.LIFE_CELLS:
        raise C3DError(
            f"a grid of {width}x{height} is over the limit of {limits.LIFE_CELLS:,} cells"
        )


def load_pattern(name: str, size: tuple[int, int], seed: int | None) -> Pattern:
    """Read the pattern in a file or, for the name `random`, fill a grid of this size at random."""
    if name.lower() == "random":
        check_size(*size)
        soup = np.random.default_rng(seed).random(size[::-1]) < _SOUP_DENSITY
        return Pattern({(x, y) for y, x in np.argwhere(soup).tolist()}, size)
    text = read_text(Path(name))
    with error_prefix(name):
        return parse_pattern(text)
