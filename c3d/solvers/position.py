"""A line game's position, in which the depth-first solvers make and unmake their moves.

Player 0 is to move when the position is loaded, and player 1 is the opponent. The solvers use these
terms:

- A *first-line game* is won by completing a line first, and a *points game* by completing more.
- A line is *open* to a player while the opponent has no stone in it. It *lacks* its empty cells.
- A *threat* is an empty cell where a player would complete a line.
- A *fork* is a move that makes two threats at once, so that the opponent cannot block both.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from c3d.games.lines import LineRules, LineTable, is_legal, line_table
from c3d.games.packing import Packing, count_bits, lines_lacking, packing
from c3d.jit.compiler import helper, inline
from c3d.jit.hashing import zobrist_keys
from c3d.utils.arrays import Array

EMPTIES, HASH = 0, 1
MAKE, UNMAKE = 1, -1
MOVER, OTHER = 0, 1  # the players


class Position(NamedTuple):
    table: LineTable
    packing: Packing
    board: Array  # [cells] 1 for player 0, -1 for player 1
    counters: Array  # [player, words] the stones in each line, packed
    state: Array  # [EMPTIES, HASH] the number of empty cells, and the Zobrist hash
    zobrist_keys: Array  # [cells]


class Threats(NamedTuple):
    number: int  # 0, 1, or 2 for two or more
    cell: int  # the cell of one of the threats, or -1


def new_position(rules: LineRules) -> Position:
    return Position(
        line_table(rules),
        packing(rules),
        board=np.zeros(rules.cells, np.int8),
        counters=np.zeros((2, packing(rules).increments.shape[1]), np.int64),
        state=np.array([rules.cells, 0]),
        zobrist_keys=zobrist_keys(rules.cells),
    )


@helper
def load(position: Position, board: Array) -> None:
    """Set the position to `board`, where 1 is the side to move."""
    changes = empties = 0
    for cell in range(len(board)):
        changes |= position.board[cell] ^ board[cell]
        position.board[cell] = board[cell]
        empties += board[cell] == 0
    if not changes:  # the tree search loads each board twice: for its value, then its actions
        return
    position.state[EMPTIES], position.state[HASH] = empties, 0
    increments, counters = position.packing.increments, position.counters
    counters.fill(0)
    for cell in range(len(board)):
        if board[cell]:
            position.state[HASH] += board[cell] * position.zobrist_keys[cell]
            for word in range(counters.shape[1]):
                counters[np.uint8(board[cell] < 0), word] += increments[cell, word]


@inline
def move(position: Position, player: int, cell: int, change: int) -> None:
    """Make the move or unmake it, as `change` is MAKE or UNMAKE."""
    stone = change * (1 - 2 * player)
    position.board[cell] += stone
    position.state[EMPTIES] -= change
    position.state[HASH] += stone * position.zobrist_keys[cell]
    for word in range(position.counters.shape[1]):
        position.counters[player, word] += change * position.packing.increments[cell, word]


@inline
def playable(position: Position, cell: int) -> bool:
    return is_legal(position.board, position.table.drop, cell)


@inline
def open_lines_in(position: Position, player: int, lacking: int, word: int) -> int:
    """A bit for each line in this word that is open to the player and lacks `lacking` stones."""
    own, other = position.counters[player, word], position.counters[1 - player, word]
    return int(lines_lacking(position.packing, lacking, own, other))


@inline
def lines_through(position: Position, player: int, lacking: int, cell: int) -> int:
    """How many of the player's open lines through the cell lack this many stones."""
    count = 0
    for word in range(position.counters.shape[1]):
        through_cell = position.packing.increments[cell, word]
        count += count_bits(open_lines_in(position, player, lacking, word) & through_cell)
    return count


@inline
def lead(position: Position, player: int) -> int:
    """How many more complete lines the player has than the opponent."""
    count = 0
    for word in words_with(position, player, 0):
        count += count_bits(open_lines_in(position, player, 0, word))
    for word in words_with(position, 1 - player, 0):
        count -= count_bits(open_lines_in(position, 1 - player, 0, word))
    return count


@inline
def words_with(position: Position, player: int, lacking: int) -> range:
    """A range of words that covers all the player's open lines that lack `lacking` stones.

    The loop has no branches, so it compiles to vector instructions. The range is usually short or
    empty, which saves callers from examining most words.
    """
    words = position.counters.shape[1]
    first, end = words, 0
    for word in range(words):
        has_any = open_lines_in(position, player, lacking, word) != 0
        first, end = min(first, word if has_any else words), max(end, word + 1 if has_any else 0)
    return range(first, end)


@helper
def threats(position: Position, player: int) -> Threats:
    """The player's threats that can be played now, counted up to two."""
    found = -1
    for word in words_with(position, player, 1):
        lines = open_lines_in(position, player, 1, word)
        while lines:
            line = position.packing.line_at[word, trailing_zeros(lines)]
            lines &= lines - 1
            gap = 0
            for cell in position.table.lines[line]:
                gap += cell * (position.board[cell] == 0)
            if gap != found and playable(position, gap):
                if found >= 0:
                    return Threats(2, gap)
                found = gap
    return Threats(int(found >= 0), found)
