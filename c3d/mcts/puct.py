"""The search that plays: AlphaZero's PUCT (Silver et al., 2018), on one thread or several.

Each action's Q-value gets a bonus that grows with its prior and shrinks with its visits, and the
action with the highest sum is followed. The tree is kept from one search to the next.
"""

import functools
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from c3d.games.base import CompiledRules
from c3d.jit.compiler import helper, implements, inline
from c3d.mcts.best_move import (
    RootSummary,
    expected_results,
    is_refuted,
    read_actions,
    summarise_root,
)
from c3d.mcts.runner import (
    SearchResult,
    Worker,
    limit_forced_roots,
    most_growth,
    new_roots,
    searched_together,
)
from c3d.mcts.search import (
    MOST_NEW_EDGES,
    UNTRIED,
    Search,
    Settings,
    choose_at_root,
    choose_edge,
    plan_visits,
)
from c3d.mcts.tree import (
    SHORT_LIST,
    Size,
    Tree,
    clear,
    copy_busiest,
    fullness,
    has_value,
    is_proved,
    least_visits_to_keep,
    new_tree,
    newest_edge,
    next_prior,
    q_value,
    tried_actions,
    used,
)
from c3d.nets.inference import Evaluator, Prediction
from c3d.utils import stopping, threads
from c3d.utils.arrays import Array

# Selection for play: AlphaZero's PUCT (Silver et al., 2018).
#
# Each action's Q-value gets a bonus that grows with its prior and shrinks with its visits, and the
# highest sum is followed.

_GROWTH, _GROWTH_VISITS = 0.45, 300  # past these visits, exploration grows with their logarithm
# An untried action is taken to be worse than its node by up to this: Leela's first-play urgency.
_FIRST_PLAY_LOSS = 0.17
_VIRTUAL_LOSS = 0.2  # for each simulation still under way, so that the next goes elsewhere


class Puct(NamedTuple):
    exploration: float = 1.05  # c_puct
    width: int = 1  # simulations from one root that wait for the network together


@implements(plan_visits, Puct)
@inline
def _plan_visits(rule: Puct, tree: Tree, roots: Array, number: int) -> int:
    return rule.width


@implements(choose_edge, Puct)
@helper
def highest_bound(rule: Puct, tree: Tree, node: Any) -> int:
    visits, exploration = max(node.visits, 1), rule.exploration
    if visits > _GROWTH_VISITS:
        exploration *= 1 + _GROWTH * math.log(visits / _GROWTH_VISITS)
    # The actions that are still open share the prior of those that are proved.
    bonus_per_prior = exploration * math.sqrt(visits) / node.open_prior
    best, highest, visited_prior = UNTRIED, -math.inf, 0.0
    index = newest = newest_edge(node)
    while index:
        edge = tree.edges[index]
        if not is_proved(tree.nodes[edge.child]):  # a proved action has no more to tell
            visited_prior += edge.prior
            q = q_value(tree, edge) if has_value(tree.nodes[edge.child]) else node.value
            bonus = bonus_per_prior * edge.prior - _VIRTUAL_LOSS * edge.pending
            bound = q + bonus / (1 + edge.visits + edge.pending)
            if bound >= highest:
                best, highest = index, bound
        index = int(edge.next)
    if tried_actions(tree, newest) < node.actions:
        q = node.value - _FIRST_PLAY_LOSS * math.sqrt(min(visited_prior / node.open_prior, 1))
        if q + bonus_per_prior * next_prior(tree, node, newest) > highest:
            return UNTRIED
    return best or newest  # all may be proved, if that has not yet come up this path


@implements(choose_at_root, Puct)
@inline
def _choose_at_root(rule: Puct, tree: Tree, node: Any, number: int, visit: int) -> int:
    return highest_bound(rule, tree, node)


_UNLIMITED = 2**62
_TORCH_BATCH = 16  # leaves that a network in torch is asked about at once
_COLLISIONS = 4  # that a batch of one root has room for
_FORCED_SIMULATIONS = 16

_LONGEST_SLICE = 0.01  # seconds between looks at the clock
_SLICES_LEFT = 6  # a slice is at most this part of the time that is left
_LEAST_BYTES = 2**20
_NEARLY_FULL = 0.9
_PRUNING_SECONDS = 1.0  # a shorter search never fills its tree by itself
_PRUNING_SECONDS_PER_NODE = 5e-7  # a few times what it takes


class SearchLimits(NamedTuple):
    """The search ends at whichever limit comes first, or once the root is proved."""

    simulations: int | None = None  # with these it starts afresh, so that it can be repeated
    deadline: float = math.inf  # as from `time.perf_counter`
    # Whether time saved is of use later. It then stops once its choice cannot be overtaken.
    saves_time: bool = False


# Whether the search is to go on. It is asked every few milliseconds.
GoOn = Callable[[Search], bool]


class PuctSearch:
    """`rules` has an entry for each thread. A tree that is kept takes up to `memory` bytes."""

    def __init__(
        self,
        evaluator: Evaluator,
        rules: Sequence[CompiledRules],
        rule: Puct,
        settings: Settings,
        memory: int,
    ) -> None:
        self._actions, self._rule, self._settings = evaluator.game.actions, rule, settings
        self._game = evaluator.game
        self._workers = [Worker(evaluator, each) for each in rules]
        self._helpers = threads.pool(len(rules))
        self._batch = 1 if evaluator.compiled else _TORCH_BATCH
        self._memory, self._kept = memory, self._new_tree(memory)
        self._batch_seconds = _LONGEST_SLICE  # the most that one has lately taken
        self.simulations = 0  # in all its searches

    def run(
        self, boards: Array, predicted: Prediction, search_limits: SearchLimits
    ) -> list[SearchResult]:
        """Search unfinished `boards`, given the network's evaluation. With a deadline, one at most.

        Return `expected_results`, for as many actions as a move can have.
        """
        parts, start = [], time.perf_counter()

        def is_open(search: Search) -> bool:
            return bool(search_limits.simulations) or not self._is_settled(
                search, search_limits, start
            )

        for rows in searched_together(len(boards), search_limits.simulations or 1):
            search = self._open(boards[rows], predicted.take(rows), search_limits)
            limit_forced_roots(search, _FORCED_SIMULATIONS)
            search = self._grow(search, search_limits, is_open)
            steps = self._game.layout.parts - 1
            parts.append(expected_results(search.tree, search.roots["node"], self._actions, steps))
        return [SearchResult.joined(list(each)) for each in zip(*parts, strict=True)]

    def analyse(
        self,
        board: Array,
        predicted: Prediction,
        deadline: float,
        count: int,
        watch: Callable[[Callable[[int], RootSummary]], bool],
    ) -> RootSummary:
        """`count` leading actions. `watch` can read them on the way, and says whether to go on."""

        def reader(search: Search) -> Callable[[int], RootSummary]:
            return functools.partial(
                summarise_root, search.tree, search.roots["node"][0], self._game, board
            )

        search_limits = SearchLimits(deadline=deadline)
        search = self._open(board[None], predicted, search_limits)
        return reader(self._grow(search, search_limits, lambda now: watch(reader(now))))(count)

    def limit_memory(self, memory: int) -> None:
        """A change loses the tree."""
        if memory != self._memory:
            self._memory, self._kept = memory, self._new_tree(memory)

    def prepare_to_prune(self, seconds: float) -> None:
        """Compile that now, off the clock, if searches this long may need it."""
        if seconds > _PRUNING_SECONDS:
            copy_busiest(self._kept, new_roots(0, 0), 0, self._new_tree(0))

    def _new_tree(self, memory: int) -> Tree:
        each = Size(nodes=2, edges=3, actions=2 * SHORT_LIST)  # transpositions make the spare edge
        count = max(memory, _LEAST_BYTES) // each.bytes
        return new_tree(Size(*(count * x for x in each)), self._margin())

    def _margin(self) -> Size:
        paths = len(self._workers) * (_TORCH_BATCH + _COLLISIONS)
        edges = paths * MOST_NEW_EDGES
        return Size(edges, edges, edges + paths * self._actions)

    def _open(self, boards: Array, predicted: Prediction, search_limits: SearchLimits) -> Search:
        roots = new_roots(len(boards), search_limits.simulations or _UNLIMITED)
        if search_limits.simulations:
            growth = most_growth(self._actions, len(boards), search_limits.simulations)
            tree = new_tree(Size(*(x + 1 for x in growth)), self._margin())
            roots["salt"] = np.arange(len(boards))
        else:
            tree = self._kept
            if fullness(tree) > 1 or (
                fullness(tree) > _NEARLY_FULL and not self._can_prune(search_limits)
            ):
                clear(tree)
        # A small budget spent in wide batches would hardly go below the root.
        width = min(self._batch // max(len(boards), 1), int(roots["limit"].max(initial=0)) // 16)
        rule = self._rule._replace(width=max(width, 1))
        search = Search(tree, roots, boards, *predicted, predicted.logits, self._settings, rule)
        self._workers[0].open(search)
        return search

    def _can_prune(self, search_limits: SearchLimits) -> bool:
        seconds = used(self._kept).nodes * _PRUNING_SECONDS_PER_NODE
        return time.perf_counter() + seconds < search_limits.deadline

    def _grow(self, search: Search, search_limits: SearchLimits, go_on: GoOn) -> Search:
        try:
            while True:
                with self._helped(search):
                    self._lead(search, search_limits.deadline, go_on)
                if fullness(search.tree) <= 1 or not self._can_prune(search_limits):
                    break
                self._kept = self._new_tree(self._memory)
                copy_busiest(
                    search.tree, search.roots, least_visits_to_keep(search.tree), self._kept
                )
                search = search._replace(tree=self._kept)
        except BaseException:
            clear(self._kept)  # some leaves may wait for an answer that will never come
            raise
        self.simulations += int(search.roots["simulations"].sum())
        return search

    def _width(self, search: Search) -> int:
        return int(len(search.roots) * search.rule.width + _COLLISIONS)

    @contextmanager
    def _helped(self, search: Search) -> Iterator[None]:
        """Within this block the other threads search too."""
        limits, width = search.roots["limit"].copy(), self._width(search)
        running = [
            self._helpers.submit(x.run, search, width, _UNLIMITED) for x in self._workers[1:]
        ]
        try:
            yield
        finally:
            search.roots["limit"] = 0  # which ends their work
            for thread in running:
                thread.result()
            search.roots["limit"] = limits

    def _lead(self, search: Search, deadline: float, go_on: GoOn) -> None:
        """Search in slices of time, since a kernel sees neither the clock nor Ctrl-C."""
        now = last_look = time.perf_counter()
        while True:
            seconds = min((deadline - now) / _SLICES_LEFT, _LONGEST_SLICE)
            batches = max(int(seconds / self._batch_seconds), 1)
            if not self._workers[0].run(search, self._width(search), batches):
                return
            stopping.check()
            before, now = now, time.perf_counter()
            self._batch_seconds = max((now - before) / batches, self._batch_seconds / 2, 1e-6)
            if now >= deadline:
                return
            if now - last_look >= _LONGEST_SLICE:
                last_look = now
                if not go_on(search):
                    return

    def _is_settled(self, search: Search, search_limits: SearchLimits, start: float) -> bool:
        """Whether all actions but one are refuted or, if time is worth saving, too far behind."""
        actions, now = (
            read_actions(search.tree, search.roots["node"], self._actions)[0],
            time.perf_counter(),
        )
        visits = np.sort(actions["visits"][(actions["prior"] > 0) & ~is_refuted(actions)])
        to_come = search.roots["simulations"][0] * (search_limits.deadline - now) / (now - start)
        return len(visits) < 2 or (
            search_limits.saves_time and bool(visits[-1] - visits[-2] > to_come)
        )
