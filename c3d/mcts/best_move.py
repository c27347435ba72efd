"""Reading the result of a PUCT search: the move to play, and the principal variations.

AlphaZero plays the most visited action. Here every action with enough visits competes with it,
and the one whose value has the highest lower confidence bound is played. A principal variation is
the sequence of actions that results from making that choice again at each node.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from c3d.games.base import Game
from c3d.jit.compiler import kernel
from c3d.mcts.runner import PROOF_LOGITS, SearchResult
from c3d.mcts.tree import Tree, has_value, is_proved, newest_edge, proving_edge, q_value
from c3d.utils.arrays import Array

# An action competes only if it has this share of the visits of the most visited one. With fewer,
# its value is too uncertain.
_CONTENDING_SHARE = 0.15
_STANDARD_ERRORS = 2.0  # how far the lower confidence bound lies below an action's mean value
# Added to an action's sum of squared deviations, or a single visit would seem to have no variance.
_LEAST_SQUARES = 0.1

_ACTION = np.dtype(
    [
        ("child", "u4"),  # 0 if it has not been tried
        ("visits", "f4"),
        ("prior", "f4"),  # 0 if the action is illegal, or the search left it out
        ("q", "f4"),  # the action's Q-value, or the node's value if the action has none yet
        ("variance", "f4"),  # of the values that were averaged into `q`
        ("is_exact", "?"),
        ("is_proof", "?"),  # the node is proved, and this is the move to play
    ],
    align=True,
)


class Variation(NamedTuple):
    value: float
    exact: bool
    line: list[int]  # a sequence of actions, which starts with all the parts of one move


class RootSummary(NamedTuple):
    variations: list[Variation]  # one for each of the best moves, best first
    is_proved: bool


@kernel
def _read_actions(tree: Tree, nodes: Array, out: Array) -> None:
    for row in range(len(nodes)):
        node, actions = tree.nodes[nodes[row]], out[row]
        for rank in range(node.listed):
            action = actions[tree.actions[node.list + rank]]
            action.prior, action.q = tree.priors[node.list + rank], node.value
        index, proof = newest_edge(node), proving_edge(tree, node) if is_proved(node) else 0
        while index:
            edge = tree.edges[index]
            action, child = actions[edge.action], tree.nodes[edge.child]
            action.child, action.visits, action.prior = edge.child, edge.visits, edge.prior
            action.is_exact, action.is_proof = is_proved(child), index == proof
            if has_value(child):
                action.q = q_value(tree, edge)
                action.variance = max(child.square - action.q**2, 0)
            index = int(edge.next)


def read_actions(tree: Tree, nodes: Array, action_count: int) -> Array:
    """`[nodes, actions]` an `_ACTION` record of the search's statistics for each action."""
    actions = np.zeros((len(nodes), action_count), _ACTION)
    _read_actions(tree, np.array(nodes, np.int64), actions)
    return actions


def is_refuted(actions: Array) -> Array:
    return np.asarray(actions["is_exact"] & (actions["q"] == -1))


def _policy_logits(actions: Array) -> Array:
    """The logarithm of the visit counts, with a large bonus or penalty for proved actions.

    The prior is added to break ties. It is at most 1, so it never outweighs a visit.
    """
    with np.errstate(divide="ignore"):
        logits = np.log(actions["visits"] + actions["prior"], dtype=np.float64)
    return np.asarray(
        logits + PROOF_LOGITS * (actions["is_proof"].astype(int) - is_refuted(actions))
    )


def _best(actions: Array, logits: Array) -> Array:
    """Of the proved or much visited actions, the one with the highest lower confidence bound."""
    contends = logits >= logits.max(axis=1, keepdims=True) + math.log(_CONTENDING_SHARE)
    contends |= actions["is_exact"] & ~is_refuted(actions)
    visits = np.maximum(actions["visits"], 1)
    error = np.sqrt((actions["variance"] + _LEAST_SQUARES / visits) / visits) * ~actions["is_exact"]
    bounds = np.where(
        contends & (actions["child"] > 0), actions["q"] - _STANDARD_ERRORS * error, -np.inf
    )
    # Where the bounds are equal, as when all the actions are proved, the visits decide.
    is_highest = contends & (bounds == bounds.max(axis=1, keepdims=True))
    return np.asarray(np.where(is_highest, logits, -np.inf).argmax(axis=1))


def choose(actions: Array) -> SearchResult:
    logits, rows = _policy_logits(actions), np.arange(len(actions))
    best = _best(actions, logits)
    logits[rows, best] = logits.max(axis=1)  # so that no action is likelier than the one played
    proved = np.asarray(actions["is_proof"].any(axis=1))
    return SearchResult(logits, actions["q"][rows, best], best, proved)


def expected_results(
    tree: Tree, roots: Array, action_count: int, later_parts: int
) -> list[SearchResult]:
    """The search's result at each root, and at each of up to `later_parts` more parts of a move.

    This lets one search decide all the parts of a move. In the results after the first, a row's
    action is -1 if the search has not gone below that position.
    """
    results, nodes = [], np.asarray(roots)
    for _ in range(later_parts + 1):
        actions = read_actions(tree, nodes, action_count)
        results.append(found := choose(actions))
        children = actions["child"][np.arange(len(nodes)), found.actions]
        if len(results) > 1:
            found.actions[(children == 0) | (results[-2].actions < 0)] = -1
        nodes = np.where(children > 0, children, nodes)
    return results


def summarise_root(tree: Tree, root: int, game: Game, board: Array, count: int) -> RootSummary:
    """The `count` best moves at the root, each with its principal variation."""
    leading = sorted(_whole_moves(tree, root, game, board, count), key=lambda x: -x.rank)
    found = []
    for _, line, edge in leading[:count]:
        node = edge["child"]
        while node and tree.nodes[node]["edge"] and len(line) < game.actions:
            replies = read_actions(tree, np.array([node]), game.actions)
            line.append(int(choose(replies).actions[0]))
            node = replies[0, line[-1]]["child"]
        found.append(Variation(float(edge["q"]), bool(edge["is_exact"]), line))
    return RootSummary(
        found, bool(choose(read_actions(tree, np.array([root]), game.actions)).proved[0])
    )


class _WholeMove(NamedTuple):
    rank: float  # about the logarithm of its visits; infinite for the move that the search chooses
    actions: list[int]
    last_edge: Any


def _whole_moves(
    tree: Tree, node: int, game: Game, board: Array, count: int
) -> Iterator[_WholeMove]:
    """The complete moves that begin with one of the node's `count` best actions.

    A move of several parts is several actions, so this follows the tree until the move ends.
    """
    edges = read_actions(tree, np.array([node]), game.actions)
    (logits,), _, (best,), _ = choose(edges)
    others = [
        x for x in np.argsort(-logits, kind="stable").tolist() if x != best and edges[0, x]["child"]
    ]
    for action in [int(best), *others][:count]:
        edge, rank = edges[0, action], math.inf if action == best else logits[action]
        after = game.after(board, action)[0] if game.layout.parts > 1 else board
        if not game.layout.is_mid_move(after):
            yield _WholeMove(rank, [action], edge)
        elif edge["child"] and tree.nodes[edge["child"]]["edge"]:
            for rest in _whole_moves(tree, edge["child"], game, after, count):
                yield _WholeMove(min(rank, rest.rank), [action, *rest.actions], rest.last_edge)
