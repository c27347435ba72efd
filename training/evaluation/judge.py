"""Evaluating checkpoints in the background, in order, while the rounds go on."""

import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import replace
from typing import Any, NamedTuple

from c3d.agents.base import Agent
from c3d.nets.evaluator import Evaluator
from c3d.nets.loading import load_evaluator
from c3d.support import stopping, threads
from c3d.support.arrays import Array
from c3d.training.config.keys import Config
from c3d.training.evaluation.gauntlet import Gauntlet, Measurement
from c3d.training.evaluation.held_out import HeldOut
from c3d.training.reporting.policy_picture import policy_picture
from c3d.training.runs.state import Checkpoint


class Verdict(NamedTuple):
    checkpoint: Checkpoint  # now with its scores
    figures: dict[str, float]
    picture: Array
    best: Checkpoint | None  # so far


class Judge:
    def __init__(
        self, config: Config, best: Checkpoint | None, guests: Mapping[str, Agent]
    ) -> None:
        self._config, self._best = config, best
        self.held_out = HeldOut(config.rules, config.evaluation.positions)
        self._gauntlet = Gauntlet(config, self.held_out, guests)
        self._thread, self._closing = threads.pool(1), threading.Event()
        self._waiting: deque[Future[Verdict]] = deque()
        self.seconds = 0.0  # spent on evaluations, but for that of the start

    def prepare(self, seconds: float) -> "Future[None]":
        """Start to find the held-out positions. If that takes over `seconds`, there are none."""

        def find() -> None:
            with stopping.stop_on(self._closing), stopping.within(seconds):
                self.held_out.find()

        return self._thread.submit(find)

    def submit(self, checkpoint: Checkpoint, seconds: float) -> None:
        """Its verdict must be ready within `seconds` from now."""
        self._waiting.append(
            self._thread.submit(self._judge, checkpoint, time.monotonic() + seconds)
        )

    def verdicts(self, wait: bool) -> list[Verdict]:
        """Those that are ready, or with `wait` all of them."""
        if wait:
            stopping.wait_for(self._waiting)
        ready = []
        while self._waiting and self._waiting[0].done():
            ready.append(self._waiting.popleft().result())
        return ready

    def close(self) -> None:
        self._closing.set()
        self._thread.shutdown(cancel_futures=True)

    def _evaluator(self, checkpoint: Checkpoint) -> Evaluator:
        return load_evaluator(checkpoint.agent_file(self._config), self._config.network_spec.kind)

    def _judge(self, checkpoint: Checkpoint, deadline: float) -> Verdict:
        network, best = self._evaluator(checkpoint), self._best
        started, is_start = time.monotonic(), not checkpoint.record["games"]

        def measure() -> Measurement:
            return self._gauntlet.measure(network)

        def passes_gate() -> bool:
            if best is None:
                return not is_start  # which is measured only to be compared with
            return self._gauntlet.passes_gate(network, self._evaluator(best))

        tasks: list[Callable[[], Any]] = [measure, passes_gate]
        with (
            stopping.stop_on(self._closing),
            stopping.within(deadline - time.monotonic()),
            threads.sharing_among(len(tasks)),
        ):
            (figures, matches), passes = threads.share(lambda task: task(), tasks)
        results = {
            "scores": {name: match.score for name, match in matches.items()},
            "ci95": {name: match.ci95 for name, match in matches.items()},
        }
        checkpoint = replace(checkpoint, record=checkpoint.record | results)
        self._best = checkpoint if passes else best
        self.seconds += 0 if is_start else time.monotonic() - started
        return Verdict(checkpoint, figures, policy_picture(network), self._best)
