"""Whether the side to move can reach a target under gravity, by alpha-beta with a null window.

The target is 1 for a win, or 0 for a draw or better. `_search` orders its moves by counting lines.
`_guided_search` gives `_search` a small budget first, and only if that does not decide the position
does it ask the network to order the moves. Where every move seems likely to fail, both first try to
prove that in a smaller game: see `concede` in `pairing.py`.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from c3d.games.packing import count_bits
from c3d.jit import linking
from c3d.jit.compiler import helper, inline, kernel
from c3d.solvers.gravity.bitboards import (
    Grid,
    Stones,
    after,
    playable,
    safe_moves,
    stones_of,
    write_board,
)
from c3d.solvers.gravity.ordering import list_moves, score_cells
from c3d.solvers.gravity.pairing import concede, follow_up
from c3d.solvers.memory import cell_of, next_move, prioritised
from c3d.solvers.shared_table import (
    NO,
    OPEN,
    YES,
    Key,
    extended,
    key_of,
    opposite,
    recall,
    remember,
)
from c3d.utils.arrays import Array

_PRIORITY_PER_LOGIT, _LARGEST_LOGIT = 100, 1e6
_CLAIMS = 2**12  # the size of the table in which threads record the moves that they are searching
_CLAIMED = -(10**10)  # added to the priority of a move that another thread is searching
_NETWORK_NODES = 100  # a call of the network takes about as long as this many nodes
_TRIAL_NODES = 500  # the network is asked about a position only if it needs more nodes than this
# How many moves must fail before columns are conceded. They are NumPy integers because Numba cannot
# compile the recursive calls with plain Python constants.
_AFTER_ONE, _AT_ONCE = np.int64(1), np.int64(0)


class Guide(NamedTuple):
    """What `_guided_search` needs: the network, arrays for calling it, and the threads' claims."""

    network: linking.Closure  # its address is 0 if there is none
    boards: Array  # [1, cells]
    noise: Array  # [1, cells]
    logits: Array  # [1, cells]
    values: Array  # [1]
    claims: Array  # [_CLAIMS] shared: a hash of each move that is being searched


class _StaticResult(NamedTuple):
    answer: int
    key: Key
    moves: int  # a mask of the moves that need to be searched


def new_claims() -> Array:
    return np.zeros(_CLAIMS, np.int64)


def new_guide(cells: int, network: linking.Bound | None, claims: Array) -> Guide:
    closure = network.closure if network else linking.Closure(0, 0)
    noise, logits = np.zeros((2, 1, cells), np.float32)
    boards, values = np.zeros((1, cells), np.int8), np.zeros(1, np.float32)
    return Guide(closure, boards, noise, logits, values, claims)


@inline
def _dead_columns(grid: Grid, moves: int, empty_on_open_lines: int) -> int:
    """The cells of each *dead* column among `moves`: one whose empty cells are on no open line."""
    dead, candidates = 0, moves & ~empty_on_open_lines
    while candidates:
        column = grid.column[trailing_zeros(candidates)]
        candidates &= candidates - 1
        dead |= 0 if column & empty_on_open_lines else column
    return dead


@inline
def _static_result(
    grid: Grid, table: Array, stones: Stones, target: int, moves: int
) -> _StaticResult:
    """Try to answer without searching, from the follow-up strategy and the shared table."""
    shares = follow_up(grid, stones)
    stops_own, stops_other = stones.other | stones.spent, stones.own | stones.spent
    own_open = other_open = mover_lines = follower_lines = 0
    for i in range(grid.padded_count):
        line = grid.lines[np.uint64(i)]
        own_open |= 0 if line & stops_own else line
        other_open |= 0 if line & stops_other else line
        mover_lines |= 0 if line & ~shares.mover else line
        follower_lines |= 0 if line & ~shares.follower else line
    if not mover_lines and (target > 0 or follower_lines):
        return _StaticResult(NO, Key(0, 0), 0)
    if not other_open and target <= 0:
        return _StaticResult(YES, Key(0, 0), 0)

    # A move in a dead column is a waiting move. Each can be answered with another, so all that
    # matters is whether their number is odd. If it is, one of them is tried.
    filled = stones.own | stones.other
    dead = _dead_columns(grid, moves, (own_open | other_open) & ~filled) & ~filled
    waits, has_wait = moves & dead, count_bits(dead) % 2
    moves = moves & ~dead | (waits & -waits if has_wait else 0)
    if not moves:
        return _StaticResult(NO, Key(0, 0), 0)
    # The colour of a stone that is on no open line makes no difference, so the key leaves it out.
    key = key_of(filled | dead)
    key = extended(extended(key, stones.own & own_open), stones.other & other_open)
    key = extended(key, 2 * target + has_wait)
    return _StaticResult(recall(table, key), key, moves)


@helper
def _search(
    grid: Grid, table: Array, stones: Stones, target: int, last_node: int, concede_after: np.int64
) -> int:
    """YES or NO, or OPEN if `grid.nodes` passes `last_node` first.

    The side to move must have no immediate win.
    """
    moves, filled = safe_moves(grid, stones), stones.own | stones.other
    if not moves:
        return YES if filled == grid.every and target <= 0 else NO
    if moves & moves - 1 == 0:
        following = after(grid, stones, trailing_zeros(moves))
        return opposite(_search(grid, table, following, 1 - target, last_node, _AFTER_ONE))
    first_node = grid.nodes
    grid.nodes += 1
    answer, key, moves = _static_result(grid, table, stones, target, moves)
    if answer != OPEN or grid.nodes > last_node:
        return answer

    cell_scores, listed = grid.cell_scores[count_bits(filled)], grid.moves[count_bits(filled)]
    score_cells(grid, stones, cell_scores)
    count = list_moves(grid, stones, cell_scores, moves, listed)
    for tried in range(count):
        if tried == concede_after:
            smaller = concede(grid, stones, cell_scores, target)
            if smaller.own != stones.own:
                answer = _search(grid, table, smaller, target, last_node, _AT_ONCE)
                if answer != YES:
                    break
        following = after(grid, stones, next_move(listed, tried, count))
        answer = opposite(_search(grid, table, following, 1 - target, last_node, _AFTER_ONE))
        if answer != NO:
            break
    if answer != OPEN:
        remember(table, key, answer, grid.nodes - first_node)
    return answer


@inline
def reaches_without_guide(grid: Grid, table: Array, stones: Stones, target: int, nodes: int) -> int:
    return _search(grid, table, stones, target, grid.nodes + nodes, _AFTER_ONE)


@inline
def _add_network_logits(
    grid: Grid, guide: Guide, stones: Stones, listed: Array, count: int
) -> float:
    """Add the network's logits to the moves' priorities, and return its value."""
    write_board(stones, guide.boards[0])
    linking.call_closure(guide.network, (guide.boards, guide.noise, guide.logits, guide.values))
    grid.nodes += _NETWORK_NODES
    for i in range(count):
        logit = guide.logits[0, grid.cells - 1 - cell_of(listed[i])]
        logit = logit if abs(logit) < _LARGEST_LOGIT else 0.0  # also replaces NaN
        listed[i] += prioritised(int(_PRIORITY_PER_LOGIT * logit), 0)
    return float(guide.values[0])


@inline
def _put_off_claimed(claims: Array, key: Key, untried: Array) -> None:
    """Lower the priority of the moves that other threads are searching.

    As in ABDADA (Weill, 1996), all threads search a node's first move together, and then spread out
    over the other moves.
    """
    for i in range(len(untried)):
        claim = key.place + cell_of(untried[i])
        if claims[claim % _CLAIMS] == claim:
            untried[i] += prioritised(_CLAIMED, 0)


@helper
def _guided_search(
    grid: Grid, table: Array, guide: Guide, stones: Stones, target: int, last_node: int
) -> int:
    first_node, moves = grid.nodes, safe_moves(grid, stones)
    if moves and moves & moves - 1 == 0:
        following = after(grid, stones, trailing_zeros(moves))
        return opposite(_guided_search(grid, table, guide, following, 1 - target, last_node))
    end_of_trial = min(first_node + _TRIAL_NODES, last_node)
    answer = _search(grid, table, stones, target, end_of_trial, _AFTER_ONE)
    if answer != OPEN or grid.nodes > last_node:
        return answer
    answer, key, moves = _static_result(grid, table, stones, target, moves)
    if answer != OPEN:  # another thread has just found it
        return answer

    stone_count = count_bits(stones.own | stones.other)
    cell_scores, listed = grid.cell_scores[stone_count], grid.moves[stone_count]
    score_cells(grid, stones, cell_scores)
    count = list_moves(grid, stones, cell_scores, moves, listed)
    value = _add_network_logits(grid, guide, stones, listed, count)
    concede_after = _AT_ONCE if value < target - 0.5 else _AFTER_ONE
    for tried in range(count):
        if tried == concede_after:
            smaller = concede(grid, stones, cell_scores, target)
            if smaller.own != stones.own:
                answer = _guided_search(grid, table, guide, smaller, target, last_node)
                if answer != YES:
                    break
        if tried:
            _put_off_claimed(guide.claims, key, listed[tried:count])
        bit = next_move(listed, tried, count)
        following, claim = after(grid, stones, bit), key.place + bit
        guide.claims[claim % _CLAIMS] = claim
        answer = opposite(_guided_search(grid, table, guide, following, 1 - target, last_node))
        guide.claims[claim % _CLAIMS] = 0
        if answer != NO:
            break
    if answer != OPEN:
        remember(table, key, answer, grid.nodes - first_node)
    return answer


@kernel
def reaches(grid: Grid, table: Array, guide: Guide, board: Array, target: int, nodes: int) -> int:
    """Whether the mover can reach `target`: YES, NO, or OPEN if `nodes` nodes are not enough."""
    stones = stones_of(grid, board, 1)
    if stones.own_threats & playable(grid, stones.own | stones.other):
        return YES
    if guide.network.address:
        return _guided_search(grid, table, guide, stones, target, grid.nodes + nodes)
    return reaches_without_guide(grid, table, stones, target, nodes)
