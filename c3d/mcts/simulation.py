"""A simulation: select a path down the tree, expand the leaf at its end, and back its value up."""

import math
from typing import Any, NamedTuple

from c3d.games.interface import Rules, RulesFault, list_moves, play, position_key
from c3d.jit import atomic, linking
from c3d.jit.compiler import helper, inline, kernel
from c3d.mcts.backup import back_up, update
from c3d.mcts.leaves import (
    Found,
    Queue,
    Settings,
    enqueue,
    finish_simulations,
    most_depth,
    node_for,
)
from c3d.mcts.selection import UNTRIED, Rule, plan_visits, select, select_at_root
from c3d.mcts.tree import (
    Tree,
    find_node,
    has_value,
    is_blunder,
    is_full,
    is_proved,
    list_likeliest,
    new_edge,
    new_node,
    newest_edge,
    publish,
    tried_moves,
)
from c3d.utils.arrays import Array

NO_NETWORK = linking.Closure(0, 0)
MOST_NEW_EDGES = 3  # in one simulation, which goes on through forced moves


class Search(NamedTuple):
    """Searches from some roots in one tree. Threads share all of it."""

    tree: Tree
    roots: Array  # [B] each gets its node in the first call of `simulate`
    boards: Array  # [B, cells]
    logits: Array  # [B, cells] the network's view of them...
    values: Array  # [B]
    order: Array  # [B, cells] ...and what their moves are to be tried by, highest first
    settings: Settings
    rule: Rule


@inline
def _open_root(search: Search, number: int, rules: Rules, legal: Array) -> None:
    """Find or make the board's node, and list all its moves."""
    tree, root, board = search.tree, search.roots[number], search.boards[number]
    key, transposes = position_key(rules, board) ^ root.salt, search.settings.transposes
    root.node = find_node(tree, key) if transposes else 0
    if not root.node:
        root.node = new_node(tree, key)
        if transposes:
            publish(tree, root.node)
    node = tree.nodes[root.node]
    node.moves = list_moves(rules, board, legal)
    node.listed = tried_moves(tree, newest_edge(node))  # the rest may change their order
    moves, view = legal[: node.moves], (search.order[number], search.logits[number])
    list_likeliest(tree, node, moves, len(moves), *view, search.settings.temperature)
    node.raw_value = node.value = search.values[number]
    node.exact = math.nan  # a proof is of use at the root only if its moves are in the tree
    update(tree, node)


@inline
def _try_next_move(
    tree: Tree, queue: Queue, rules: Rules, settings: Settings, node: Any, newest: int, salt: int
) -> tuple[int, Found]:
    """Play the next move of the node's list, and give it an edge."""
    index = new_edge(tree)
    edge = tree.edges[index]
    edge.rank, edge.next, edge.visits, edge.pending = tried_moves(tree, newest), newest, 0, 0
    edge.move, edge.prior = tree.moves[node.list + edge.rank], tree.priors[node.list + edge.rank]
    edge.sign = 1 if play(rules, queue.boards[queue.counts[0].boards], edge.move) else -1
    found = node_for(tree, queue, rules, settings, salt)
    edge.child = found.node
    # This fails if another thread has just tried the same move. Our edge then serves only once.
    atomic.replace(node, "edge", newest, index)
    return index, found


@helper
def _descend(
    tree: Tree,
    queue: Queue,
    rules: Rules,
    settings: Settings,
    rule: Rule,
    root: Any,
    index: int,
) -> bool:
    """Go down from the root, first by the edge `index`. The queue's free board follows the moves.

    Return False if it ends at a leaf that another simulation is waiting on, and so adds nothing.
    """
    counts = queue.counts[0]
    board, path = queue.boards[counts.boards], queue.steps[counts.steps :]
    at, depth, new_edges = int(root.node), 0, 0
    while True:
        node, found = tree.nodes[at], Found(0, False, 0)
        if index == UNTRIED:
            newest = newest_edge(node)
            if tried_moves(tree, newest) >= atomic.load(node, "listed"):
                # Its list has run out, so it goes to the network again for a longer one.
                is_ours: bool = node.listed < node.moves and atomic.replace(
                    node, "is_waiting", 0, 1
                )
                list_moves(rules, board, queue.moves[counts.boards])
                enqueue(queue, root.node, depth, at if is_ours else 0, 0)
                return is_ours
            index, found = _try_next_move(tree, queue, rules, settings, node, newest, root.salt)
            new_edges += 1
        else:
            play(rules, board, tree.edges[index].move)

        edge = tree.edges[index]
        atomic.add(edge, "pending", 1)
        path[depth], depth, at = index, depth + 1, int(edge.child)
        child = tree.nodes[at]
        if atomic.load(child, "is_waiting"):
            enqueue(queue, root.node, depth, at if found.is_new else 0, found.cached)
            return found.is_new
        # A child with more visits than its edge has something to pass up already.
        is_informative = is_proved(child) or child.visits > edge.visits + edge.pending - 1
        if is_informative or new_edges == MOST_NEW_EDGES or depth == most_depth(queue):
            is_visit = has_value(child) and not is_blunder(tree, edge)
            back_up(tree, root.node, path[:depth], is_visit)
            return True
        index = select(rule, tree, child)


@inline
def _begin_simulations(search: Search, queue: Queue, rules: Rules) -> bool:
    """Begin a batch of them, from all the roots. Return False if every search is over."""
    tree, roots, rule, any_running = search.tree, search.roots, search.rule, False
    for number in range(len(roots)):
        root = roots[number]
        node = tree.nodes[root.node]
        if root.simulations >= root.limit or is_proved(node):
            continue
        any_running = True
        wanted, visit = plan_visits(rule, tree, roots, number), 0
        # The paths that collide stay in the queue, where they turn the next ones aside.
        while visit < wanted and queue.counts[0].paths < len(queue.paths):
            if root.simulations >= root.limit or is_proved(node):
                break
            board = queue.boards[queue.counts[0].boards]
            for cell in range(len(board)):
                board[cell] = search.boards[number, cell]
            first = select_at_root(rule, tree, node, number, visit)
            if _descend(tree, queue, rules, search.settings, rule, root, first):
                atomic.add(root, "simulations", 1)
                visit += 1
            elif len(roots) > 1:  # the room in the queue is the other roots'
                break
    return any_running


@kernel
def simulate(
    search: Search, queue: Queue, rules: Rules, network: linking.Closure, batches: int
) -> bool:
    """Run up to `batches` batches. Return False once the searches are over or the tree is full.

    With NO_NETWORK it returns in the middle of the first, and the caller puts the
    queue's boards to its evaluator. The next call takes the predictions from the queue.
    """
    for number in range(len(search.roots)):
        if not search.roots[number].node:
            _open_root(search, number, rules, queue.moves[0])
    for batch in range(batches + 1):
        finish_simulations(search.tree, queue, search.settings)
        if batch == batches:
            break
        if is_full(search.tree) or not _begin_simulations(search, queue, rules):
            return False
        if not network.address:
            break
        waiting = queue.boards[: queue.counts[0].boards]
        if not linking.call_closure(network, (waiting, queue.noise, queue.logits, queue.values)):
            raise RulesFault  # only playouts can fail
    return True
