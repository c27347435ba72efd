"""Pairing strategies under gravity, which decide a position or shrink it without any search.

In both of them the *follower*, the side that is not to move, commits to answering each move in a
fixed way. If the mover cannot reach its target against that, it cannot against best play either.
"""

from typing import NamedTuple

from numba.cpython.unsafe.numbers import trailing_zeros

from c3d.games.packing import count_bits
from c3d.jit.compiler import inline
from c3d.solvers.gravity.bitboards import Grid, Stones, all_above, playable, threats_through
from c3d.solvers.position import MOVER, OTHER
from c3d.utils.arrays import Array

# The follow-up strategy: the follower answers each move in the cell above it.
#
# This combines Allis's (1988) rules Claimeven, Baseinverse and Aftereven, and his odd threat.


class Shares(NamedTuple):
    mover: int  # the cells that the side to move could hold by the end, at most
    follower: int  # the cells that the follower will hold, at least


@inline
def follow_up(grid: Grid, stones: Stones) -> Shares:
    """The cells that each side ends up with if the follower plays the follow-up strategy.

    Each column's empty cells are paired from the top, and the follower gets the upper cell of each
    pair. Where that leaves a column's lowest empty cell unpaired, the follower answers it with the
    unpaired cell of another column. So the number of cells that can still be played must be even.
    """
    filled, lower = stones.own | stones.other, grid.even_from_top
    empty = grid.every & ~filled
    own, other = stones.own & ~stones.spent, stones.other & ~stones.spent
    threats = stones.other_threats & empty
    if count_bits(empty) % 2:
        # The follower needs a threat with an odd number of cells above it. Those cells will never
        # be played, which leaves an even number.
        if not threats & lower:
            return Shares(own | empty, other)
        lower ^= grid.column[trailing_zeros(threats & lower)]
    claimed = empty & ~lower & ~playable(grid, filled)
    never_reached = all_above(grid, threats & claimed)
    return Shares(own | empty & ~claimed & ~never_reached, other | claimed)


# Conceding columns: refuting all of the mover's moves at once, in a smaller game.
#
# The follower commits to playing in some columns only to answer a move there, as in `follow_up`. So
# those columns can be filled at once, in the way that is worst for the follower: the mover gets
# every cell that it could get, and the follower's stones there are *spent*, which means that they
# block lines but complete none. If the mover cannot reach its target in the remaining game, it
# cannot in the whole game. If it can, that proves nothing.
#
# Most moves in a balanced position are waiting moves, and this avoids trying them in every order.

# The follower's cost of conceding a cell, as multiples of the cell's scores: the mover's score if
# the mover gets the cell, the mover's score if the follower blocks there, and in both cases the
# follower's own score, which it gives up.
_GIVING, _BLOCKING, _FORGOING = 8, -3, 5
_PAIR_SHARE = 0.6  # discounts the cost of two odd columns, since conceding two saves more work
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
    """The empty cells of the columns that are cheapest to concede, or 0 if there are none.

    That is either one column with an even number of empty cells, or two with an odd number each.
    """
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
            # A column that no open line crosses costs 0, and the search already ignores it.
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
    """The position with the cheapest columns filled, or unchanged if the mover would then win."""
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
