"""How a pattern network divides a board into windows, and which cells are neighbours.

A *window* is a small set of cells, such as four in a row or a square of 2 by 2. Its *pattern* is
its stones, read as a number in base 3, which indexes a table of learned vectors. Windows of one
shape share a table wherever they lie, and so do shapes that a symmetry of the game turns into each
other. Two cells are *neighbours* if they share a window.
"""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from c3d.games.base import Game
from c3d.games.symmetry import cell_numbers, coordinates
from c3d.utils.arrays import Array

_STRAIGHT_CELLS = 4  # the length of a straight window, in a game that names no groups
_LONGEST = 6  # a group with more cells than this is split into overlapping windows
_MOST_ROWS = 12_000  # windows are made shorter until the tables have at most this many rows
_MOST_SYMMETRIES = 48  # only this many are tried when looking for shapes that can share a table

Cells = tuple[int, ...]


class Windows(NamedTuple):
    """A game's windows and neighbours, as flat arrays for the kernels.

    An *entry* is one cell of one window. A *link* joins a cell to one of its neighbours.
    """

    starts: Array  # [windows + 1] where each window's entries start
    cells: Array  # [entries] the cell of each entry
    tables: Array  # [windows] the first row of each one's table
    link_starts: Array  # [cells + 1] where each cell's links start
    senders: Array  # [links] the neighbour whose vector the cell receives
    offsets: Array  # [links] a number for the (x, y, z) offset from the cell to that neighbour
    rows: int  # the total over all the tables
    offset_count: int


def _placed(game: Game, shape: Array) -> list[Cells]:
    """The cells that a shape covers at each place where it fits. `shape` is `[cells, 3]`."""
    points = coordinates(game.shape)[:, None] + shape
    fits = ((points >= 0) & (points < game.shape)).all(axis=(1, 2))
    return list(map(tuple, cell_numbers(game.shape, points[fits]).tolist()))


def _groups(game: Game) -> Iterator[Cells]:
    """The game's own groups, or short straight rows if it has none, and then all 2x2 squares."""
    if groups := game.groups:
        yield from groups
    else:
        steps = np.arange(min(_STRAIGHT_CELLS, max(game.shape)))[:, None]
        for direction in itertools.product((-1, 0, 1), repeat=3):
            yield from _placed(game, steps * direction) if direction > (0, 0, 0) else ()
    for a, b in itertools.combinations(np.eye(3, dtype=int), 2):
        yield from _placed(game, np.array([0 * a, a, b, a + b]))


def _shaped(game: Game, window: Sequence[int]) -> tuple[bytes, Cells]:
    """A key for the window's shape, and its cells in the order in which the pattern reads them.

    The key is the smallest over the game's symmetries, so symmetric windows get the same one.
    """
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
    """The number of rows in one shape's table: a row for each cell of each pattern."""
    return int(3 ** len(windows[0]) * len(windows[0]))


@functools.cache
def _windows_by_shape(game: Game) -> dict[bytes, list[Cells]]:
    for longest in range(_LONGEST, 1, -1):
        found = _by_shape(game, longest)
        if sum(map(_table_size, found.values())) <= _MOST_ROWS:
            break
    return found


def table_rows(game: Game) -> dict[bytes, range]:
    """The rows of each shape's table, by the shape's key, which is the same on any board."""
    by_shape = _windows_by_shape(game)
    ends = itertools.pairwise(itertools.accumulate(map(_table_size, by_shape.values()), initial=0))
    return {shape: range(*span) for shape, span in zip(by_shape, ends, strict=True)}


def neighbour_offsets(game: Game) -> list[tuple[int, ...]]:
    """The (x, y, z) offset that each number in `Windows.offsets` stands for."""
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
    displacements = coordinates(game.shape)[senders] - coordinates(game.shape)[receivers]
    distinct, offsets = np.unique(displacements, axis=0, return_inverse=True)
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
