"""Gumbel AlphaZero below the root: completed Q-values, and the improved policy that they give.

The improved policy is `softmax(logits + sigma(completed Q))`. A visited move has its own Q-value,
and the others are completed with the mixed value (Danihelka et al., 2022, sections 4 and 5).
"""

import math
from typing import Any, NamedTuple

from c3d.jit.compiler import helper, inline
from c3d.mcts.selection import UNTRIED
from c3d.mcts.tree import Tree, has_value, is_blunder, next_prior, q_value, tried_moves


class Sigma(NamedTuple):
    """Q-values enter the policy as sigma(q) = (c_visit + most visits to any move) * c_scale * q.

    The paper has 50 and 1.0, for Q-values in [0, 1]; ours span [-1, 1]. They are not stretched to
    the range seen, as in the paper's code, since that magnifies differences that are noise.
    """

    c_visit: float = 50.0
    c_scale: float = 0.4


class Completion(NamedTuple):
    mixed_value: float  # v_mix: the Q-value of each unvisited move
    sigma_slope: float  # sigma(q) is this times q


@helper
def complete_q_values(tree: Tree, node: Any, sigma: Sigma) -> Completion:
    """v_mix counts the network's value once, and the prior-weighted mean Q once for each visit."""
    visits = most_visits = 0
    visited_prior = weighted_q = 0.0
    index = node.edge
    while index:
        edge = tree.edges[index]
        if edge.visits and not is_blunder(tree, edge):
            visits += edge.visits
            most_visits = max(most_visits, edge.visits)
            visited_prior += edge.prior
            weighted_q += edge.prior * q_value(tree, edge)
        index = edge.next
    summed_q = visits * weighted_q / visited_prior if visits else 0.0
    mixed_value = (node.raw_value + summed_q) / (1 + visits)
    return Completion(mixed_value, sigma.c_scale * (sigma.c_visit + most_visits))


@inline
def completed_q(tree: Tree, edge: Any, mixed_value: float) -> float:
    return q_value(tree, edge) if has_value(tree.nodes[edge.child]) else mixed_value


@helper
def most_lagging(tree: Tree, node: Any, sigma: Sigma) -> int:
    """The edge whose share of the visits lags furthest behind the improved policy, or UNTRIED."""
    if node.edge == 0 or node.moves == 1:
        return int(node.edge)
    mixed_value, slope = complete_q_values(tree, node, sigma)
    tried = tried_moves(tree, node.edge)
    top_q, index = mixed_value if tried < node.moves else -1.0, node.edge
    while index:
        top_q = max(top_q, completed_q(tree, tree.edges[index], mixed_value))
        index = tree.edges[index].next

    # The improved policy before it is normalised. Less `top_q`, exp cannot overflow.
    likeliest = total = 0.0
    if tried < node.moves:  # untried moves share one Q-value, so only the likeliest can lead
        factor = math.exp(slope * (mixed_value - top_q))
        total = likeliest = factor * next_prior(tree, node, node.edge)
        for rank in range(tried + 1, node.listed):
            total += factor * tree.priors[node.list + rank]
    index = node.edge
    while index:
        edge = tree.edges[index]
        total += edge.prior * math.exp(slope * (completed_q(tree, edge, mixed_value) - top_q))
        index = edge.next

    chosen, largest_lag = UNTRIED, likeliest / total if tried < node.moves else -math.inf
    index = node.edge
    while index:
        edge = tree.edges[index]
        weight = edge.prior * math.exp(slope * (completed_q(tree, edge, mixed_value) - top_q))
        lag = weight / total - edge.visits / node.visits
        if lag > largest_lag and not is_blunder(tree, edge):
            chosen, largest_lag = int(index), lag
        index = edge.next
    return chosen
