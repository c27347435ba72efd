"""The two agents that run Monte Carlo tree search with a network.

`SelfPlayTeacher` makes the training data of self-play, with a short Gumbel search on many positions
at once. `MCTSAgent` plays matches and people, with a PUCT search that can run on a clock. The
searches themselves are in `c3d.mcts`. Both agents label positions in the same steps:

    1. The network evaluates each position.
    2. A solver tries briefly to prove each position's result. Self-play does this only in games
       that the first line wins.
    3. The tree search runs on the positions that were not proved.
"""

import itertools
import math
import threading
import time
from collections.abc import Callable

import numpy as np

from c3d.agents.base import Labels
from c3d.agents.first_start import compile_on_two_cores
from c3d.agents.minimax import logits_from_utilities, values_from_utilities
from c3d.agents.neural import NeuralAgent
from c3d.games.base import Game, Positions
from c3d.games.lines import after_each
from c3d.mcts.best_move import RootSummary
from c3d.mcts.gumbel import GumbelSearch, Sigma
from c3d.mcts.puct import Puct, PuctSearch, SearchLimits
from c3d.mcts.runner import SearchResult
from c3d.mcts.search import Settings
from c3d.nets.encoding import MASKED
from c3d.nets.inference import Evaluator, Prediction
from c3d.solvers.solver import Solver, is_solved_on_bitboards, solver_for_tree_search
from c3d.solvers.utility import UNKNOWN, WIN, preferred_moves
from c3d.utils import limits
from c3d.utils.arrays import Array, joined, rows_of

# The solver's budgets, in nodes, for trying to prove a position's result. At a leaf, the budget
# costs about as much as one evaluation by the network. The root's budget grows with the number of
# simulations, since a proof there makes them all unnecessary.
LEAF_PROOF_NODES = 40
_ROOT_PROOF_NODES_PER_SIMULATION = 5
_ROOT_PROOF_NODES_ON_BITBOARDS = 25  # where each node is cheaper, and more nodes prove much more
_LOWEST_PREFERENCE = -12  # the most that the network's policy can lower a proved move's logit


def _root_proof_nodes(game: Game, simulations: int) -> int:
    if is_solved_on_bitboards(game):
        return _ROOT_PROOF_NODES_ON_BITBOARDS * simulations
    return _ROOT_PROOF_NODES_PER_SIMULATION * simulations


def _as_labels(found: SearchResult) -> Labels:
    return Labels(scores=found.logits, values=found.values, moves=found.actions, exact=found.proved)


class SearchingAgent(NeuralAgent):
    def __init__(self, evaluator: Evaluator, noise: float) -> None:
        super().__init__(evaluator.for_search, noise)
        self._lock = threading.Lock()  # its solver and its tree serve one search at a time


def proved_or_searched(
    game: Game,
    boards: Array,
    utilities: Array,
    predicted: Prediction,
    order: Array,
    search: Callable[[Array | slice], SearchResult],
) -> SearchResult:
    """The solver's result for each row that `utilities` proves, and `search(rows)` for the rest.

    Among the moves that are proved best, it plays the one that is highest in `order`.
    """
    if utilities.max(initial=UNKNOWN) == UNKNOWN:  # nothing is proved, as in most positions
        return search(slice(None))
    proved_logits = logits_from_utilities(game, boards, utilities)
    # Among moves that are proved equally good, keep the network's own preferences. If it were
    # taught that they are all alike, it would more often play those that it cannot tell from
    # mistakes.
    favourite = np.where(proved_logits == 0, predicted.logits, MASKED).max(axis=1, keepdims=True)
    preference = np.clip(predicted.logits - favourite, _LOWEST_PREFERENCE, 0)
    result = SearchResult(
        logits=proved_logits + preference,
        values=values_from_utilities(utilities),
        actions=np.where(proved_logits == 0, order, -math.inf).argmax(axis=1),
        proved=utilities.max(axis=1) != UNKNOWN,
    )
    if len(rest := (~result.proved).nonzero()[0]):
        for field, searched_rows in zip(result, search(rest), strict=True):
            field[rest] = searched_rows
    return result


class SelfPlayTeacher(SearchingAgent):
    """The teacher of self-play: it labels positions by a Gumbel search with the network.

    The search's improved policy is the network's training target. Gumbel noise at the root samples
    the moves to try, which makes the games varied. Searches share evaluations, but no visits.
    """

    def __init__(
        self,
        evaluator: Evaluator,
        sims: int,
        noise: float = 0.0,
        c_scale: float | None = None,
        root_gain: float = 1.0,
    ) -> None:
        super().__init__(evaluator, noise)
        # Proofs are used only where the first line wins. In a points game, exact endgames make play
        # stronger, but the network learns no more from them than from the search's own labels.
        proves = self.game.first_line_wins
        self._root_nodes = proves * _root_proof_nodes(self.game, sims)
        self._solver = solver_for_tree_search(self.game, self._root_nodes)
        sigma = Sigma() if c_scale is None else Sigma(c_scale=float(c_scale))
        leaf_nodes = proves * LEAF_PROOF_NODES
        self._search = GumbelSearch(
            self.evaluator, self._solver.search_rules, sims, sigma, leaf_nodes, float(root_gain)
        )

    def label_positions(self, positions: Positions, rng: np.random.Generator) -> Labels:
        boards = positions.boards
        predicted, gumbel = self._predict(positions, rng), rng.gumbel(size=positions.legal.shape)

        def search(rows: Array | slice) -> SearchResult:
            return self._search.run(boards[rows], predicted.take(rows), gumbel[rows])

        with self._lock:
            if not self._root_nodes:
                return _as_labels(search(slice(None)))
            utilities = self._solver.prove_moves(boards, self._root_nodes)
            order = predicted.logits + gumbel
            return _as_labels(
                proved_or_searched(self.game, boards, utilities, predicted, order, search)
            )


_SIMULATIONS_PER_MS = 200  # an upper bound, for turning a time limit into a budget of proof nodes
_PROOF_SHARE = 1 / 3  # the share of the thinking time that a proof at the root may take
_REFUTATION_NODES = 200  # the solver's budget for finding how soon each move loses
# The tree's memory for each millisecond that each thread thinks. It is generous, so that the tree
# can keep one search from each of a match's games.
_TREE_BYTES_PER_MS = 2**20
_LEAF_TABLE_NODES = 2**10  # sizes each thread's table of proofs so that it stays in the cache
# The priors are softened by this temperature, since self-play makes a policy much sharper than is
# best for a long search.
_TEMPERATURE = 2.7
_MOST_LATER_PARTS = 20_000  # `_later_parts` is emptied once it has more entries than this
_C_SCALE_FLOOR = 0.004  # keeps the exploration finite


class MCTSAgent(SearchingAgent):
    """Searches for `sims` simulations, or `ms` milliseconds a position, or until either is spent.

    The budget is for a whole move, however many parts it has. With `ms` alone, the agent keeps its
    tree to reuse in the positions that follow.
    """

    def __init__(
        self,
        evaluator: Evaluator,
        sims: int | None = None,
        ms: float | None = None,
        noise: float = 1.0,
        c_scale: float | None = None,
        threads: int = 1,
    ) -> None:
        super().__init__(evaluator, noise)
        compile_on_two_cores(self.evaluator)
        self.sims, self.ms = sims, ms
        # One search decides all the parts of a move, but the agent is asked for one action at a
        # time. This keeps the results for the later parts, keyed by the position before each.
        self._later_parts: dict[bytes, SearchResult] = {}
        self._solver = solver_for_tree_search(self.game, self._root_nodes((ms or 0) / 1000))
        self._leaf_solvers = [
            solver_for_tree_search(self.game, _LEAF_TABLE_NODES) for _ in range(threads)
        ]
        rule = Puct()
        if c_scale is not None:  # as in self-play, a larger c_scale trusts the values more
            trust = max(c_scale, _C_SCALE_FLOOR) / Sigma().c_scale
            rule = rule._replace(exploration=rule.exploration / trust)
        memory = 0 if sims else int((ms or 0) * threads * _TREE_BYTES_PER_MS)
        self.search = PuctSearch(
            self.evaluator,
            [solver.search_rules for solver in self._leaf_solvers],
            rule,
            Settings(LEAF_PROOF_NODES, _TEMPERATURE, transposes=True),
            min(memory, limits.TREE_BYTES),
        )
        if ms is not None:  # searching an empty batch compiles every kernel before any clock runs
            nothing = self.game.positions(np.zeros((0, self.game.position_size), np.int8))
            no_boards = nothing.boards
            self.think(nothing, np.random.default_rng(0), SearchLimits(1))
            preferred_moves(self.game, no_boards, nothing.legal.astype(int))
            self.search.prepare_to_prune(ms / 1000)
            if self.game.first_line_wins:
                self._plies_to_win(no_boards, math.inf)

    def label_positions(self, positions: Positions, rng: np.random.Generator) -> Labels:
        with self._lock:
            known = [self._later_parts.get(board.tobytes()) for board in positions.boards]
            if not any(known):
                return _as_labels(self._search_each(positions, rng))
            rows = np.flatnonzero([x is None for x in known])
            found = self._search_each(positions[rows], rng)
            searched = (rows_of(found, slice(row, row + 1)) for row in range(len(rows)))
            return _as_labels(joined([x or next(searched) for x in known]))

    def _search_each(self, positions: Positions, rng: np.random.Generator) -> SearchResult:
        if self.ms is None or not len(positions):
            return self.think(positions, rng, SearchLimits(self.sims or 1))
        results = []
        for row in range(len(positions)):
            deadline = time.perf_counter() + self.ms / 1000
            results.append(
                self.think(positions[row : row + 1], rng, SearchLimits(self.sims, deadline))
            )
        return joined(results)

    def _remember_later_parts(
        self, boards: Array, first: SearchResult, later: list[SearchResult]
    ) -> None:
        if len(self._later_parts) > _MOST_LATER_PARTS:
            self._later_parts.clear()
        for row, board in enumerate(boards if later else ()):
            for before, found in itertools.pairwise([first, *later]):
                board, _ = self.game.after(board, before.actions[row])
                if found.actions[row] < 0 or not self.game.layout.is_mid_move(board):
                    break
                self._later_parts[board.tobytes()] = rows_of(found, np.array([row]))

    def _root_nodes(self, seconds: float) -> int:
        simulations = self.sims or math.ceil(1000 * seconds * _SIMULATIONS_PER_MS)
        return _root_proof_nodes(self.game, simulations)

    def think(
        self, positions: Positions, rng: np.random.Generator, search_limits: SearchLimits
    ) -> SearchResult:
        """Search the positions within `search_limits`, which need not be the agent's own budget.

        It takes no lock, so only one thread may call it at a time. With a deadline, it takes at
        most one position.
        """
        boards, start = positions.boards, time.perf_counter()
        predicted = self._predict(positions, rng)
        seconds = max(search_limits.deadline - start, 0)
        for solver in (
            (self._solver, *self._leaf_solvers) if search_limits.simulations and len(boards) else ()
        ):
            solver.forget()  # so that its proofs do not depend on the positions it saw before
        nodes = self._root_nodes(seconds if len(boards) else 0)
        utilities = self._solver.prove_moves(boards, nodes, start + _PROOF_SHARE * seconds)

        def search(rows: Array | slice) -> SearchResult:
            first, *later = self.search.run(boards[rows], predicted.take(rows), search_limits)
            self._remember_later_parts(boards[rows], first, later)
            return first

        result = proved_or_searched(
            self.game, boards, utilities, predicted, predicted.logits, search
        )
        if self.game.first_line_wins:
            # In a lost position, play the move that loses latest. The solver's utilities already do
            # that, but the tree search's proofs do not record how long a loss takes.
            is_lost = result.proved & (result.values < 0) & (utilities.max(axis=1) == UNKNOWN)
            for row in np.flatnonzero(is_lost):
                legal, deadline = positions.legal[row], search_limits.deadline
                move = self._latest_loss(boards[row], legal, predicted.logits[row], deadline)
                if time.perf_counter() < deadline:  # past the deadline, `move` is unreliable
                    result.actions[row] = move
        return result

    def _latest_loss(self, board: Array, legal: Array, logits: Array, deadline: float) -> int:
        """In a first-line game that is proved lost, the move that puts off the end longest."""
        cells, utilities = np.flatnonzero(legal), np.full((1, len(board)), UNKNOWN)
        utilities[0, cells] = self._plies_to_win(after_each(board, cells.tolist()), deadline)
        preferred = preferred_moves(self.game, board[None], utilities)[0]
        return int(np.where(preferred, logits, -np.inf).argmax())

    def _plies_to_win(self, boards: Array, deadline: float) -> Array:
        """`[B]` the plies in which the side to move wins, or `game.cells` if no win is found."""
        assert isinstance(self._solver, Solver)
        utilities = self._solver.prove_positions(boards, _REFUTATION_NODES, deadline)
        plies = (boards == 0).sum(axis=1) - (utilities - WIN)
        return np.where(utilities >= WIN, plies, self.game.cells)

    def analyse(
        self,
        board: Array,
        ms: float,
        count: int,
        watch: Callable[[Callable[[int], RootSummary]], bool],
    ) -> RootSummary:
        """Search one position for `ms` milliseconds, and summarise its `count` best actions.

        `watch` can read the summary during the search, and returns whether to go on.
        """
        deadline = time.perf_counter() + ms / 1000
        return self.search.analyse(board, self.evaluator(board[None]), deadline, count, watch)
