"""Whether the side to move reaches a target, under gravity: alpha-beta with a null window.

The target is 1 for a win, or 0 for a draw or better. Most nodes order their moves by counting
lines. Those that this does not settle quickly are worth a call of the network.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from c3d.game.packing import count_bits
from c3d.proof.bitboards import (
    Grid,
    Stones,
    after,
    beneath,
    playable,
    safe_moves,
    stones_of,
    write_board,
)
from c3d.proof.follow_up import follow_up
from c3d.proof.table import NO, OPEN, YES, Key, extended, key_of, opposite, recall, remember
from c3d.solver.ordering import next_move, prioritised
from c3d.support import linking
from c3d.support.arrays import Array
from c3d.support.jit import helper, inline, kernel

# A move's priority: for each of its lines, by the stones there if four make a line...
_BUILDS_THREE, _BUILDS_TWO, _BLOCKS_TWO, _BLOCKS_ONE = 25, 8, 6, 2
# ...and for the threats that stand after it.
_THREAT, _OWN_ROW, _FORCES, _WINS = 100, 80, 90, 10**6
_PRIORITY_PER_LOGIT, _LARGEST_LOGIT = 1000, 1e6
_NETWORK_NODES = 100  # about what a call of the network costs
_TRIAL_NODES = 500  # a position that takes more is put to the network


class Guide(NamedTuple):
    """The network, and the arguments of a call of it."""

    network: linking.Closure  # its address is 0 if there is none
    boards: Array  # [1, cells]
    noise: Array  # [1, cells]
    logits: Array  # [1, cells]
    values: Array  # [1]


class _Survey(NamedTuple):
    answer: int
    key: Key
    moves: int  # those worth trying


def new_guide(cells: int, network: linking.Bound | None) -> Guide:
    closure = network.closure if network else linking.Closure(0, 0)
    noise, logits = np.zeros((2, 1, cells), np.float32)
    return Guide(closure, np.zeros((1, cells), np.int8), noise, logits, np.zeros(1, np.float32))


@inline
def _without_spare_waits(grid: Grid, moves: int, empty_on_open_lines: int) -> int:
    """A move in a column that no open line crosses only waits, and one such stands for all."""
    kept, has_wait = moves, False
    candidates = moves & ~empty_on_open_lines
    while candidates:
        bit = trailing_zeros(candidates)
        candidates &= candidates - 1
        if not grid.column[bit] & empty_on_open_lines:
            kept &= ~(np.int64(has_wait) << bit)
            has_wait = True
    return kept


@inline
def _survey(grid: Grid, table: Array, stones: Stones, target: int, moves: int) -> _Survey:
    """What the lines and the table tell with no search."""
    shares = follow_up(grid, stones)
    own_open = other_open = mover_lines = follower_lines = 0
    for i in range(grid.line_count):
        line = grid.lines[np.uint64(i)]
        own_open |= 0 if line & stones.other else line
        other_open |= 0 if line & stones.own else line
        mover_lines |= 0 if line & ~shares.mover else line
        follower_lines |= 0 if line & ~shares.follower else line
    if not mover_lines and (target > 0 or follower_lines):
        return _Survey(NO, Key(0, 0), 0)
    if not other_open and target <= 0:
        return _Survey(YES, Key(0, 0), 0)
    # The colour of a stone that is on no open line makes no difference, so the key leaves it out.
    filled = stones.own | stones.other
    key = extended(extended(key_of(filled), stones.own & own_open), stones.other & other_open)
    key = Key(key.place, key.check ^ -target)
    moves = _without_spare_waits(grid, moves, (own_open | other_open) & ~filled)
    return _Survey(recall(table, key), key, moves)


@inline
def _priority(grid: Grid, stones: Stones, bit: int) -> int:
    worth = threats = 0
    for i in range(grid.through_count):
        line = grid.through[np.uint64(bit), np.uint64(i)]
        lacking = 0 if line & stones.other else count_bits(line & ~stones.own)
        other_lacking = 0 if line & stones.own else count_bits(line & ~stones.other)
        threats |= line & ~stones.own if lacking == 2 else 0
        worth += _BUILDS_THREE if lacking == 2 else _BUILDS_TWO if lacking == 3 else lacking > 0
        worth += _BLOCKS_TWO if other_lacking == 2 else _BLOCKS_ONE if other_lacking == 3 else 0
    filled = stones.own | stones.other | 1 << bit
    threats = (threats | stones.own_threats) & ~filled
    at_once = threats & playable(grid, filled)
    if at_once & at_once - 1 or at_once & beneath(grid, threats):
        return _WINS
    later = threats & ~at_once
    # The rows that the mover gets by zugzwang.
    own_rows = grid.even_from_top if count_bits(grid.every & ~filled) % 2 else ~grid.even_from_top
    worth += _THREAT * count_bits(later) + _OWN_ROW * count_bits(later & own_rows)
    return int(worth + _FORCES * (at_once != 0))


@helper
def _search(grid: Grid, table: Array, stones: Stones, target: int, last_node: int) -> int:
    """The side to move must have no win at once. It gives up after the `last_node`."""
    moves, filled = safe_moves(grid, stones), stones.own | stones.other
    if not moves:
        return YES if filled == grid.every and target <= 0 else NO
    if moves & moves - 1 == 0:
        following = after(grid, stones, trailing_zeros(moves))
        return opposite(_search(grid, table, following, 1 - target, last_node))
    first_node = grid.nodes
    grid.nodes += 1
    answer, key, moves = _survey(grid, table, stones, target, moves)
    if answer != OPEN or grid.nodes > last_node:
        return answer

    ordered, count = grid.moves[count_bits(filled)], 0
    while moves:
        bit = trailing_zeros(moves)
        moves &= moves - 1
        ordered[count] = prioritised(_priority(grid, stones, bit), bit)
        count += 1
    for tried in range(count):
        following = after(grid, stones, next_move(ordered, tried, count))
        answer = opposite(_search(grid, table, following, 1 - target, last_node))
        if answer != NO:
            break
    if answer != OPEN:
        remember(table, key, answer, grid.nodes - first_node)
    return answer


@helper
def _guided_search(
    grid: Grid, table: Array, guide: Guide, stones: Stones, target: int, last_node: int
) -> int:
    first_node, moves = grid.nodes, safe_moves(grid, stones)
    if moves and moves & moves - 1 == 0:
        following = after(grid, stones, trailing_zeros(moves))
        return opposite(_guided_search(grid, table, guide, following, 1 - target, last_node))
    answer = _search(grid, table, stones, target, min(first_node + _TRIAL_NODES, last_node))
    if answer != OPEN or grid.nodes > last_node:
        return answer
    answer, key, moves = _survey(grid, table, stones, target, moves)
    if answer != OPEN:  # another thread has just found it
        return answer

    write_board(stones, guide.boards[0])
    linking.call_closure(guide.network, (guide.boards, guide.noise, guide.logits, guide.values))
    grid.nodes += _NETWORK_NODES
    ordered, count = grid.moves[count_bits(stones.own | stones.other)], 0
    while moves:
        bit = trailing_zeros(moves)
        moves &= moves - 1
        logit = guide.logits[0, grid.cells - 1 - bit]
        logit = logit if abs(logit) < _LARGEST_LOGIT else 0.0  # nor is NaN
        ordered[count] = prioritised(int(_PRIORITY_PER_LOGIT * logit), bit)
        count += 1
    for tried in range(count):
        following = after(grid, stones, next_move(ordered, tried, count))
        answer = opposite(_guided_search(grid, table, guide, following, 1 - target, last_node))
        if answer != NO:
            break
    if answer != OPEN:
        remember(table, key, answer, grid.nodes - first_node)
    return answer


@kernel
def reaches(grid: Grid, table: Array, guide: Guide, board: Array, target: int, nodes: int) -> int:
    """YES, NO or, if that takes over `nodes` nodes, OPEN."""
    stones = stones_of(grid, board)
    if stones.own_threats & playable(grid, stones.own | stones.other):
        return YES
    if guide.network.address:
        return _guided_search(grid, table, guide, stones, target, grid.nodes + nodes)
    return _search(grid, table, stones, target, grid.nodes + nodes)
