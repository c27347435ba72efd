"""Valuing a tree's leaves as cheaply as possible: from the cache, by proof, or by the network."""

import math
from typing import NamedTuple

import numpy as np

from c3d.arrays import Array
from c3d.game.lines import is_legal
from c3d.jit import helper, inline, kernel
from c3d.search.evaluation import score_value
from c3d.search.position import Position, load, threats
from c3d.search.proofs import UNPROVED, prove, within_reach
from c3d.search.tree import TAKEN, back_up
from c3d.search.workspace import Workspace

_CACHE_BYTES = 2**24
_PROOF_NODES = 40  # about what one call of the network costs
_LEAST_PRIOR = 1e-20  # so that huge logits leave every move reachable


class Cache(NamedTuple):
    """Positions already valued. It also hands one move's tree on to the next move's search."""

    keys: Array  # [slots]
    values: Array  # [slots]
    proved: Array  # [slots]
    priors: Array  # [slots, cells]


class Queue(NamedTuple):
    """Leaves that wait for the network."""

    boards: Array  # [most, cells]
    places: Array  # [most, 3] each one's tree, node and key


def new_cache(cells: int) -> Cache:
    slots = 2 ** int(math.log2(_CACHE_BYTES / (4 * cells)))
    return Cache(
        np.zeros(slots, np.int64),
        np.zeros(slots, np.float32),
        np.zeros(slots, bool),
        np.zeros((slots, cells), np.float32),
    )


@helper
def allow_moves(pos: Position, board: Array, priors: Array) -> None:
    """Set priors to 1 for moves worth searching. A first-line game must be loaded into `pos`."""
    forced = -1
    if pos.rules.first_line_wins:
        forced = threats(pos, 0)[1]
        if forced < 0:
            forced = threats(pos, 1)[1]
    for cell in range(len(board)):
        allowed = cell == forced if forced >= 0 else is_legal(board, pos.rules.drop, cell)
        priors[cell] = 1 if allowed else TAKEN


@helper
def set_priors(priors: Array, logits: Array) -> None:
    """Replace the marks of `allow_moves` by a softmax over the allowed moves."""
    top, total = -np.inf, 0.0
    for cell in range(len(priors)):
        if priors[cell] != TAKEN:
            top = max(top, logits[cell])
    for cell in range(len(priors)):
        if priors[cell] != TAKEN:
            priors[cell] = max(math.exp(np.float32(logits[cell] - top)), _LEAST_PRIOR)
            total += priors[cell]
    for cell in range(len(priors)):
        if priors[cell] != TAKEN:
            priors[cell] /= total


@inline
def _fill_from(cache: Cache, slot: int, nodes: Array, priors: Array, leaf: int) -> None:
    node = nodes[leaf]
    node.estimate = node.value = cache.values[slot]
    node.proved = cache.proved[slot]
    if not node.proved:
        for cell, prior in enumerate(cache.priors[slot]):
            priors[leaf, cell] = prior
            node.untried += prior != TAKEN
    back_up(nodes, leaf, node.value)


@inline
def key_of(pos: Position, board: Array) -> int:
    key = 1
    for cell, stone in enumerate(board):
        key += stone * pos.keys[0, cell]
    return key


@helper
def settle(
    pos: Position,
    work: Workspace,
    cache: Cache,
    nodes: Array,
    priors: Array,
    leaf: int,
    board: Array,
    key: int,
) -> bool:
    """Value a new leaf and back it up, if that needs no network; return whether it was done."""
    slot = key & (len(cache.keys) - 1)
    if cache.keys[slot] != key:
        score = UNPROVED
        empties = 0
        for stone in board:
            empties += stone == 0
        if pos.rules.first_line_wins or within_reach(empties, _PROOF_NODES):
            load(pos, board)
            score = prove(pos, work, 0, _PROOF_NODES)
        if score == UNPROVED:
            allow_moves(pos, board, priors[leaf])
            return False
        cache.keys[slot], cache.values[slot], cache.proved[slot] = key, score_value(score), True
    _fill_from(cache, slot, nodes, priors, leaf)
    return True


@kernel
def receive(
    queue: Queue, cache: Cache, nodes: Array, priors: Array, logits: Array, values: Array
) -> None:
    """Put the network's answers into the cache and the trees, which are `[trees, nodes]`."""
    for i in range(len(values)):
        tree, leaf, key = queue.places[i]
        slot = key & (len(cache.keys) - 1)
        set_priors(priors[tree, leaf], logits[i])
        for cell, prior in enumerate(priors[tree, leaf]):
            cache.priors[slot, cell] = prior
        cache.keys[slot], cache.values[slot], cache.proved[slot] = key, values[i], False
        _fill_from(cache, slot, nodes[tree], priors[tree], leaf)
