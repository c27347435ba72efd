"""Completed Q-values, the improved policy that they give, and choosing moves below the root.

The improved policy is `softmax(logits + sigma(completed Q))`. A visited move has its own Q-value,
and the others are completed with the mixed value (Danihelka et al., 2022, sections 4 and 5).
"""

import math
from typing import NamedTuple

from c3d.mcts.parameters import SearchParameters
from c3d.mcts.tree import is_blunder
from c3d.support.arrays import Array
from c3d.support.jit import helper, inline


class Completion(NamedTuple):
    mixed_value: float  # v_mix: the Q-value of each unvisited move
    sigma_slope: float  # sigma(q) is this times q


@helper
def complete_q_values(nodes: Array, parent: int, parameters: SearchParameters) -> Completion:
    """v_mix counts the network's value once, and the prior-weighted mean Q once for each visit."""
    visits = most_visits = 0
    visited_prior = weighted_q = 0.0
    child = nodes[parent].child
    while child:
        node = nodes[child]
        if not is_blunder(node):
            visits += node.visits
            most_visits = max(most_visits, node.visits)
            visited_prior += node.prior
            weighted_q -= node.prior * node.value
        child = node.sibling
    summed_q = visits * weighted_q / visited_prior if visits else 0.0
    mixed_value = (nodes[parent].raw_value + summed_q) / (1 + visits)
    return Completion(mixed_value, parameters.c_scale * (parameters.c_visit + most_visits))


@inline
def _improved_weight(prior: float, q: float, top_q: float, sigma_slope: float) -> float:
    """The improved policy before it is normalised. Less `top_q`, exp cannot overflow."""
    return prior * math.exp(sigma_slope * (q - top_q))


@helper
def select_move(nodes: Array, edges: Array, parent: int, parameters: SearchParameters) -> int:
    """The move whose share of the visits lags furthest behind the improved policy."""
    first_child, unvisited = nodes[parent].child, nodes[parent].unvisited
    # Unvisited moves share one Q-value, so only the likeliest of them is in the running.
    move, likeliest_prior, unvisited_prior = 0, 0.0, 0.0
    for edge in edges[parent, :unvisited]:
        unvisited_prior += edge.prior
        if edge.prior > likeliest_prior:
            move, likeliest_prior = edge.move, edge.prior
    if first_child == 0:
        return move

    mixed_value, slope = complete_q_values(nodes, parent, parameters)
    top_q, child = mixed_value if unvisited else -1.0, first_child
    while child:
        top_q = max(top_q, -nodes[child].value)
        child = nodes[child].sibling
    unvisited_factor = _improved_weight(1.0, min(mixed_value, top_q), top_q, slope)
    total, child = unvisited_prior * unvisited_factor, first_child
    while child:
        total += _improved_weight(nodes[child].prior, -nodes[child].value, top_q, slope)
        child = nodes[child].sibling

    largest_lag = likeliest_prior * unvisited_factor / total if unvisited else -math.inf
    child = first_child
    while child:
        node = nodes[child]
        probability = _improved_weight(node.prior, -node.value, top_q, slope) / total
        lag = probability - node.visits / nodes[parent].visits
        if lag > largest_lag and not is_blunder(node):
            largest_lag, move = lag, node.move
        child = node.sibling
    return move
