"""The table of lines, which is all that the kernels know of a game's geometry."""

import functools
import itertools
from typing import NamedTuple

import numpy as np

from c3d.games.line_game import Game
from c3d.jit.compiler import inline
from c3d.utils.arrays import Array


class LineTable(NamedTuple):
    """A game as kernels take it. Unsigned entries spare Numba a test for negative indices."""

    lines: Array  # [lines, connect] the cells of each line, in order along it
    through: Array  # [cells, most] the lines through each cell...
    degree: Array  # [cells] ...and how many there are
    drop: int
    columns: int
    first_line_wins: bool


@functools.cache
def coordinates(game: Game) -> Array:
    """`[cells, 3]` the x, y and z of each cell, from 0."""
    return np.stack(np.unravel_index(np.arange(game.cells), game.shape, order="F"), axis=1)


def cell_numbers(game: Game, points: Array) -> Array:
    """The inverse of `coordinates`, over the last axis."""
    nx, ny, _ = game.shape
    return np.asarray(points @ np.array([1, nx, nx * ny]))


def _find_lines(game: Game) -> Array:
    wraps = np.array([game.wrap, game.wrap, game.wrap and not game.gravity])
    steps = np.arange(game.connect)[:, None]
    found: dict[frozenset[int], list[int]] = {}
    for direction in itertools.product((-1, 0, 1), repeat=3):
        if direction <= (0, 0, 0):  # each line once, not also backwards
            continue
        runs = coordinates(game)[:, None] + steps * direction
        runs = np.where(wraps, runs % game.shape, runs)
        inside = ((runs >= 0) & (runs < game.shape)).all(axis=(1, 2))
        for line in cell_numbers(game, runs[inside]).tolist():
            if len(set(line)) == game.connect:  # a short axis wraps onto the line itself
                found.setdefault(frozenset(line), line)
    return np.array(list(found.values()), np.uint16)


@functools.singledispatch
@functools.cache
def line_table(game: Game) -> LineTable:
    lines = _find_lines(game)
    degree = np.bincount(lines.ravel(), minlength=game.cells).astype(np.uint16)
    through = np.zeros((game.cells, degree.max()), np.uint16)
    for cell in range(game.cells):
        through[cell, : degree[cell]] = np.flatnonzero((lines == cell).any(axis=1))
    return LineTable(lines, through, degree, game.drop, game.columns, game.first_line_wins)


@functools.cache
def line_directions(game: Game) -> Array:
    """`[lines]` a number from 0 for each, which parallel lines share."""
    first, second = coordinates(game)[line_table(game).lines.T[:2]]
    _, numbers = np.unique((second - first) % game.shape, axis=0, return_inverse=True)
    return numbers.ravel().astype(np.uint16)


@functools.cache
def parallel_lines(game: Game) -> Array:
    """`[cells, directions, most]` the lines through each cell, padded with the number of lines."""
    table, directions = line_table(game), line_directions(game)
    found = np.full((game.cells, directions.max() + 1, game.connect), len(table.lines))
    counts = np.zeros(found.shape[:2], int)
    for line, (cells, direction) in enumerate(zip(table.lines, directions, strict=True)):
        found[cells, direction, counts[cells, direction]] = line
        counts[cells, direction] += 1
    return found[..., : counts.max()]


@functools.singledispatch
def groups_of(game: Game) -> list[tuple[int, ...]]:
    """The cells that matter together."""
    return list(map(tuple, line_table(game).lines.tolist()))


@functools.cache
def incidence(game: Game) -> Array:
    """`[lines, cells]` 1 where a line holds a cell."""
    lines = line_table(game).lines
    holds = np.zeros((len(lines), game.cells), np.float32)
    np.put_along_axis(holds, lines, 1, axis=1)
    return holds


class LineCounts(NamedTuple):
    own: Array  # [..., lines] the stones in each line that are 1...
    other: Array  # ...and those that are -1


def line_counts(game: Game, boards: Array) -> LineCounts:
    stones = boards[..., line_table(game).lines]
    return LineCounts((stones == 1).sum(axis=-1), (stones == -1).sum(axis=-1))


def margin(game: Game, board: Array) -> int:
    """The complete lines of the stones that are 1, less those of the stones that are -1."""
    own, other = line_counts(game, board)
    return int((own == game.connect).sum() - (other == game.connect).sum())


@functools.singledispatch
def legal_cells(game: Game, boards: Array) -> Array:
    """`[..., cells]` the cells that are empty and, under gravity, supported."""
    legal: Array = boards == 0
    if game.drop:
        legal[..., : -game.drop] &= boards[..., game.drop :] != 0
    return legal


def completing_cells(game: Game, board: Array) -> Array:
    """`[cells]` where a stone of 1 can now be played to complete a line."""
    own, other = line_counts(game, board)
    lacks_one = (own == game.connect - 1) & (other == 0)
    return np.asarray(legal_cells(game, board) & (lacks_one @ incidence(game) > 0))


@inline
def is_legal(board: Array, drop: int, cell: int) -> bool:
    """`legal_cells` for one cell, inside a kernel."""
    return bool(board[cell] == 0 and (drop == 0 or cell + drop >= len(board) or board[cell + drop]))
