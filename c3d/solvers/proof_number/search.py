"""The main loop of the proof-number search, which runs on every core until its time is up.

Each thread repeats one *job*: find the most proving leaf, give its oracle a short time to answer
it, expand the leaf if that fails, and update the nodes on the path back to the root.
"""

import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, wait

from c3d.games.base import Game
from c3d.games.lines import line_table
from c3d.nets.inference import Evaluator
from c3d.solvers.proof_number.expansion import Potential, ProofGraph, board_of
from c3d.solvers.proof_number.graph import Node, most_proving_path
from c3d.solvers.proof_number.oracles import NODES_PER_SECOND, Oracle, new_oracles
from c3d.solvers.shared_table import NO, OPEN, YES, new_table
from c3d.utils import limits, stopping, threads
from c3d.utils.arrays import Array

_TABLE_BYTES_PER_SECOND, _LEAST_TABLE_BYTES = 2**24, 2**20  # the rate is for each thread
# The oracle gets _LEAF_SECONDS to answer a leaf before the leaf is expanded, and as much again for
# every _NODES_TO_DOUBLE_IT nodes in the graph. So the larger the graph, the more slowly it grows.
_LEAF_SECONDS, _NODES_TO_DOUBLE_IT, _MOST_LEAF_SECONDS = 0.05, 5000, 0.5
_IDLE_SECONDS = 0.002

Watch = Callable[[Node], object] | None  # called regularly with the root, to report progress


class ProofSearch:
    """Proves results of one game. It keeps all that it finds, for later calls and other positions.

    Boards hold 1 for the side to move, and must be unfinished. The network only orders the work, so
    a bad network cannot make an answer wrong. `seconds` is roughly how long the search will be used
    for, and sets the size of its table.
    """

    def __init__(self, game: Game, network: Evaluator | None, cores: int, seconds: float) -> None:
        evaluator = network.for_search if network else Potential(game)
        size = max(int(seconds * cores * _TABLE_BYTES_PER_SECOND), _LEAST_TABLE_BYTES)
        table = new_table(min(size, limits.PROOF_TABLE_BYTES))
        self.rules = game.require_lines()
        self.game, self.graph = game, ProofGraph(game, evaluator)
        self._oracles = new_oracles(self.rules, table, evaluator, cores)
        self.oracle = self._oracles[0]  # for the caller, between searches
        self._pool, self._jobs = threads.pool(cores), 0
        self.graph.list_moves(self.oracle, self.node(game.start(), 0))  # compiles the kernels
        self.graph.keep_only_answers()

    def node(self, board: Array, target: int) -> Node:
        return self.graph.nodes(self.oracle, board[None], target)[0]

    def result(
        self, board: Array, guess: float, deadline: float, watch: Watch = None
    ) -> int | None:
        """The exact result, or None if it is not proved. It tests targets outward from `guess`."""
        high = len(line_table(self.rules).lines) if self.game.counts_points else 1
        low = -high
        while low < high:
            target = min(max(math.floor(guess) + 1, low + 1), high)
            answer = self.answer(self.node(board, target), deadline, watch=watch)
            if answer == OPEN:
                return None
            low, high = (target, high) if answer == YES else (low, target - 1)
        return low

    def answer(
        self, root: Node, deadline: float, jobs: float = math.inf, watch: Watch = None
    ) -> int:
        """Search until the root is answered, and return its answer.

        The answer is OPEN if the deadline passes, `jobs` jobs are done or the graph fills up first.
        """
        stop, last_job = threading.Event(), self._jobs + jobs

        def work(oracle: Oracle) -> None:
            while root.answer == OPEN and self._jobs < last_job and not self.graph.is_full:
                if stop.is_set() or (seconds_left := deadline - time.perf_counter()) <= 0:
                    return
                self._do_a_job(oracle, root, seconds_left)

        if root.answer == OPEN:
            running = [self._pool.submit(work, oracle) for oracle in self._oracles]
            try:
                while (ended := wait(running, stopping.WATCH_SECONDS, FIRST_EXCEPTION)).not_done:
                    for thread in ended.done:
                        thread.result()
                    stopping.check()
                    if watch:
                        watch(root)
            finally:
                stop.set()
                wait(running)
            for thread in running:
                thread.result()
        return root.answer

    def progress(self, root: Node) -> str:
        """A line of text about the progress so far.

        With an unguided oracle it counts the refuted moves at the first node where every move must
        be refuted: the root or, if the root is likely a YES, its best child.
        """
        if self.oracle.is_guided:
            return f"Proving: {sum(oracle.nodes for oracle in self._oracles):,} positions"
        node = next((x.child for x in root.open_edges if root.is_likely), root)
        refuted = sum(edge.child.answer == YES for edge in node.edges)
        moves = len(node.edges) + len(node.untried or ())
        return f"Proving: {refuted} of {moves} defences beaten, {len(self.graph):,} positions"

    def explained(self, node: Node, deadline: float) -> bool:
        """Make sure that the node has edges that prove its answer. Return whether that succeeded.

        A node that an oracle has answered has no edges, so the graph does not know which move
        proves it. The side to move must have no immediate win.
        """
        if node.answer != OPEN and node.plies:
            return True
        if node.untried is None:
            self.graph.list_moves(self.oracle, node)
            # The oracle's table still has the children's answers, so quick queries find the move.
            self.graph.widen(self.oracle, node, self.game.cells)
        known = node.answer
        try:
            node.answer = OPEN
            node.refresh()
            return self.answer(node, deadline) != OPEN
        finally:
            if node.answer == OPEN:  # restore the answer, since its parents may depend on it
                node.answer = known

    def keeping_move(self, board: Array, result: int, deadline: float) -> int | None:
        """A move that is proved to achieve `result`, or None if none is proved in time.

        `result` must be better than the worst possible result.
        """
        if (cell := self.oracle.vcf_move(board)) is not None:
            return cell
        if not self.explained(node := self.node(board, result), deadline):
            return None
        keeping = [edge for edge in node.edges if edge.child.answer == NO]
        quickest = min(keeping, key=lambda edge: edge.child.plies)
        return int(self.graph.symmetry(board)[quickest.cell])

    def plies_to_refute(self, board: Array, deadline: float) -> dict[int, int]:
        """For a lost position of a first-line game: the height of the proof that refutes each move.

        Moves that lose to a VCF are left out.
        """
        self.explained(node := self.node(board, 0), deadline)
        cells = self.graph.symmetry(board).tolist()
        return {cells[edge.cell]: edge.child.plies for edge in node.edges}

    def _do_a_job(self, oracle: Oracle, root: Node, seconds_left: float) -> None:
        changed = self.graph.changed
        with changed:
            if not (path := most_proving_path(root)):
                changed.wait(_IDLE_SECONDS)
                return
            leaf = path[0]
            is_shared = leaf.answer == OPEN and oracle.is_guided and leaf.untried is None
            is_mine = leaf.is_busy = leaf.answer == OPEN and not is_shared
        if is_shared:
            self._ask(oracle, leaf, seconds_left)
        elif is_mine:
            try:
                self._work_on(oracle, leaf, seconds_left)
            finally:
                leaf.is_busy = False
        with changed:
            self._jobs += 1
            for node in path:
                node.visits += 1
                node.refresh()
            changed.notify_all()

    def _ask(self, oracle: Oracle, node: Node, seconds_left: float) -> None:
        seconds = _LEAF_SECONDS * (1 + len(self.graph) / _NODES_TO_DOUBLE_IT)
        nodes = int(NODES_PER_SECOND * min(seconds, _MOST_LEAF_SECONDS, seconds_left))
        if (answer := oracle.decide(board_of(node), node.target, nodes)) != OPEN:
            node.answer = answer

    def _work_on(self, oracle: Oracle, node: Node, seconds_left: float) -> None:
        if node.untried is None:
            self._ask(oracle, node, seconds_left)
            if node.answer != OPEN:
                return
            self.graph.list_moves(oracle, node)
        self.graph.widen(oracle, node, node.moves_wanted())
