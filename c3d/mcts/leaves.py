"""Expanding leaves as cheaply as possible: from the cache, by a proof, or by the network."""

from typing import NamedTuple

import numpy as np

from c3d.game.rules import Game
from c3d.mcts.batch import Trees
from c3d.mcts.tree import EDGE, backup, set_priors
from c3d.solver.prover import Prover, prove_leaf
from c3d.support.arrays import Array
from c3d.support.jit import inline

_CACHE_BYTES = 2**24
_LEAST_SLOT_BYTES = 128
_LEAST_SLOTS = 4096
_CACHED_SEARCHES = 16
BOARDS, LEAVES = 0, 1
_EVALUATED = -1

_CACHE_ENTRY = np.dtype(
    [
        ("key", "i8"),
        ("value", "f4"),
        ("row", "i4"),  # its board's place in the queue, or _EVALUATED
        ("moves", "i4"),  # 0 if it is proved
    ],
    align=True,
)
_WAITING_LEAF = np.dtype([("key", "i8"), ("tree", "i4"), ("node", "i4"), ("row", "i4")], align=True)


class Cache(NamedTuple):
    """Positions already evaluated, by Zobrist hash. It does the work of tree reuse too."""

    entries: Array  # [slots]
    edges: Array  # [slots, most moves]


class Queue(NamedTuple):
    """Leaves that wait for the network. Those with the same position share one board."""

    boards: Array  # [capacity, cells]
    noise: Array  # [cells] zeros: with no noise below the root, positions can be cached
    logits: Array  # [capacity, cells] the network's predictions...
    values: Array  # [capacity] ...once it has made them
    leaves: Array  # [capacity]
    sizes: Array  # [BOARDS, LEAVES] how many there are of each


def cache_slots(game: Game, simulations: int) -> int:
    """Enough for many moves' searches of this many simulations in all, up to a limit."""
    slot_bytes = max(EDGE.itemsize * game.columns, _LEAST_SLOT_BYTES)
    slots = min(max(_CACHED_SEARCHES * simulations, _LEAST_SLOTS), _CACHE_BYTES // slot_bytes)
    return 1 << slots.bit_length() - 1


def new_cache(game: Game, slots: int) -> Cache:
    return Cache(np.zeros(slots, _CACHE_ENTRY), np.empty((slots, game.columns), EDGE))


def new_queue(game: Game, capacity: int) -> Queue:
    return Queue(
        boards=np.empty((capacity, game.cells), np.int8),
        noise=np.zeros(game.cells, np.float32),
        logits=np.empty((capacity, game.cells), np.float32),
        values=np.empty(capacity, np.float32),
        leaves=np.empty(capacity, _WAITING_LEAF),
        sizes=np.zeros(2, np.int64),
    )


@inline
def _slot(cache: Cache, key: int) -> int:
    return key & (len(cache.entries) - 1)


@inline
def is_cached(cache: Cache, key: int) -> bool:
    return bool(cache.entries[_slot(cache, key)].key == key)


@inline
def add_to_cache(cache: Cache, queue: Queue, prover: Prover, key: int, proof_nodes: int) -> None:
    """Cache the board in the queue's first free row: as proved, or else as waiting."""
    slot = _slot(cache, key)
    entry = cache.entries[slot]
    leaf = prove_leaf(
        prover, queue.boards[queue.sizes[BOARDS]], proof_nodes, cache.edges[slot].move
    )
    entry.key, entry.moves, entry.value, entry.row = key, leaf.moves, leaf.value, _EVALUATED
    if leaf.moves:
        entry.row = queue.sizes[BOARDS]
        queue.sizes[BOARDS] += 1


@inline
def expand(trees: Trees, cache: Cache, queue: Queue, tree: int, leaf: int, key: int) -> None:
    """Fill in a leaf from the cache, and back its value up or leave it waiting for one."""
    slot = _slot(cache, key)
    entry, node = cache.entries[slot], trees.nodes[tree, leaf]
    node.unvisited, node.proved = entry.moves, entry.moves == 0
    for i in range(entry.moves):
        trees.edges[tree, leaf, i] = cache.edges[slot, i]
    if entry.row == _EVALUATED:
        node.raw_value = node.value = entry.value
        backup(trees.nodes[tree], leaf)
    else:
        waiting = queue.leaves[queue.sizes[LEAVES]]
        waiting.key, waiting.tree, waiting.node, waiting.row = key, tree, leaf, entry.row
        queue.sizes[LEAVES] += 1


@inline
def expand_waiting(trees: Trees, cache: Cache, queue: Queue) -> None:
    """Put the network's predictions into the trees and the cache, and empty the queue."""
    for i in range(queue.sizes[LEAVES]):
        waiting = queue.leaves[i]
        node = trees.nodes[waiting.tree, waiting.node]
        edges = trees.edges[waiting.tree, waiting.node][: node.unvisited]
        set_priors(edges, queue.logits[waiting.row])
        node.raw_value = node.value = queue.values[waiting.row]
        backup(trees.nodes[waiting.tree], waiting.node)
        if is_cached(cache, waiting.key):  # another position may have taken the slot since
            slot = _slot(cache, waiting.key)
            cache.entries[slot].row, cache.entries[slot].value = _EVALUATED, node.raw_value
            for k in range(len(edges)):
                cache.edges[slot, k] = edges[k]
    queue.sizes[BOARDS] = queue.sizes[LEAVES] = 0
