"""Patterns, and the files that people keep them in."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from c3d.support import limits
from c3d.support.errors import C3DError, blaming
from c3d.support.text import read_text

Cells = set[tuple[int, int]]  # the (x, y) of live cells

_SOUP_DENSITY = 0.3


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
            if len(cells) + count > limits.LIFE_CELLS:
                raise C3DError(f"it is over the limit of {limits.LIFE_CELLS:,} cells")
            cells.update((x + i, y) for i in range(count))
        x, y = (0, y + count) if tag == "$" else (x + count, y)
    left, top, width, height = bounds(cells)
    stated = re.match(r"\s*x\s*=\s*([0-9]{1,9})\s*,\s*y\s*=\s*([0-9]{1,9})", body)
    across, down = map(int, stated.groups()) if stated else (0, 0)
    return Pattern(cells, (max(across, left + width), max(down, top + height)))


def bounds(cells: Cells) -> tuple[int, int, int, int]:
    """Left, top, width and height."""
    xs, ys = zip(*(cells or {(0, 0)}), strict=True)
    return min(xs), min(ys), max(xs) - min(xs) + 1, max(ys) - min(ys) + 1


def check_size(width: int, height: int) -> None:
    if width * height > limits.LIFE_CELLS:
        raise C3DError(
            f"a grid of {width}x{height} is over the limit of {limits.LIFE_CELLS:,} cells"
        )


def load_pattern(name: str, size: tuple[int, int], seed: int | None) -> Pattern:
    """A file's pattern or, for `random`, a soup of this size."""
    if name.lower() == "random":
        check_size(*size)
        soup = np.random.default_rng(seed).random(size[::-1]) < _SOUP_DENSITY
        return Pattern({(x, y) for y, x in np.argwhere(soup).tolist()}, size)
    text = read_text(Path(name))
    with blaming(name):
        return parse_pattern(text)
