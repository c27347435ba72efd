"""Selection for play: AlphaZero's PUCT (Silver et al., 2018).

Each move's Q-value gets a bonus that grows with its prior and shrinks with its visits, and the
highest sum is followed.
"""

import math
from typing import Any, NamedTuple

from c3d.jit.compiler import helper, implements, inline
from c3d.mcts.selection import UNTRIED, plan_visits, select, select_at_root
from c3d.mcts.tree import Tree, has_value, is_proved, newest_edge, next_prior, q_value, tried_moves
from c3d.utils.arrays import Array

_GROWTH, _GROWTH_VISITS = 0.45, 300  # past these visits, exploration grows with their logarithm
# An untried move is taken to be worse than its node by up to this: Leela's first-play urgency.
_FIRST_PLAY_LOSS = 0.17
_VIRTUAL_LOSS = 0.2  # for each simulation still under way, so that the next goes elsewhere


class Puct(NamedTuple):
    exploration: float = 1.05  # c_puct
    width: int = 1  # simulations from one root that wait for the network together


@implements(plan_visits, Puct)
@inline
def _plan_visits(rule: Puct, tree: Tree, roots: Array, number: int) -> int:
    return rule.width


@implements(select, Puct)
@helper
def highest_bound(rule: Puct, tree: Tree, node: Any) -> int:
    visits, exploration = max(node.visits, 1), rule.exploration
    if visits > _GROWTH_VISITS:
        exploration *= 1 + _GROWTH * math.log(visits / _GROWTH_VISITS)
    # The moves that are still open share the prior of those that are proved.
    bonus_per_prior = exploration * math.sqrt(visits) / node.open_prior
    best, highest, visited_prior = UNTRIED, -math.inf, 0.0
    index = newest = newest_edge(node)
    while index:
        edge = tree.edges[index]
        if not is_proved(tree.nodes[edge.child]):  # a proved move has no more to tell
            visited_prior += edge.prior
            q = q_value(tree, edge) if has_value(tree.nodes[edge.child]) else node.value
            bonus = bonus_per_prior * edge.prior - _VIRTUAL_LOSS * edge.pending
            bound = q + bonus / (1 + edge.visits + edge.pending)
            if bound >= highest:
                best, highest = index, bound
        index = int(edge.next)
    if tried_moves(tree, newest) < node.moves:
        q = node.value - _FIRST_PLAY_LOSS * math.sqrt(min(visited_prior / node.open_prior, 1))
        if q + bonus_per_prior * next_prior(tree, node, newest) > highest:
            return UNTRIED
    return best or newest  # all may be proved, if that has not yet come up this path


@implements(select_at_root, Puct)
@inline
def _select_at_root(rule: Puct, tree: Tree, node: Any, number: int, visit: int) -> int:
    return highest_bound(rule, tree, node)
