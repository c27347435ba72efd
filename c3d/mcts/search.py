"""Gumbel AlphaZero's Monte Carlo tree search (MCTS).

Danihelka, Guez, Schrittwieser and Silver (2022), "Policy improvement by planning with Gumbel".
Unlike AlphaZero's PUCT, it improves the policy even with very few simulations.

    root.py        samples candidate moves by Gumbel noise, and ranks them
    halving.py     shares the simulations among the candidates
    simulation.py  runs them: select (selection.py), expand (leaves.py) and back up (tree.py)
"""

import math
import time
from typing import NamedTuple

import numpy as np

from c3d.mcts.batch import Trees, new_trees, tree_bytes
from c3d.mcts.leaves import BOARDS, expand_waiting, new_cache, new_queue
from c3d.mcts.parameters import SearchParameters
from c3d.mcts.root import expand_roots, finish_roots
from c3d.mcts.simulation import simulate
from c3d.nets.evaluator import Evaluator, Prediction
from c3d.solver.prover import Prover
from c3d.support import stopping
from c3d.support.arrays import Array

_MOST_TREE_BYTES = 2**26  # in all the trees that grow at once
_LOWEST_LOGIT = np.float32(-50)  # below the best, so that no prior outweighs a proof


class SearchResult(NamedTuple):
    logits: Array  # [B, cells] of the improved policy; -inf for moves not worth searching
    values: Array  # [B]
    moves: Array  # [B]
    proved: Array  # [B]


class TreeSearch:
    """Searches with one evaluator, whose answers it keeps in a cache from move to move."""

    def __init__(self, evaluator: Evaluator, prover: Prover) -> None:
        self._evaluator, self._prover = evaluator, prover
        self._cache = new_cache(evaluator.game)

    def run(
        self,
        boards: Array,
        roots: Prediction,
        gumbel: Array,
        parameters: SearchParameters,
        seconds: float = math.inf,
    ) -> SearchResult:
        """Search unfinished `boards`, given the network's view of them. Zero `gumbel` is greedy."""
        size = max(1, _MOST_TREE_BYTES // tree_bytes(self._evaluator.game, parameters.simulations))
        results = []
        for start in range(0, len(boards), size):
            rows = slice(start, start + size)
            logits = roots.logits[rows] - roots.logits[rows].max(axis=1, keepdims=True)
            predicted = Prediction(np.maximum(logits, _LOWEST_LOGIT), roots.values[rows])
            trees = self.grow(boards[rows], predicted, gumbel[rows], parameters, seconds)
            results.append(_result(trees, predicted.logits, parameters))
        return SearchResult(*map(np.concatenate, zip(*results, strict=True)))

    def grow(
        self,
        boards: Array,
        roots: Prediction,
        gumbel: Array,
        parameters: SearchParameters,
        seconds: float = math.inf,
    ) -> Trees:
        """The trees, once the simulations or the seconds are spent."""
        start, game = time.perf_counter(), self._evaluator.game
        trees = new_trees(game, boards, parameters.simulations)
        expand_roots(trees, self._prover, *roots, gumbel, parameters.candidates)
        trees.ranking[:] = np.argsort(-trees.gumbel_logits, axis=1)
        queue, cache = new_queue(game, len(boards) * parameters.candidates), self._cache

        time_used = 0.0
        try:
            while time_used < 1 and simulate(
                trees, cache, queue, self._prover, parameters, time_used
            ):
                if waiting := queue.sizes[BOARDS]:
                    # Below the root the noise input is zero, so that positions can be cached.
                    expand_waiting(trees, cache, queue, *self._evaluator(queue.boards[:waiting]))
                stopping.check()
                time_used = (time.perf_counter() - start) / seconds
        except BaseException:
            cache.entries.fill(0)  # some may wait for an answer that will never come
            raise
        return trees


def _result(trees: Trees, logits: Array, parameters: SearchParameters) -> SearchResult:
    values = np.empty(len(logits), np.float32)
    finish_roots(trees, parameters, values)
    improved = np.where(trees.gumbel_logits > -np.inf, logits + trees.sigma_q, -np.inf)
    return SearchResult(improved, values, trees.ranking[:, 0], trees.nodes["proved"][:, 0].copy())
