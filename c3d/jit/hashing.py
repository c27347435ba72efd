"""Random numbers and hashes inside kernels."""

import functools
from typing import Any

import numpy as np

from c3d.jit.compiler import inline
from c3d.utils.arrays import Array


@inline
def next_draw(state: Any, count: int) -> tuple[Any, Any]:
    """Advance a random generator's uint64 state. Return it, and a random integer below `count`."""
    state += np.uint64(0x9E3779B97F4A7C15)
    draw = (state ^ state >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    draw = (draw ^ draw >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return state, (draw >> np.uint64(32)) * np.uint64(count) >> np.uint64(32)


# Zobrist hashing (Zobrist, 1970): each cell has a random key, so a move can update a board's hash
# in constant time.
#
# Here the hash is the sum of `key * stone` over the cells, instead of the usual exclusive or. So
# swapping the colours just negates it.


@functools.cache
def zobrist_keys(cells: int) -> Array:
    return np.random.default_rng(0).integers(2**63, size=cells)


@inline
def zobrist_hash(keys: Array, board: Array) -> int:
    total = 0
    for cell in range(len(board)):
        total += board[cell] * keys[cell]
    return total
