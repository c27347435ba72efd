"""The mirror strategy of a points game: answer each move in the cell that a symmetry swaps it with.

Each line that the mover completes then has an image that the follower does, so the mover cannot
end ahead. If the answering cell is the follower's already, any move will do: no stone hurts.
"""

import functools

import numpy as np

from c3d.games.line_game import Game
from c3d.games.lines import line_table
from c3d.games.symmetry import symmetries
from c3d.utils.arrays import Array


@functools.cache
def _mirrors(game: Game) -> Array:
    """`[mirrors, cells]` the symmetries that swap cells in pairs.

    One may leave a cell in its place, if each line through that holds both cells of some pair.
    """
    cells, lines, found = np.arange(game.cells), line_table(game).lines, []
    for symmetry in symmetries(game):
        if (symmetry[symmetry] == cells).all():
            at_risk = lines[(symmetry[lines] == lines).any(axis=1)]
            images = np.where(symmetry[at_risk] == at_risk, -1, symmetry[at_risk])
            if (images[:, :, None] == at_risk[:, None]).any(axis=(1, 2)).all():
                found.append(symmetry)
    return np.array(found, np.intp).reshape(-1, game.cells)


def can_be_mirrored(game: Game, board: Array) -> bool:
    """Whether the other side can hold the side to move to a draw in this way."""
    stones = np.flatnonzero(board == 1)
    partners = _mirrors(game)[:, stones]
    return bool(((board[partners] == -1) | (partners == stones)).all(axis=1).any())
