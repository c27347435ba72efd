"""The search that teaches: Gumbel AlphaZero, on many boards at once.

Danihelka, Guez, Schrittwieser and Silver (2022), "Policy improvement by planning with Gumbel".
Unlike AlphaZero's PUCT, it improves the policy even with very few simulations.
"""

import numpy as np

from c3d.games.interface import Rules
from c3d.mcts.gumbel import Sigma
from c3d.mcts.gumbel_root import finish_roots, new_gumbel
from c3d.mcts.leaves import Settings
from c3d.mcts.search import (
    SearchResult,
    Worker,
    limit_forced_roots,
    most_growth,
    new_roots,
    searched_together,
)
from c3d.mcts.simulation import Search
from c3d.mcts.tree import Size, clear, fullness, new_tree
from c3d.nets.inference import Evaluator, Prediction
from c3d.utils import stopping
from c3d.utils.arrays import Array

# There is one candidate for every few simulations, so that the survivors get more than a glance.
_SIMULATIONS_PER_CANDIDATE = 4
_MOST_CANDIDATES = 16
_REMEMBERED_SEARCHES = 8  # as many at their largest; about three times as many as they mostly are
_MOST_REMEMBERED_BYTES = 2**26
_CELLS_PER_CALL = 2**18  # over the leaves of one call of the kernel, which cannot be interrupted


def candidates_for(simulations: int) -> int:
    return min(max(simulations // _SIMULATIONS_PER_CANDIDATE, 2), _MOST_CANDIDATES)


class GumbelSearch:
    """Each search starts afresh. Earlier trees are kept only to spare the network its work."""

    def __init__(
        self, evaluator: Evaluator, rules: Rules, simulations: int, sigma: Sigma, proof_nodes: int
    ) -> None:
        self._worker, self._cells = Worker(evaluator, rules), evaluator.game.cells
        self._simulations, self._sigma = simulations, sigma
        self._settings = Settings(proof_nodes, temperature=1.0, transposes=False)
        self._tree = new_tree(Size(1, 1, 1), Size(0, 0, 0))

    def run(self, boards: Array, predicted: Prediction, gumbel: Array) -> SearchResult:
        """Search unfinished `boards`, given the network's view of them. Zero `gumbel` is greedy."""
        parts = []
        for rows in searched_together(len(boards), self._simulations):
            search = self.grow(boards[rows], predicted.take(rows), gumbel[rows])
            count = len(search.roots)
            found = SearchResult(
                np.empty(search.boards.shape),
                np.empty(count, np.float32),
                np.empty(count, int),
                np.empty(count, bool),
            )
            finish_roots(search.rule, search.tree, search.roots, *found)
            parts.append(found)
        return SearchResult.joined(parts)

    def grow(self, boards: Array, predicted: Prediction, gumbel: Array) -> Search:
        """The search, once its simulations are spent."""
        self._make_room(most_growth(self._cells, len(boards), self._simulations))
        candidates = candidates_for(self._simulations)
        rule = new_gumbel(self._sigma, candidates, predicted.logits, gumbel)
        roots = new_roots(len(boards), self._simulations)
        view = rule.logits, predicted.values, rule.gumbel_logits
        search = Search(self._tree, roots, boards, *view, self._settings, rule)
        self._worker.open(search)
        limit_forced_roots(search, 1)
        width = max(len(boards), 1) * candidates
        try:
            while self._worker.run(search, width, 1 + _CELLS_PER_CALL // (width * self._cells)):
                stopping.check()
        except BaseException:
            clear(self._tree)  # some leaves may wait for an answer that will never come
            raise
        return search

    def _make_room(self, growth: Size) -> None:
        if fullness(self._tree, growth) > 1:
            clear(self._tree)
        if fullness(self._tree, growth) > 1:
            searches = min(_REMEMBERED_SEARCHES, 2 + _MOST_REMEMBERED_BYTES // growth.bytes)
            self._tree = new_tree(Size(*(searches * x for x in growth)), Size(0, 0, 0))
