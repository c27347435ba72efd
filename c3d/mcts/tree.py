"""The search tree, held in arrays that threads share without locks.

A node is a position. An edge is an action that the search has tried in that position. Each node
also has a list of its actions, sorted by prior, and the search tries them in that order. At a
Gumbel root, the order includes the noise.

Under PUCT, different orders of moves that reach the same position (a transposition) share its node,
so the tree is really a graph. That is why visits are counted on the edges (Czech, Korus and
Kersting, 2021). Every value is from the view of the side to move at its node. A node is *proved*
once its exact value is known, from the rules, from a solver or from its proved children.

Nodes and edges refer to each other by index. Index 0 is never used, so that 0 means "none".
"""

import math
from typing import Any, NamedTuple

import numpy as np

from c3d.jit import atomic
from c3d.jit.compiler import helper, inline, kernel
from c3d.utils.arrays import Array

# To save memory, a node at first lists only this many actions, those with the highest priors. It
# gets the full list once the search has tried all of them.
SHORT_LIST = 12

NODE = np.dtype(
    [
        ("key", "i8"),
        ("next", "u4"),  # the next node in the same bucket of the hash table
        ("edge", "u4"),  # its newest edge, which starts a linked list of all its edges
        ("list", "u4"),  # where its actions start in `Tree.actions`, likeliest first
        ("visits", "i4"),  # 0 while it has no value
        ("raw_value", "f4"),  # the network's value for this position
        ("value", "f4"),  # the mean value over its visits
        ("square", "f4"),  # the mean squared value, which gives the variance
        ("open_prior", "f4"),  # the total prior of the actions that are not proved
        ("exact", "f4"),  # its value once it is proved, and until then NaN
        ("proof_depth", "i2"),  # the length of that proof's main line, in edges
        ("action_count", "i2"),  # 0 if the rules gave its exact value
        ("listed", "i2"),  # how many of its actions are in its list
        ("is_waiting", "i2"),  # 1 while it waits for the network to evaluate it
    ],
    align=True,
)
EDGE = np.dtype(
    [
        ("child", "u4"),
        ("next", "u4"),
        ("visits", "i4"),
        ("prior", "f4"),
        ("pending", "i2"),  # simulations that have followed it and are not yet backed up
        ("action", "i2"),
        ("rank", "i2"),  # the action's place in its node's list; actions are tried in that order
        ("sign", "i2"),  # multiplies the child's value: -1, or 1 if the same side moves again
    ],
    align=True,
)
_BUCKET = np.dtype([("node", "u4")])
_COUNTS = np.dtype([("nodes", "i8"), ("edges", "i8"), ("actions", "i8")])
_USED, _ROOM = 0, 1


class Size(NamedTuple):
    nodes: int
    edges: int
    actions: int

    @property
    def bytes(self) -> int:
        node_bytes, action_bytes = NODE.itemsize + _BUCKET.itemsize, 2 + 4
        return self.nodes * node_bytes + self.edges * EDGE.itemsize + self.actions * action_bytes


class Tree(NamedTuple):
    nodes: Array
    edges: Array
    actions: Array  # the action lists of all the nodes, one after another
    priors: Array  # the prior of each entry of `actions`
    buckets: Array  # a hash table of the nodes, by their keys
    counts: Array  # [_USED, _ROOM] the size in use, and the size at which the tree is full


def new_tree(room: Size, margin: Size) -> Tree:
    """An empty tree, which counts as full once `room` is used.

    The arrays are larger by `margin`, so that simulations that are running by then can finish.
    """
    nodes, edges, actions = np.add(room, margin) + 1
    return Tree(
        nodes=np.empty(nodes, NODE),
        edges=np.empty(edges, EDGE),
        actions=np.empty(actions, np.int16),
        priors=np.empty(actions, np.float32),
        buckets=np.zeros(1 << max(room.nodes.bit_length() - 1, 0), _BUCKET),
        counts=np.array([(1, 1, 0), tuple(room)], _COUNTS),
    )


def used(tree: Tree) -> Size:
    return Size(*tree.counts[_USED].item())


def fullness(tree: Tree, more: Size | None = None) -> float:
    """The share of the tree's room that is in use, or that would be after adding `more`."""
    return float(np.divide(np.add(used(tree), more or 0), tree.counts[_ROOM].item()).max())


def clear(tree: Tree) -> None:
    tree.counts[_USED] = 1, 1, 0
    tree.buckets["node"] = 0


@inline
def is_full(tree: Tree) -> bool:
    taken, room = tree.counts[_USED], tree.counts[_ROOM]
    return bool(
        taken.nodes > room.nodes or taken.edges > room.edges or taken.actions > room.actions
    )


@inline
def _bucket(tree: Tree, key: int) -> Any:
    return tree.buckets[key & (len(tree.buckets) - 1)]


@inline
def find_node(tree: Tree, key: int) -> int:
    index = np.int64(atomic.load(_bucket(tree, key), "node"))
    while index and tree.nodes[index].key != key:
        index = tree.nodes[index].next
    return int(index)


@helper
def new_node(tree: Tree, key: int) -> int:
    """Allocate a node with no actions and no value. Other threads find it only after `publish`."""
    index = atomic.add(tree.counts[_USED], "nodes", 1)
    node = tree.nodes[index]
    node.key, node.exact, node.open_prior = key, math.nan, 1
    node.edge = node.list = node.visits = node.proof_depth = 0
    node.action_count = node.listed = node.is_waiting = 0
    node.raw_value = node.value = node.square = 0
    return int(index)


@inline
def publish(tree: Tree, index: int) -> None:
    """Put a node into the hash table."""
    node = tree.nodes[index]
    bucket = _bucket(tree, node.key)
    node.next = atomic.load(bucket, "node")
    while not atomic.replace(bucket, "node", node.next, index):
        node.next = atomic.load(bucket, "node")


@inline
def new_list(tree: Tree, length: int) -> int:
    return int(atomic.add(tree.counts[_USED], "actions", length))


@inline
def new_edge(tree: Tree) -> int:
    return int(atomic.add(tree.counts[_USED], "edges", 1))


@inline
def newest_edge(node: Any) -> int:
    return int(atomic.load(node, "edge"))


@inline
def tried_actions(tree: Tree, newest: int) -> int:
    """How many of a node's actions have edges, given the index of its newest edge."""
    return int(tree.edges[newest].rank + 1) if newest else 0


@inline
def is_proved(node: Any) -> bool:
    return not math.isnan(node.exact)


@inline
def has_value(node: Any) -> bool:
    return bool(node.visits or is_proved(node))


@inline
def value_of(node: Any) -> float:
    return float(node.exact if is_proved(node) else node.value)


@inline
def q_value(tree: Tree, edge: Any) -> float:
    """The action's value, for the side that makes it."""
    return float(edge.sign * value_of(tree.nodes[edge.child]))


@inline
def is_blunder(tree: Tree, edge: Any) -> bool:
    """Whether the action is proved to have the value -1, the worst possible."""
    return bool(edge.sign * tree.nodes[edge.child].exact == -1)


_LEAST_OPEN_PRIOR = 1e-4  # a smaller sum of priors would be mostly rounding error
_SHORTFALL_SLOPE = 5.0  # a visit that is 0.2 below its node's value counts as a quarter of one
_NETWORK_VISITS = 2.0  # the network's own value counts as this many average visits


@inline
def proving_edge(tree: Tree, node: Any) -> int:
    """The edge of the best proved action, or 0 if no action is proved.

    Among equal wins it prefers the shortest proof, and among other equal results the longest. In a
    game where positions can repeat, a winner who did not shorten the proof with every action could
    go in circles forever.
    """
    best, best_merit, index = 0, (-2.0, 0), newest_edge(node)
    while index:
        edge = tree.edges[index]
        child = tree.nodes[edge.child]
        if is_proved(child):
            q, depth = q_value(tree, edge), int(child.proof_depth)
            merit = q, -depth if q > 0 else depth
            if merit >= best_merit:  # on a tie the likeliest action wins, as it is seen last
                best, best_merit = index, merit
        index = int(edge.next)
    return best


@helper
def update_value(tree: Tree, node: Any) -> None:
    """Recompute a node's value from its children, or mark the node as proved.

    The value is a mean of the network's value and of each action's Q-value, weighted by its visits.
    Recomputing it, instead of keeping a running mean, includes what was learnt about a child
    through another parent, and lets two threads update the node at once.

    A bad action is visited only to explore, and will not be played. So an action counts for less
    the further its Q-value is below the node's value so far, much as in KataGo's value weighting.

    As in MCTS-Solver (Winands et al., 2008), the node is proved once one action is a proved win, or
    all of its actions are proved.
    """
    visits, proved_actions, best_proved, proved_prior = 0, 0, -1.0, 0.0
    total = squares = weights = 0.0
    index = newest_edge(node)
    while index:
        edge = tree.edges[index]
        child, q = tree.nodes[edge.child], q_value(tree, edge)
        if is_proved(child):
            proved_actions += 1
            proved_prior += edge.prior
            best_proved = max(best_proved, edge.sign * child.exact)
        # A blunder will not be played, so it says little about the position before it. Counting
        # it would make a position with one good defence look as lost as one with none.
        if has_value(child) and not is_blunder(tree, edge):
            count = edge.visits if node.action_count > 1 else max(edge.visits, 1)
            weight = count / (1 + _SHORTFALL_SLOPE * max(node.value - q, 0.0)) ** 2
            visits += count
            weights += weight
            total += weight * q
            squares += weight * child.square
        index = int(edge.next)

    if best_proved == 1 or proved_actions == node.action_count:
        node.proof_depth = 1 + tree.nodes[tree.edges[proving_edge(tree, node)].child].proof_depth
        node.exact, node.square = best_proved, best_proved**2
        return
    if node.action_count > 1:  # the network is not asked about a forced action
        weight = _NETWORK_VISITS * weights / visits if visits else 1.0
        visits += 1
        weights += weight
        total += weight * node.raw_value
        squares += weight * node.raw_value**2
    if visits:  # the value is at least that of the best proved action
        node.value, node.square = max(total / weights, best_proved), squares / weights
        node.open_prior = max(1 - proved_prior, _LEAST_OPEN_PRIOR)
        node.visits = visits


_LEAST_PRIOR = 1e-20  # keeps every prior above 0, however far apart the logits are


@inline
def _keep_best(legal: Array, order: Array, listed: Array) -> None:
    """Fill `listed` with the legal actions that are highest in `order`, by insertion sort."""
    count = 0
    for action in legal:
        if count == len(listed) and not order[action] > order[listed[count - 1]]:
            continue
        place = min(count, len(listed) - 1)
        count = place + 1
        while place and order[listed[place - 1]] < order[action]:
            listed[place] = listed[place - 1]
            place -= 1
        listed[place] = action


@inline
def _softmax(logits: Array, listed: Array, temperature: float, priors: Array) -> None:
    top, total = np.float32(-np.inf), 0.0
    for action in listed:
        top = max(top, logits[action])
    for rank, action in enumerate(listed):
        priors[rank] = max(math.exp(np.float32((logits[action] - top) / temperature)), _LEAST_PRIOR)
        total += priors[rank]
    for rank in range(len(listed)):
        priors[rank] /= total


@helper
def list_likeliest(
    tree: Tree,
    node: Any,
    legal: Array,
    length: int,
    order: Array,
    logits: Array,
    temperature: float,
) -> None:
    """Give the node a list of the `length` legal actions that are highest in `order`.

    Their priors are the softmax of their logits. If the node already had a list, those actions keep
    their places at the head of the new one, since edges refer to them by rank. This reorders
    `legal`.
    """
    start, before = new_list(tree, length), node.listed
    listed, priors = tree.actions[start : start + length], tree.priors[start : start + length]
    for rank in range(before):
        listed[rank] = tree.actions[node.list + rank]
        for i in range(rank + 1, len(legal)):
            if legal[i] == listed[rank]:
                legal[rank], legal[i] = legal[i], legal[rank]
    _keep_best(legal[before:], order, listed[before:])
    _softmax(logits, listed, temperature, priors)
    index = newest_edge(node)
    while index:
        edge = tree.edges[index]
        edge.prior, index = priors[edge.rank], int(edge.next)
    atomic.store(node, "list", start)
    atomic.store(node, "listed", length)  # last, or another thread could read past the old list


@inline
def next_prior(tree: Tree, node: Any, newest: int) -> float:
    """The prior of the node's likeliest untried action.

    If that action is not in the node's list yet, the prior of the last listed action stands in.
    """
    listed = atomic.load(node, "listed")
    rank = min(tried_actions(tree, newest), listed - 1)
    return float(tree.priors[node.list + rank]) if listed else 1.0


# Pruning a full tree, so that a long search can go on.

# The share of the nodes that keep their edges. With their children, about a fifth of the nodes
# remain.
_KEPT_SHARE = 0.05
_SAMPLES = 10_000


def least_visits_to_keep(tree: Tree) -> int:
    """The visits that a node needs to keep its edges, estimated from a sample of the nodes."""
    nodes = used(tree).nodes
    visits = tree.nodes["visits"][1 : nodes : 1 + nodes // _SAMPLES]
    return int(np.quantile(visits, 1 - _KEPT_SHARE)) + 1


@inline
def _copy_of(old: Tree, index: int, new: Tree) -> int:
    """Find or make the node's copy in `new`.

    A fresh copy still refers to the old tree's list and edges, until `copy_busiest` scans it.
    """
    key = old.nodes[index].key
    copy = find_node(new, key)
    if not copy:
        copy = new_node(new, key)
        new.nodes[copy] = old.nodes[index]
        publish(new, copy)
    return copy


@kernel
def copy_busiest(old: Tree, roots: np.ndarray, least_visits: int, new: Tree) -> None:
    """Copy the most visited part of `old` into `new`, and point the roots at their copies.

    It copies breadth first, with the new nodes as its queue, as Cheney's garbage collector does. A
    node with fewer than `least_visits` visits loses its edges and becomes a leaf again, but keeps
    the value that the search had found for it. The roots always keep their edges.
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
            new.actions[node.list + rank] = old.actions[old_list + rank]
            new.priors[node.list + rank] = old.priors[old_list + rank]
        while old_edge:
            index = new_edge(new)
            new.edges[index] = old.edges[old_edge]
            edge = new.edges[index]
            node.edge, old_edge = node.edge or index, edge.next
            edge.child, edge.next = _copy_of(old, edge.child, new), index + 1 if old_edge else 0
        scanned += 1
