"""Pairing under gravity: the side that is not to move answers each move in the cell above it.

This joins Allis's (1988) rules Claimeven, Baseinverse and Aftereven, and his odd threat.
"""

from typing import NamedTuple

from numba.cpython.unsafe.numbers import trailing_zeros

from c3d.games.packing import count_bits
from c3d.jit.compiler import inline
from c3d.solvers.gravity.bitboards import Grid, Stones, all_above, playable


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
