"""Running the search's kernels from Python, with a compiled network or any other."""

from typing import NamedTuple

import numpy as np

from c3d.games.base import CompiledRules
from c3d.mcts.queue import new_queue
from c3d.mcts.search import MOST_NEW_EDGES, NO_NETWORK, ROOT, Search, run_simulations
from c3d.mcts.tree import SHORT_LIST, Size
from c3d.nets.inference import Evaluator
from c3d.utils import threads
from c3d.utils.arrays import Array

PROOF_LOGITS = 1e4  # added for an action that is proved best, and taken away for a proved loss
_MOST_SIMULATIONS = 2**17  # over all the boards that are searched together, to bound memory


class SearchResult(NamedTuple):
    logits: Array  # [B, actions] of the improved policy; -inf for actions not worth searching
    values: Array  # [B]
    actions: Array  # [B]
    proved: Array  # [B]

    @classmethod
    def joined(cls, parts: "list[SearchResult]") -> "SearchResult":
        return parts[0] if len(parts) == 1 else cls(*map(np.concatenate, zip(*parts, strict=True)))


def most_growth(action_count: int, roots: int, simulations: int) -> Size:
    """The most that so many simulations from each root can add to a tree."""
    edges = roots * simulations * MOST_NEW_EDGES
    full_lists = roots + edges // SHORT_LIST  # a short list must run out before it gets one
    actions = edges + roots * simulations * SHORT_LIST + full_lists * action_count
    return Size(roots + edges, edges, actions)


def searched_together(boards: int, simulations: int) -> list[slice]:
    """The boards in groups. No boards make one group too, which has the kernels compiled."""
    return threads.shards(max(boards, 1), max(_MOST_SIMULATIONS // simulations, 1))


def limit_forced_roots(search: Search, simulations: int) -> None:
    """A root with one action needs only a value."""
    limits = search.roots["limit"]
    is_forced = search.tree.nodes["actions"][search.roots["node"]] == 1
    limits[is_forced] = np.minimum(limits[is_forced], simulations)


def new_roots(count: int, simulations: int) -> Array:
    roots = np.zeros(count, ROOT)
    roots["limit"] = simulations
    return roots


class Worker:
    """What one thread of a search has to itself."""

    def __init__(self, evaluator: Evaluator, rules: CompiledRules) -> None:
        self._evaluator, self._rules = evaluator, rules
        self._queue = new_queue(evaluator.game, capacity=1)

    def open(self, search: Search) -> None:
        """Give the roots their nodes, which must be done before other threads join in."""
        self.run(search, len(self._queue.paths), batches=0)

    def run(self, search: Search, width: int, batches: int) -> bool:
        """`run_simulations`, with up to `width` paths in a batch. It leaves none waiting."""
        if width != len(self._queue.paths):
            self._queue = new_queue(self._evaluator.game, width)
        queue, network = self._queue, self._evaluator.compiled
        arguments = search, queue, self._rules, network.closure if network else NO_NETWORK
        if network is not None:
            return run_simulations(*arguments, batches)
        queue.counts.fill(0)  # in case the evaluator failed last time
        for _ in range(batches):
            if not run_simulations(*arguments, 1):
                return False
            if waiting := queue.counts["boards"][0]:
                predicted = self._evaluator(queue.boards[:waiting])
                queue.logits[:waiting], queue.values[:waiting] = predicted
        return run_simulations(*arguments, 0)
