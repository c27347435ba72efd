"""One search tree, held in arrays: adding a node, and backing a value up.

Every value is for the side to move at its node, so a move's Q-value is minus its child's value.
Node 0 is the root, so 0 also means "no node". Proofs back up as proofs, as in MCTS-Solver
(Winands, Björnsson and Saito, 2008).
"""

import math
from typing import Any

import numpy as np

from c3d.support.arrays import Array
from c3d.support.jit import helper, inline

NODE = np.dtype(
    [
        ("parent", "i4"),
        ("child", "i4"),  # the newest child; the rest follow by `sibling`
        ("sibling", "i4"),
        ("move", "i4"),
        ("unvisited", "i4"),  # moves with no child yet
        ("visits", "i4"),
        ("prior", "f4"),  # of the move that leads here
        ("raw_value", "f4"),  # the network's
        ("value", "f4"),  # the mean over its visits, or the exact value once proved
        ("proved", "?"),
    ],
    align=True,
)
# A node's row of edges starts with its unvisited moves, in any order.
EDGE = np.dtype([("move", "i4"), ("prior", "f4")])

_LEAST_PRIOR = 1e-20  # so that huge logits leave every move reachable


@inline
def is_blunder(node: Any) -> bool:
    """Whether the move that leads to this node is proved to lose outright."""
    return bool(node.proved and node.value == 1)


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
def find_child(nodes: Array, parent: int, move: int) -> int:
    child = nodes[parent].child
    while child and nodes[child].move != move:
        child = nodes[child].sibling
    return int(child)


@inline
def add_child(nodes: Array, edges: Array, parent: int, move: int, child: int) -> None:
    node, unvisited, index = nodes[child], edges[parent], 0
    while unvisited[index].move != move:
        index += 1
    node.parent, node.move, node.prior = parent, move, unvisited[index].prior
    node.sibling, nodes[parent].child = nodes[parent].child, child
    nodes[parent].unvisited -= 1
    unvisited[index] = unvisited[nodes[parent].unvisited]


@inline
def _try_to_prove(nodes: Array, parent: int) -> None:
    """A node is proved by one move that wins outright, or by all its moves being proved."""
    best, all_proved = -1.0, nodes[parent].unvisited == 0
    child = nodes[parent].child
    while child:
        if nodes[child].proved:
            best = max(best, -nodes[child].value)
        else:
            all_proved = False
        child = nodes[child].sibling
    if all_proved or best == 1:
        nodes[parent].proved, nodes[parent].value = True, best


@helper
def backup(nodes: Array, leaf: int) -> None:
    """Count a visit to the leaf, and average its value into each node on the way to the root."""
    index, value = leaf, float(nodes[leaf].value)
    while True:
        node = nodes[index]
        node.visits += 1
        if node.proved:
            value = node.value
        else:
            node.value += (value - node.value) / node.visits
        if index == 0:
            return
        if node.proved:
            _try_to_prove(nodes, node.parent)
        # A blunder will not be played, so it says nothing about the position before it. Counting
        # it would make a position with one good defence look as lost as one with none.
        value = nodes[node.parent].value if is_blunder(node) else -value
        index = node.parent
