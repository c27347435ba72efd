"""Making room in a full tree, by copying its busiest part into a new one."""

import numpy as np

from c3d.jit.compiler import inline, kernel
from c3d.mcts.tree import Tree, find_node, new_edge, new_list, new_node, publish, used

_KEPT_SHARE = 0.05  # of the nodes keep their edges; with their children that is about a fifth
_SAMPLES = 10_000


def least_visits_to_keep(tree: Tree) -> int:
    nodes = used(tree).nodes
    visits = tree.nodes["visits"][1 : nodes : 1 + nodes // _SAMPLES]
    return int(np.quantile(visits, 1 - _KEPT_SHARE)) + 1


@inline
def _copy_of(old: Tree, index: int, new: Tree) -> int:
    """A new copy still refers to the old tree's list and edges."""
    key = old.nodes[index].key
    copy = find_node(new, key)
    if not copy:
        copy = new_node(new, key)
        new.nodes[copy] = old.nodes[index]
        publish(new, copy)
    return copy


@kernel
def copy_busiest(old: Tree, roots: np.ndarray, least_visits: int, new: Tree) -> None:
    """Copy what the roots lead to, breadth first, as Cheney's garbage collector does.

    A node with few visits becomes a leaf again, which keeps the value that it had reached.
    """
    for root in roots:
        root.node = _copy_of(old, root.node, new)
    scanned = 1
    while scanned < new.counts[0].nodes:
        node = new.nodes[scanned]
        old_edge, old_list, node.edge = node.edge, node.list, 0
        if node.visits < least_visits and scanned > len(roots):
            node.listed = old_edge = 0
            node.visits, node.raw_value, node.open_prior = min(node.visits, 1), node.value, 1
        node.list = new_list(new, node.listed)
        for rank in range(node.listed):
            new.moves[node.list + rank] = old.moves[old_list + rank]
            new.priors[node.list + rank] = old.priors[old_list + rank]
        while old_edge:
            index = new_edge(new)
            new.edges[index] = old.edges[old_edge]
            edge = new.edges[index]
            node.edge, old_edge = node.edge or index, edge.next
            edge.child, edge.next = _copy_of(old, edge.child, new), index + 1 if old_edge else 0
        scanned += 1
