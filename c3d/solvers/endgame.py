"""The exact final margin of a points game without gravity, by alpha-beta.

Only open lines matter, so the position is reduced to a list of them. Each has a bit mask of its
empty cells, and an owner: 1 for the player to move, -1 for the opponent, and 0 if it is still open
to both. Cells on no open line are never played, since an extra stone never hurts.

A line's *chance* is the probability that a player would get all its empty cells if each went to a
random player. A sum of chances is a *potential*. Potentials order the moves and bound the result.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from c3d.games.lines import LineRules, line_table
from c3d.games.packing import count_bits
from c3d.jit.compiler import helper, inline
from c3d.solvers.memory import (
    NODES_LEFT,
    Memory,
    exhausted,
    gives_cutoff,
    next_move,
    prioritised,
    probe,
    store,
)
from c3d.solvers.position import EMPTIES, Position, lead
from c3d.solvers.utility import INFINITY
from c3d.utils.arrays import Array

_MOST_EMPTIES = 60  # each empty cell gets a bit of an int64
_CERTAIN = 1 << 12  # chances are fixed-point integers, and this is a chance of 1
_CELL = np.dtype(
    [
        ("lines", "i4"),
        ("last_of", "i4"),  # how many lines lack only this cell
        ("own_potential", "i4"),  # of the lines open to the mover, and any that lack only this cell
        ("potential", "i4"),  # of both players' open lines through this cell
    ]
)


class LineStack(NamedTuple):
    """The list of open lines at each ply of the search."""

    masks: Array  # [ply, lines]
    owners: Array  # [ply, lines]
    cells: Array  # [_MOST_EMPTIES] for each empty cell, sums over its lines at the current ply


def new_line_stack(rules: LineRules) -> LineStack:
    shape = (_MOST_EMPTIES + 2, len(line_table(rules).lines))
    return LineStack(
        np.zeros(shape, np.int64), np.zeros(shape, np.int8), np.zeros(_MOST_EMPTIES, _CELL)
    )


@inline
def _chance(mask: int) -> int:
    """The chance of getting all these cells by tossing coins, rounded up."""
    return max(_CERTAIN >> count_bits(mask), 1)


@inline
def _hash(mask: int, owner: int) -> int:
    mixed = (mask * 4 + owner) * 0x2545F4914F6CDD1D
    mixed = (mixed ^ mixed >> 32) * 0x5851F42D4C957F2D
    return mixed ^ mixed >> 29


@inline
def _drop_paired(masks: Array, owners: Array, count: int) -> int:
    """Drop each line that has two empty cells on no other line, and return how many lines remain.

    Such a line never scores, by a pairing strategy: when a player takes one of the two cells, the
    opponent takes the other.
    """
    while True:
        used = shared = 0
        for i in range(count):
            shared |= used & masks[i]
            used |= masks[i]
        kept = 0
        for i in range(count):
            private = masks[i] & ~shared
            masks[kept], owners[kept] = masks[i], owners[i]
            kept += private & (private - 1) == 0
        if kept == count:
            return count
        count = kept


@inline
def _add_up_cells(stack: LineStack, ply: int, count: int) -> int:
    """Fill `stack.cells`, and return the most that a move adds to the mover's own potential."""
    for cell in stack.cells:
        cell.lines = cell.last_of = cell.own_potential = cell.potential = 0
    most = 0
    for i in range(count):
        mask, owner = stack.masks[ply, i], stack.owners[ply, i]
        chance, is_last = _chance(mask), mask & (mask - 1) == 0
        own_chance, both_chances = chance * (owner >= 0 or is_last), chance * (1 + (owner == 0))
        while mask:
            cell = stack.cells[trailing_zeros(mask)]
            mask &= mask - 1
            cell.lines += 1
            cell.last_of += is_last
            cell.own_potential += own_chance
            cell.potential += both_chances
            most = max(most, cell.own_potential)
    return most


@inline
def _list_moves(cells: Array, live: int, hash_move: int, moves: Array) -> int:
    """List the moves to try, with their potentials as priorities, and return their number.

    Dominated moves are left out. A cell that is the last empty cell of k lines scores or blocks k
    points for certain, so it is at least as good as any cell that lies on k lines or fewer. And a
    cell that lies on only one line is no better than a cell which that line shares with others.
    """
    surest, rest = trailing_zeros(live), live
    while rest:
        bit = trailing_zeros(rest)
        rest &= rest - 1
        surest = bit if cells[bit].last_of > cells[surest].last_of else surest
    listed, sure_points = 0, cells[surest].last_of
    while live:
        bit = trailing_zeros(live)
        live &= live - 1
        if cells[bit].lines > max(sure_points, 1) or (sure_points and bit == surest):
            priority = INFINITY if bit == hash_move else cells[bit].potential
            moves[listed] = prioritised(priority, bit)
            listed += 1
    return listed


@inline
def _make_move(stack: LineStack, ply: int, count: int, bit: int) -> tuple[int, int]:
    """Write the next ply's lines, from the opponent's view. Return their number and the score."""
    kept = points = 0
    for i in range(count):
        mask, owner = stack.masks[ply, i], stack.owners[ply, i]
        if mask >> bit & 1:
            if owner < 0:
                continue
            mask, owner = mask ^ 1 << bit, 1
            if mask == 0:
                points += 1
                continue
        stack.masks[ply + 1, kept], stack.owners[ply + 1, kept] = mask, -owner
        kept += 1
    return kept, points


@helper
def _points_to_come(
    stack: LineStack, memory: Memory, ply: int, count: int, alpha: int, beta: int
) -> int:
    """The points that the mover will still score, less the opponent's, by alpha-beta."""
    masks, owners = stack.masks[ply], stack.owners[ply]
    count = _drop_paired(masks, owners, count)
    key = live = own_potential = other_potential = last_cells_lead = 0
    for i in range(count):
        key += _hash(masks[i], owners[i])
        live |= masks[i]
        chance = _chance(masks[i])
        if masks[i] & (masks[i] - 1) == 0:
            last_cells_lead += chance * owners[i]
        else:
            own_potential += chance * (owners[i] >= 0)
            other_potential += chance * (owners[i] <= 0)
    # Bound the result without searching (Erdős and Selfridge, 1973): by always taking the cell with
    # the highest potential, the mover keeps the opponent's points at or below the opponent's
    # potential. Taking the last cell of a line raises no other cell's potential, so the mover's own
    # lines that lack one cell can be subtracted from that bound.
    least = -((other_potential - last_cells_lead) // _CERTAIN)
    if least >= beta or not count:
        return least
    most = (own_potential + last_cells_lead + _add_up_cells(stack, ply, count)) // _CERTAIN
    if most <= alpha or most == least:
        return most
    entry = probe(memory.transpositions, key)
    if entry.key == key and gives_cutoff(entry, 0, alpha, beta):
        return int(entry.utility)
    memory.budget[NODES_LEFT] -= 1

    moves = memory.move_lists[ply]
    listed = _list_moves(stack.cells, live, entry.move if entry.key == key else -1, moves)
    best, best_bit = -INFINITY, -1
    for tried in range(listed):
        bit = next_move(moves, tried, listed)
        kept, points = _make_move(stack, ply, count, bit)
        low, high = points - beta, points - max(alpha, best)
        gain = points - _points_to_come(stack, memory, ply + 1, kept, low, high)
        if exhausted(memory.budget):
            return 0
        if gain > best:
            best, best_bit = gain, bit
            if best >= min(beta, most):
                break
    store(entry, key, 0, best, best_bit, alpha, beta)
    return best


@inline
def is_endgame(position: Position) -> bool:
    """Whether `final_margin` applies."""
    table = position.table
    few_empties = position.state[EMPTIES] <= _MOST_EMPTIES
    return bool(not table.first_line_wins and not table.drop and few_empties)


@inline
def _list_lines(position: Position, stack: LineStack, bits: Array, player: int) -> int:
    """Fill the stack's first ply; return the number of lines. `bits`, `[cells]`, is scratch."""
    board, own_stone, used = position.board, 1 - 2 * player, 0
    for cell in range(len(board)):
        bits[cell] = 0
        if board[cell] == 0:
            bits[cell] = 1 << used
            used += 1
    count = 0
    for line in range(len(position.table.lines)):
        mask = own = other = 0
        for cell in position.table.lines[line]:
            mask |= bits[cell]
            own += board[cell] == own_stone
            other += board[cell] == -own_stone
        if mask and not (own and other):
            stack.masks[0, count], stack.owners[0, count] = mask, (own > 0) - (other > 0)
            count += 1
    return count


@inline
def margin_reaches(position: Position, stack: LineStack, memory: Memory, target: int) -> bool:
    """Whether player 0, to move, can finish at least `target` points ahead."""
    needed = target - lead(position, 0)
    count = _list_lines(position, stack, memory.move_lists[0], 0)
    return _points_to_come(stack, memory, 0, count, needed - 1, needed) >= needed


@helper
def final_margin(position: Position, stack: LineStack, memory: Memory, player: int) -> int:
    """The margin that `player`, to move, ends with under best play.

    It uses MTD(f) (Plaat et al., 1996): a series of null-window searches, which prune the most,
    narrows the bounds on the margin until they meet.
    """
    low, high, guess = -INFINITY, INFINITY, 0
    while low < high and not exhausted(memory.budget):
        beta = max(guess, low + 1)
        count = _list_lines(position, stack, memory.move_lists[0], player)
        guess = _points_to_come(stack, memory, 0, count, beta - 1, beta)
        low, high = (guess, high) if guess >= beta else (low, guess)
    return lead(position, player) + guess
