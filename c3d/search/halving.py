"""Sequential halving at the root: visit a few candidate moves in turn, and drop the worse half.

One sweep visits each candidate once. Their subtrees are separate, so the leaves of a whole
sweep can go to the network together, and even a single game is searched in batches.
"""

import math
from typing import NamedTuple

import numpy as np

from c3d.arrays import Array
from c3d.jit import helper, inline, kernel
from c3d.search.leaves import Cache, Queue, allow_moves, key_of, set_priors, settle
from c3d.search.position import Position, load
from c3d.search.tree import TAKEN, add_child, back_up, choose, completion, find_child, is_blunder
from c3d.search.workspace import Workspace

CANDIDATES = 16
_CERTAIN = 1e4  # added to a proved win's logit, and taken from a proved loss's

ROOT = np.dtype(
    [("size", "i4"), ("spent", "i4"), ("width", "i4"), ("phase", "i4"), ("phases", "i4")]
)


class Forest(NamedTuple):
    """One tree for each position."""

    boards: Array  # [trees, cells]
    nodes: Array  # [trees, nodes]
    priors: Array  # [trees, nodes, cells]
    roots: Array  # [trees] nodes and simulations used, candidates left, and halvings done and due
    order: Array  # [trees, cells] the moves by Gumbel noise plus logit; candidates come first
    appeal: Array  # [trees, cells] that sum
    bonus: Array  # [trees, cells] what the search adds to each logit: sigma(completed Q)


@kernel
def plant(pos: Position, forest: Forest, logits: Array, values: Array, candidates: int) -> None:
    """Set up the roots. Moves that are not worth searching lose their appeal."""
    for tree in range(len(forest.boards)):
        node, root, priors = forest.nodes[tree, 0], forest.roots[tree], forest.priors[tree, 0]
        load(pos, forest.boards[tree])
        allow_moves(pos, forest.boards[tree], priors)
        set_priors(priors, logits[tree])
        for cell, prior in enumerate(priors):
            if prior == TAKEN:
                forest.appeal[tree, cell] = -np.inf
            else:
                node.untried += 1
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


@helper
def _descend(forest: Forest, tree: int, move: int, board: Array) -> int:
    """Follow `move` down to a new leaf and write its board; return 0 if a proof ends the path."""
    nodes, priors, root = forest.nodes[tree], forest.priors[tree], forest.roots[tree]
    for cell, stone in enumerate(forest.boards[tree]):
        board[cell] = stone
    parent, side = 0, 1
    while True:
        board[move], side = side, -side
        child = find_child(nodes, parent, move)
        if child == 0:
            break
        if nodes[child].proved:
            back_up(nodes, child, nodes[child].value)
            return 0
        parent, move = child, choose(nodes, priors, child)
    for cell in range(len(board)):
        board[cell] *= side
    add_child(nodes, priors, parent, move, root.size)
    root.size += 1
    return int(root.size - 1)


@kernel
def sweep(
    pos: Position,
    work: Workspace,
    cache: Cache,
    forest: Forest,
    queue: Queue,
    sims: int,
    time_used: float,
) -> int:
    """Visit every tree's candidates once; return how many leaves wait, or -1 if all are done."""
    waiting, busy = 0, False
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
            board = queue.boards[waiting]
            leaf = _descend(forest, tree, move, board)
            if leaf:
                key = key_of(pos, board)
                if not settle(pos, work, cache, nodes, forest.priors[tree], leaf, board, key):
                    place = queue.places[waiting]
                    place[0], place[1], place[2] = tree, leaf, key
                    waiting += 1
    return waiting if busy else -1


@kernel
def harvest(forest: Forest, values: Array) -> None:
    """Rank the candidates a last time, and give each root the value of its best."""
    for tree in range(len(forest.boards)):
        rank(forest, tree)
        nodes = forest.nodes[tree]
        best = find_child(nodes, 0, forest.order[tree, 0])
        values[tree] = -nodes[best].value if best and not nodes[0].proved else nodes[0].value
