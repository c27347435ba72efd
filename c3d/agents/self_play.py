"""The teacher of self-play: the network, improved by a short search from each position."""

import numpy as np

from c3d.agents.base import Labels
from c3d.agents.searching import (
    LEAF_PROOF_NODES,
    ROOT_PROOF_NODES_PER_SIMULATION,
    SearchingAgent,
    proved_or_searched,
)
from c3d.mcts.gumbel import Sigma
from c3d.mcts.search import SearchResult
from c3d.mcts.self_play import GumbelSearch
from c3d.nets.inference import Evaluator
from c3d.solvers.solver import new_solver
from c3d.utils.arrays import Array


class SelfPlayTeacher(SearchingAgent):
    """Gumbel noise picks the moves to try. No search builds on an earlier one."""

    def __init__(
        self, evaluator: Evaluator, sims: int, noise: float = 0.0, c_scale: float | None = None
    ) -> None:
        super().__init__(evaluator, noise)
        # Exact endgames win points games, but as labels they teach no more than the search's own.
        proves = self.game.first_line_wins
        self._root_nodes = proves * ROOT_PROOF_NODES_PER_SIMULATION * sims
        self._solver = new_solver(self.game, self._root_nodes)
        sigma = Sigma() if c_scale is None else Sigma(c_scale=float(c_scale))
        leaf_nodes = proves * LEAF_PROOF_NODES
        self._search = GumbelSearch(self.evaluator, self._solver.prover, sims, sigma, leaf_nodes)

    def label(self, boards: Array, rng: np.random.Generator) -> Labels:
        boards = self._checked(boards, rng)
        predicted, gumbel = self._predict(boards, rng), rng.gumbel(size=boards.shape)

        def search(rows: Array | slice) -> SearchResult:
            return self._search.run(boards[rows], predicted.take(rows), gumbel[rows])

        with self._lock:
            if not self._root_nodes:
                return Labels(*search(slice(None)))
            utilities = self._solver.prove_moves(boards, self._root_nodes)
            order = predicted.logits + gumbel
            return Labels(
                *proved_or_searched(self.game, boards, utilities, predicted, order, search)
            )
