"""A network with search: proofs where they are quick, and Gumbel MCTS elsewhere."""

import math
import time

import numpy as np

from c3d.agents.base import Labels
from c3d.agents.minimax import logits_from_utilities, values_from_utilities
from c3d.agents.neural import NeuralAgent
from c3d.agents.swindle import HOPELESS, swindle_move
from c3d.mcts.parameters import SearchParameters
from c3d.mcts.search import SearchResult, TreeSearch
from c3d.nets.evaluator import Evaluator, Prediction
from c3d.solver.prover import within_reach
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
    ) -> None:
        super().__init__(evaluator, noise)
        simulations = sims or min(math.ceil((ms or 0) * _SIMULATIONS_PER_MS), limits.SIMULATIONS)
        self.parameters, self.ms, self.explore = SearchParameters(simulations), ms, explore
        self._solver = Solver(self.game, self.parameters.root_proof_nodes)
        self._tree_search = TreeSearch(evaluator, self._solver.prover)
        if ms is not None:  # compile now, off the clock
            empty = np.zeros((1, self.game.cells), np.int8)
            self._search(empty, np.random.default_rng(0), SearchParameters(simulations=2))
            if self.game.first_line_wins:  # for swindle_move
                self._solver.prove_positions(empty[:0], 0)

    def label(self, boards: Array, rng: np.random.Generator) -> Labels:
        boards = self._checked(boards)
        if self.ms is None or not len(boards):
            return Labels(*self._search(boards, rng, self.parameters))
        each = [self._search(board[None], rng, self.parameters, self.ms / 1000) for board in boards]
        return Labels(*map(np.concatenate, zip(*each, strict=True)))

    def _search(
        self,
        boards: Array,
        rng: np.random.Generator,
        parameters: SearchParameters,
        seconds: float = math.inf,
    ) -> SearchResult:
        start = time.perf_counter()
        roots = self._predict(boards, rng)
        gumbel = rng.gumbel(size=boards.shape) if self.explore else np.zeros(boards.shape)
        proof_deadline = start + _PROOF_SHARE * seconds
        result = self._prove(boards, roots, gumbel, parameters.root_proof_nodes, proof_deadline)

        if (rest := ~result.proved).any():
            seconds_left = max(start + seconds - time.perf_counter(), 1e-6)
            unproved = Prediction(roots.logits[rest], roots.values[rest])
            searched = self._tree_search.run(
                boards[rest], unproved, gumbel[rest], parameters, seconds_left
            )
            for field, searched_rows in zip(result, searched, strict=True):
                field[rest] = searched_rows
        if self.game.first_line_wins and not self.explore:
            for row in np.flatnonzero(result.values < HOPELESS):
                move = swindle_move(self._solver, boards[row], roots.logits[row])
                result.moves[row] = result.moves[row] if move is None else move
        return result

    def _prove(
        self, boards: Array, roots: Prediction, gumbel: Array, nodes: int, deadline: float
    ) -> SearchResult:
        """Only the rows that come back as proved mean anything."""
        utilities = np.full(boards.shape, UNKNOWN)
        near = self.game.first_line_wins | within_reach((boards == 0).sum(axis=1), nodes)
        utilities[near] = self._solver.prove_moves(boards[near], nodes, deadline)
        proved_logits = logits_from_utilities(utilities)
        # Among moves that are provably as good, keep the network's taste. Teaching it that they
        # are all alike makes it stray to the ones that it cannot tell from mistakes.
        taste = np.maximum(roots.logits - roots.logits.max(axis=1, keepdims=True), _LOWEST_TASTE)
        return SearchResult(
            logits=proved_logits + taste,
            values=values_from_utilities(utilities),
            moves=np.where(proved_logits == 0, roots.logits + gumbel, -np.inf).argmax(axis=1),
            proved=utilities.max(axis=1) != UNKNOWN,
        )
