"""Reading a PUCT search: which move to play, and the lines that it expects."""

import math
from typing import NamedTuple

import numpy as np

from c3d.jit.compiler import kernel
from c3d.mcts.backup import proving_edge
from c3d.mcts.search import PROOF_LOGITS, SearchResult
from c3d.mcts.tree import Tree, has_value, is_proved, newest_edge, q_value
from c3d.utils.arrays import Array

_CONTENDING_SHARE = 0.15  # of the most visits; a move with fewer has too uncertain a value
_STANDARD_ERRORS = 2.0  # below its mean is a move's lower confidence bound
_LEAST_SQUARES = 0.1  # added to a move's sum of squared deviations, since one visit shows none

_MOVE = np.dtype(
    [
        ("child", "u4"),  # 0 if it has not been tried
        ("visits", "f4"),
        ("prior", "f4"),  # 0 if it is illegal, or not worth searching
        ("q", "f4"),  # the node's own value, until it has one
        ("variance", "f4"),  # of the values that were averaged into that
        ("is_exact", "?"),
        ("is_proof", "?"),  # the node is proved, and this is the move to play
    ],
    align=True,
)


class Variation(NamedTuple):
    move: int
    value: float
    exact: bool
    line: list[int]  # it starts with the move


class RootSummary(NamedTuple):
    variations: list[Variation]  # the leading moves, best first
    is_proved: bool


@kernel
def _read_moves(tree: Tree, nodes: Array, out: Array) -> None:
    for row in range(len(nodes)):
        node, moves = tree.nodes[nodes[row]], out[row]
        for rank in range(node.listed):
            move = moves[tree.moves[node.list + rank]]
            move.prior, move.q = tree.priors[node.list + rank], node.value
        index, proof = newest_edge(node), proving_edge(tree, node) if is_proved(node) else 0
        while index:
            edge = tree.edges[index]
            move, child = moves[edge.move], tree.nodes[edge.child]
            move.child, move.visits, move.prior = edge.child, edge.visits, edge.prior
            move.is_exact, move.is_proof = is_proved(child), index == proof
            if has_value(child):
                move.q = q_value(tree, edge)
                move.variance = max(child.square - move.q**2, 0)
            index = int(edge.next)


def read_moves(tree: Tree, nodes: Array, cells: int) -> Array:
    """`[nodes, cells]` records of what is known of each move."""
    moves = np.zeros((len(nodes), cells), _MOVE)
    _read_moves(tree, np.array(nodes, np.int64), moves)
    return moves


def is_refuted(moves: Array) -> Array:
    return np.asarray(moves["is_exact"] & (moves["q"] == -1))


def _policy_logits(moves: Array) -> Array:
    """By the visits. The prior, which is worth less than one, orders moves that have as many."""
    with np.errstate(divide="ignore"):
        logits = np.log(moves["visits"] + moves["prior"], dtype=np.float64)
    return np.asarray(logits + PROOF_LOGITS * (moves["is_proof"].astype(int) - is_refuted(moves)))


def _best(moves: Array, logits: Array) -> Array:
    """The highest lower confidence bound, among the moves that are proved or have many visits."""
    contends = logits >= logits.max(axis=1, keepdims=True) + math.log(_CONTENDING_SHARE)
    contends |= moves["is_exact"] & ~is_refuted(moves)
    visits = np.maximum(moves["visits"], 1)
    error = np.sqrt((moves["variance"] + _LEAST_SQUARES / visits) / visits) * ~moves["is_exact"]
    bounds = np.where(
        contends & (moves["child"] > 0), moves["q"] - _STANDARD_ERRORS * error, -np.inf
    )
    # Where the bounds are equal, as when all the moves are proved, the visits decide.
    is_highest = contends & (bounds == bounds.max(axis=1, keepdims=True))
    return np.asarray(np.where(is_highest, logits, -np.inf).argmax(axis=1))


def choose(moves: Array) -> SearchResult:
    logits, rows = _policy_logits(moves), np.arange(len(moves))
    best = _best(moves, logits)
    logits[rows, best] = logits.max(axis=1)  # so that no move is likelier than the one played
    proved = np.asarray(moves["is_proof"].any(axis=1))
    return SearchResult(logits, moves["q"][rows, best], best, proved)


def summarise_root(tree: Tree, root: int, cells: int, count: int) -> RootSummary:
    """`count` leading moves, each with the moves that would be chosen after it."""
    moves = read_moves(tree, np.array([root]), cells)
    logits, _, (best,), (proved,) = choose(moves)
    others = [int(x) for x in np.argsort(-logits[0], kind="stable") if x != best]
    found = []
    for cell in [int(best), *(x for x in others if moves[0, x]["child"])][:count]:
        move, line = moves[0, cell], [cell]
        node = move["child"]
        while node and tree.nodes[node]["edge"] and len(line) < cells:
            replies = read_moves(tree, np.array([node]), cells)
            line.append(int(choose(replies).moves[0]))
            node = replies[0, line[-1]]["child"]
        found.append(Variation(cell, float(move["q"]), bool(move["is_exact"]), line))
    return RootSummary(found, bool(proved))
