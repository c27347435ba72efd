"""Gumbel tree search (Danihelka et al., 2022, "Policy improvement by planning with Gumbel")."""

import math
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from c3d.mcts.leaves import ASKED, new_cache, new_queue, receive
from c3d.mcts.root import CANDIDATES, ROOT, Forest, harvest, plant, sweep
from c3d.mcts.tree import EDGE, NODE
from c3d.solver.solver import Solver
from c3d.support import stopping
from c3d.support.arrays import Array

# Boards `[B, cells]` to float32 logits `[B, cells]` and values `[B]`.
Evaluate = Callable[[Array], tuple[Array, Array]]

_FOREST_BYTES = 2**26


class Found(NamedTuple):
    scores: Array  # [B, cells] logits of the improved policy; -inf for moves not searched
    values: Array  # [B]
    moves: Array  # [B]
    proved: Array  # [B]


class TreeSearch:
    """Searches with one network, whose weights must not change while the cache lives."""

    def __init__(self, solver: Solver, evaluate: Evaluate) -> None:
        self._solver = solver
        self._evaluate = evaluate
        self._cache = new_cache(solver.game.columns)

    def run(
        self,
        boards: Array,
        logits: Array,
        values: Array,
        gumbel: Array,
        sims: int,
        seconds: float = math.inf,
    ) -> Found:
        """Search unfinished `boards`, given the network's view of them. Zero `gumbel` is greedy."""
        tree_bytes = (sims + 1) * (NODE.itemsize + self._solver.game.columns * EDGE.itemsize)
        trees = max(1, _FOREST_BYTES // tree_bytes)
        groups = [slice(start, start + trees) for start in range(0, len(boards), trees)]
        try:
            parts = [
                self._grow(boards[g], logits[g], values[g], gumbel[g], sims, seconds)
                for g in groups
            ]
        except BaseException:
            self._cache.entries.fill(0)  # some may wait for an answer that will never come
            raise
        return Found(*map(np.concatenate, zip(*parts, strict=True)))

    def _grow(
        self, boards: Array, logits: Array, values: Array, gumbel: Array, sims: int, seconds: float
    ) -> Found:
        start = time.perf_counter()
        pos, work = self._solver.pos, self._solver.work
        trees, cells = boards.shape
        # Capped, so that no prior outweighs a proof.
        logits = np.maximum(logits - logits.max(axis=1, keepdims=True), np.float32(-50))
        forest = Forest(
            boards,
            nodes=np.zeros((trees, sims + 1), NODE),
            edges=np.empty((trees, sims + 1, self._solver.game.columns), EDGE),
            roots=np.zeros(trees, ROOT),
            order=np.empty((trees, cells), np.int64),
            appeal=np.empty((trees, cells)),
            bonus=np.empty((trees, cells)),
        )
        candidates = min(CANDIDATES, max(2, sims // 4))
        plant(pos, forest, logits, values, gumbel, candidates)
        forest.order[:] = np.argsort(-forest.appeal, axis=1)
        queue = new_queue(trees * candidates, cells)

        used = 0.0
        while used < 1 and sweep(pos, work, self._cache, forest, queue, sims, used):
            if asked := queue.sizes[ASKED]:
                answers = self._evaluate(queue.boards[:asked])
                receive(self._cache, queue, forest.nodes, forest.edges, *answers)
            stopping.check()
            used = (time.perf_counter() - start) / seconds

        found = np.empty(trees, np.float32)
        harvest(forest, found)
        scores = np.where(forest.appeal > -np.inf, logits + forest.bonus, -np.inf)
        return Found(scores, found, forest.order[:, 0], forest.nodes["proved"][:, 0].copy())
