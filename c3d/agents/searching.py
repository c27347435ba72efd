"""A network with search: proofs where they are quick, and Gumbel tree search elsewhere."""

import math
import time

import numpy as np

from c3d.agents.base import Labels
from c3d.agents.minimax import labels_from_scores
from c3d.agents.neural import NeuralAgent
from c3d.agents.swindle import HOPELESS, stubborn_move
from c3d.mcts.search import TreeSearch
from c3d.nets.base import Network
from c3d.solver.proofs import UNPROVED, within_reach
from c3d.solver.solver import Solver
from c3d.support import limits
from c3d.support.arrays import Array

_PROOF_NODES_PER_SIM = 5
_SIMS_PER_MS = 200  # more than any network reaches, so that the clock ends the search


class SearchingAgent(NeuralAgent):
    """Searches for `sims` simulations, or `ms` milliseconds a position, or until either is spent.

    With `explore`, Gumbel noise picks the moves to try, as self-play needs.
    """

    def __init__(
        self,
        network: Network,
        sims: int | None = None,
        ms: float | None = None,
        noise: float = 1.0,
        explore: bool = False,
    ) -> None:
        super().__init__(network, noise)
        self.sims = sims or min(math.ceil((ms or 0) * _SIMS_PER_MS), limits.SIMULATIONS)
        self.ms, self.explore = ms, explore
        self._solver = Solver(self.game, _PROOF_NODES_PER_SIM * self.sims)
        # Not self.evaluate: that reference cycle would keep the large tables alive after use.
        self._search = TreeSearch(self._solver, NeuralAgent(network).evaluate)
        if ms is not None:  # compile now, off the clock
            self._label(np.zeros((1, self.game.cells), np.int8), np.random.default_rng(0), 2)
            if self.game.first_line_wins:  # for stubborn_move
                self._solver.prove_positions(np.zeros((0, self.game.cells), np.int8), 0)

    def label(self, boards: Array, rng: np.random.Generator) -> Labels:
        boards = self._checked(boards)
        if self.ms is None or not len(boards):
            return Labels(*self._label(boards, rng, self.sims))
        each = [self._label(board[None], rng, self.sims, self.ms / 1000) for board in boards]
        return Labels(*map(np.concatenate, zip(*each, strict=True)))

    def _label(
        self, boards: Array, rng: np.random.Generator, sims: int, seconds: float = math.inf
    ) -> tuple[Array, Array, Array, Array]:
        start = time.perf_counter()
        logits, values = self.evaluate(boards, self.draw_noise(len(boards), rng))
        gumbel = rng.gumbel(size=boards.shape) if self.explore else np.zeros(boards.shape)

        proofs = np.full(boards.shape, UNPROVED)
        nodes = _PROOF_NODES_PER_SIM * sims
        near = self.game.first_line_wins | within_reach((boards == 0).sum(axis=1), nodes)
        proofs[near] = self._solver.prove(boards[near], nodes, start + seconds / 3)
        exact = proofs.max(axis=1) != UNPROVED
        proved = labels_from_scores(proofs, exact)
        assert proved.values is not None
        values[exact] = proved.values[exact]
        # Among moves that are provably as good, keep the network's taste. Teaching it that they
        # are all alike makes it stray to the ones that it cannot tell from mistakes.
        scores = proved.scores + np.maximum(logits - logits.max(axis=1, keepdims=True), -12)
        moves = np.where(proved.scores == 0, logits + gumbel, -np.inf).argmax(axis=1)

        if (rest := ~exact).any():
            left = max(start + seconds - time.perf_counter(), 1e-6)
            found = self._search.run(
                boards[rest], logits[rest], values[rest], gumbel[rest], sims, left
            )
            scores[rest], values[rest], moves[rest], exact[rest] = found
        if self.game.first_line_wins and not self.explore:
            for row in np.flatnonzero(values < HOPELESS):
                move = stubborn_move(self._solver, boards[row], logits[row])
                moves[row] = moves[row] if move is None else move
        return scores, values, moves, exact
