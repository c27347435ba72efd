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

PROOF_LOGITS = 1e4  # added to the logit of a proved best action, and taken from a proved loss
_MOST_SIMULATIONS = 2**17  # over all the boards that are searched together, to bound memory


class SearchResult(NamedTuple):
    """For each board: the policy, the value, the action to play, and whether it is proved."""

    logits: Array  # [B, actions] the improved policy; -inf where `list_actions` gave no action
    values: Array  # [B]
    actions: Array  # [B]
    proved: Array  # [B]


def most_growth(action_count: int, roots: int, simulations: int) -> Size:
    """An upper bound on what `simulations` simulations from each of `roots` roots add to a tree."""
    edges = roots * simulations * MOST_NEW_EDGES
    full_lists = roots + edges // SHORT_LIST  # other nodes must use up a short list first
    actions = edges + roots * simulations * SHORT_LIST + full_lists * action_count
    return Size(roots + edges, edges, actions)


def searched_together(boards: int, simulations: int) -> list[slice]:
    """Split the boards into groups that are small enough to search in one tree.

    Zero boards give one empty group, because callers search no boards to get the kernels compiled.
    """
    return threads.shards(max(boards, 1), max(_MOST_SIMULATIONS // simulations, 1))


def limit_forced_roots(search: Search, simulations: int) -> None:
    """Cap the simulations of each root that has only one action, since it needs only a value."""
    limits = search.roots["limit"]
    is_forced = search.tree.nodes["action_count"][search.roots["node"]] == 1
    limits[is_forced] = np.minimum(limits[is_forced], simulations)


def new_roots(count: int, simulations: int) -> Array:
    roots = np.zeros(count, ROOT)
    roots["limit"] = simulations
    return roots


class Worker:
    """One thread's part of a search: its own queue and its own copy of the rules."""

    def __init__(self, evaluator: Evaluator, rules: CompiledRules) -> None:
        self._evaluator, self._rules = evaluator, rules
        self._queue = new_queue(evaluator.game, capacity=1)

    def open(self, search: Search) -> None:
        """Give the roots their nodes, which must be done before other threads join in."""
        self.run(search, len(self._queue.paths), batches=0)

    def run(self, search: Search, capacity: int, batches: int) -> bool:
        """Call `run_simulations` with up to `capacity` paths in a batch, and return its result.

        A compiled network is called from inside the kernel. Any other evaluator is called here,
        between batches. No simulation is left waiting afterwards.
        """
        if capacity != len(self._queue.paths):
            self._queue = new_queue(self._evaluator.game, capacity)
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
