"""One position that a search plays into and takes back.

Side 0 is the side to move when the position is loaded, and side 1 is the other. A line is open to
a side while the other has no stone in it.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from c3d.game.lines import Tables, is_legal, tables
from c3d.game.packing import Counting, count_bits, counting, lacking
from c3d.game.rules import Game
from c3d.support.arrays import Array
from c3d.support.jit import helper, inline

EMPTIES, KEY = 0, 1


class Position(NamedTuple):
    rules: Tables
    counting: Counting
    board: Array  # [cells] 1 for side 0, -1 for side 1
    counters: Array  # [side, words] the stones in each line, packed
    state: Array  # [EMPTIES, KEY] the number of empty cells, and a hash of the stones
    keys: Array  # [cells] the hash is the sum of these times the board


def new_position(game: Game) -> Position:
    return Position(
        tables(game),
        counting(game),
        board=np.zeros(game.cells, np.int8),
        counters=np.zeros((2, counting(game).adds.shape[1]), np.int64),
        state=np.zeros(2, np.int64),
        keys=np.random.default_rng(0).integers(2**63, size=game.cells),
    )


@helper
def load(pos: Position, board: Array) -> None:
    """Set the position to `board`, where 1 is the side to move."""
    empties = key = 0
    for cell in range(len(board)):
        pos.board[cell] = board[cell]
        empties += board[cell] == 0
        key += board[cell] * pos.keys[cell]
    pos.state[EMPTIES], pos.state[KEY] = empties, key
    for word in range(pos.counters.shape[1]):
        own = other = 0
        for cell in range(len(board)):
            own += pos.counting.adds[cell, word] * (board[cell] > 0)
            other += pos.counting.adds[cell, word] * (board[cell] < 0)
        pos.counters[0, word], pos.counters[1, word] = own, other


@inline
def place(pos: Position, side: int, cell: int, change: int = 1) -> None:
    stone = change * (1 - 2 * side)
    pos.board[cell] += stone
    pos.state[EMPTIES] -= change
    pos.state[KEY] += stone * pos.keys[cell]
    for word in range(pos.counters.shape[1]):
        pos.counters[side, word] += change * pos.counting.adds[cell, word]


@inline
def take_back(pos: Position, side: int, cell: int) -> None:
    place(pos, side, cell, -1)


@inline
def playable(pos: Position, cell: int) -> bool:
    return is_legal(pos.board, pos.rules.drop, cell)


@inline
def landing(pos: Position, column: int) -> int:
    """The column's playable cell, or a negative number. Counting to it spares a branch a cell."""
    empties, cell = 0, column
    while cell < len(pos.board):
        empties += pos.board[np.uint64(cell)] == 0
        cell += pos.rules.columns
    return column + (empties - 1) * pos.rules.columns


@inline
def _open_lines(pos: Position, side: int, stones: int, word: int) -> int:
    own, other = pos.counters[side, word], pos.counters[1 - side, word]
    return int(lacking(pos.counting, stones, own, other))


@inline
def lines_through(pos: Position, side: int, stones: int, cell: int) -> int:
    """How many of the side's open lines through the cell lack this many stones."""
    count = 0
    for word in range(pos.counters.shape[1]):
        count += count_bits(_open_lines(pos, side, stones, word) & pos.counting.adds[cell, word])
    return count


@inline
def lead(pos: Position, side: int) -> int:
    """The side's complete lines less the other's."""
    count = 0
    for word in range(pos.counters.shape[1]):
        count += count_bits(_open_lines(pos, side, 0, word))
        count -= count_bits(_open_lines(pos, 1 - side, 0, word))
    return count


@helper
def threats(pos: Position, side: int) -> tuple[int, int]:
    """Whether the side could complete a line right now in 0, 1, or 2 and more cells; and one."""
    found = -1
    for word in range(pos.counters.shape[1]):
        lines = _open_lines(pos, side, 1, word)
        while lines:
            gap = 0
            for cell in pos.rules.lines[pos.counting.line_at[word, trailing_zeros(lines)]]:
                gap += cell * (pos.board[cell] == 0)
            lines &= lines - 1
            if gap != found and playable(pos, gap):
                if found >= 0:
                    return 2, gap
                found = gap
    return int(found >= 0), found
