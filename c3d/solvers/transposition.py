"""The transposition table: what earlier searches found, by each position's Zobrist hash."""

from typing import Any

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
    """The replacement scheme is the simplest: the newest entry always wins."""
    entry.key, entry.depth, entry.utility, entry.move = key, min(depth, MOST_DEPTH), utility, move
    entry.bound = _UPPER_BOUND if utility <= alpha else _LOWER_BOUND if utility >= beta else _EXACT
