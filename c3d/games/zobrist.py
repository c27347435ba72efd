"""Zobrist hashing (Zobrist, 1970): a random key for each cell, so a move updates a hash at once.

A board's hash is the sum of `key * stone`, where Zobrist has an exclusive or. So swapping the
colours just negates it.
"""

import functools

import numpy as np

from c3d.jit.compiler import inline
from c3d.utils.arrays import Array


@functools.cache
def zobrist_keys(cells: int) -> Array:
    return np.random.default_rng(0).integers(2**63, size=cells)


@inline
def zobrist_hash(keys: Array, board: Array) -> int:
    total = 0
    for cell in range(len(board)):
        total += board[cell] * keys[cell]
    return total
