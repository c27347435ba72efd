"""Bitboards for a first-line game under gravity: each set of cells is the bits of a 64-bit word.

The last cell is bit 0, so shifting left by `drop` moves each stone one cell up.
"""

from typing import Any, NamedTuple

import numpy as np

from c3d.games.lines import LineRules, line_table
from c3d.jit.compiler import inline
from c3d.utils.arrays import Array

BITS = 64
_LANES = 8  # lists of lines are padded to a multiple of this, so that loops over them vectorise
_MOST_LINES, _MOST_THROUGH = 1024, 72
# The board's geometry and the search's working memory. They are in one record so that each
# recursive call passes a single pointer.
_GRID = np.dtype(
    [
        ("cells", "i8"),
        ("drop", "i8"),
        ("connect", "i8"),
        ("every", "i8"),
        ("bottom", "i8"),
        ("top", "i8"),
        ("even_from_top", "i8"),  # the second row from the top, the fourth, and so on
        ("column", "i8", BITS),  # for each cell, the mask of its column
        ("line_count", "i8"),
        ("padded_count", "i8"),
        ("lines", "i8", _MOST_LINES),
        ("through_count", "i8"),
        ("through", "i8", (BITS, _MOST_THROUGH)),  # for each cell, the masks of its lines
        ("nodes", "i8"),  # how many nodes have been searched
        ("open_lines", "i8", _MOST_LINES),
        ("moves", "i8", (BITS + 1, BITS)),  # the moves being tried, by the number of stones
        ("cell_scores", "i4", (BITS + 1, BITS, 2)),  # by the number of stones, cell and side
    ]
)
Grid = Any


class Stones(NamedTuple):
    own: int  # of the side to move
    other: int
    own_threats: int  # the cells that would complete a line, whether they are empty or not
    other_threats: int
    spent: int  # stones that block lines but cannot help to complete one: see `pairing.concede`


def fits_bitboards(rules: LineRules) -> bool:
    return rules.first_line_wins and 0 < rules.drop < rules.cells <= BITS


def new_grid(rules: LineRules) -> Grid:
    """A grid includes working memory, so each thread needs its own."""
    table, cells = line_table(rules), np.arange(rules.cells)
    bits = 1 << rules.cells - 1 - cells
    lines, rows_down = bits[table.lines].sum(axis=1), cells // rules.drop
    grid = np.zeros(1, _GRID)[0]
    grid["cells"], grid["drop"], grid["connect"] = rules.cells, rules.drop, rules.connect
    grid["every"], grid["even_from_top"] = bits.sum(), bits[rows_down % 2 == 1].sum()
    grid["top"], grid["bottom"] = bits[: rules.drop].sum(), bits[-rules.drop :].sum()
    grid["line_count"], grid["padded_count"] = len(lines), len(lines) + -len(lines) % _LANES
    grid["lines"] = np.resize(lines, _MOST_LINES)  # a repeated line changes no result
    grid["through_count"] = table.through.shape[1] + -table.through.shape[1] % _LANES
    for bit, cell in enumerate(cells[::-1]):
        grid["column"][bit] = bits[cell % rules.drop :: rules.drop].sum()
        grid["through"][bit, : table.degree[cell]] = lines[
            table.through[cell, : table.degree[cell]]
        ]
    return grid


@inline
def playable(grid: Grid, filled: int) -> int:
    return int((filled << grid.drop | grid.bottom) & ~filled & grid.every)


@inline
def beneath(grid: Grid, cells: int) -> int:
    return int(cells >> grid.drop & ~grid.top)  # masks out the sign bits that the shift brings in


@inline
def all_above(grid: Grid, cells: int) -> int:
    found = 0
    while cells:
        cells = cells << grid.drop & grid.every
        found |= cells
    return found


@inline
def threats_through(grid: Grid, bit: int, stones: int) -> int:
    found = 0
    for i in range(grid.through_count):
        lacking = grid.through[np.uint64(bit), np.uint64(i)] & ~stones
        found |= lacking if lacking & lacking - 1 == 0 else 0
    return found


@inline
def after(grid: Grid, stones: Stones, bit: int) -> Stones:
    own = stones.own | 1 << bit
    threats = stones.own_threats | threats_through(grid, bit, own & ~stones.spent)
    return Stones(stones.other, own, stones.other_threats, threats, stones.spent)


@inline
def safe_moves(grid: Grid, stones: Stones) -> int:
    """The moves after which the opponent cannot win at once."""
    moves = playable(grid, stones.own | stones.other)
    blocks = moves & stones.other_threats
    if blocks:
        moves = 0 if blocks & blocks - 1 else blocks
    return moves & ~beneath(grid, stones.other_threats)


@inline
def stones_of(grid: Grid, board: Array, movers_stone: int) -> Stones:
    own = other = own_threats = other_threats = 0
    for cell in range(len(board)):
        stone = board[cell] * movers_stone
        own, other = own << 1 | (stone > 0), other << 1 | (stone < 0)
    for bit in range(len(board)):
        own_threats |= threats_through(grid, bit, own)
        other_threats |= threats_through(grid, bit, other)
    return Stones(own, other, own_threats, other_threats, spent=0)


@inline
def write_board(stones: Stones, board: Array) -> None:
    for bit in range(len(board)):
        board[len(board) - 1 - bit] = (stones.own >> bit & 1) - (stones.other >> bit & 1)
