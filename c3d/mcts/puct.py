"""The search for play: AlphaZero's PUCT (Silver et al., 2018), on one thread or several.

At each node it follows the action with the highest upper confidence bound,

    Q + c_puct * prior * sqrt(visits of the node) / (1 + visits of the action)

so it explores actions that have a high prior and few visits. The selection rule comes first in this
file. `PuctSearch` then runs it on a budget of simulations or against the clock. Against the clock,
the tree is kept from one search to the next, and is pruned when it fills up.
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
from c3d.utils.arrays import Array, joined

# The selection rule.

_GROWTH, _GROWTH_VISITS = 0.45, 300  # past this many visits, c_puct grows with their logarithm
# As in KataGo, a node explores more where the values below it differ more. Their standard deviation
# is measured against a usual one, and starts from that as if it had been seen in a few visits.
_USUAL_DEVIATION, _USUAL_VISITS = 0.3, 2
# An untried action's Q-value is estimated as its node's value minus a penalty, which is at most
# this. Leela Chess Zero calls that estimate the first-play urgency.
_FIRST_PLAY_LOSS = 0.07
_VIRTUAL_LOSS = 0.2  # a penalty for each pending simulation, so that the next goes elsewhere


class Puct(NamedTuple):
    exploration: float = 0.95  # c_puct
    width: int = 1  # simulations from one root that wait for the network together


@implements(plan_visits, Puct)
@inline
def _plan_visits(rule: Puct, tree: Tree, roots: Array, number: int) -> int:
    return rule.width


@implements(choose_edge, Puct)
@helper
def highest_bound(rule: Puct, tree: Tree, node: Any) -> int:
    """The edge with the highest upper confidence bound, or UNTRIED if an untried action has it."""
    visits, exploration = max(node.visits, 1), rule.exploration
    if visits > _GROWTH_VISITS:
        exploration *= 1 + _GROWTH * math.log(visits / _GROWTH_VISITS)
    squares = visits * max(node.square - node.value**2, 0.0) + _USUAL_VISITS * _USUAL_DEVIATION**2
    exploration *= (1 + math.sqrt(squares / (visits + _USUAL_VISITS)) / _USUAL_DEVIATION) / 2
    # Proved actions are not searched again, so the priors of the others are scaled to sum to 1.
    bonus_per_prior = exploration * math.sqrt(visits) / node.open_prior
    best, highest, visited_prior = UNTRIED, -math.inf, 0.0
    index = newest = newest_edge(node)
    while index:
        edge = tree.edges[index]
        if not is_proved(tree.nodes[edge.child]):  # more visits cannot change a proved value
            visited_prior += edge.prior
            q = q_value(tree, edge) if has_value(tree.nodes[edge.child]) else node.value
            bonus = bonus_per_prior * edge.prior - _VIRTUAL_LOSS * edge.pending
            bound = q + bonus / (1 + edge.visits + edge.pending)
            if bound >= highest:
                best, highest = index, bound
        index = int(edge.next)
    if tried_actions(tree, newest) < node.action_count:
        q = node.value - _FIRST_PLAY_LOSS * math.sqrt(min(visited_prior / node.open_prior, 1))
        if q + bonus_per_prior * next_prior(tree, node, newest) > highest:
            return UNTRIED
    return best or newest  # all children may be proved, through other paths, before this node is


@implements(choose_at_root, Puct)
@inline
def _choose_at_root(rule: Puct, tree: Tree, node: Any, number: int, visit: int) -> int:
    return highest_bound(rule, tree, node)


# Running the search: budgets, threads and memory.

_UNLIMITED = 2**62
_TORCH_BATCH = 16  # leaves in each batch of a PyTorch network; a compiled one takes one at a time
_COLLISIONS = 4  # extra places in a batch, for simulations that collide
# The most simulations for a root that has only one action.
_FORCED_SIMULATIONS = 16

_LONGEST_SLICE = 0.01  # the most seconds that the search runs between checks of the clock
_SLICES_LEFT = 6  # a slice takes at most the remaining time divided by this
_LEAST_BYTES = 2**20
_NEARLY_FULL = 0.9
_PRUNING_SECONDS = 1.0  # a shorter search cannot fill an empty tree, so needs no pruning
_PRUNING_SECONDS_PER_NODE = 5e-7  # a safe estimate: a few times the real cost


class SearchLimits(NamedTuple):
    """The search ends at whichever limit comes first, or once the root is proved."""

    simulations: int | None = None  # if set, the search starts a new tree, so it is repeatable
    deadline: float = math.inf  # as from `time.perf_counter`
    # Whether unused time can be spent on later moves. If so, the search stops as soon as no other
    # action can overtake the most visited one.
    saves_time: bool = False


# A callback that returns whether the search should continue. It is called every few milliseconds.
GoOn = Callable[[Search], bool]


class PuctSearch:
    """Runs PUCT searches, with one thread for each entry of `rules`.

    The tree that it keeps between searches takes up to `memory` bytes.
    """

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
        self._batch_seconds = _LONGEST_SLICE  # a cautious estimate of the time for one batch
        self.simulations = 0  # the total over all searches so far

    def run(
        self, boards: Array, predicted: Prediction, search_limits: SearchLimits
    ) -> list[SearchResult]:
        """Search unfinished `boards`, given the network's predictions for them.

        With a deadline, pass at most one board. Return one result for each part that a move can
        have, as `expected_results` describes.
        """
        groups, start = [], time.perf_counter()

        def is_open(search: Search) -> bool:
            return bool(search_limits.simulations) or not self._is_settled(
                search, search_limits, start
            )

        for rows in searched_together(len(boards), search_limits.simulations or 1):
            search = self._open(boards[rows], predicted.take(rows), search_limits)
            limit_forced_roots(search, _FORCED_SIMULATIONS)
            search = self._grow(search, search_limits, is_open)
            roots, later_parts = search.roots["node"], self._game.layout.parts - 1
            groups.append(expected_results(search.tree, roots, self._actions, later_parts))
        return [joined(list(each)) for each in zip(*groups, strict=True)]

    def analyse(
        self,
        board: Array,
        predicted: Prediction,
        deadline: float,
        count: int,
        watch: Callable[[Callable[[int], RootSummary]], bool],
    ) -> RootSummary:
        """Search one board until the deadline, and summarise its `count` best moves.

        `watch` is called regularly with a function that summarises the search so far. It returns
        whether to continue.
        """

        def reader(search: Search) -> Callable[[int], RootSummary]:
            return functools.partial(
                summarise_root, search.tree, search.roots["node"][0], self._game, board
            )

        search_limits = SearchLimits(deadline=deadline)
        search = self._open(board[None], predicted, search_limits)
        return reader(self._grow(search, search_limits, lambda now: watch(reader(now))))(count)

    def limit_memory(self, memory: int) -> None:
        """Set the size of the kept tree, in bytes. Changing the size discards the tree."""
        if memory != self._memory:
            self._memory, self._kept = memory, self._new_tree(memory)

    def prepare_to_prune(self, seconds: float) -> None:
        """Compile the pruning kernel before the clock starts, if searches this long may need it."""
        if seconds > _PRUNING_SECONDS:
            copy_busiest(self._kept, new_roots(0, 0), 0, self._new_tree(0))

    def _new_tree(self, memory: int) -> Tree:
        # There are more edges than nodes, because an edge to a transposition adds no node.
        each = Size(nodes=2, edges=3, actions=2 * SHORT_LIST)
        count = max(memory, _LEAST_BYTES) // each.bytes
        return new_tree(Size(*(count * x for x in each)), self._margin())

    def _margin(self) -> Size:
        """The most that the threads can add in one batch, after the tree has become full."""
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
        search = Search(
            tree,
            roots,
            boards,
            *predicted,
            order=predicted.logits,
            settings=self._settings,
            rule=rule,
        )
        self._workers[0].open(search)
        return search

    def _can_prune(self, search_limits: SearchLimits) -> bool:
        seconds = used(self._kept).nodes * _PRUNING_SECONDS_PER_NODE
        return time.perf_counter() + seconds < search_limits.deadline

    def _grow(self, search: Search, search_limits: SearchLimits, go_on: GoOn) -> Search:
        """Search until a limit is reached. Each time the tree fills up, prune it if time allows."""
        try:
            while True:
                with self._other_threads_searching(search):
                    self._search_in_slices(search, search_limits.deadline, go_on)
                if fullness(search.tree) <= 1 or not self._can_prune(search_limits):
                    break
                self._kept = self._new_tree(self._memory)
                copy_busiest(
                    search.tree, search.roots, least_visits_to_keep(search.tree), self._kept
                )
                search = search._replace(tree=self._kept)
        except BaseException:
            clear(self._kept)  # or its waiting leaves would never be evaluated
            raise
        self.simulations += int(search.roots["simulations"].sum())
        return search

    def _queue_capacity(self, search: Search) -> int:
        return int(len(search.roots) * search.rule.width + _COLLISIONS)

    @contextmanager
    def _other_threads_searching(self, search: Search) -> Iterator[None]:
        """Within this block the other threads search too."""
        limits, width = search.roots["limit"].copy(), self._queue_capacity(search)
        running = [
            self._helpers.submit(x.run, search, width, _UNLIMITED) for x in self._workers[1:]
        ]
        try:
            yield
        finally:
            search.roots["limit"] = 0  # makes the other threads' kernels return
            for thread in running:
                thread.result()
            search.roots["limit"] = limits

    def _search_in_slices(self, search: Search, deadline: float, go_on: GoOn) -> None:
        """Search in this thread, returning to Python after each short slice of time.

        A kernel can check neither the clock nor Ctrl-C, so both are checked between the slices.
        """
        now = last_look = time.perf_counter()
        while True:
            seconds = min((deadline - now) / _SLICES_LEFT, _LONGEST_SLICE)
            batches = max(int(seconds / self._batch_seconds), 1)
            if not self._workers[0].run(search, self._queue_capacity(search), batches):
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
        """Whether the search can stop early, because its choice is already clear.

        It can if all actions but one are proved to lose. With `saves_time`, it also can if the
        second most visited action could not catch up in the time that is left.
        """
        actions, now = (
            read_actions(search.tree, search.roots["node"], self._actions)[0],
            time.perf_counter(),
        )
        visits = np.sort(actions["visits"][(actions["prior"] > 0) & ~is_refuted(actions)])
        to_come = search.roots["simulations"][0] * (search_limits.deadline - now) / (now - start)
        return len(visits) < 2 or (
            search_limits.saves_time and bool(visits[-1] - visits[-2] > to_come)
        )
