"""Running alpha-beta and the provers: to a depth, on a budget of nodes, or against the clock."""

import math
import time

import numpy as np
from numpy.typing import ArrayLike

from c3d.games.base import Game
from c3d.games.lines import LineRules, legal_cells
from c3d.jit.linking import Closure
from c3d.solvers.alphabeta import search_moves
from c3d.solvers.endgame import new_line_stack
from c3d.solvers.evaluation import new_open_lines
from c3d.solvers.generic import GenericSolver
from c3d.solvers.gravity.bitboards import fits_bitboards
from c3d.solvers.gravity.endgame import bind_endgame_solver
from c3d.solvers.memory import NODES_LEFT, UNLIMITED
from c3d.solvers.position import new_position
from c3d.solvers.prover import (
    EndgameProver,
    Prover,
    ThreatSpaceProver,
    prove_moves,
    prove_positions,
    within_reach,
)
from c3d.solvers.running import QUICK_NODES, Analysis, Searcher
from c3d.solvers.search_rules import ProvingRules
from c3d.solvers.shared_table import new_table
from c3d.solvers.utility import INFINITY, UNKNOWN, WIN
from c3d.utils import limits
from c3d.utils.arrays import Array

FULL_SLACK = 2 * INFINITY  # makes every move's utility accurate
_NODES_PER_MS = 10_000  # a generous guess at the speed, to decide whether to attempt a proof
_PROOF_SHARE = 0.4  # the share of the time for attempting a proof, before iterative deepening
_PROOF_NODES = 10**6
_NODES_PER_PROOF_NODE = 100  # `solve` divides its budget by this for its quick proofs
_PLAIN_PLIES = 3  # a search of any depth finds the quickest win within this many plies
_SHORTENING_NODES = 100_000


def _as_analysis(utilities: Array, depth: int, empties: int) -> Analysis:
    return Analysis(utilities, depth, exact=bool(depth >= empties or abs(utilities.max()) >= WIN))


class Solver(Searcher):
    """The searches of one line game."""

    def __init__(self, rules: LineRules, nodes: int = UNLIMITED) -> None:
        super().__init__(rules.cells, nodes)
        self.rules = rules
        self._position = new_position(rules)
        self._open_lines, self._line_stack = new_open_lines(rules), new_line_stack(rules)
        self.prover: Prover = (
            ThreatSpaceProver(self._position, self._memory, Closure(0, 0), np.zeros(1, np.int64))
            if rules.first_line_wins
            else EndgameProver(self._position, self._memory, self._line_stack)
        )

    @property
    def search_rules(self) -> ProvingRules:
        return ProvingRules(self.prover)

    def to_depth(self, boards: Array, depths: Array, slack: int = 0) -> Array:
        """`[B, cells]` each move's utility, accurate within `slack` of the best."""
        utilities = np.zeros(boards.shape, np.int64)
        self._search(math.inf, boards, depths, slack, utilities)
        return utilities

    def to_depth_within(self, board: Array, depth: int, slack: int, ms: float) -> Analysis:
        """`to_depth` for one board. After half of `ms`, it falls back on iterative deepening."""
        boards, utilities = board[None], np.zeros((1, len(board)), np.int64)
        self.to_depth(boards[:0], np.zeros(0))  # compiles the kernel off the clock
        if self._search(time.perf_counter() + ms / 2000, boards, [depth], slack, utilities):
            return _as_analysis(utilities[0], depth, int((board == 0).sum()))
        return self.analyze(board, ms / 2, slack, depth)

    def prove_moves(self, boards: Array, nodes: int, deadline: float = math.inf) -> Array:
        """`[B, cells]` the utilities of the proved moves: see `prove_moves` in `prover.py`."""
        utilities = np.full(boards.shape, UNKNOWN)
        arguments = self.prover, boards, nodes, utilities
        self._run(deadline, prove_moves, *arguments, is_quick=len(boards) * nodes < QUICK_NODES)
        return utilities

    def prove_positions(self, boards: Array, nodes: int, deadline: float = math.inf) -> Array:
        """`[B]` each board's exact utility, or UNKNOWN if `nodes` nodes do not prove it."""
        utilities = np.empty(len(boards), np.int64)
        arguments = self.prover, boards, nodes, utilities
        self._run(deadline, prove_positions, *arguments, is_quick=len(boards) * nodes < QUICK_NODES)
        return utilities

    def solve(self, board: Array, nodes: int) -> Array | None:
        """`[cells]` every move's exact utility, or None if that takes over `nodes` nodes."""
        empties, legal = int((board == 0).sum()), legal_cells(self.rules, board)
        proved, depths = np.full(len(board), UNKNOWN), [empties]
        if self.rules.first_line_wins:  # such a game often ends long before the board is full
            proved = self.prove_moves(board[None], nodes // _NODES_PER_PROOF_NODE)[0]
            depths = [*range(2, empties, 2), empties]
        searched = np.zeros((1, len(board)), np.int64)
        for depth in depths:
            self._search(math.inf, board[None], [depth], FULL_SLACK, searched, nodes)
            if (nodes := int(self._memory.budget[NODES_LEFT])) < 0:
                return None
            known = np.where(proved == UNKNOWN, searched[0], proved)
            if (abs(known[legal]) >= WIN).all():
                break
        return known

    def analyze(
        self, board: Array, ms: float, slack: int = 0, most_depth: int = limits.CELLS
    ) -> Analysis:
        """Iterative deepening, until the result is proved or the time is up."""
        boards, empties = board[None], int((board == 0).sum())
        found = _as_analysis(self.to_depth(boards, np.array([1]), slack)[0], 1, empties)
        if self.rules.first_line_wins:
            self.prove_moves(boards[:0], 0)  # so that both kernels are compiled off the clock
        start = time.perf_counter()

        def deepen(depth: int, deadline: float, nodes: int = UNLIMITED) -> Analysis:
            utilities = found.utilities[None].copy()
            finished = self._search(deadline, boards, [depth], slack, utilities, nodes)
            if finished and self._memory.budget[NODES_LEFT] >= 0:
                return _as_analysis(utilities[0], depth, empties)
            return found

        proof_deadline = start + _PROOF_SHARE * ms / 1000
        if most_depth >= empties and not found.exact:
            if self.rules.first_line_wins:
                proved = self.prove_moves(boards, _PROOF_NODES, proof_deadline)[0]
                if proved.max() != UNKNOWN:
                    found = Analysis(proved, 1, exact=True)
            elif not self.rules.gravity and within_reach(empties, int(ms * _NODES_PER_MS) + 1):
                found = deepen(empties, proof_deadline)
        deadline = start + ms / 1000
        while not found.exact and found.depth < most_depth and time.perf_counter() < deadline:
            found = deepen(found.depth + 1, deadline)
        # A VCF need not be the quickest win, so search again at full width for a move that wins
        # sooner or, for the losing side, loses later.
        plies = empties - (abs(found.utility) - WIN)
        if abs(found.utility) >= WIN and found.depth < plies <= most_depth and plies > _PLAIN_PLIES:
            found = deepen(plies, deadline, _SHORTENING_NODES)
        return found

    def _search(
        self,
        deadline: float,
        boards: Array,
        depths: ArrayLike,
        slack: int,
        utilities: Array,
        nodes: int = UNLIMITED,
    ) -> bool:
        scratch = self._position, self._open_lines, self._line_stack, self._memory
        depths = np.asarray(depths, np.int64)
        full_width_nodes = len(boards) * self.rules.cells ** int(depths.max(initial=0))
        is_quick = min(full_width_nodes, nodes) < QUICK_NODES
        arguments = *scratch, boards, depths, slack, utilities
        return self._run(deadline, search_moves, *arguments, is_quick=is_quick, nodes=nodes)


class GravitySolver(Solver):
    """A solver whose quick proofs also solve endgames on bitboards.

    Those proofs do not find the quickest win. So this suits the tree search, which needs only the
    result, and does not suit an analysis.
    """

    def __init__(self, rules: LineRules, nodes: int) -> None:
        super().__init__(rules, nodes)
        assert isinstance(self.prover, ThreatSpaceProver)
        self._answers = new_table(self._memory.transpositions.nbytes)
        self._endgame_solver = bind_endgame_solver(rules, self._answers)
        self.prover = self.prover._replace(endgame_solver=self._endgame_solver.closure)

    def forget(self) -> None:
        super().forget()
        self._answers.fill(0)


AnySolver = Solver | GenericSolver


def new_solver(game: Game, nodes: int = UNLIMITED) -> AnySolver:
    """A `Solver` if the game is won by lines, and otherwise a `GenericSolver`."""
    return Solver(game.line_rules, nodes) if game.line_rules else GenericSolver(game, nodes)


def is_solved_on_bitboards(game: Game) -> bool:
    return game.line_rules is not None and fits_bitboards(game.line_rules)


def solver_for_tree_search(game: Game, nodes: int) -> AnySolver:
    if is_solved_on_bitboards(game):
        return GravitySolver(game.require_lines(), nodes)
    return new_solver(game, nodes)
