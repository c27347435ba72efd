"""One position that a search plays into and takes back, with its line counts kept current.

Side 0 is the side to move when the position is loaded, and side 1 is the other.
"""

from typing import NamedTuple

import numpy as np

from c3d.arrays import Array
from c3d.game.lines import Tables, is_legal, tables
from c3d.game.rules import Game
from c3d.jit import helper, inline

FAR = 4  # lines that lack this many stones or more are counted together
EMPTIES, KEY = 0, 1


class Position(NamedTuple):
    """A line is open to a side while the other has no stone in it."""

    rules: Tables
    board: Array  # [cells] 1 for side 0, -1 for side 1
    held: Array  # [side, lines] stones in each line
    open: Array  # [side, lacking, cells] open lines through each cell, by the stones they lack
    totals: Array  # [side, lacking] the same over the board; lines that lack 0 are complete
    state: Array  # [EMPTIES, KEY] the number of empty cells, and a hash of the stones
    keys: Array  # [side, cells] what each stone adds to the hash


def new_position(game: Game) -> Position:
    rules = tables(game)
    return Position(
        rules,
        board=np.zeros(game.cells, np.int8),
        held=np.zeros((2, len(rules.lines)), np.int16),
        open=np.zeros((2, FAR + 1, game.cells), np.int16),
        totals=np.zeros((2, FAR + 1), np.int32),
        state=np.zeros(2, np.int64),
        keys=np.random.default_rng(0).integers(2**63, size=(2, game.cells)),
    )


@inline
def _count(pos: Position, side: int, line: int, stones: int, change: int) -> None:
    lacking = min(pos.rules.lines.shape[1] - stones, FAR)
    pos.totals[side, lacking] += change
    counts = pos.open[side, lacking]
    for cell in pos.rules.lines[line]:
        counts[cell] += change


@helper
def load(pos: Position, board: Array) -> None:
    """Set the position to `board`, where 1 is the side to move."""
    pos.open.fill(0)
    pos.totals.fill(0)
    pos.state.fill(0)
    for cell, stone in enumerate(board):
        pos.board[cell] = stone
        if stone:
            pos.state[KEY] ^= pos.keys[int(stone < 0), cell]
        else:
            pos.state[EMPTIES] += 1
    for line in range(len(pos.rules.lines)):
        own = other = 0
        for cell in pos.rules.lines[line]:
            own += board[cell] == 1
            other += board[cell] == -1
        pos.held[0, line], pos.held[1, line] = own, other
        if other == 0:
            _count(pos, 0, line, own, 1)
        if own == 0:
            _count(pos, 1, line, other, 1)


@helper
def _move(pos: Position, side: int, cell: int, change: int) -> None:
    pos.board[cell] += change * (1 - 2 * side)
    pos.state[EMPTIES] -= change
    pos.state[KEY] ^= pos.keys[side, cell]
    for k in range(pos.rules.degree[cell]):
        line = pos.rules.through[cell, k]
        own = pos.held[side, line] + min(change, 0)  # without this stone
        other = pos.held[1 - side, line]
        pos.held[side, line] += change
        if other == 0:
            _count(pos, side, line, own, -change)
            _count(pos, side, line, own + 1, change)
        if own == 0:
            _count(pos, 1 - side, line, other, -change)


@inline
def place(pos: Position, side: int, cell: int) -> None:
    _move(pos, side, cell, 1)


@inline
def take_back(pos: Position, side: int, cell: int) -> None:
    _move(pos, side, cell, -1)


@inline
def playable(pos: Position, cell: int) -> bool:
    return is_legal(pos.board, pos.rules.drop, cell)


@inline
def lead(pos: Position, side: int) -> int:
    """The side's complete lines less the other's."""
    return int(pos.totals[side, 0] - pos.totals[1 - side, 0])


@helper
def threats(pos: Position, side: int) -> tuple[int, int]:
    """In how many cells the side could complete a line right now, and one of them."""
    count, found = 0, -1
    if pos.totals[side, 1]:
        for cell, lines in enumerate(pos.open[side, 1]):
            if lines and playable(pos, cell):
                count, found = count + 1, cell
    return count, found
