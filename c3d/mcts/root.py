"""Sequential halving at the root: visit a few candidate moves in turn, and drop the worse half.

One sweep visits each candidate once. Their subtrees are separate, so the leaves of a whole
sweep can go to the network together, and even a single game is searched in batches.
"""

import math
from typing import NamedTuple

import numpy as np

from c3d.mcts.leaves import (
    ASKED,
    Cache,
    Queue,
    examine,
    is_cached,
    list_moves,
    set_priors,
    settle,
)
from c3d.mcts.tree import add_child, back_up, choose, completion, find_child, is_blunder
from c3d.solver.position import KEY, Position, load
from c3d.solver.workspace import Workspace
from c3d.support.arrays import Array
from c3d.support.jit import helper, inline, kernel

CANDIDATES = 16
_CERTAIN = 1e4  # added to a proved win's logit, and taken from a proved loss's

ROOT = np.dtype(
    [
        ("key", "i8"),
        ("size", "i4"),  # nodes used
        ("spent", "i4"),  # simulations used
        ("width", "i4"),  # candidates left
        ("phase", "i4"),  # halvings done...
        ("phases", "i4"),  # ...and due
    ],
    align=True,
)


class Forest(NamedTuple):
    """One tree for each position."""

    boards: Array  # [trees, cells]
    nodes: Array  # [trees, nodes]
    edges: Array  # [trees, nodes, most moves]
    roots: Array  # [trees]
    order: Array  # [trees, cells] the moves by Gumbel noise plus logit; candidates come first
    appeal: Array  # [trees, cells] that sum, or -inf for a move that is not worth searching
    bonus: Array  # [trees, cells] what the search adds to each logit: sigma(completed Q)


@kernel
def plant(
    pos: Position, forest: Forest, logits: Array, values: Array, gumbel: Array, candidates: int
) -> None:
    """Set up the roots."""
    forest.appeal.fill(-np.inf)
    for tree in range(len(forest.boards)):
        node, root, edges = forest.nodes[tree, 0], forest.roots[tree], forest.edges[tree, 0]
        load(pos, forest.boards[tree])
        root.key, node.untried = pos.state[KEY], list_moves(pos, edges)
        set_priors(edges[: node.untried], logits[tree])
        for edge in edges[: node.untried]:
            forest.appeal[tree, edge.move] = logits[tree, edge.move] + gumbel[tree, edge.move]
        node.estimate = node.value = values[tree]
        node.visits = root.size = 1
        root.width = min(candidates, node.untried)
        root.phases = max(1, math.ceil(math.log2(root.width)))


@helper
def rank(forest: Forest, tree: int) -> None:
    """Bring `bonus` up to date, and sort the candidates, best first."""
    nodes, order, bonus = forest.nodes[tree], forest.order[tree], forest.bonus[tree]
    appeal, width = forest.appeal[tree], forest.roots[tree].width
    assumed, weight = completion(nodes, 0)
    bonus.fill(weight * assumed)
    child = nodes[0].child
    while child:
        node = nodes[child]
        bonus[node.move] = -weight * node.value
        if node.proved and abs(node.value) == 1:
            bonus[node.move] -= _CERTAIN * node.value
        child = node.sibling
    for i in range(width):
        if _lost(nodes, order[i]):  # give its place to the next move that may not be
            for spare in range(width, len(order)):
                if appeal[order[spare]] > -np.inf and not _lost(nodes, order[spare]):
                    order[i], order[spare] = order[spare], order[i]
                    break
        for k in range(i, 0, -1):
            a, b = order[k - 1], order[k]
            if appeal[a] + bonus[a] < appeal[b] + bonus[b]:
                order[k - 1], order[k] = b, a


@inline
def _lost(nodes: Array, move: int) -> bool:
    child = find_child(nodes, 0, move)
    return child != 0 and is_blunder(nodes[child])


@inline
def _descend(pos: Position, forest: Forest, tree: int, move: int) -> tuple[int, int]:
    """Follow `move` down to a new leaf; return it and its key, or 0 if a proof ends the path."""
    nodes, edges, root = forest.nodes[tree], forest.edges[tree], forest.roots[tree]
    parent, key = 0, root.key
    while True:
        key = -(key + pos.keys[move])  # the stone is added, and the sides change places
        child = find_child(nodes, parent, move)
        if child == 0:
            break
        if nodes[child].proved:
            back_up(nodes, child, nodes[child].value)
            return 0, 0
        parent, move = child, choose(nodes, edges, child)
    add_child(nodes, edges, parent, move, root.size)
    root.size += 1
    return root.size - 1, key


@inline
def _write_board(nodes: Array, root_board: Array, leaf: int, board: Array) -> None:
    """The leaf's board, as its side to move sees it."""
    side, node = 1, leaf
    while node:
        side, node = -side, nodes[node].parent
    for cell in range(len(board)):
        board[cell] = side * root_board[cell]
    side, node = -1, leaf
    while node:
        board[nodes[node].move] = side
        side, node = -side, nodes[node].parent


@kernel
def sweep(
    pos: Position,
    work: Workspace,
    cache: Cache,
    forest: Forest,
    queue: Queue,
    sims: int,
    time_used: float,
) -> bool:
    """Visit every tree's candidates once; return False if all were done."""
    busy = False
    for tree in range(len(forest.boards)):
        nodes, root = forest.nodes[tree], forest.roots[tree]
        if root.spent >= sims or nodes[0].proved or (root.width == 1 and root.spent):
            continue
        busy = True
        rank(forest, tree)
        progress = max(root.spent / sims, time_used)
        if root.spent and root.width > 2 and progress * root.phases >= root.phase + 1:
            root.width, root.phase = (root.width + 1) // 2, root.phase + 1
        for move in forest.order[tree, : min(root.width, sims - root.spent)]:
            root.spent += 1
            leaf, key = _descend(pos, forest, tree, move)
            if leaf:
                if not is_cached(cache, key):
                    _write_board(nodes, forest.boards[tree], leaf, queue.boards[queue.sizes[ASKED]])
                    examine(pos, work, cache, queue, key)
                settle(cache, queue, forest.nodes, forest.edges, tree, leaf, key)
    return busy


@kernel
def harvest(forest: Forest, values: Array) -> None:
    """Rank the candidates a last time, and give each root the value of its best."""
    for tree in range(len(forest.boards)):
        rank(forest, tree)
        nodes = forest.nodes[tree]
        best = find_child(nodes, 0, forest.order[tree, 0])
        values[tree] = -nodes[best].value if best and not nodes[0].proved else nodes[0].value
