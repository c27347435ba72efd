"""The working memory of the depth-first solvers: the transposition table, move lists and budget.

Kernels never allocate, so all of it is made beforehand.
"""

from typing import Any, NamedTuple

import numpy as np

from c3d.jit.compiler import inline
from c3d.utils.arrays import Array

MOST_DEPTH = 255
_ENTRY = np.dtype(
    [("key", "i8"), ("utility", "i4"), ("move", "i2"), ("depth", "u1"), ("bound", "i1")], align=True
)
_UPPER_BOUND, _EXACT, _LOWER_BOUND = -1, 0, 1


def new_transposition_table(bits: int) -> Array:
    return np.zeros(2**bits, _ENTRY)


@inline
def probe(transpositions: Array, key: int) -> Any:
    """The entry where `key` belongs. It may hold another position, so compare its key."""
    return transpositions[key & (len(transpositions) - 1)]


@inline
def gives_cutoff(entry: Any, depth: int, alpha: int, beta: int) -> bool:
    """Whether the entry answers a search of its position to `depth` in this window."""
    return bool(
        entry.depth >= depth
        and (
            entry.bound == _EXACT
            or (entry.bound == _LOWER_BOUND and entry.utility >= beta)
            or (entry.bound == _UPPER_BOUND and entry.utility <= alpha)
        )
    )


@inline
def store(entry: Any, key: int, depth: int, utility: int, move: int, alpha: int, beta: int) -> None:
    """Overwrite the entry, whatever it held. The window decides whether `utility` is a bound."""
    entry.key, entry.depth, entry.utility, entry.move = key, min(depth, MOST_DEPTH), utility, move
    entry.bound = _UPPER_BOUND if utility <= alpha else _LOWER_BOUND if utility >= beta else _EXACT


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
    """Swap the best untried move into `moves[tried]`, and return its cell.

    This is one step of selection sort. It beats sorting all the moves, as most nodes cut off early.
    """
    best = tried
    for i in range(tried + 1, count):
        if moves[i] > moves[best]:
            best = i
    moves[tried], moves[best] = moves[best], moves[tried]
    return cell_of(moves[tried])


UNLIMITED = 2**62
NODES_LEFT = 0
HALT = 1  # another thread sets this entry to stop the search
LENGTH_CUTOFFS = 2  # counts the variations that were cut off by a limit on their length


class Memory(NamedTuple):
    transpositions: Array
    move_lists: Array  # [ply, actions] the moves being tried; the last row is for the root
    budget: Array  # [NODES_LEFT, HALT, LENGTH_CUTOFFS]


def new_memory(actions: int, table_bits: int) -> Memory:
    return Memory(
        transpositions=new_transposition_table(table_bits),
        move_lists=np.zeros((actions + 2, actions), np.int64),
        budget=np.array([UNLIMITED, 0, 0]),
    )


@inline
def exhausted(budget: Array) -> bool:
    """Whether the search must stop. Searches then return at once, with meaningless results."""
    return bool(budget[NODES_LEFT] < 0 or budget[HALT])
