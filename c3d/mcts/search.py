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

from c3d.game.lines import line_table
from c3d.mcts.batch import Trees, new_trees, tree_bytes
from c3d.mcts.leaves import BOARDS, cache_slots, new_cache, new_queue
from c3d.mcts.parameters import SearchParameters
from c3d.mcts.root import expand_roots, finish_roots
from c3d.mcts.simulation import simulate
from c3d.nets.evaluator import Evaluator, Prediction
from c3d.solver.prover import Prover
from c3d.support import stopping, threads
from c3d.support.arrays import Array

_MOST_TREE_BYTES = 2**26  # in all the trees that grow at once
# One call of the kernel evaluates at most about this many lines in all, between looks for Ctrl-C.
_LINES_PER_CALL = 400_000


class SearchResult(NamedTuple):
    logits: Array  # [B, cells] of the improved policy; -inf for moves not worth searching
    values: Array  # [B]
    moves: Array  # [B]
    proved: Array  # [B]


class TreeSearch:
    """Searches with one evaluator, whose answers it keeps in a cache from move to move."""

    def __init__(self, evaluator: Evaluator, prover: Prover) -> None:
        self._evaluator, self._prover = evaluator, prover
        self._cache = new_cache(evaluator.game, slots=1)
        self._queue = new_queue(evaluator.game, capacity=0)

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
        if len(boards) > size:
            parts = [
                self.run(boards[i], roots.take(i), gumbel[i], parameters, seconds)
                for i in threads.shards(len(boards), size)
            ]
            return SearchResult(*map(np.concatenate, zip(*parts, strict=True)))
        trees, count = self.grow(boards, roots, gumbel, parameters, seconds), len(boards)
        result = SearchResult(
            np.empty(boards.shape),
            np.empty(count, np.float32),
            np.empty(count, int),
            np.empty(count, bool),
        )
        finish_roots(trees, parameters, *result)
        return result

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
        most_leaves = len(boards) * parameters.candidates
        if most_leaves > len(self._queue.boards):
            self._queue = new_queue(game, most_leaves)
        slots = cache_slots(game, len(boards) * parameters.simulations)
        if slots > len(self._cache.entries):
            self._cache = new_cache(game, slots)

        network, queue, time_used = self._evaluator.compiled, self._queue, 0.0
        is_timed = seconds < math.inf
        lines_in_batch = max(most_leaves, 1) * len(line_table(game).lines)
        batches = 1 if is_timed else 1 + _LINES_PER_CALL // lines_in_batch
        scratch = trees, self._cache, queue, self._prover
        try:
            while simulate(*scratch, network, parameters, time_used, batches):
                if network is None and (waiting := queue.sizes[BOARDS]):
                    predicted = self._evaluator(queue.boards[:waiting])
                    queue.logits[:waiting], queue.values[:waiting] = predicted
                stopping.check()
                time_used = (time.perf_counter() - start) / seconds
        except BaseException:
            self._cache.entries.fill(0)  # some may wait for an answer that will never come
            queue.sizes.fill(0)
            raise
        return trees
