"""The rules of a line game, and its table of lines.

A line is a row of `connect` cells that a player tries to fill. The engine, the solvers and
`linenet` know a line game only through this table, so they work on a board of any shape.
"""

import functools
import itertools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from c3d.games.symmetry import Shape, cell_numbers, coordinates, symmetry_group
from c3d.jit.compiler import inline
from c3d.utils import limits
from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError, unknown


@dataclass(frozen=True)
class LineRules:
    """A board, a line length and a way to win. Under gravity, stones fall toward the highest z."""

    shape: Shape = (4, 4, 4)
    connect: int = 4
    win: str = "points"  # "points": the most lines on the full board win; "first": the first line
    gravity: bool = False
    wrap: bool = False

    def __post_init__(self) -> None:
        if min(self.shape) < 1:
            raise C3DError(f"a board needs three sizes of 1 or more, not {self.shape}")
        if self.cells > limits.CELLS:
            raise C3DError(f"a board of {self.cells:,} cells is over the limit of {limits.CELLS}")
        if not 2 <= self.connect <= max(self.shape):
            raise C3DError(
                f"connect must be from 2 to the board's longest side ({max(self.shape)}), "
                f"not {self.connect}"
            )
        if self.win not in ("points", "first"):
            raise unknown("way to win", self.win, ("points", "first"))

    @property
    def cells(self) -> int:
        return math.prod(self.shape)

    @property
    def first_line_wins(self) -> bool:
        return self.win == "first"

    @property
    def counts_points(self) -> bool:
        return self.win == "points"

    @property
    def drop(self) -> int:
        """The offset from a cell to the cell beneath it, or 0 if there is no gravity."""
        return self.shape[0] * self.shape[1] if self.gravity else 0

    @property
    def columns(self) -> int:
        """The number of columns, each of which has at most one legal move.

        Without gravity, each cell counts as a column of its own.
        """
        return self.drop or self.cells


class LineTable(NamedTuple):
    """The lines as kernels take them. Unsigned entries spare Numba a test for negative indices."""

    lines: Array  # [lines, connect] the cells of each line, in order along it
    through: Array  # [cells, most] the lines through each cell, padded with 0
    degree: Array  # [cells] the number of lines through each cell
    drop: int
    columns: int
    first_line_wins: bool


def _find_lines(rules: LineRules) -> Array:
    wraps = np.array([rules.wrap, rules.wrap, rules.wrap and not rules.gravity])
    steps = np.arange(rules.connect)[:, None]
    found: dict[frozenset[int], list[int]] = {}
    for direction in itertools.product((-1, 0, 1), repeat=3):
        if direction <= (0, 0, 0):  # each line once, not also backwards
            continue
        segments = coordinates(rules.shape)[:, None] + steps * direction
        segments = np.where(wraps, segments % rules.shape, segments)
        inside = ((segments >= 0) & (segments < rules.shape)).all(axis=(1, 2))
        for line in cell_numbers(rules.shape, segments[inside]).tolist():
            if len(set(line)) == rules.connect:  # wrapping around a short axis can repeat a cell
                found.setdefault(frozenset(line), line)
    return np.array(list(found.values()), np.uint16)


@functools.cache
def line_table(rules: LineRules) -> LineTable:
    lines = _find_lines(rules)
    degree = np.bincount(lines.ravel(), minlength=rules.cells).astype(np.uint16)
    through = np.zeros((rules.cells, degree.max()), np.uint16)
    for cell in range(rules.cells):
        through[cell, : degree[cell]] = np.flatnonzero((lines == cell).any(axis=1))
    return LineTable(lines, through, degree, rules.drop, rules.columns, rules.first_line_wins)


@functools.cache
def line_directions(rules: LineRules) -> Array:
    """`[lines]` each line's direction, as a number from 0. Parallel lines have the same number."""
    first, second = coordinates(rules.shape)[line_table(rules).lines.T[:2]]
    _, numbers = np.unique((second - first) % rules.shape, axis=0, return_inverse=True)
    return numbers.ravel().astype(np.uint16)


@functools.cache
def parallel_lines(rules: LineRules) -> Array:
    """`[cells, directions, most]` the lines through each cell, padded with the number of lines."""
    table, directions = line_table(rules), line_directions(rules)
    found = np.full((rules.cells, directions.max() + 1, rules.connect), len(table.lines))
    counts = np.zeros(found.shape[:2], int)
    for line, (cells, direction) in enumerate(zip(table.lines, directions, strict=True)):
        found[cells, direction, counts[cells, direction]] = line
        counts[cells, direction] += 1
    return found[..., : counts.max()]


@functools.cache
def incidence(rules: LineRules) -> Array:
    """`[lines, cells]` 1 where a line holds a cell."""
    lines = line_table(rules).lines
    holds = np.zeros((len(lines), rules.cells), np.float32)
    np.put_along_axis(holds, lines, 1, axis=1)
    return holds


class LineCounts(NamedTuple):
    own: Array  # [..., lines] how many cells of each line hold 1
    other: Array  # [..., lines] how many hold -1


def line_counts(rules: LineRules, boards: Array) -> LineCounts:
    stones = boards[..., line_table(rules).lines]
    return LineCounts((stones == 1).sum(axis=-1), (stones == -1).sum(axis=-1))


def margin(rules: LineRules, board: Array) -> int:
    """The number of lines that are full of 1s, minus the number that are full of -1s."""
    own, other = line_counts(rules, board)
    return int((own == rules.connect).sum() - (other == rules.connect).sum())


def legal_cells(rules: LineRules, boards: Array) -> Array:
    """`[..., cells]` the cells that are empty and, under gravity, supported."""
    legal: Array = boards == 0
    if rules.drop:
        legal[..., : -rules.drop] &= boards[..., rules.drop :] != 0
    return legal


def after_each(board: Array, cells: list[int]) -> Array:
    """`[moves, cells]` the board after a move at each of `cells`, as the next mover sees it."""
    boards = np.tile(-board, (len(cells), 1))
    boards[np.arange(len(cells)), cells] = -1
    return boards


def completing_cells(rules: LineRules, board: Array) -> Array:
    """`[cells]` the legal moves that complete a line for the side whose stones are 1."""
    own, other = line_counts(rules, board)
    lacks_one = (own == rules.connect - 1) & (other == 0)
    return np.asarray(legal_cells(rules, board) & (lacks_one @ incidence(rules) > 0))


@inline
def is_legal(board: Array, drop: int, cell: int) -> bool:
    """`legal_cells` for one cell, inside a kernel."""
    return bool(board[cell] == 0 and (drop == 0 or cell + drop >= len(board) or board[cell + drop]))


@inline
def landing(table: LineTable, board: Array, column: int) -> int:
    """The column's playable cell, or a negative number if it is full.

    Counting the empty cells is faster than stopping at the first stone, which takes a branch.
    """
    empties, cell = 0, column
    while cell < len(board):
        empties += board[np.uint64(cell)] == 0
        cell += table.columns
    return column + (empties - 1) * table.columns


def keeps_lines(rules: LineRules, permutation: Array) -> bool:
    """Whether a permutation of the cells maps lines to lines, and leaves gravity unchanged."""
    if rules.gravity and rules.shape[2] > 1:
        resting, support = permutation[: -rules.drop], permutation[rules.drop :]
        if (resting + rules.drop != support).any():
            return False
    lines = line_table(rules).lines
    return set(map(frozenset, lines.tolist())) == set(map(frozenset, permutation[lines].tolist()))


@functools.cache
def line_symmetries(rules: LineRules) -> Array:
    """`[symmetries, cells]` the permutations that preserve the rules, with the identity first."""
    return symmetry_group(rules.shape, functools.partial(keeps_lines, rules))
