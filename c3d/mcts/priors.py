"""Giving a node its list of moves, in the order of the network's priors."""

import math
from typing import Any

import numpy as np

from c3d.jit import atomic
from c3d.jit.compiler import helper, inline
from c3d.mcts.tree import Tree, new_list, newest_edge, tried_moves
from c3d.utils.arrays import Array

_LEAST_PRIOR = 1e-20  # so that huge logits leave every move reachable


@inline
def _keep_best(legal: Array, order: Array, listed: Array) -> None:
    """Fill `listed` with the legal moves that are highest in `order`, by insertion."""
    count = 0
    for move in legal:
        if count == len(listed) and not order[move] > order[listed[count - 1]]:
            continue
        place = min(count, len(listed) - 1)
        count = place + 1
        while place and order[listed[place - 1]] < order[move]:
            listed[place] = listed[place - 1]
            place -= 1
        listed[place] = move


@inline
def _softmax(logits: Array, listed: Array, temperature: float, priors: Array) -> None:
    top, total = np.float32(-np.inf), 0.0
    for move in listed:
        top = max(top, logits[move])
    for rank, move in enumerate(listed):
        priors[rank] = max(math.exp(np.float32((logits[move] - top) / temperature)), _LEAST_PRIOR)
        total += priors[rank]
    for rank in range(len(listed)):
        priors[rank] /= total


@helper
def list_likeliest(
    tree: Tree,
    node: Any,
    legal: Array,
    length: int,
    order: Array,
    logits: Array,
    temperature: float,
) -> None:
    """List the `length` legal moves that are highest in `order`. It reorders `legal`.

    If the node had a list before, that stays at the head of the new one, since edges refer to it.
    """
    start, before = new_list(tree, length), node.listed
    listed, priors = tree.moves[start : start + length], tree.priors[start : start + length]
    for rank in range(before):
        listed[rank] = tree.moves[node.list + rank]
        for i in range(rank + 1, len(legal)):
            if legal[i] == listed[rank]:
                legal[rank], legal[i] = legal[i], legal[rank]
    _keep_best(legal[before:], order, listed[before:])
    _softmax(logits, listed, temperature, priors)
    index = newest_edge(node)
    while index:
        edge = tree.edges[index]
        edge.prior, index = priors[edge.rank], int(edge.next)
    atomic.store(node, "list", start)
    atomic.store(node, "listed", length)  # last, so that a reader never runs off the old list


@inline
def next_prior(tree: Tree, node: Any, newest: int) -> float:
    """That of the node's likeliest untried move. One that is not listed yet is taken to be as
    likely as the last that is."""
    listed = atomic.load(node, "listed")
    rank = min(tried_moves(tree, newest), listed - 1)
    return float(tree.priors[node.list + rank]) if listed else 1.0
