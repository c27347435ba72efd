"""A batch of search trees, one for each position, as the arrays that kernels work on."""

from typing import NamedTuple

import numpy as np

from c3d.game.rules import Game
from c3d.game.zobrist import zobrist_keys
from c3d.mcts.tree import EDGE, NODE
from c3d.support.arrays import Array

_ROOT = np.dtype(
    [
        ("hash", "i8"),
        ("nodes_used", "i4"),
        ("simulations_used", "i4"),
        ("moves", "i4"),  # that are worth searching
        ("candidates", "i4"),  # that sequential halving began with...
        ("phase", "i4"),  # ...and the halvings done since
    ],
    align=True,
)


class Trees(NamedTuple):
    boards: Array  # [trees, cells]
    nodes: Array  # [trees, nodes]
    edges: Array  # [trees, nodes, most moves]
    roots: Array  # [trees]
    # The rest are [trees, cells], and describe the moves at the root.
    logits: Array  # 0 for the likeliest, and -inf for one that is not worth searching
    gumbel_logits: Array  # g + logits
    sigma_q: Array  # sigma(completed Q): what the search adds to each logit
    ranking: Array  # the moves, with the remaining candidates first and the best at their head
    zobrist_keys: Array  # [cells]


def tree_bytes(game: Game, simulations: int) -> int:
    return (simulations + 1) * (NODE.itemsize + game.columns * EDGE.itemsize)


def new_trees(game: Game, boards: Array, simulations: int) -> Trees:
    return Trees(
        boards,
        nodes=np.zeros((len(boards), simulations + 1), NODE),
        edges=np.empty((len(boards), simulations + 1, game.columns), EDGE),
        roots=np.zeros(len(boards), _ROOT),
        logits=np.empty(boards.shape),
        gumbel_logits=np.empty(boards.shape),
        sigma_q=np.empty(boards.shape),
        ranking=np.empty(boards.shape, np.int64),
        zobrist_keys=zobrist_keys(game),
    )
