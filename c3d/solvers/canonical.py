"""One position to stand for all its symmetric images."""

import numpy as np

from c3d.jit.compiler import inline, kernel
from c3d.utils.arrays import Array


@inline
def _compare(board: Array, first: Array, second: Array) -> int:
    """Below 0 if the board's image under the first symmetry comes before that under the second."""
    for cell in range(len(board)):
        difference = board[np.uint64(first[cell])] - board[np.uint64(second[cell])]
        if difference:
            return int(difference)
    return 0


@kernel
def canonical_symmetry(group: Array, board: Array) -> int:
    """The number of the symmetry `p` for which `board[p]` comes first."""
    least = 0
    for index in range(1, len(group)):
        if _compare(board, group[index], group[least]) < 0:
            least = index
    return least


@kernel
def drop_symmetric_moves(group: Array, board: Array, moves: Array) -> None:
    """Of those in `moves`, `[cells]`, that the board's own symmetries swap, keep the first."""
    for index in range(1, len(group)):
        if _compare(board, group[index], group[0]) == 0:
            for cell in range(len(board)):
                moves[cell] &= group[index, cell] >= cell
