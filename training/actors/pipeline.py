"""Keeping the workers a round ahead, so that no core idles at a round's end."""

import time
from dataclasses import replace
from typing import NamedTuple

from c3d.nets.agent_file import AgentFile
from c3d.support.arrays import Array
from c3d.training.actors.base import Underway, Workers
from c3d.training.schedule import Budget, Clock, Progress, Round
from c3d.training.self_play import Pupil
from c3d.training.sources import Source


class _Begun(NamedTuple):
    plan: Round
    jobs: Underway


class Pipeline:
    def __init__(
        self,
        workers: Workers,
        sources: dict[int, Source],
        budget: Budget,
        clock: Clock,
        device: str,
    ) -> None:
        self._workers, self._sources, self._budget, self._clock = workers, sources, budget, clock
        self._device = device
        self._ahead: _Begun | None = None

    def play(self, plan: Round, progress: Progress, weights: dict[str, Array]) -> Underway:
        """Begin the round's games, unless they were queued already, with these same weights."""
        ahead, self._ahead = self._ahead, None
        if ahead and not (plan.games and ahead.plan.stage == plan.stage):  # the plan has changed
            ahead.jobs.cancel()
            ahead = None
        self._current = ahead or self._begin(plan, progress, weights)
        return self._current.jobs

    def queue_next_round(self, progress: Progress, weights: dict[str, Array]) -> None:
        """Its weights are ready, so its games can wait behind those of this round."""
        plan = self._current.plan
        expected = self._budget.after(progress, plan, plan.games, 0, self._clock())
        following = self._budget.next_round(expected, behind=plan)
        if following and following.games:
            self._ahead = self._begin(following, expected, weights)

    def _begin(self, plan: Round, progress: Progress, weights: dict[str, Array]) -> _Begun:
        config, to_time = self._budget.config, time.time() - self._clock()
        pupil = Pupil(AgentFile(config.rules, config.network_spec, weights, {}), self._device)
        # A job's deadlines are by the time of day, which the machines of a cluster share.
        dated = replace(plan, start_by=plan.start_by + to_time, end_by=plan.end_by + to_time)
        jobs = self._sources[plan.stage].jobs(dated, progress, pupil)
        return _Begun(plan, self._workers.start(jobs))
