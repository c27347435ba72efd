"""Pairing strategies under gravity, which settle a position or shrink it with no search."""

from typing import NamedTuple

from numba.cpython.unsafe.numbers import trailing_zeros

from c3d.games.packing import count_bits
from c3d.jit.compiler import inline
from c3d.solvers.gravity.bitboards import Grid, Stones, all_above, playable, threats_through
from c3d.solvers.position import MOVER, OTHER
from c3d.utils.arrays import Array

# Pairing under gravity: the side that is not to move answers each move in the cell above it.
#
# This joins Allis's (1988) rules Claimeven, Baseinverse and Aftereven, and his odd threat.


class Shares(NamedTuple):
    mover: int  # the cells that the side to move could hold by the end, at most
    follower: int  # those that the other side will hold, at least


@inline
def follow_up(grid: Grid, stones: Stones) -> Shares:
    """Each column's cells are paired from the top, and the follower gets the upper of each pair.

    Where that leaves a column's lowest cell over, the follower answers it with another such cell.
    So the number of cells that can still be played has to be even.
    """
    filled, lower = stones.own | stones.other, grid.even_from_top
    empty = grid.every & ~filled
    own, other = stones.own & ~stones.spent, stones.other & ~stones.spent
    threats = stones.other_threats & empty
    if count_bits(empty) % 2:
        # A threat with an odd number of cells above it takes those out of the game.
        if not threats & lower:
            return Shares(own | empty, other)
        lower ^= grid.column[trailing_zeros(threats & lower)]
    claimed = empty & ~lower & ~playable(grid, filled)
    never_reached = all_above(grid, threats & claimed)
    return Shares(own | empty & ~claimed & ~never_reached, other | claimed)


# Refuting all of the mover's moves in a smaller game, in which the other side concedes columns.
#
# The *follower*, who is not to move, resolves to play in those columns only to answer a move there,
# as in follow_up.py. So they can be filled at once, in the way that is worst for it: the mover gets
# every cell that it could get, and the follower's own stones there are *spent*, and only block. If
# the mover cannot reach its target in what is left, it cannot in the whole game. If it can, that
# shows nothing.
#
# Most moves of a level game only wait, and this spares trying them in every order.

# What it costs the follower, for each unit of a cell's worth: to give the mover that cell, to block
# the mover there, and to do without it itself.
_GIVING, _BLOCKING, _FORGOING = 8, -3, 5
_PAIR_SHARE = 0.6  # of the cost of two odd columns, since conceding those spares more work
_NO_COLUMN = 2**40


@inline
def _cost(cell_scores: Array, cells: int, given: int) -> int:
    cost = 0
    while cells:
        bit = trailing_zeros(cells)
        cells &= cells - 1
        cost += cell_scores[bit, MOVER] * (_GIVING if given >> bit & 1 else _BLOCKING)
        cost += cell_scores[bit, OTHER] * _FORGOING
    return cost


@inline
def _cheapest_columns(grid: Grid, stones: Stones, cell_scores: Array, given: int) -> int:
    """The empty cells of one column that has an even number, or of two that have an odd number."""
    filled = stones.own | stones.other
    too_dear = stones.other_threats | stones.own_threats & given
    even = odd = next_odd = 0
    even_cost = odd_cost = next_odd_cost = _NO_COLUMN
    moves = playable(grid, filled)
    while moves:
        cells = grid.column[trailing_zeros(moves)] & ~filled
        moves &= moves - 1
        if cells & too_dear or count_bits(cells & given) >= grid.connect:
            continue
        cost = _cost(cell_scores, cells, given)
        if count_bits(cells) % 2 == 0:
            # One that no open line crosses has left the search already.
            if cost and cost < even_cost:
                even, even_cost = cells, cost
        elif cost < odd_cost:
            odd, odd_cost, next_odd, next_odd_cost = cells, cost, odd, odd_cost
        elif cost < next_odd_cost and (cost or odd_cost):
            next_odd, next_odd_cost = cells, cost
    is_pair_cheaper = next_odd and _PAIR_SHARE * (odd_cost + next_odd_cost) < even_cost
    return odd | next_odd if is_pair_cheaper else even


@inline
def concede(grid: Grid, stones: Stones, cell_scores: Array, target: int) -> Stones:
    """The position with the cheapest columns filled, or as it is if the mover would win at once."""
    filled = stones.own | stones.other
    given = grid.even_from_top | playable(grid, filled)
    if target > 0 and count_bits(grid.every & ~filled) % 2:
        # The follower plays for a draw, and the mover has the last move of the smaller game. So it
        # is the follower who will have to start on these columns, and it is sure of no cell there.
        given = grid.every
    cells = _cheapest_columns(grid, stones, cell_scores, given)

    own, threats, gifts = stones.own, stones.own_threats, cells & given
    while gifts:
        bit = trailing_zeros(gifts)
        gifts &= gifts - 1
        if threats >> bit & 1:
            return stones
        own |= 1 << bit
        threats |= threats_through(grid, bit, own & ~stones.spent)
    if threats & playable(grid, filled | cells):
        return stones
    spent = cells & ~given
    return Stones(own, stones.other | spent, threats, stones.other_threats, stones.spent | spent)
