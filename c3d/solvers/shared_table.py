"""The transposition table of the solvers that answer yes or no, which all threads may share.

An entry is a single word, so no thread can see half of one, and no lock is needed. A position has
two hashes: one chooses its bucket, and 56 bits of the other are stored to identify it. The entry's
last 8 bits hold the answer, and the logarithm of the nodes that it took to find.
"""

from typing import NamedTuple

import numpy as np

from c3d.jit.compiler import inline
from c3d.utils.arrays import Array

# Answers to "can the side to move force a result of at least the target?" OPEN means not known.
OPEN, NO, YES = -1, 0, 1

_BUCKET_BYTES = 16
_ANSWER_BIT, _WORK_MASK, _CHECK_MASK = 7, 0x7F, ~0xFF
_PLACE_SEED, _CHECK_SEED = 0x2545F4914F6CDD1D, 0x5851F42D4C957F2D


class Key(NamedTuple):
    place: int
    check: int


def new_table(size: int) -> Array:
    """An empty table, `[buckets, 2]`, of at most `size` bytes."""
    return np.zeros((1 << (size // _BUCKET_BYTES).bit_length() - 1, 2), np.int64)


@inline
def opposite(answer: int) -> int:
    return OPEN if answer == OPEN else YES - answer


@inline
def _mixed(word: int) -> int:
    word = (word ^ word >> 32 & 0xFFFFFFFF) * 0x369DEA0F31A53F85
    word = (word ^ word >> 29 & 0x7FFFFFFFF) * 0x1C69B3F74AC4AE35
    return word ^ word >> 32 & 0xFFFFFFFF


@inline
def key_of(word: int) -> Key:
    return Key(_mixed(word + _PLACE_SEED), _mixed(word ^ _CHECK_SEED))


@inline
def extended(key: Key, word: int) -> Key:
    return Key(_mixed(key.place + word), _mixed(key.check + word))


@inline
def place_of(table: Array, key: Key) -> np.uint64:
    return np.uint64(key.place & len(table) - 1)


@inline
def recall(table: Array, key: Key) -> int:
    bucket = table[place_of(table, key)]
    for way in range(2):
        entry = bucket[way]
        if (entry ^ key.check) & _CHECK_MASK == 0:
            return int(entry >> _ANSWER_BIT & 1)
    return OPEN


@inline
def remember(table: Array, key: Key, answer: int, nodes: int) -> None:
    """Store an answer. A bucket keeps the entry that took the most work, and one recent entry."""
    bucket, work = table[place_of(table, key)], 0
    while nodes:
        work, nodes = work + 1, nodes >> 1
    entry, costliest = key.check & _CHECK_MASK | answer << _ANSWER_BIT | work, bucket[0]
    if work >= costliest & _WORK_MASK:
        bucket[0], bucket[1] = entry, costliest
    else:
        bucket[1] = entry
