"""Backing values up. Proofs back up as proofs, as in MCTS-Solver (Winands et al., 2008).

A node's value is worked out afresh from its children's, and not kept as a running mean. So it
takes in what was learnt of a child by another path, and two threads can do it at once.
"""

from typing import Any

from c3d.jit import atomic
from c3d.jit.compiler import helper, inline
from c3d.mcts.tree import Tree, has_value, is_blunder, is_proved, newest_edge, q_value
from c3d.utils.arrays import Array

_LEAST_OPEN_PRIOR = 1e-4  # rounding leaves less than this meaningless


@inline
def proving_edge(tree: Tree, node: Any) -> int:
    """The best of the proved moves, or 0. A win should be quick, and anything else slow.

    Where positions can come again, only a shorter proof at each move makes sure of the end.
    """
    best, best_merit, index = 0, (-2.0, 0), newest_edge(node)
    while index:
        edge = tree.edges[index]
        child = tree.nodes[edge.child]
        if is_proved(child):
            q, depth = q_value(tree, edge), int(child.proof_depth)
            merit = q, -depth if q > 0 else depth
            if merit >= best_merit:  # of equals, the likeliest comes last
                best, best_merit = index, merit
        index = int(edge.next)
    return best


@helper
def update(tree: Tree, node: Any) -> None:
    """Set the node's value to the mean of the network's and its moves', by their visits."""
    visits, proved_moves, best_proved, proved_prior = 0, 0, -1.0, 0.0
    total = squares = 0.0
    index = newest_edge(node)
    while index:
        edge = tree.edges[index]
        child, q = tree.nodes[edge.child], q_value(tree, edge)
        if is_proved(child):
            proved_moves += 1
            proved_prior += edge.prior
            best_proved = max(best_proved, edge.sign * child.exact)
        # A blunder will not be played, so it says little about the position before it. Counting
        # it would make a position with one good defence look as lost as one with none.
        if has_value(child) and not is_blunder(tree, edge):
            weight = edge.visits if node.moves > 1 else max(edge.visits, 1)
            visits += weight
            total += weight * q
            squares += weight * child.square
        index = int(edge.next)

    if best_proved == 1 or proved_moves == node.moves:
        node.proof_depth = 1 + tree.nodes[tree.edges[proving_edge(tree, node)].child].proof_depth
        node.exact, node.square = best_proved, best_proved**2
        return
    if node.moves > 1:  # the network is not asked about a forced move
        visits += 1
        total += node.raw_value
        squares += node.raw_value**2
    if visits:  # the mean cannot be below a move that is proved
        node.value, node.square = max(total / visits, best_proved), squares / visits
        node.open_prior = max(1 - proved_prior, _LEAST_OPEN_PRIOR)
        node.visits = visits


@helper
def back_up(tree: Tree, root: int, path: Array, is_visit: bool) -> None:
    """Update each node on a path of edges, from its end up to the root."""
    for depth in range(len(path) - 1, -1, -1):
        edge = tree.edges[path[depth]]
        if is_visit:
            atomic.add(edge, "visits", 1)
        atomic.add(edge, "pending", -1)
        parent = tree.nodes[tree.edges[path[depth - 1]].child if depth else root]
        if not is_proved(parent):
            update(tree, parent)
