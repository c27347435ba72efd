"""Valuing a tree's leaves as cheaply as possible: from the cache, by proof, or by the network."""

import math
from typing import Any, NamedTuple

import numpy as np

from c3d.mcts.tree import EDGE, back_up
from c3d.solver.evaluation import score_value
from c3d.solver.position import EMPTIES, Position, landing, load, threats
from c3d.solver.proofs import UNPROVED, prove, within_reach
from c3d.solver.workspace import Workspace
from c3d.support.arrays import Array
from c3d.support.jit import helper, inline, kernel

_CACHE_BYTES = 2**24
_PROOF_NODES = 40  # about what one call of the network costs
_LEAST_PRIOR = 1e-20  # so that huge logits leave every move reachable
ASKED, WAITING = 0, 1
_ANSWERED = -1

_ENTRY = np.dtype(
    [
        ("key", "i8"),
        ("value", "f4"),
        ("row", "i4"),  # its board's place in the queue, or _ANSWERED
        ("moves", "i4"),  # 0 if it is proved
    ],
    align=True,
)


class Cache(NamedTuple):
    """Positions already met. It also hands one move's tree on to the next move's search."""

    entries: Array  # [slots]
    edges: Array  # [slots, most moves]


class Queue(NamedTuple):
    """Leaves that wait for the network. Those with the same board share one question."""

    boards: Array  # [most, cells]
    leaves: Array  # [most, 4] each one's tree, node, key and row of `boards`
    sizes: Array  # [ASKED, WAITING] how many there are of each


def new_cache(most_moves: int) -> Cache:
    slots = 2 ** int(math.log2(_CACHE_BYTES / (EDGE.itemsize * max(most_moves, 16))))
    return Cache(np.zeros(slots, _ENTRY), np.zeros((slots, most_moves), EDGE))


def new_queue(most: int, cells: int) -> Queue:
    return Queue(np.empty((most, cells), np.int8), np.empty((most, 4), int), np.zeros(2, int))


@inline
def list_moves(pos: Position, edges: Array) -> int:
    """Write the moves worth searching into `edges`, and return how many there are."""
    if pos.rules.first_line_wins:
        for side in (0, 1):
            forced, cell = threats(pos, side)
            if forced:
                edges[0].move = cell
                return 1
    count = 0
    for column in range(pos.rules.columns):
        edges[count].move = cell = landing(pos, column)
        count += cell >= 0
    return count


@helper
def set_priors(edges: Array, logits: Array) -> None:
    """A softmax over these edges' moves."""
    top, total = np.float32(-np.inf), 0.0
    for edge in edges:
        top = max(top, logits[edge.move])
    for edge in edges:
        edge.prior = max(math.exp(logits[edge.move] - top), _LEAST_PRIOR)
        total += edge.prior
    for edge in edges:
        edge.prior /= total


@inline
def _slot(cache: Cache, key: int) -> int:
    return key & (len(cache.entries) - 1)


@inline
def is_cached(cache: Cache, key: int) -> bool:
    return bool(cache.entries[_slot(cache, key)].key == key)


@inline
def examine(pos: Position, work: Workspace, cache: Cache, queue: Queue, key: int) -> None:
    """Cache the board in the queue's first free row: as proved, or else as asked."""
    entry, score = cache.entries[_slot(cache, key)], UNPROVED
    load(pos, queue.boards[queue.sizes[ASKED]])
    if pos.rules.first_line_wins or within_reach(pos.state[EMPTIES], _PROOF_NODES):
        score = prove(pos, work, 0, _PROOF_NODES, False)  # any win will do
    if score == UNPROVED:
        entry.key, entry.row = key, queue.sizes[ASKED]
        entry.moves = list_moves(pos, cache.edges[_slot(cache, key)])
        queue.sizes[ASKED] += 1
    else:
        entry.key, entry.row, entry.moves, entry.value = key, _ANSWERED, 0, score_value(score)


@inline
def _set_value(nodes: Array, leaf: int, value: Any) -> None:
    nodes[leaf].estimate = nodes[leaf].value = value
    back_up(nodes, leaf, value)


@inline
def settle(
    cache: Cache, queue: Queue, nodes: Array, edges: Array, tree: int, leaf: int, key: int
) -> None:
    """Fill in a leaf that is cached, and back its value up or leave it waiting for that."""
    slot = _slot(cache, key)
    entry, node = cache.entries[slot], nodes[tree, leaf]
    node.untried, node.proved = entry.moves, entry.moves == 0
    for i in range(entry.moves):
        edges[tree, leaf, i] = cache.edges[slot, i]
    if entry.row == _ANSWERED:
        _set_value(nodes[tree], leaf, entry.value)
    else:
        waits = queue.leaves[queue.sizes[WAITING]]
        waits[0], waits[1], waits[2], waits[3] = tree, leaf, key, entry.row
        queue.sizes[WAITING] += 1


@kernel
def receive(
    cache: Cache, queue: Queue, nodes: Array, edges: Array, logits: Array, values: Array
) -> None:
    """Put the network's answers into the trees and the cache, and empty the queue."""
    for waits in queue.leaves[: queue.sizes[WAITING]]:
        tree, leaf, key, row = waits
        moves, slot = nodes[tree, leaf].untried, _slot(cache, key)
        set_priors(edges[tree, leaf, :moves], logits[row])
        _set_value(nodes[tree], leaf, values[row])
        if is_cached(cache, key):  # another position may have taken the slot since
            cache.entries[slot].row, cache.entries[slot].value = _ANSWERED, values[row]
            for i in range(moves):
                cache.edges[slot, i] = edges[tree, leaf, i]
    queue.sizes.fill(0)
