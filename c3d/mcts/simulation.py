"""A simulation: select a path down the tree, expand the leaf at its end, and back its value up."""

from c3d.mcts.batch import Trees
from c3d.mcts.halving import candidates_in_phase, next_phase
from c3d.mcts.leaves import BOARDS, Cache, Queue, add_to_cache, expand, expand_waiting, is_cached
from c3d.mcts.parameters import SearchParameters
from c3d.mcts.root import rank_candidates
from c3d.mcts.selection import select_move
from c3d.mcts.tree import add_child, backup, find_child
from c3d.nets.fused.forward import CompiledNetwork, predict
from c3d.solver.prover import Prover
from c3d.support.arrays import Array
from c3d.support.jit import inline, kernel


@inline
def _descend(trees: Trees, tree: int, move: int, parameters: SearchParameters) -> tuple[int, int]:
    """Follow `move` down to a new leaf or a proved node; return that, and its Zobrist hash."""
    nodes, edges, root = trees.nodes[tree], trees.edges[tree], trees.roots[tree]
    parent, key = 0, root.hash
    while True:
        key = -(key + trees.zobrist_keys[move])  # the stone is added, and the sides change places
        child = find_child(nodes, parent, move)
        if child == 0:
            child = root.nodes_used
            root.nodes_used += 1
            add_child(nodes, edges, parent, move, child)
            return child, key
        if nodes[child].proved:
            return child, key
        parent, move = child, select_move(nodes, edges, child, parameters)


@inline
def _write_board(nodes: Array, root_board: Array, leaf: int, board: Array) -> None:
    """The leaf's board, as its side to move sees it."""
    side, node = 1, leaf
    while node:
        side, node = -side, nodes[node].parent
    for cell in range(len(board)):
        board[cell] = side * root_board[cell]
    side, node = -1, leaf
    while node:
        board[nodes[node].move] = side
        side, node = -side, nodes[node].parent


@inline
def _visit_candidates(
    trees: Trees,
    cache: Cache,
    queue: Queue,
    prover: Prover,
    parameters: SearchParameters,
    time_used: float,
) -> bool:
    """Run one simulation for each remaining candidate of each tree; return False if all were done.

    The candidates' subtrees are separate, so all their leaves can wait in the queue and go to the
    network together. Even a single game is thus searched in batches, with no virtual loss.
    """
    any_running = False
    for tree in range(len(trees.boards)):
        nodes, root = trees.nodes[tree], trees.roots[tree]
        simulations_left = parameters.simulations - root.simulations_used
        has_begun = root.simulations_used > 0
        if simulations_left <= 0 or nodes[0].proved or (root.candidates == 1 and has_begun):
            continue
        any_running = True
        rank_candidates(trees, tree, parameters)
        if has_begun:
            progress = max(root.simulations_used / parameters.simulations, time_used)
            root.phase = next_phase(root.candidates, root.phase, progress)
        for rank in range(min(candidates_in_phase(root.candidates, root.phase), simulations_left)):
            root.simulations_used += 1
            leaf, key = _descend(trees, tree, trees.ranking[tree, rank], parameters)
            if nodes[leaf].proved:
                backup(nodes, leaf)
                continue
            if not is_cached(cache, key):
                _write_board(nodes, trees.boards[tree], leaf, queue.boards[queue.sizes[BOARDS]])
                add_to_cache(cache, queue, prover, key, parameters.leaf_proof_nodes)
            expand(trees, cache, queue, tree, leaf, key)
    return any_running


@kernel
def simulate(
    trees: Trees,
    cache: Cache,
    queue: Queue,
    prover: Prover,
    network: CompiledNetwork | None,
    parameters: SearchParameters,
    time_used: float,
    batches: int,
) -> bool:
    """Go on for up to `batches` batches of leaves; return False once the search is over.

    With no compiled `network` it returns after one, and the caller puts the queue's boards to its
    evaluator. Either way, the next call takes the predictions from the queue.
    """
    for _ in range(batches):
        expand_waiting(trees, cache, queue)
        if time_used >= 1 or not _visit_candidates(
            trees, cache, queue, prover, parameters, time_used
        ):
            return False
        if network is None:
            break
        for row in range(queue.sizes[BOARDS]):
            queue.values[row] = predict(network, queue.boards[row], queue.noise, queue.logits[row])
    return True
