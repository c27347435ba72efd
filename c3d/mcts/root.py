"""The root of each tree: its candidate moves, and their ranking as the search goes on.

The candidates are the moves with the highest `g + logits`, where `g` is Gumbel noise. That samples
moves from the policy without replacement (the Gumbel-top-k trick of Kool et al., 2019). They are
then ranked by `g + logits + sigma(completed Q)`.
"""

import numpy as np

from c3d.game.zobrist import zobrist_hash
from c3d.mcts.batch import Trees
from c3d.mcts.halving import candidates_in_phase
from c3d.mcts.parameters import SearchParameters
from c3d.mcts.selection import complete_q_values
from c3d.mcts.tree import find_child, is_blunder, set_priors
from c3d.solver.prover import Prover, list_moves
from c3d.support.arrays import Array
from c3d.support.jit import helper, inline, kernel

_PROOF_LOGITS = 1e4  # added for a proved win, and taken away for a proved loss
_LOWEST_LOGIT = -50.0  # below the best, so that no prior outweighs a proof


@inline
def _set_logits(trees: Trees, tree: int, edges: Array, logits: Array, gumbel: Array) -> None:
    """Fill in the tree's `logits` and `gumbel_logits`, and rank the moves by the second."""
    gumbel_logits, ranking, top = trees.gumbel_logits[tree], trees.ranking[tree], -np.inf
    for edge in edges:
        top = max(top, logits[edge.move])
    for cell in range(len(logits)):
        trees.logits[tree, cell] = -np.inf
    for count, edge in enumerate(edges):
        trees.logits[tree, edge.move] = max(logits[edge.move] - top, _LOWEST_LOGIT)
        gumbel_logits[edge.move] = trees.logits[tree, edge.move] + gumbel[edge.move]
        rank = count  # insertion sort
        while rank and gumbel_logits[ranking[rank - 1]] < gumbel_logits[edge.move]:
            ranking[rank] = ranking[rank - 1]
            rank -= 1
        ranking[rank] = edge.move


@kernel
def expand_roots(
    trees: Trees, prover: Prover, logits: Array, values: Array, gumbel: Array, candidates: int
) -> None:
    for tree in range(len(trees.boards)):
        board, root = trees.boards[tree], trees.roots[tree]
        node, edges = trees.nodes[tree, 0], trees.edges[tree, 0]
        node.unvisited = list_moves(prover, board, edges.move)
        _set_logits(trees, tree, edges[: node.unvisited], logits[tree], gumbel[tree])
        set_priors(edges[: node.unvisited], trees.logits[tree])
        node.raw_value = node.value = values[tree]
        node.visits = root.nodes_used = 1
        root.hash = zobrist_hash(trees.zobrist_keys, board)
        root.moves, root.candidates = node.unvisited, min(candidates, node.unvisited)


@inline
def _loses(nodes: Array, move: int) -> bool:
    child = find_child(nodes, 0, move)
    return child != 0 and is_blunder(nodes[child])


@inline
def _update_sigma_q(nodes: Array, sigma_q: Array, parameters: SearchParameters) -> None:
    mixed_value, slope = complete_q_values(nodes, 0, parameters)
    for cell in range(len(sigma_q)):
        sigma_q[cell] = slope * mixed_value
    child = nodes[0].child
    while child:
        node = nodes[child]
        sigma_q[node.move] = -slope * node.value
        if node.proved and abs(node.value) == 1:
            sigma_q[node.move] -= _PROOF_LOGITS * node.value
        child = node.sibling


@helper
def rank_candidates(trees: Trees, tree: int, parameters: SearchParameters) -> None:
    """Bring `sigma_q` up to date, and sort the remaining candidates, best first."""
    nodes, root, ranking = trees.nodes[tree], trees.roots[tree], trees.ranking[tree]
    gumbel_logits, sigma_q = trees.gumbel_logits[tree], trees.sigma_q[tree]
    _update_sigma_q(nodes, sigma_q, parameters)
    remaining = candidates_in_phase(root.candidates, root.phase)
    for i in range(remaining):
        if _loses(nodes, ranking[i]):  # give its place to the next move that may not
            for spare in range(remaining, root.moves):
                if not _loses(nodes, ranking[spare]):
                    ranking[i], ranking[spare] = ranking[spare], ranking[i]
                    break
        for k in range(i, 0, -1):  # insertion sort
            above, below = ranking[k - 1], ranking[k]
            if gumbel_logits[above] + sigma_q[above] < gumbel_logits[below] + sigma_q[below]:
                ranking[k - 1], ranking[k] = below, above


@kernel
def finish_roots(
    trees: Trees,
    parameters: SearchParameters,
    logits: Array,
    values: Array,
    moves: Array,
    proved: Array,
) -> None:
    """Rank the candidates a last time. The best is the move to play, and its Q-value the root's."""
    for tree in range(len(trees.boards)):
        rank_candidates(trees, tree, parameters)
        nodes = trees.nodes[tree]
        moves[tree], proved[tree] = trees.ranking[tree, 0], nodes[0].proved
        best = find_child(nodes, 0, moves[tree])
        values[tree] = -nodes[best].value if best and not proved[tree] else nodes[0].value
        for cell in range(logits.shape[1]):
            logits[tree, cell] = trees.logits[tree, cell] + trees.sigma_q[tree, cell]
