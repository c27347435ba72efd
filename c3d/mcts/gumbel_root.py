"""Gumbel AlphaZero at the root: its candidate moves, and their ranking as the search goes on.

The candidates are the moves with the highest `g + logits`, where `g` is Gumbel noise. That samples
moves from the policy without replacement (the Gumbel-top-k trick of Kool et al., 2019). They are
then ranked by `g + logits + sigma(completed Q)`, and share the simulations by sequential halving.
"""

from typing import Any, NamedTuple

import numpy as np

from c3d.jit.compiler import helper, implements, inline, kernel
from c3d.mcts.backup import proving_edge
from c3d.mcts.gumbel import Sigma, complete_q_values, completed_q, most_lagging
from c3d.mcts.halving import candidates_in_phase, next_phase
from c3d.mcts.search import PROOF_LOGITS
from c3d.mcts.selection import UNTRIED, plan_visits, select, select_at_root
from c3d.mcts.tree import Tree, has_value, is_blunder, is_proved, q_value
from c3d.utils.arrays import Array

_LOWEST_LOGIT = -50.0  # below the best, so that no prior outweighs a proof


class Gumbel(NamedTuple):
    """The rule of selection, with what it keeps for each root."""

    sigma: Sigma
    candidates: int  # m in the paper: the moves that sequential halving starts with
    phases: Array  # [roots] the halvings done
    # The rest are [roots, cells], by cell...
    logits: Array  # 0 for the likeliest
    gumbel_logits: Array  # g + logits
    sigma_q: Array  # sigma(completed Q): what the search adds to each logit
    edges: Array  # UNTRIED for a move that has none
    ranking: Array  # ...but this holds the moves: the remaining candidates first, best at the head


def new_gumbel(sigma: Sigma, candidates: int, logits: Array, gumbel: Array) -> Gumbel:
    logits = np.maximum(logits - logits.max(axis=1, keepdims=True), _LOWEST_LOGIT)
    return Gumbel(
        sigma,
        candidates,
        phases=np.zeros(len(logits), np.int64),
        logits=logits,
        gumbel_logits=np.add(logits, gumbel, dtype=np.float32),
        sigma_q=np.empty(logits.shape),
        edges=np.zeros(logits.shape, np.uint32),
        ranking=np.empty(logits.shape, np.uint16),
    )


@inline
def _loses(tree: Tree, edge: int) -> bool:
    return edge != UNTRIED and is_blunder(tree, tree.edges[edge])


@inline
def _update_sigma_q(rule: Gumbel, tree: Tree, node: Any, number: int) -> None:
    sigma_q = rule.sigma_q[number]
    mixed_value, slope = complete_q_values(tree, node, rule.sigma)
    for cell in range(len(sigma_q)):
        sigma_q[cell] = slope * mixed_value
    index = node.edge
    while index:
        edge = tree.edges[index]
        q = completed_q(tree, edge, mixed_value)
        is_decisive = abs(tree.nodes[edge.child].exact) == 1
        rule.edges[number, edge.move] = index
        sigma_q[edge.move] = (slope + PROOF_LOGITS * is_decisive) * q
        index = edge.next


@helper
def _rank_candidates(rule: Gumbel, tree: Tree, node: Any, number: int) -> None:
    """Bring `sigma_q` up to date, and sort the remaining candidates, best first."""
    ranking, edges = rule.ranking[number], rule.edges[number]
    gumbel_logits, sigma_q = rule.gumbel_logits[number], rule.sigma_q[number]
    for rank in range(0 if node.edge else node.moves):  # it starts as the root's list
        ranking[rank] = tree.moves[node.list + rank]
    _update_sigma_q(rule, tree, node, number)
    remaining = candidates_in_phase(min(rule.candidates, node.moves), rule.phases[number])
    for i in range(remaining):
        if _loses(tree, edges[ranking[i]]):  # give its place to the next move that may not
            for spare in range(remaining, node.moves):
                if not _loses(tree, edges[ranking[spare]]):
                    ranking[i], ranking[spare] = ranking[spare], ranking[i]
                    break
        for k in range(i, 0, -1):  # insertion sort
            above, below = ranking[k - 1], ranking[k]
            if gumbel_logits[above] + sigma_q[above] < gumbel_logits[below] + sigma_q[below]:
                ranking[k - 1], ranking[k] = below, above


@implements(plan_visits, Gumbel)
@inline
def _plan_visits(rule: Gumbel, tree: Tree, roots: Array, number: int) -> int:
    """One for each remaining candidate. Their subtrees are separate, so no two paths collide."""
    root = roots[number]
    node = tree.nodes[root.node]
    candidates = min(rule.candidates, node.moves)
    _rank_candidates(rule, tree, node, number)
    if root.simulations:
        progress = root.simulations / root.limit
        rule.phases[number] = next_phase(candidates, rule.phases[number], progress)
    return candidates_in_phase(candidates, rule.phases[number])


@implements(select_at_root, Gumbel)
@inline
def _select_at_root(rule: Gumbel, tree: Tree, node: Any, number: int, visit: int) -> int:
    return int(rule.edges[number, rule.ranking[number, visit]])


@implements(select, Gumbel)
@inline
def _select(rule: Gumbel, tree: Tree, node: Any) -> int:
    return most_lagging(tree, node, rule.sigma)


@kernel
def finish_roots(
    rule: Gumbel,
    tree: Tree,
    roots: Array,
    logits: Array,
    values: Array,
    moves: Array,
    proved: Array,
) -> None:
    """Rank the candidates a last time. The best is the move to play, and its Q-value the root's."""
    for number, root in enumerate(roots):
        node = tree.nodes[root.node]
        _rank_candidates(rule, tree, node, number)
        for cell in range(logits.shape[1]):
            logits[number, cell] = -np.inf
        for move in rule.ranking[number, : node.moves]:
            logits[number, move] = rule.logits[number, move] + rule.sigma_q[number, move]
        proved[number] = is_proved(node)
        moves[number], values[number] = rule.ranking[number, 0], node.value
        best = proving_edge(tree, node) if proved[number] else rule.edges[number, moves[number]]
        if best:
            edge = tree.edges[best]
            moves[number] = edge.move
            if has_value(tree.nodes[edge.child]):
                values[number] = q_value(tree, edge)
