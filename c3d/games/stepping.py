"""The kernels behind `Batch`. A move costs a few operations, whatever the board holds.

A step is several passes over the unfinished games, `live`. Each touches few enough arrays for their
addresses to stay in registers, which is faster than one pass over them all.
"""

from typing import NamedTuple

import numpy as np

from c3d.games.line_game import Game
from c3d.games.lines import legal_cells
from c3d.games.packing import GROUP, add_group, count_bits, lines_lacking, packing
from c3d.jit.compiler import kernel
from c3d.jit.hashing import next_draw
from c3d.utils.arrays import Array

STRIDE = 64  # `observe` reads and writes this many cells at a time


class BatchState(NamedTuple):
    """The state of each game. The first five are described at `Batch`."""

    boards: Array
    turn: Array
    legal: Array
    margin: Array
    done: Array
    # [B, player, words] the stones in each line, plus enough that a full line sets its top bit
    counters: Array
    move_list: Array  # [B, columns] the legal cells, in any order...
    move_count: Array  # [B] ...how many there are...
    move_index: Array  # [B, columns] ...and where in `move_list` each column's one is


def describe(game: Game, boards: Array, turn: Array) -> BatchState:
    """The state of these positions, worked out from scratch."""
    packed = packing(game)
    counters = np.stack([boards > 0, boards < 0], axis=1) @ packed.increments
    x, o = np.bitwise_count(lines_lacking(packed, 0, counters, 0)).sum(axis=2, dtype=np.int32).T
    counters += packed.ones * (2**packed.top - game.connect)
    done = boards.all(axis=1) | (game.first_line_wins & (x + o > 0))
    legal = legal_cells(game, boards) & ~done[:, None]
    by_column = legal.reshape(len(boards), game.cells // game.columns, game.columns)
    columns = np.argsort(~by_column.any(axis=1), axis=1, kind="stable")
    move_list = columns + game.columns * np.take_along_axis(by_column.argmax(axis=1), columns, 1)
    move_index = np.argsort(columns, axis=1).astype(np.uint16)
    move_count = legal.sum(axis=1, dtype=np.uint16)
    return BatchState(
        boards,
        turn,
        legal,
        x - o,
        done,
        counters,
        move_list.astype(np.uint16),
        move_count,
        move_index,
    )


@kernel
def find_illegal(legal: Array, live: Array, moves: Array) -> int:
    """The first live game whose move is illegal, or -1."""
    for b in live:
        cell = np.uint64(moves[b])  # a negative move becomes huge
        if cell >= np.uint64(legal.shape[1]) or not legal[b, cell]:
            return int(b)
    return -1


@kernel
def count_stones(
    increments: Array,
    tops: int,
    counters: Array,
    turn: Array,
    scored: Array,
    live: Array,
    moves: Array,
) -> None:
    """Count each move in its lines, and mark the games in which it fills one."""
    for first in range(0, increments.shape[1], GROUP):
        for b in live:
            movers = counters[b, np.uint8(turn[b] < 0)]
            changed = add_group(movers, increments[np.uint32(moves[b])], first)
            scored[b] |= changed & tops != 0


@kernel
def place_stones(
    drop: int, boards: Array, turn: Array, legal: Array, live: Array, moves: Array
) -> None:
    for b in live:
        cell, side = np.uint32(moves[b]), turn[b]
        legal[b, np.uint32(cell - drop * (cell >= drop))] = True  # the cell above, if any
        boards[b, cell], legal[b, cell], turn[b] = side, False, -side


@kernel
def update_move_lists(
    column_of: Array,
    move_list: Array,
    move_count: Array,
    move_index: Array,
    live: Array,
    moves: Array,
) -> None:
    """The cell above takes each move's place in its list, or else the list's last move does."""
    columns = np.uint32(move_list.shape[1])
    for b in live:
        cell = np.uint32(moves[b])
        if cell >= columns:
            move_list[b, move_index[b, column_of[cell]]] = cell - columns
        else:
            move_count[b] -= 1
            last, place = move_list[b, move_count[b]], move_index[b, cell]
            move_list[b, place], move_index[b, column_of[last]] = last, place


@kernel
def end_games(
    tops: int,
    first_line_wins: bool,
    counters: Array,
    move_count: Array,
    legal: Array,
    margin: Array,
    done: Array,
    live: Array,
) -> int:
    """Score the games that `count_stones` marked in `done`, and unmark those that go on.

    Move the unfinished games to the front of `live`, and return their number.
    """
    going = 0
    for b in live:
        if done[b] or move_count[b] == 0:
            margin[b] = 0
            for word in range(counters.shape[2]):
                margin[b] += count_bits(counters[b, 0, word] & tops)
                margin[b] -= count_bits(counters[b, 1, word] & tops)
            done[b] = first_line_wins or move_count[b] == 0
            if done[b]:
                legal[b] = False
                continue
        live[np.uint32(going)] = b
        going += 1
    return going


@kernel
def pick_random_moves(
    move_list: Array, move_count: Array, live: Array, seed: int, moves: Array
) -> None:
    """Choose among each live game's legal moves."""
    state = np.uint64(seed)
    for b in live:
        state, draw = next_draw(state, move_count[b])
        moves[b] = move_list[b, draw]


@kernel
def observe(stones: Array, turn: Array, cells: int, views: Array) -> None:
    """Multiply each board by its turn. Both arrays are flat, with STRIDE spare entries.

    Whole strides compile to vector instructions. What spills into the next board is then redone.
    """
    for start in range((cells - 1) // STRIDE * STRIDE, -1, -STRIDE):
        for b, side in enumerate(turn):
            sign = np.int8(side >> 7)
            for i in range(STRIDE):
                place = np.uint64(b * cells + start + i)
                views[place] = (stones[place] ^ sign) - sign
