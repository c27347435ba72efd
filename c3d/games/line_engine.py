"""Playing a line game: many games at once for `Batch`, and one position at a time for the search.

The batch engine updates its stone counts and its lists of legal moves incrementally, so a move
costs a few operations however full the board is. A step makes several passes over the unfinished
games, `live`. Each pass touches few enough arrays for their addresses to stay in registers, which
is faster than a single pass that touches all the arrays.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from c3d.games.base import Engine, exact_value, list_actions, margin_value, play, position_key
from c3d.games.lines import LineRules, LineTable, landing, legal_cells
from c3d.games.packing import GROUP, add_group, count_bits, lines_lacking, packing
from c3d.jit.compiler import helper, implements, inline, kernel
from c3d.jit.hashing import next_draw, zobrist_hash
from c3d.utils.arrays import Array

_STRIDE = 64  # `_observe` reads and writes this many cells at a time


class _State(NamedTuple):
    """The state of every game in a batch. `Batch` describes the first five arrays."""

    boards: Array
    turn: Array
    legal: Array
    margin: Array
    done: Array
    # [B, player, words] the stones in each line, packed as `packing.py` describes. Each counter
    # starts at an offset, chosen so that a complete line sets the counter's highest bit.
    counters: Array
    move_list: Array  # [B, columns] the legal cells, in any order
    move_count: Array  # [B] the number of legal cells
    move_index: Array  # [B, columns] the index in `move_list` of each column's legal cell


class LineEngine(Engine):
    def __init__(self, rules: LineRules, size: int) -> None:
        self._rules, self._packing = rules, packing(rules)
        self._stones = np.zeros(size * rules.cells + _STRIDE, np.int8)
        boards = self._stones[:-_STRIDE].reshape(size, rules.cells)
        rest = (array.repeat(size, axis=0) for array in _first_state(rules)[1:])
        self._state = _State(boards, *rest)
        self.boards, self.turn, self.legal, self.margin, self.done = self._state[:5]
        self._column_of = np.arange(rules.cells, dtype=np.uint16) % rules.columns
        self.live = np.arange(size, dtype=np.uint32)

    def restart(self, which: Array) -> None:
        self._set(which, _first_state(self._rules))

    def place(self, boards: Array, turn: Array) -> None:
        self._set(slice(None), _state_of(self._rules, boards, turn))

    def _set(self, which: Array | slice, state: _State) -> None:
        for array, new in zip(self._state, state, strict=True):
            array[which] = new
        self.live = np.flatnonzero(~self.done).astype(np.uint32)

    def play(self, actions: Array) -> None:
        boards, turn, legal, margin, done, counters, move_list, move_count, move_index = self._state
        increments, tops, live = self._packing.increments, self._packing.tops, self.live
        _count_stones(increments, tops, counters, turn, done, live, actions)
        _place_stones(self._rules.drop, boards, turn, legal, live, actions)
        _update_move_lists(self._column_of, move_list, move_count, move_index, live, actions)
        going = _end_games(
            tops, self._rules.first_line_wins, counters, move_count, legal, margin, done, live
        )
        self.live = live[:going]

    def observe(self) -> Array:
        views = np.empty_like(self._stones)
        _observe(self._stones, self.turn, self.boards.shape[1], views)
        return views[:-_STRIDE].reshape(self.boards.shape)

    def random_actions(self, rng: np.random.Generator) -> Array:
        moves, seed = np.zeros(len(self.boards), np.int64), int(rng.random() * 2**53)
        _pick_random_moves(self._state.move_list, self._state.move_count, self.live, seed, moves)
        return moves


@functools.cache
def _first_state(rules: LineRules) -> _State:
    return _state_of(rules, np.zeros((1, rules.cells), np.int8), np.ones(1, np.int8))


def _state_of(rules: LineRules, boards: Array, turn: Array) -> _State:
    """The state of these positions, worked out from scratch."""
    packed = packing(rules)
    counters = np.stack([boards > 0, boards < 0], axis=1) @ packed.increments
    x, o = np.bitwise_count(lines_lacking(packed, 0, counters, 0)).sum(axis=2, dtype=np.int32).T
    counters += packed.ones * (2**packed.top - rules.connect)
    done = boards.all(axis=1) | (rules.first_line_wins & (x + o > 0))
    legal = legal_cells(rules, boards) & ~done[:, None]
    by_column = legal.reshape(len(boards), rules.cells // rules.columns, rules.columns)
    columns = np.argsort(~by_column.any(axis=1), axis=1, kind="stable")
    move_list = columns + rules.columns * np.take_along_axis(by_column.argmax(axis=1), columns, 1)
    move_index = np.argsort(columns, axis=1).astype(np.uint16)
    move_count = legal.sum(axis=1, dtype=np.uint16)
    return _State(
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
def _count_stones(
    increments: Array,
    tops: int,
    counters: Array,
    turn: Array,
    scored: Array,
    live: Array,
    moves: Array,
) -> None:
    """Add each move to the counters of its lines, and set `scored` where it completes a line."""
    for first in range(0, increments.shape[1], GROUP):
        for b in live:
            movers = counters[b, np.uint8(turn[b] < 0)]
            changed = add_group(movers, increments[np.uint32(moves[b])], first)
            scored[b] |= changed & tops != 0


@kernel
def _place_stones(
    drop: int, boards: Array, turn: Array, legal: Array, live: Array, moves: Array
) -> None:
    for b in live:
        cell, side = np.uint32(moves[b]), turn[b]
        legal[b, np.uint32(cell - drop * (cell >= drop))] = True  # the cell above, if any
        boards[b, cell], legal[b, cell], turn[b] = side, False, -side


@kernel
def _update_move_lists(
    column_of: Array,
    move_list: Array,
    move_count: Array,
    move_index: Array,
    live: Array,
    moves: Array,
) -> None:
    """Replace each played cell in its game's list of legal moves by the cell above it.

    If there is no cell above, the last move of the list fills the gap, and the list shrinks.
    """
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
def _end_games(
    tops: int,
    first_line_wins: bool,
    counters: Array,
    move_count: Array,
    legal: Array,
    margin: Array,
    done: Array,
    live: Array,
) -> int:
    """Update the margin of each game that has a new line or a full board, and decide if it is over.

    On entry, `done` marks the games in which `_count_stones` found a new line. A points game goes
    on after a line, so its mark is cleared. The unfinished games are moved to the front of `live`,
    and their number is returned.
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
def _pick_random_moves(
    move_list: Array, move_count: Array, live: Array, seed: int, moves: Array
) -> None:
    """Choose among each live game's legal moves."""
    state = np.uint64(seed)
    for b in live:
        state, draw = next_draw(state, move_count[b])
        moves[b] = move_list[b, draw]


@kernel
def _observe(stones: Array, turn: Array, cells: int, views: Array) -> None:
    """Multiply each board by its turn. `stones` and `views` are flat, with _STRIDE spare entries.

    A loop of fixed length compiles to vector instructions, but it can run past the end of a board.
    The order of the loops ensures that those entries are later overwritten with the right values.
    """
    for start in range((cells - 1) // _STRIDE * _STRIDE, -1, -_STRIDE):
        for b, side in enumerate(turn):
            sign = np.int8(side >> 7)
            for i in range(_STRIDE):
                place = np.uint64(b * cells + start + i)
                views[place] = (stones[place] ^ sign) - sign


class CompiledLines(NamedTuple):
    """A line game as compiled code plays it. `solvers/search_rules.py` adds proofs to it."""

    table: LineTable
    zobrist_keys: Array


@implements(list_actions, CompiledLines)
@inline
def _list_actions(rules: CompiledLines, board: Array, actions: Array) -> int:
    count = 0
    for column in range(rules.table.columns):
        actions[count] = cell = landing(rules.table, board, column)
        count += cell >= 0
    return count


@implements(play, CompiledLines)
@inline
def _play(rules: CompiledLines, board: Array, action: int) -> bool:
    for cell in range(len(board)):
        board[cell] = -board[cell]
    board[action] = -1
    return False


@implements(exact_value, CompiledLines)
@helper
def _exact_value(rules: CompiledLines, board: Array, proof_nodes: int) -> float:
    table, empties, lead = rules.table, 0, 0
    for stone in board:
        empties += stone == 0
    if empties and not table.first_line_wins:
        return math.nan
    connect = table.lines.shape[1]
    for line in table.lines:
        balance = 0
        for cell in line:
            balance += board[cell]
        lead += (balance == connect) - (balance == -connect)
    if not table.first_line_wins:
        return float(margin_value(lead))
    return math.nan if empties and not lead else float(np.sign(lead))


@implements(position_key, CompiledLines)
@inline
def _position_key(rules: CompiledLines, board: Array) -> int:
    return zobrist_hash(rules.zobrist_keys, board)
