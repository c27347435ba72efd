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
        ("start", "u4"),  # its edges are `Queue.path_edges[start:end]`
        ("end", "u4"),
        ("leaf", "u4"),  # 0 after a collision: another simulation is already waiting on the leaf
        ("cached", "u4"),  # the node whose evaluation the leaf copies; 0 if it needs the network
    ]
)
_COUNTS = np.dtype([("boards", "i8"), ("paths", "i8"), ("edges", "i8")])


class Queue(NamedTuple):
    """One thread's waiting simulations.

    The simulation that is running plays its moves on the first unused row of `boards`, and records
    its path in the unused part of `path_edges`. So adding it to the queue copies nothing.
    """

    boards: Array  # [capacity, position_size] the leaves' positions
    legal: Array  # the legal actions of each leaf, as a list
    noise: Array  # the network's noise input: all 0, so results can be reused
    logits: Array  # the network's policy for each leaf, once it is evaluated
    values: Array  # [capacity] the network's value for each leaf
    paths: Array  # [capacity]
    path_edges: Array  # the edges of all the paths, one path after another
    counts: Array  # [1] how many boards, paths and edges are in use


def new_queue(game: Game, capacity: int) -> Queue:
    return Queue(
        boards=np.empty((capacity, game.position_size), np.int8),
        legal=np.empty((capacity, game.actions), np.int16),
        noise=np.zeros((capacity, game.actions), np.float32),
        logits=np.empty((capacity, game.actions), np.float32),
        values=np.empty(capacity, np.float32),
        paths=np.empty(capacity, _PATH),
        path_edges=np.empty(capacity * game.actions * DEPTH_PER_ACTION, np.uint32),
        counts=np.zeros(1, _COUNTS),
    )


@inline
def enqueue(queue: Queue, root: int, depth: int, leaf: int, cached: int) -> None:
    """Add the running simulation's path, and keep its board if the network must evaluate it."""
    counts = queue.counts[0]
    path = queue.paths[counts.paths]
    path.root, path.leaf, path.cached = root, leaf, cached
    path.start, path.end = counts.edges, counts.edges + depth
    counts.paths += 1
    counts.edges += depth
    counts.boards += leaf != 0 and cached == 0
