"""Monte Carlo tree search. Each simulation takes three steps, which `simulate` puts together:

    select    follow existing edges down from the root, until an untried action is chosen
    expand    add an edge for that action, and a leaf node for the position after it
    back_up   pass the leaf's value back along the path

Between the last two steps, the network evaluates the leaf. It is faster on many leaves at once, so
simulations wait in a queue, and `run_simulations` evaluates them in batches. A waiting simulation
marks its edges as pending (a *virtual loss*), which under PUCT steers the next ones to other paths.
If two still reach the same leaf, that is a *collision*, and the second is not counted.

A *selection rule* chooses which edge to follow. Self-play uses the rule in `gumbel.py`, and play
uses the rule in `puct.py`.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from c3d.games.base import CompiledRules, RulesFault, exact_value, list_actions, play, position_key
from c3d.jit import atomic, linking
from c3d.jit.compiler import helper, inline, interface, kernel
from c3d.mcts.queue import DEPTH_PER_ACTION, Queue, enqueue
from c3d.mcts.tree import (
    SHORT_LIST,
    Tree,
    find_node,
    has_value,
    is_blunder,
    is_full,
    is_proved,
    list_likeliest,
    new_edge,
    new_list,
    new_node,
    newest_edge,
    publish,
    tried_actions,
    update_value,
)
from c3d.utils.arrays import Array

UNTRIED = 0  # chosen in place of an edge, it means the first listed action that has no edge yet
MOST_NEW_EDGES = 3  # per simulation: it expands again if the new node has only one legal action
NO_NETWORK = linking.Closure(0, 0)

ROOT = np.dtype(
    [
        ("salt", "i8"),  # mixed into position hashes, so roots with different salts share no nodes
        ("node", "i8"),
        ("simulations", "i8"),  # how many have been started
        ("limit", "i8"),  # the most simulations that may be started
    ]
)

SelectionRule = Any  # a named tuple for which the next three functions are implemented


@interface
def plan_visits(rule: SelectionRule, tree: Tree, roots: Array, number: int) -> int:
    """How many simulations to start from root `number` in the next batch."""
    raise NotImplementedError


@interface
def choose_at_root(rule: SelectionRule, tree: Tree, node: Any, number: int, visit: int) -> int:
    """The edge by which simulation `visit` of the batch leaves root `number`, or UNTRIED."""
    raise NotImplementedError


@interface
def choose_edge(rule: SelectionRule, tree: Tree, node: Any) -> int:
    """The edge to follow from a node below the root, or UNTRIED."""
    raise NotImplementedError


class Settings(NamedTuple):
    proof_nodes: int  # the solver's budget of nodes for trying to prove each new leaf
    temperature: float  # of the softmax that turns the network's logits into priors
    # Whether a position that is reached again shares the earlier node and its whole subtree.
    # Otherwise it gets a new node, which copies only the network's evaluation from the earlier one.
    transposes: bool


class Search(NamedTuple):
    """A search from each of B roots, all in one tree. Threads share all of it."""

    tree: Tree
    roots: Array  # [B] of type ROOT; the first call of `run_simulations` gives each its node
    boards: Array  # [B, position_size]
    logits: Array  # [B, actions] the network's policy for each root
    values: Array  # [B]
    order: Array  # [B, actions] a root's actions are tried in order of these scores, highest first
    settings: Settings
    rule: SelectionRule


class Leaf(NamedTuple):
    """The node that a simulation has reached so far."""

    node: int
    depth: int  # the number of edges from the root
    is_new: bool  # whether this simulation has made the node
    cached: int  # an earlier node of the same position, to copy the evaluation from; or 0


@helper
def simulate(
    tree: Tree,
    queue: Queue,
    rules: CompiledRules,
    settings: Settings,
    selection: SelectionRule,
    root: Any,
    edge: int,
) -> bool:
    """Run one simulation, which leaves the root by `edge`.

    The queue's first unused board must hold the root's position. If the leaf needs the network, the
    path is queued to be backed up later. Otherwise it is backed up at once.

    Return False after a collision, which adds nothing to the search.
    """
    used, most_depth = queue.counts[0], queue.legal.shape[1] * DEPTH_PER_ACTION
    board, path = queue.boards[used.boards], queue.path_edges[used.edges : used.edges + most_depth]
    leaf = Leaf(int(root.node), 0, False, 0)
    for _ in range(MOST_NEW_EDGES):
        leaf, is_expandable = select(tree, rules, selection, board, path, leaf, edge)
        if not is_expandable:
            break
        node = tree.nodes[leaf.node]
        newest = newest_edge(node)
        if tried_actions(tree, newest) >= atomic.load(node, "listed"):
            return _ask_for_longer_list(tree, queue, rules, root, leaf)
        leaf = expand(tree, queue, rules, settings, root.salt, path, leaf, newest)
        if _is_end_of_path(tree, path, leaf.depth):
            break
        # The new node has no value and is not waiting for one, so go on below it. This happens when
        # it has only one legal action, because the network is not asked about such a position.
        edge = choose_edge(selection, tree, tree.nodes[leaf.node])

    node = tree.nodes[leaf.node]
    if atomic.load(node, "is_waiting"):  # `_finish_simulations` will back it up
        enqueue(queue, root.node, leaf.depth, leaf.node if leaf.is_new else 0, leaf.cached)
        return leaf.is_new
    is_visit = has_value(node) and not is_blunder(tree, tree.edges[path[leaf.depth - 1]])
    back_up(tree, root.node, path[: leaf.depth], is_visit)
    return True


@inline
def select(
    tree: Tree,
    rules: CompiledRules,
    rule: SelectionRule,
    board: Array,
    path: Array,
    start: Leaf,
    edge: int,
) -> tuple[Leaf, bool]:
    """Follow edges down from `start`, beginning with `edge`, and play each action on `board`.

    Return the node reached, and whether it is to be expanded because the rule chose UNTRIED there.
    """
    node, depth = start.node, start.depth
    while edge != UNTRIED:
        play(rules, board, tree.edges[edge].action)
        node, depth = _add_to_path(tree, path, depth, edge), depth + 1
        if _is_end_of_path(tree, path, depth):
            break
        edge = choose_edge(rule, tree, tree.nodes[node])
    return Leaf(node, depth, False, 0), edge == UNTRIED


@inline
def expand(
    tree: Tree,
    queue: Queue,
    rules: CompiledRules,
    settings: Settings,
    salt: int,
    path: Array,
    parent: Leaf,
    newest: int,
) -> Leaf:
    """Add an edge for the parent's next untried action, and return the child that it leads to.

    `newest` is the parent's newest edge so far. The action is played on the queue's unused board.
    """
    node, index = tree.nodes[parent.node], new_edge(tree)
    edge = tree.edges[index]
    edge.rank, edge.next, edge.visits, edge.pending = tried_actions(tree, newest), newest, 0, 0
    place = node.list + edge.rank
    edge.action, edge.prior = tree.actions[place], tree.priors[place]
    board = queue.boards[queue.counts[0].boards]
    edge.sign = 1 if play(rules, board, edge.action) else -1
    leaf = _find_or_add_node(tree, queue, rules, settings, salt, parent.depth + 1)
    edge.child = leaf.node
    # Link the edge into the parent's list. That fails if another thread has just expanded the same
    # action, and then only this simulation uses our edge.
    atomic.replace(node, "edge", newest, index)
    _add_to_path(tree, path, parent.depth, index)
    return leaf


@helper
def back_up(tree: Tree, root: int, path: Array, is_visit: bool) -> None:
    """Update each node on a path of edges, from its end up to the root, and undo the virtual loss.

    `is_visit` is False if the simulation found no value, or only proved that its last action loses.
    The edges' visit counts then stay as they are.
    """
    for depth in range(len(path) - 1, -1, -1):
        edge = tree.edges[path[depth]]
        if is_visit:
            atomic.add(edge, "visits", 1)
        atomic.add(edge, "pending", -1)
        parent = tree.nodes[tree.edges[path[depth - 1]].child if depth else root]
        if not is_proved(parent):
            update_value(tree, parent)


@inline
def _add_to_path(tree: Tree, path: Array, depth: int, edge: int) -> int:
    """Append the edge, give it a virtual loss until `back_up`, and return the node it leads to."""
    path[depth] = edge
    atomic.add(tree.edges[edge], "pending", 1)
    return int(tree.edges[edge].child)


@inline
def _is_end_of_path(tree: Tree, path: Array, depth: int) -> bool:
    """Whether the simulation should stop at the node that it has just reached.

    It stops if the node is waiting for the network, is proved, or has visits that this edge has not
    counted yet. In each case there is, or will be, a value to back up. It also stops if the path
    has no room left.
    """
    edge = tree.edges[path[depth - 1]]
    child = tree.nodes[edge.child]
    if atomic.load(child, "is_waiting") or is_proved(child) or depth == len(path):
        return True
    # A node can have more visits than the edge to it, if other paths lead there too, or if it
    # has just copied a cached evaluation, which counts as one visit.
    return bool(child.visits > edge.visits + edge.pending - 1)


@helper
def _find_or_add_node(
    tree: Tree, queue: Queue, rules: CompiledRules, settings: Settings, salt: int, depth: int
) -> Leaf:
    """Find or create the node for the position on the queue's first unused board.

    A new node gets an exact value if the rules have one, or copies a cached node's evaluation.
    Failing both, it is marked as waiting for the network, unless it has only one action.
    """
    row = queue.counts[0].boards
    board, legal = queue.boards[row], queue.legal[row]
    key = position_key(rules, board) ^ salt
    cached = find_node(tree, key)
    if cached and settings.transposes:
        return Leaf(cached, depth, False, 0)
    index = new_node(tree, key)
    node = tree.nodes[index]
    if cached:
        _copy_evaluation(tree.nodes[cached], node)
        node.is_waiting = tree.nodes[cached].is_waiting
        return Leaf(index, depth, True, cached)
    value = exact_value(rules, board, settings.proof_nodes)
    if not math.isnan(value):
        _set_exact(node, value)
    else:
        node.action_count = list_actions(rules, board, legal)
        node.is_waiting = node.action_count > 1
        # A forced action needs no policy, and the position after it gives a better value.
        if node.action_count == 1:
            node.list, node.listed = new_list(tree, 1), 1
            tree.actions[node.list], tree.priors[node.list] = legal[0], 1
    publish(tree, index)
    return Leaf(index, depth, True, 0)


@inline
def _set_exact(node: Any, value: float) -> None:
    node.raw_value, node.exact, node.square = value, value, value**2


@helper
def _copy_evaluation(cached: Any, node: Any) -> None:
    """Copy the cached node's priors and its own value, but nothing from the search below it."""
    node.action_count, node.list = cached.action_count, cached.list
    node.listed = min(cached.listed, SHORT_LIST)
    if cached.action_count == 0:
        _set_exact(node, cached.raw_value)
    elif cached.action_count > 1:
        node.raw_value = node.value = cached.raw_value
        node.square, node.visits = cached.raw_value**2, 1


@inline
def _ask_for_longer_list(
    tree: Tree, queue: Queue, rules: CompiledRules, root: Any, leaf: Leaf
) -> bool:
    """Queue a node for the network again, because all of its listed actions have been tried.

    The logits of its other actions were not kept. Return False if another simulation is already
    doing this.
    """
    node = tree.nodes[leaf.node]
    is_ours: bool = node.listed < node.action_count and atomic.replace(node, "is_waiting", 0, 1)
    row = queue.counts[0].boards
    list_actions(rules, queue.boards[row], queue.legal[row])
    enqueue(queue, root.node, leaf.depth, leaf.node if is_ours else 0, 0)
    return is_ours


@kernel
def run_simulations(
    search: Search, queue: Queue, rules: CompiledRules, network: linking.Closure, batches: int
) -> bool:
    """Run up to `batches` batches. Return False once the searches are over or the tree is full.

    With NO_NETWORK it returns as soon as a batch is waiting. The caller then evaluates the queue's
    boards and writes the predictions into the queue, and the next call backs them up.
    """
    for number in range(len(search.roots)):
        if not search.roots[number].node:
            _open_root(search, number, rules, queue.legal[0])
    for batch in range(batches + 1):
        _finish_simulations(search.tree, queue, search.settings)
        if batch == batches:
            break
        if is_full(search.tree) or not _begin_simulations(search, queue, rules):
            return False
        if not network.address:
            break
        waiting = queue.boards[: queue.counts[0].boards]
        if not linking.call_closure(network, (waiting, queue.noise, queue.logits, queue.values)):
            raise RulesFault  # a network cannot fail, but random playouts call the rules, which can
    return True


@inline
def _open_root(search: Search, number: int, rules: CompiledRules, legal: Array) -> None:
    """Find or make the root's node, and list all its actions."""
    tree, root, board = search.tree, search.roots[number], search.boards[number]
    key, transposes = position_key(rules, board) ^ root.salt, search.settings.transposes
    root.node = find_node(tree, key) if transposes else 0
    if not root.node:
        root.node = new_node(tree, key)
        if transposes:
            publish(tree, root.node)
    node = tree.nodes[root.node]
    node.action_count = list_actions(rules, board, legal)
    node.listed = tried_actions(tree, newest_edge(node))  # untried actions may be sorted again
    order, logits, temperature = (
        search.order[number],
        search.logits[number],
        search.settings.temperature,
    )
    list_likeliest(
        tree, node, legal[: node.action_count], node.action_count, order, logits, temperature
    )
    node.raw_value = node.value = search.values[number]
    node.exact = math.nan  # a root needs a move too, so it must be proved again from its edges
    update_value(tree, node)


@inline
def _begin_simulations(search: Search, queue: Queue, rules: CompiledRules) -> bool:
    """Start one batch of simulations, from all the roots. Return False if every search is over."""
    tree, roots, rule, any_running = search.tree, search.roots, search.rule, False
    for number in range(len(roots)):
        root = roots[number]
        node = tree.nodes[root.node]
        if root.simulations >= root.limit or is_proved(node):
            continue
        any_running = True
        wanted, visit = plan_visits(rule, tree, roots, number), 0
        # A path that collides with another stays in the queue, so that its virtual loss sends the
        # next one elsewhere.
        while visit < wanted and queue.counts[0].paths < len(queue.paths):
            if root.simulations >= root.limit or is_proved(node):
                break
            board = queue.boards[queue.counts[0].boards]
            for entry in range(len(board)):
                board[entry] = search.boards[number, entry]
            edge = choose_at_root(rule, tree, node, number, visit)
            if simulate(tree, queue, rules, search.settings, rule, root, edge):
                atomic.add(root, "simulations", 1)
                visit += 1
            elif len(roots) > 1:  # the rest of the queue is needed for the other roots
                break
    return any_running


@helper
def _finish_simulations(tree: Tree, queue: Queue, settings: Settings) -> None:
    """Put the network's predictions into the tree, back them up, and empty the queue."""
    counts, row = queue.counts[0], 0
    for path in queue.paths[: counts.paths]:
        leaf = tree.nodes[path.leaf]
        if path.cached:
            _copy_evaluation(tree.nodes[path.cached], leaf)
        elif path.leaf:
            # A new leaf gets a short list. One that has a list already was queued to get its full
            # list, and keeps its value.
            length = leaf.action_count if leaf.listed else min(leaf.action_count, SHORT_LIST)
            legal, logits = queue.legal[row, : leaf.action_count], queue.logits[row]
            list_likeliest(tree, leaf, legal, length, logits, logits, settings.temperature)
            if not leaf.visits:
                leaf.raw_value = queue.values[row]
            update_value(tree, leaf)
            row += 1
        if path.leaf:
            atomic.store(leaf, "is_waiting", 0)
        back_up(tree, path.root, queue.path_edges[path.start : path.end], path.leaf != 0)
    counts.boards = counts.paths = counts.edges = 0
