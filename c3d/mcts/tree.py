"""Search trees held in arrays: choosing a path, adding a leaf and backing its value up.

Every value is for the side to move at its node. Node 0 is the root, so 0 also means "no node".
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
        ("untried", "i4"),  # moves with no child yet
        ("visits", "i4"),
        ("prior", "f4"),  # of the move that leads here
        ("estimate", "f4"),  # the network's value
        ("value", "f4"),  # the mean over its visits, or the exact value once proved
        ("proved", "?"),
    ],
    align=True,
)
# A node's row of edges starts with its untried moves, in any order.
EDGE = np.dtype([("move", "i4"), ("prior", "f4")])


@inline
def is_blunder(node: Any) -> bool:
    """Whether the move that leads to this node is proved to lose outright."""
    return bool(node.proved and node.value == 1)


@helper
def completion(nodes: Array, parent: int) -> tuple[float, float]:
    """The value to assume for untried moves, and the weight of values against logits.

    These are v_mix and the slope of sigma in Danihelka et al. (2022).
    """
    visits = most = 0
    mass = weighted = 0.0
    child = nodes[parent].child
    while child:
        node = nodes[child]
        if not is_blunder(node):
            visits, most = visits + node.visits, max(most, node.visits)
            mass, weighted = mass + node.prior, weighted - node.prior * node.value
        child = node.sibling
    tried = visits * weighted / mass if visits else 0.0
    return (nodes[parent].estimate + tried) / (1 + visits), 0.4 * (50 + most)


@helper
def choose(nodes: Array, edges: Array, parent: int) -> int:
    """The move whose share of visits lags furthest behind the improved policy."""
    assumed, weight = completion(nodes, parent)
    # Untried moves share one value, so only the likeliest of them is in the running.
    move, likeliest, untried_mass = 0, 0.0, 0.0
    for edge in edges[parent, : nodes[parent].untried]:
        untried_mass += edge.prior
        if edge.prior > likeliest:
            move, likeliest = edge.move, edge.prior
    if nodes[parent].child == 0:
        return move
    top = assumed if nodes[parent].untried else -1.0  # subtracted, so that exp cannot overflow
    child = nodes[parent].child
    while child:
        top = max(top, -nodes[child].value)
        child = nodes[child].sibling
    untried_scale = math.exp(weight * min(assumed - top, 0.0))
    total = untried_mass * untried_scale
    child = nodes[parent].child
    while child:
        total += nodes[child].prior * math.exp(weight * (-nodes[child].value - top))
        child = nodes[child].sibling

    best = likeliest * untried_scale / total if nodes[parent].untried else -math.inf
    child = nodes[parent].child
    while child:
        node = nodes[child]
        share = node.prior * math.exp(weight * (-node.value - top)) / total
        lag = share - node.visits / nodes[parent].visits
        if lag > best and not is_blunder(node):
            best, move = lag, node.move
        child = node.sibling
    return move


@inline
def find_child(nodes: Array, parent: int, move: int) -> int:
    child = nodes[parent].child
    while child and nodes[child].move != move:
        child = nodes[child].sibling
    return int(child)


@inline
def add_child(nodes: Array, edges: Array, parent: int, move: int, child: int) -> None:
    node, row, place = nodes[child], edges[parent], 0
    while row[place].move != move:
        place += 1
    node.parent, node.move, node.prior = parent, move, row[place].prior
    node.sibling, nodes[parent].child = nodes[parent].child, child
    nodes[parent].untried -= 1
    row[place] = row[nodes[parent].untried]


@inline
def _try_to_prove(nodes: Array, parent: int) -> None:
    """A node is proved by one move that wins outright, or by all its moves being proved."""
    best, complete = -1.0, nodes[parent].untried == 0
    child = nodes[parent].child
    while child:
        if nodes[child].proved:
            best = max(best, -nodes[child].value)
        else:
            complete = False
        child = nodes[child].sibling
    if complete or best == 1:
        nodes[parent].proved, nodes[parent].value = True, best


@helper
def back_up(nodes: Array, leaf: int, value: float) -> None:
    index = leaf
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
        index, value = node.parent, nodes[node.parent].value if is_blunder(node) else -value
