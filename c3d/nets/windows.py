"""How a pattern network sees a board: in small windows of cells, and as each cell's neighbours.

A window's pattern is its stones, read as a number in base 3. Windows of one shape share a table,
wherever they lie, and so do shapes that a symmetry of the game turns into each other.
"""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from c3d.games.base import Game
from c3d.games.symmetry import cell_numbers, coordinates
from c3d.utils.arrays import Array

_RUN = 4  # the cells of a straight window, where the game names no groups
_LONGEST = 6  # a longer group is read in overlapping windows...
_MOST_ROWS = 12_000  # ...which are made shorter while the tables have more rows than this
_MOST_SYMMETRIES = 48  # that are tried for sharing tables

Cells = tuple[int, ...]


class Windows(NamedTuple):
    """As kernels take them. An entry is one cell of one window, and a link one of a neighbour."""

    starts: Array  # [windows + 1] where each window's entries are
    cells: Array  # [entries]
    tables: Array  # [windows] its table's first row. A pattern has a row for each cell.
    link_starts: Array  # [cells + 1] where the links are by which each cell hears the others...
    senders: Array  # [links] ...with which it shares a window
    offsets: Array  # [links] a number for each way that two such cells can lie
    rows: int  # of all the tables
    offset_count: int


def _placed(game: Game, shape: Array) -> list[Cells]:
    """The cells of a shape, `[cells, 3]`, at each place where it fits."""
    points = coordinates(game.shape)[:, None] + shape
    fits = ((points >= 0) & (points < game.shape)).all(axis=(1, 2))
    return list(map(tuple, cell_numbers(game.shape, points[fits]).tolist()))


def _groups(game: Game) -> Iterator[Cells]:
    """The game's own or else short straight runs, and in any case the squares of 2 by 2."""
    if groups := game.groups:
        yield from groups
    else:
        run = np.arange(min(_RUN, max(game.shape)))[:, None]
        for direction in itertools.product((-1, 0, 1), repeat=3):
            yield from _placed(game, run * direction) if direction > (0, 0, 0) else ()
    for a, b in itertools.combinations(np.eye(3, dtype=int), 2):
        yield from _placed(game, np.array([0 * a, a, b, a + b]))


def _shaped(game: Game, window: Sequence[int]) -> tuple[bytes, Cells]:
    """A name for the window's shape, and its cells in the order in which that shape is read."""
    cells, images = np.array(window), game.symmetries.entries[:_MOST_SYMMETRIES, window]
    orders = images.argsort(axis=1)
    points = coordinates(game.shape)[np.take_along_axis(images, orders, 1)]
    shapes = [(x - x[0]).astype(">i2").tobytes() for x in points]
    first = shapes.index(min(shapes))
    return shapes[first], tuple(cells[orders[first]].tolist())


def _by_shape(game: Game, longest: int) -> dict[bytes, list[Cells]]:
    pieces = {
        tuple(sorted(group[start : start + longest])): None
        for group in _groups(game)
        for start in range(max(len(group) - longest + 1, 1))
    }
    found: dict[bytes, list[Cells]] = {}
    for shape, cells in (_shaped(game, piece) for piece in pieces):
        found.setdefault(shape, []).append(cells)
    return found


def _table_size(windows: list[Cells]) -> int:
    """A row for each cell of each pattern."""
    return int(3 ** len(windows[0]) * len(windows[0]))


@functools.cache
def _windows_by_shape(game: Game) -> dict[bytes, list[Cells]]:
    for longest in range(_LONGEST, 1, -1):
        found = _by_shape(game, longest)
        if sum(map(_table_size, found.values())) <= _MOST_ROWS:
            break
    return found


def table_rows(game: Game) -> dict[bytes, range]:
    """The rows of each shape's table, by the shape's name, which is the same on any board."""
    by_shape = _windows_by_shape(game)
    ends = itertools.pairwise(itertools.accumulate(map(_table_size, by_shape.values()), initial=0))
    return {shape: range(*span) for shape, span in zip(by_shape, ends, strict=True)}


def neighbour_offsets(game: Game) -> list[tuple[int, ...]]:
    """For each number in `Windows.offsets`, the way from a cell to such a neighbour."""
    windows, points = windows_of(game), coordinates(game.shape)
    receivers = np.repeat(np.arange(game.cells), np.diff(windows.link_starts))
    first_links = np.unique(windows.offsets, return_index=True)[1]
    return list(map(tuple, (points[windows.senders] - points[receivers])[first_links].tolist()))


@functools.cache
def windows_of(game: Game) -> Windows:
    alike, rows = list(_windows_by_shape(game).values()), table_rows(game).values()
    windows = [window for some in alike for window in some]
    tables = np.repeat([x.start for x in rows], list(map(len, alike)))
    pairs = sorted({pair for window in windows for pair in itertools.permutations(window, 2)})
    receivers, senders = np.array(pairs, int).reshape(-1, 2).T
    ways = coordinates(game.shape)[senders] - coordinates(game.shape)[receivers]
    distinct, offsets = np.unique(ways, axis=0, return_inverse=True)
    arrays = (
        np.cumsum([0, *map(len, windows)]),
        np.concatenate(windows),
        tables,
        np.searchsorted(receivers, np.arange(game.cells + 1)),
        senders,
        offsets.ravel(),
    )
    return Windows._make(
        [*(x.astype(np.uint32) for x in arrays), sum(map(len, rows)), len(distinct)]
    )
