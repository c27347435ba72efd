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


@kernel
def expand_roots(
    trees: Trees, prover: Prover, logits: Array, values: Array, gumbel: Array, candidates: int
) -> None:
    for tree in range(len(trees.boards)):
        board, root = trees.boards[tree], trees.roots[tree]
        node, edges = trees.nodes[tree, 0], trees.edges[tree, 0]
        node.unvisited = list_moves(prover, board, edges.move)
        set_priors(edges[: node.unvisited], logits[tree])
        for edge in edges[: node.unvisited]:
            trees.gumbel_logits[tree, edge.move] = logits[tree, edge.move] + gumbel[tree, edge.move]
        node.raw_value = node.value = values[tree]
        node.visits = root.nodes_used = 1
        root.hash = zobrist_hash(trees.zobrist_keys, board)
        root.candidates = min(candidates, node.unvisited)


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
            for spare in range(remaining, len(ranking)):
                if gumbel_logits[ranking[spare]] > -np.inf and not _loses(nodes, ranking[spare]):
                    ranking[i], ranking[spare] = ranking[spare], ranking[i]
                    break
        for k in range(i, 0, -1):  # insertion sort
            above, below = ranking[k - 1], ranking[k]
            if gumbel_logits[above] + sigma_q[above] < gumbel_logits[below] + sigma_q[below]:
                ranking[k - 1], ranking[k] = below, above


@kernel
def finish_roots(trees: Trees, parameters: SearchParameters, values: Array) -> None:
    """Rank the candidates a last time, and give each root the Q-value of its best."""
    for tree in range(len(trees.boards)):
        rank_candidates(trees, tree, parameters)
        nodes = trees.nodes[tree]
        best = find_child(nodes, 0, trees.ranking[tree, 0])
        values[tree] = -nodes[best].value if best and not nodes[0].proved else nodes[0].value
