"""A network with search: proofs where they are quick, and Gumbel MCTS elsewhere."""

import math
import threading
import time

import numpy as np

from c3d.agents.base import Labels
from c3d.agents.minimax import logits_from_utilities, values_from_utilities
from c3d.agents.neural import NeuralAgent
from c3d.agents.swindle import HOPELESS, latest_loss, swindle_move
from c3d.game.rules import Game
from c3d.mcts.parameters import SearchParameters
from c3d.mcts.search import SearchResult, TreeSearch
from c3d.nets.encoding import MASKED
from c3d.nets.evaluator import Evaluator, Prediction
from c3d.solver.solver import Solver
from c3d.solver.utility import UNKNOWN
from c3d.support import limits
from c3d.support.arrays import Array

_SIMULATIONS_PER_MS = 200  # more than any network reaches, so that the clock ends the search
_PROOF_SHARE = 1 / 3  # of the time, for a proof at the root
_LOWEST_TASTE = -12  # logits: the most that the network's dislike counts against a proved move


class SearchingAgent(NeuralAgent):
    """Searches for `sims` simulations, or `ms` milliseconds a position, or until either is spent.

    With `explore`, Gumbel noise picks the moves to try, as self-play needs.
    """

    def __init__(
        self,
        evaluator: Evaluator,
        sims: int | None = None,
        ms: float | None = None,
        noise: float = 1.0,
        explore: bool = False,
        c_scale: float | None = None,
    ) -> None:
        super().__init__(evaluator, noise)
        simulations = sims or min(math.ceil((ms or 0) * _SIMULATIONS_PER_MS), limits.SIMULATIONS)
        self.parameters, self.ms, self.explore = SearchParameters(simulations), ms, explore
        if c_scale is not None:
            self.parameters = self.parameters._replace(c_scale=float(c_scale))
        if explore and not self.game.first_line_wins:
            # Exact endgames win games, but as labels they teach no more than the search's own.
            self.parameters = self.parameters._replace(
                leaf_proof_nodes=0, root_proof_nodes_per_simulation=0
            )
        self._solver = Solver(self.game, self.parameters.root_proof_nodes)
        self._tree_search = TreeSearch(evaluator, self._solver.prover)
        self._lock = threading.Lock()
        if ms is not None:  # a search of no boards compiles every kernel now, off the clock
            no_boards = np.zeros((0, self.game.cells), np.int8)
            self.label(no_boards, np.random.default_rng(0))
            if self.game.first_line_wins:  # for swindle_move
                self._solver.prove_positions(no_boards, 0)

    def label(self, boards: Array, rng: np.random.Generator) -> Labels:
        boards = self._checked(boards, rng)
        with self._lock:  # the solver's table and the cache serve one search at a time
            if self.ms is None or not len(boards):
                return Labels(*self._search(boards, rng))
            each = [self._search(board[None], rng, self.ms / 1000) for board in boards]
        return Labels(*map(np.concatenate, zip(*each, strict=True)))

    def _search(
        self,
        boards: Array,
        rng: np.random.Generator,
        seconds: float = math.inf,
    ) -> SearchResult:
        start, parameters = time.perf_counter(), self.parameters
        roots = self._predict(boards, rng)
        gumbel = rng.gumbel(size=boards.shape) if self.explore else np.zeros(boards.shape)
        if not parameters.root_proof_nodes:
            return self._tree_search.run(boards, roots, gumbel, parameters, seconds)
        proof_deadline = start + _PROOF_SHARE * seconds
        utilities = self._solver.prove_moves(boards, parameters.root_proof_nodes, proof_deadline)
        seconds_left = max(start + seconds - time.perf_counter(), 1e-6)
        if utilities.size and utilities.max() == UNKNOWN:  # none is proved, as for most of a game
            result = self._tree_search.run(boards, roots, gumbel, parameters, seconds_left)
        else:
            result = _from_proofs(self.game, boards, utilities, roots, gumbel)
            if len(rest := (~result.proved).nonzero()[0]) or not len(boards):
                searched = self._tree_search.run(
                    boards[rest], roots.take(rest), gumbel[rest], parameters, seconds_left
                )
                for field, searched_rows in zip(result, searched, strict=True):
                    field[rest] = searched_rows
        if self.game.first_line_wins and not self.explore:
            # A proof at the root has already chosen the move that loses latest.
            looks_lost = (result.values < HOPELESS) & (utilities.max(axis=1) == UNKNOWN)
            for row in np.flatnonzero(looks_lost):
                choose = latest_loss if result.proved[row] else swindle_move
                move = choose(self._solver, boards[row], roots.logits[row])
                result.moves[row] = result.moves[row] if move is None else move
        return result


def _from_proofs(
    game: Game, boards: Array, utilities: Array, roots: Prediction, gumbel: Array
) -> SearchResult:
    """Only the rows that come back as proved mean anything."""
    proved_logits = logits_from_utilities(game, boards, utilities)
    # Among moves that are provably as good, keep the network's taste. Teaching it that they are
    # all alike makes it stray to the ones that it cannot tell from mistakes.
    favourite = np.where(proved_logits == 0, roots.logits, MASKED).max(axis=1, keepdims=True)
    taste = np.clip(roots.logits - favourite, _LOWEST_TASTE, 0)
    return SearchResult(
        logits=proved_logits + taste,
        values=values_from_utilities(utilities),
        moves=np.where(proved_logits == 0, roots.logits + gumbel, -np.inf).argmax(axis=1),
        proved=utilities.max(axis=1) != UNKNOWN,
    )
