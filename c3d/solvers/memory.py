"""The memory that a search runs in, allocated beforehand, and the budget that ends it."""

from typing import NamedTuple

import numpy as np

from c3d.games.line_game import Game
from c3d.jit.compiler import inline
from c3d.solvers.transposition import new_transposition_table
from c3d.utils.arrays import Array

UNLIMITED = 2**62
NODES_LEFT = 0
HALT = 1  # another thread raises this flag
LENGTH_CUTOFFS = 2  # sequences of threats that were given up for their length


class Memory(NamedTuple):
    transpositions: Array
    move_lists: Array  # [ply, cells] the moves being tried at each ply; last, the root's
    budget: Array  # [NODES_LEFT, HALT, LENGTH_CUTOFFS]


def new_memory(game: Game, table_bits: int) -> Memory:
    return Memory(
        transpositions=new_transposition_table(table_bits),
        move_lists=np.zeros((game.cells + 2, game.cells), np.int64),
        budget=np.array([UNLIMITED, 0, 0]),
    )


@inline
def exhausted(budget: Array) -> bool:
    """Once this is true, searches unwind, and what they return means nothing."""
    return bool(budget[NODES_LEFT] < 0 or budget[HALT])
