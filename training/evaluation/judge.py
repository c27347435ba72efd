"""Evaluating checkpoints in the background, in order, while the rounds go on."""

import math
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from dataclasses import replace
from typing import Any, NamedTuple

from c3d.agents.base import Agent
from c3d.nets.evaluator import Evaluator
from c3d.nets.loading import load_evaluator
from c3d.support import stopping, threads
from c3d.training.budget import Budget, Clock, Round
from c3d.training.data.examples import Examples
from c3d.training.evaluation.checkpoint import Checkpoint, Row
from c3d.training.evaluation.gauntlet import Gauntlet, Measurement
from c3d.training.evaluation.held_out import HeldOut

# In a timed run, each task may take its share of the budget, or these seconds if that is more.
# The last evaluation takes no more than these seconds.
_EVALUATION_SHARE, _SOLVING_SHARE, _SECONDS = 1 / 25, 1 / 10, 3.0
_JUDGING_SHARE = 0.05  # of the time so far; beyond it, a timed run skips evaluations


class Verdict(NamedTuple):
    checkpoint: Checkpoint  # now with its scores
    figures: Row
    network: Evaluator
    best: Checkpoint | None  # so far


class Judge:
    def __init__(
        self, budget: Budget, clock: Clock, best: Checkpoint | None, guests: Mapping[str, Agent]
    ) -> None:
        self._config, self._budget, self._clock, self._best = budget.config, budget, clock, best
        self._held_out = HeldOut(self._config.rules, self._config.evaluation.positions)
        self._gauntlet = Gauntlet(self._config, self._held_out, guests)
        self._thread, self._closing = threads.pool(1), threading.Event()
        self._waiting: deque[Future[Verdict]] = deque()
        self._seconds = 0.0  # spent on evaluations, but for that of the start
        self._found = self._in_background(self._held_out.find, _EVALUATION_SHARE)
        self._solved = self._in_background(self._held_out.solve, _SOLVING_SHARE)

    def without_held_out(self, examples: Examples) -> Examples:
        stopping.wait_for([self._found])
        return self._held_out.dropped_from(examples)

    def is_due(self, plan: Round) -> bool:
        spent = math.inf if self._waiting else self._seconds
        can_afford = spent <= self._budget.limit(_JUDGING_SHARE * self._clock())
        return plan.is_last or (plan.evaluates and plan.steps > 0 and can_afford)

    def submit(self, checkpoint: Checkpoint, is_last: bool = False) -> Checkpoint:
        share = None if is_last else _EVALUATION_SHARE
        self._waiting.append(self._in_background(lambda: self._judge(checkpoint), share))
        return checkpoint

    def verdicts(self, wait: bool) -> Iterator[Verdict]:
        """Those that are ready, or with `wait` all of them."""
        while self._waiting and (wait or self._waiting[0].done()):
            stopping.wait_for([self._solved, self._waiting[0]])
            yield self._waiting.popleft().result()

    def _in_background(self, task: Callable[[], Any], share: float | None) -> Future[Any]:
        def run() -> Any:
            budget, now = self._budget, self._clock()
            seconds = budget.allowance(share, _SECONDS, now) if share else budget.limit(_SECONDS)
            with stopping.stop_on(self._closing), stopping.within(seconds):
                return task()

        return self._thread.submit(run)

    def close(self) -> None:
        self._closing.set()
        self._thread.shutdown(cancel_futures=True)

    def _evaluator(self, checkpoint: Checkpoint) -> Evaluator:
        return load_evaluator(checkpoint.agent_file(self._config), self._config.network_spec.kind)

    def _judge(self, checkpoint: Checkpoint) -> Verdict:
        network, best = self._evaluator(checkpoint), self._best
        started, is_start = self._clock(), not checkpoint.record["games"]

        def measure() -> Measurement:
            return self._gauntlet.measure(network)

        def passes_gate() -> bool:
            if best is None:  # an untrained start is measured only to be compared with
                return not is_start or self._config.init is not None
            holder_is_init = not best.record["games"]
            return self._gauntlet.passes_gate(network, self._evaluator(best), holder_is_init)

        tasks: list[Callable[[], Any]] = [measure, passes_gate]
        with threads.sharing_among(len(tasks)):
            (figures, matches), passes = threads.share(lambda task: task(), tasks)
        results = {
            "scores": {name: match.score for name, match in matches.items()},
            "ci95": {name: match.ci95 for name, match in matches.items()},
        }
        checkpoint = replace(checkpoint, record=checkpoint.record | results)
        self._best = checkpoint if passes else best
        self._seconds += 0 if is_start else self._clock() - started
        return Verdict(checkpoint, figures, network, self._best)
