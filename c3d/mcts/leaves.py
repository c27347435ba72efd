"""The leaves of a batch of simulations, from their making until the network has judged them."""

import math
from typing import Any, NamedTuple

import numpy as np

from c3d.games.interface import Rules, exact_value, list_moves, position_key
from c3d.jit import atomic
from c3d.jit.compiler import helper, inline
from c3d.mcts.backup import back_up, update
from c3d.mcts.tree import SHORT_LIST, Tree, find_node, list_likeliest, new_list, new_node, publish
from c3d.utils.arrays import Array

# The longest path is this many edges for each cell. Only where positions repeat is it reached.
_DEPTH_PER_CELL = 2

_PATH = np.dtype(
    [
        ("root", "u4"),
        ("start", "u4"),  # of its edges in `Queue.steps`...
        ("end", "u4"),  # ...and their end
        ("leaf", "u4"),  # 0 if it is another simulation's
        ("cached", "u4"),  # the node whose judgement the leaf is to copy, or 0 if it has a board
    ]
)
_COUNTS = np.dtype([("boards", "i8"), ("paths", "i8"), ("steps", "i8")])


class Settings(NamedTuple):
    proof_nodes: int  # for the rules to try for a proof in, at each leaf
    temperature: float  # of the softmax that makes priors of the logits
    # Whether a position that is reached again shares the earlier node, with all that is below it.
    # Otherwise it copies only the network's judgement, and is searched as if it were new.
    transposes: bool


class Queue(NamedTuple):
    """One thread's simulations that wait for the network."""

    boards: Array  # [capacity, cells]
    moves: Array  # [capacity, cells] the legal moves on each board
    noise: Array  # [capacity, cells] zeros: with none below the root, a position is judged once
    logits: Array  # [capacity, cells] the network's predictions...
    values: Array  # [capacity] ...once it has made them
    paths: Array  # [capacity]
    steps: Array  # the edges of the paths, end to end
    counts: Array  # [1] how much of these is in use


def new_queue(cells: int, capacity: int) -> Queue:
    return Queue(
        boards=np.empty((capacity, cells), np.int8),
        moves=np.empty((capacity, cells), np.int16),
        noise=np.zeros((capacity, cells), np.float32),
        logits=np.empty((capacity, cells), np.float32),
        values=np.empty(capacity, np.float32),
        paths=np.empty(capacity, _PATH),
        steps=np.empty(capacity * cells * _DEPTH_PER_CELL, np.uint32),
        counts=np.zeros(1, _COUNTS),
    )


@inline
def most_depth(queue: Queue) -> int:
    return int(queue.boards.shape[1] * _DEPTH_PER_CELL)


class Found(NamedTuple):
    node: int
    is_new: bool
    cached: int  # an earlier node of the same position, which a new one is to copy


@inline
def _set_exact(node: Any, value: float) -> None:
    node.raw_value, node.exact, node.square = value, value, value**2


@helper
def _copy_evaluation(tree: Tree, cached: Any, node: Any) -> None:
    """All that was known of the twin before any search below it."""
    node.moves, node.list, node.listed = cached.moves, cached.list, min(cached.listed, SHORT_LIST)
    if cached.moves == 0:
        _set_exact(node, cached.raw_value)
    elif cached.moves > 1:
        node.raw_value = node.value = cached.raw_value
        node.square, node.visits = cached.raw_value**2, 1


@helper
def node_for(tree: Tree, queue: Queue, rules: Rules, settings: Settings, salt: int) -> Found:
    """The node of the queue's first free board. A new one may be left waiting for the network."""
    row = queue.counts[0].boards
    board, legal = queue.boards[row], queue.moves[row]
    key = position_key(rules, board) ^ salt
    cached = find_node(tree, key)
    if cached and settings.transposes:
        return Found(cached, False, 0)
    index = new_node(tree, key)
    node = tree.nodes[index]
    if cached:
        _copy_evaluation(tree, tree.nodes[cached], node)
        node.is_waiting = tree.nodes[cached].is_waiting
        return Found(index, True, cached)

    value = exact_value(rules, board, settings.proof_nodes)
    if not math.isnan(value):
        _set_exact(node, value)
    else:
        node.moves = list_moves(rules, board, legal)
        node.is_waiting = node.moves > 1
        if node.moves == 1:  # the position after a forced move says more than the network could
            node.list, node.listed = new_list(tree, 1), 1
            tree.moves[node.list], tree.priors[node.list] = legal[0], 1
    publish(tree, index)
    return Found(index, True, 0)


@inline
def enqueue(queue: Queue, root: int, depth: int, leaf: int, cached: int) -> None:
    """Keep the simulation that has just ended, and its board if the network is to see that."""
    counts = queue.counts[0]
    path = queue.paths[counts.paths]
    path.root, path.leaf, path.cached = root, leaf, cached
    path.start, path.end = counts.steps, counts.steps + depth
    counts.paths += 1
    counts.steps += depth
    counts.boards += leaf != 0 and cached == 0


@helper
def finish_simulations(tree: Tree, queue: Queue, settings: Settings) -> None:
    """Put the network's predictions into the tree, back them up, and empty the queue."""
    counts, row = queue.counts[0], 0
    for path in queue.paths[: counts.paths]:
        leaf = tree.nodes[path.leaf]
        if path.cached:
            _copy_evaluation(tree, tree.nodes[path.cached], leaf)
        elif path.leaf:
            length = leaf.moves if leaf.listed else min(leaf.moves, SHORT_LIST)
            legal, logits = queue.moves[row, : leaf.moves], queue.logits[row]
            list_likeliest(tree, leaf, legal, length, logits, logits, settings.temperature)
            if not leaf.visits:
                leaf.raw_value = queue.values[row]
            update(tree, leaf)
            row += 1
        if path.leaf:
            atomic.store(leaf, "is_waiting", 0)
        back_up(tree, path.root, queue.steps[path.start : path.end], path.leaf != 0)
    counts.boards = counts.paths = counts.steps = 0
