"""The search that plays: PUCT on a graph, by one thread or several, for as long as it is given."""

import functools
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from c3d.games.interface import Rules
from c3d.mcts.choosing import RootSummary, choose, is_refuted, read_moves, summarise_root
from c3d.mcts.leaves import Settings
from c3d.mcts.puct import Puct
from c3d.mcts.search import (
    SearchResult,
    Worker,
    limit_forced_roots,
    most_growth,
    new_roots,
    searched_together,
)
from c3d.mcts.simulation import MOST_NEW_EDGES, Search
from c3d.mcts.tree import (
    SHORT_LIST,
    Size,
    Tree,
    clear,
    copy_busiest,
    fullness,
    least_visits_to_keep,
    new_tree,
    used,
)
from c3d.nets.inference import Evaluator, Prediction
from c3d.utils import stopping, threads
from c3d.utils.arrays import Array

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
        rules: Sequence[Rules],
        rule: Puct,
        settings: Settings,
        memory: int,
    ) -> None:
        self._cells, self._rule, self._settings = evaluator.game.cells, rule, settings
        self._workers = [Worker(evaluator, each) for each in rules]
        self._helpers = threads.pool(len(rules))
        self._batch = 1 if evaluator.compiled else _TORCH_BATCH
        self._memory, self._kept = memory, self._new_tree(memory)
        self._batch_seconds = _LONGEST_SLICE  # the most that one has lately taken
        self.simulations = 0  # in all its searches

    def run(
        self, boards: Array, predicted: Prediction, search_limits: SearchLimits
    ) -> SearchResult:
        """Search unfinished `boards`, given the network's view. With a deadline, one at most."""
        parts, start = [], time.perf_counter()

        def is_open(search: Search) -> bool:
            return bool(search_limits.simulations) or not self._is_settled(
                search, search_limits, start
            )

        for rows in searched_together(len(boards), search_limits.simulations or 1):
            search = self._open(boards[rows], predicted.take(rows), search_limits)
            limit_forced_roots(search, _FORCED_SIMULATIONS)
            search = self._grow(search, search_limits, is_open)
            parts.append(choose(read_moves(search.tree, search.roots["node"], self._cells)))
        return SearchResult.joined(parts)

    def analyse(
        self,
        board: Array,
        predicted: Prediction,
        deadline: float,
        count: int,
        watch: Callable[[Callable[[int], RootSummary]], bool],
    ) -> RootSummary:
        """`count` leading moves. `watch` can read them on the way, and says whether to go on."""

        def reader(search: Search) -> Callable[[int], RootSummary]:
            return functools.partial(
                summarise_root, search.tree, search.roots["node"][0], self._cells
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
        each = Size(nodes=2, edges=3, moves=2 * SHORT_LIST)  # transpositions make the spare edge
        count = max(memory, _LEAST_BYTES) // each.bytes
        return new_tree(Size(*(count * x for x in each)), self._margin())

    def _margin(self) -> Size:
        paths = len(self._workers) * (_TORCH_BATCH + _COLLISIONS)
        edges = paths * MOST_NEW_EDGES
        return Size(edges, edges, edges + paths * self._cells)

    def _open(self, boards: Array, predicted: Prediction, search_limits: SearchLimits) -> Search:
        roots = new_roots(len(boards), search_limits.simulations or _UNLIMITED)
        if search_limits.simulations:
            growth = most_growth(self._cells, len(boards), search_limits.simulations)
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
            for helper in running:
                helper.result()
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
        """Whether all moves but one are refuted or, if time is worth saving, too far behind."""
        moves, now = (
            read_moves(search.tree, search.roots["node"], self._cells)[0],
            time.perf_counter(),
        )
        visits = np.sort(moves["visits"][(moves["prior"] > 0) & ~is_refuted(moves)])
        to_come = search.roots["simulations"][0] * (search_limits.deadline - now) / (now - start)
        return len(visits) < 2 or (
            search_limits.saves_time and bool(visits[-1] - visits[-2] > to_come)
        )
