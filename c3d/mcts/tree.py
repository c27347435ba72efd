"""The search tree, held in arrays that threads share without locks.

Lines of play that transpose can share a node, so it is really a graph. That is why visits are
counted on the edges (Czech, Korus and Kersting, 2021). Every value is for the side to move at its
node. Node 0 and edge 0 are never used, so that 0 means "none".
"""

import math
from typing import Any, NamedTuple

import numpy as np

from c3d.jit import atomic
from c3d.jit.compiler import helper, inline, kernel
from c3d.utils.arrays import Array

# A node lists only this many of its likeliest actions, until all of those have been tried.
SHORT_LIST = 12

NODE = np.dtype(
    [
        ("key", "i8"),
        ("next", "u4"),  # in its bucket of the hash table
        ("edge", "u4"),  # the newest; the rest follow by their own `next`
        ("list", "u4"),  # where its actions start in `Tree.actions`, likeliest first
        ("visits", "i4"),  # 0 while it has no value
        ("raw_value", "f4"),  # the network's
        ("value", "f4"),  # the mean over its visits...
        ("square", "f4"),  # ...and the mean of the squares
        ("open_prior", "f4"),  # that of the actions that are not proved
        ("exact", "f4"),  # its value once it is proved, and until then NaN
        ("proof_depth", "i2"),  # the most edges from here to the end of that proof
        ("actions", "i2"),  # how many it has; 0 if the rules gave its exact value
        ("listed", "i2"),  # how many of those are in its list
        ("is_waiting", "i2"),  # for the network
    ],
    align=True,
)
EDGE = np.dtype(
    [
        ("child", "u4"),
        ("next", "u4"),
        ("visits", "i4"),
        ("prior", "f4"),
        ("pending", "i2"),  # simulations that have come down it and not yet gone back up
        ("action", "i2"),
        ("rank", "i2"),  # the action's place in its node's list; actions are tried in that order
        ("sign", "i2"),  # -1, or 1 if the same side moves again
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
    actions: Array  # the nodes' lists, end to end...
    priors: Array  # ...and the prior of each action in them
    buckets: Array  # a hash table of the nodes, by their keys
    counts: Array  # [_USED, _ROOM]


def new_tree(room: Size, margin: Size) -> Tree:
    """It is full once `room` is used. The `margin` is for simulations that are then under way."""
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
    """The share of its room that is used, or that would be with `more`."""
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
    """It has no actions and no value, and no other thread can find it yet."""
    index = atomic.add(tree.counts[_USED], "nodes", 1)
    node = tree.nodes[index]
    node.key, node.exact, node.open_prior = key, math.nan, 1
    node.edge = node.list = node.visits = node.proof_depth = 0
    node.actions = node.listed = node.is_waiting = 0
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
    """How many of a node's actions have edges, given the newest."""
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
    """Whether the action is proved to lose outright."""
    return bool(edge.sign * tree.nodes[edge.child].exact == -1)


_LEAST_OPEN_PRIOR = 1e-4  # rounding leaves less than this meaningless


@inline
def proving_edge(tree: Tree, node: Any) -> int:
    """The best of the proved actions, or 0. A win should be quick, and anything else slow.

    Where positions can come again, only a shorter proof at each action makes sure of the end.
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
def update_value(tree: Tree, node: Any) -> None:
    """Set the node's value to the mean of the network's value and its actions' values, by visits.

    It is worked out afresh, and not kept as a running mean. So it includes what was learnt about a
    child by another path, and two threads can do it at once. Proofs back up as proofs, as in
    MCTS-Solver (Winands et al., 2008).
    """
    visits, proved_actions, best_proved, proved_prior = 0, 0, -1.0, 0.0
    total = squares = 0.0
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
            weight = edge.visits if node.actions > 1 else max(edge.visits, 1)
            visits += weight
            total += weight * q
            squares += weight * child.square
        index = int(edge.next)

    if best_proved == 1 or proved_actions == node.actions:
        node.proof_depth = 1 + tree.nodes[tree.edges[proving_edge(tree, node)].child].proof_depth
        node.exact, node.square = best_proved, best_proved**2
        return
    if node.actions > 1:  # the network is not asked about a forced action
        visits += 1
        total += node.raw_value
        squares += node.raw_value**2
    if visits:  # the mean cannot be below an action that is proved
        node.value, node.square = max(total / visits, best_proved), squares / visits
        node.open_prior = max(1 - proved_prior, _LEAST_OPEN_PRIOR)
        node.visits = visits


_LEAST_PRIOR = 1e-20  # so that huge logits leave every action reachable


@inline
def _keep_best(legal: Array, order: Array, listed: Array) -> None:
    """Fill `listed` with the legal actions that are highest in `order`, by insertion."""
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
    """List the `length` legal actions that are highest in `order`. It reorders `legal`.

    If the node had a list before, that stays at the head of the new one, since edges refer to it.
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
    atomic.store(node, "listed", length)  # last, so that a reader never runs off the old list


@inline
def next_prior(tree: Tree, node: Any, newest: int) -> float:
    """That of the node's likeliest untried action. One that is not listed yet is taken to be as
    likely as the last that is."""
    listed = atomic.load(node, "listed")
    rank = min(tried_actions(tree, newest), listed - 1)
    return float(tree.priors[node.list + rank]) if listed else 1.0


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
            new.actions[node.list + rank] = old.actions[old_list + rank]
            new.priors[node.list + rank] = old.priors[old_list + rank]
        while old_edge:
            index = new_edge(new)
            new.edges[index] = old.edges[old_edge]
            edge = new.edges[index]
            node.edge, old_edge = node.edge or index, edge.next
            edge.child, edge.next = _copy_of(old, edge.child, new), index + 1 if old_edge else 0
        scanned += 1
