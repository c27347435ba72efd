"""Move ordering. Alpha-beta prunes most when the best move is tried first."""

from c3d.jit.compiler import inline
from c3d.utils.arrays import Array

_CELL_BITS = 10


@inline
def prioritised(priority: int, cell: int) -> int:
    """A move and its priority as one number, for `next_move`."""
    return priority << _CELL_BITS | cell


@inline
def cell_of(prioritised_move: int) -> int:
    return int(prioritised_move & (1 << _CELL_BITS) - 1)


@inline
def next_move(moves: Array, tried: int, count: int) -> int:
    """The best move not yet tried: a step of selection sort, since most nodes cut off early."""
    best = tried
    for i in range(tried + 1, count):
        if moves[i] > moves[best]:
            best = i
    moves[tried], moves[best] = moves[best], moves[tried]
    return cell_of(moves[tried])
