"""The simulations that wait for the network, so that it can evaluate their leaves as one batch."""

from typing import NamedTuple

import numpy as np

from c3d.games.base import Game
from c3d.jit.compiler import inline
from c3d.utils.arrays import Array

# A path has at most this many edges for each action of the game. Only cycles make one so long.
DEPTH_PER_ACTION = 2

_PATH = np.dtype(
    [
        ("root", "u4"),
        ("start", "u4"),  # of its edges in `Queue.steps`...
        ("end", "u4"),  # ...and their end
        ("leaf", "u4"),  # 0 if it ends at a leaf that belongs to another simulation
        ("cached", "u4"),  # the node whose evaluation the leaf will copy, or 0 if it has a board
    ]
)
_COUNTS = np.dtype([("boards", "i8"), ("paths", "i8"), ("steps", "i8")])


class Queue(NamedTuple):
    """Each thread has its own. The simulation under way works in its first free board and steps."""

    boards: Array  # [capacity, position_size] the leaves' positions
    legal: Array  # [capacity, actions] a list of each one's legal actions
    noise: Array  # [capacity, actions] zeros, so that a position needs evaluating only once
    logits: Array  # [capacity, actions] the network's predictions...
    values: Array  # [capacity] ...once it has made them
    paths: Array  # [capacity]
    steps: Array  # the edges of the paths, end to end
    counts: Array  # [1] how much of these is in use


def new_queue(game: Game, capacity: int) -> Queue:
    return Queue(
        boards=np.empty((capacity, game.position_size), np.int8),
        legal=np.empty((capacity, game.actions), np.int16),
        noise=np.zeros((capacity, game.actions), np.float32),
        logits=np.empty((capacity, game.actions), np.float32),
        values=np.empty(capacity, np.float32),
        paths=np.empty(capacity, _PATH),
        steps=np.empty(capacity * game.actions * DEPTH_PER_ACTION, np.uint32),
        counts=np.zeros(1, _COUNTS),
    )


@inline
def enqueue(queue: Queue, root: int, depth: int, leaf: int, cached: int) -> None:
    """Keep the path of the simulation under way, and its board if the network must evaluate it."""
    counts = queue.counts[0]
    path = queue.paths[counts.paths]
    path.root, path.leaf, path.cached = root, leaf, cached
    path.start, path.end = counts.steps, counts.steps + depth
    counts.paths += 1
    counts.steps += depth
    counts.boards += leaf != 0 and cached == 0
