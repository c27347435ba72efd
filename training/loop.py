"""The training loop. Imitation and self-play differ only in who the teacher is."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from c3d.game.lines import line_table
from c3d.nets.agent_file import AgentFile
from c3d.support import stopping
from c3d.support.errors import GuestError
from c3d.training.budget import Progress, Round, after_round, learning_rate, next_round, warm_up
from c3d.training.data.dataset import Source
from c3d.training.data.examples import Examples
from c3d.training.data.games import Job, Pupil
from c3d.training.evaluation.held_out import HeldOut
from c3d.training.evaluation.judge import Judge
from c3d.training.learning.learner import Learner
from c3d.training.reporting.curves import Curves, learning_tags
from c3d.training.runs.folder import RunFolder
from c3d.training.runs.state import Checkpoint, LearnerState, Row, RunState
from c3d.training.workers.threads import Workers

SAVE_SECONDS = 15.0
_VALIDATION_LINES = 500_000  # over all the positions, so that a large board takes no longer
_CLOCK_TICK = time.get_clock_info("monotonic").resolution
_PLAY, _LEARN, _VALIDATE = range(3)  # separate streams of randomness
# In a timed run, an evaluation may take this share of the budget, or these seconds if that is
# more. The last one takes no more than these seconds.
_EVALUATION_SHARE, _EVALUATION_SECONDS = 1 / 25, 3.0
_JUDGING_SHARE = 0.05  # of the time so far; beyond it, evaluations are skipped


class _Ahead(NamedTuple):
    plan: Round
    playing: Any


class Trainer:
    """`state` is replaced at the end of each round, so one that is cut short leaves no trace."""

    def __init__(
        self,
        state: RunState,
        folder: RunFolder,
        learner: Learner,
        workers: Workers,
        judge: Judge,
        curves: Curves,
        sources: dict[str, Source],
    ) -> None:
        self.state, self._config, self._folder = state, state.config, folder
        self._learner, self._workers, self._judge, self._curves = learner, workers, judge, curves
        self._budget = 60 * (state.config.minutes or math.inf)
        self._clock_origin = time.monotonic() - state.progress.seconds
        self._ahead: _Ahead | None = None
        self._sources = sources
        self._held_out_found = judge.prepare(self._evaluation_seconds())

    def run(self, report: Callable[[RunState, Round], None]) -> None:
        """`report` is told of each round before it begins."""
        saved_at = time.monotonic()
        for checkpoint in self.state.unjudged:
            self._judge.submit(checkpoint, self._evaluation_seconds())
        try:
            if self._sources:
                held_out = self._held_out()
                self._sources.update((k, x.without(held_out)) for k, x in self._sources.items())
            while plan := next_round(self._config, self.state.progress):
                self._folder.check_still_ours()
                report(self.state, plan)
                self.state = self._round(plan)
                if self._take_verdicts(wait=False) or time.monotonic() - saved_at > SAVE_SECONDS:
                    self._folder.save(self.state)
                    saved_at = time.monotonic()
            self._take_verdicts(wait=True)
        except (stopping.Stopped, GuestError):
            self._folder.save(self.state)
            raise
        self._curves.add_final(self.state)
        self._folder.save(self.state)

    def _clock(self) -> float:
        """Seconds of training, over all the run's starts."""
        return time.monotonic() - self._clock_origin

    def _per_second(self, count: int, since: float) -> float:
        return count / max(self._clock() - since, _CLOCK_TICK)

    def _round(self, plan: Round) -> RunState:
        """Play games, and meanwhile learn from what the buffer already holds."""
        state, started = self.state, self._clock()
        ahead, self._ahead = self._ahead, None
        if ahead and plan.games and ahead.plan.stage == plan.stage:
            plan, playing = replace(ahead.plan, evaluates=plan.evaluates), ahead.playing
        else:
            playing = self._workers.start(self._jobs(plan, state.progress, state.learner))
        learns = state.progress.steps_due and self._source(state.progress.stage).training.size
        row = self._learn(plan) if learns else self._now()
        learnt, unjudged = self._learner.snapshot(), state.unjudged
        self._start_next_round(plan, learnt)
        is_last = not plan.games
        if is_last or (plan.evaluates and learns and self._can_afford_evaluation()):
            unjudged += (Checkpoint.at(row | self._validate(row), learnt.weights),)
            self._judge.submit(unjudged[-1], self._evaluation_seconds(is_last))

        played, held_out = self._workers.collect(playing), self._held_out()
        games, positions = sum(job.games for job in played), 0
        buffer = state.buffer
        if self._config.stages[plan.stage].has_dataset:
            positions = games and games * self._source(plan.stage).training.size
        elif played:
            fresh = held_out.dropped_from(Examples.join([x.training for x in played]))
            # On a large board a round can outnumber the buffer, which would keep only endgames.
            capacity = self._config.learning.after(state.progress.games + games).buffer
            buffer = buffer.resized(max(capacity, fresh.size))
            # The buffers change in place, so only now, after the round's last chance to stop.
            buffer.add(fresh)
            state.validation.add(Examples.join([x.validation for x in played]))
            positions = fresh.size
            if learns:
                speed = self._per_second(games, started)
                self._curves.add(row, {"throughput/games_per_second": speed})
        progress = after_round(self._config, state.progress, plan, games, positions, self._clock())
        return replace(state, progress=progress, learner=learnt, buffer=buffer, unjudged=unjudged)

    def _now(self) -> Row:
        games, seconds = self.state.progress.games, round(self._clock(), 3)
        return {"step": self._learner.steps, "games": games, "seconds": seconds}

    def _held_out(self) -> HeldOut:
        stopping.wait_for([self._held_out_found])
        return self._judge.held_out

    def _source(self, stage: int) -> Source:
        played = Source(self.state.buffer, self.state.validation)
        return self._sources.get(self._config.stages[stage].source, played)

    def _start_next_round(self, plan: Round, learnt: LearnerState) -> None:
        """Its weights are ready, so its games can queue behind this round's, and no core idles."""
        expected = after_round(
            self._config, self.state.progress, plan, plan.games, 0, self._clock()
        )
        following = next_round(self._config, expected, behind=plan)
        if following and following.games:
            jobs = self._jobs(following, expected, learnt)
            self._ahead = _Ahead(following, self._workers.start(jobs))

    def _rng(self, stream: int) -> np.random.Generator:
        return np.random.default_rng((self._config.seed, self.state.progress.round, stream))

    def _jobs(self, plan: Round, progress: Progress, learnt: LearnerState) -> list[Job]:
        config = self._config
        file = AgentFile(config.rules, config.network_spec, learnt.weights, {})
        # MPS is not safe across threads, so there the games are played on the CPU.
        device = "cuda" if self._learner.device.type == "cuda" else "cpu"
        pupil, clock_to_time = Pupil(file, device), time.time() - self._clock()
        games, size = (
            range(progress.games, progress.games + plan.games),
            config.job_games(progress.games),
        )
        return [
            Job(
                pupil,
                config.stages[plan.stage],
                config.learning.td_lambda,
                games[start : start + size],
                seed=(config.seed, progress.round, _PLAY, start),
                start_by=plan.start_by + clock_to_time if start else math.inf,
                end_by=plan.end_by + clock_to_time,
            )
            for start in range(0, plan.games, size)
        ]

    def _learn(self, plan: Round) -> Row:
        """Learn from the last round's games; return where the run then is, with the figures."""
        done, learner, started = self.state.progress, self._learner, self._clock()
        scheduled, source = learning_rate(self._config, done), self._source(done.stage)
        learner.settings = self._config.learning.after(done.games)
        if not source.has_values:
            learner.settings = learner.settings.model_copy(update={"value_weight": 0})

        def rate(step: int) -> float:
            return scheduled * warm_up(step)

        with stopping.within(plan.end_by - started):
            means = learner.learn(source.training, done.steps_due, rate, self._rng(_LEARN))
        samples = (learner.steps - self.state.learner.steps) * learner.settings.batch
        now, figures = self._now(), learning_tags("training", means, source.has_values)
        more = {
            "schedule/learning_rate": scheduled,
            "throughput/samples_per_second": self._per_second(samples, started),
            "progress/steps": now["step"],
            "progress/seconds": now["seconds"],
        }
        self._curves.add(now, figures | more)
        return now | figures

    def _validate(self, now: Row) -> Row:
        source = self._source(self.state.progress.stage)
        if not source.validation.size:
            return {}
        most = max(_VALIDATION_LINES // len(line_table(self._config.rules).lines), 1)
        latest = source.validation.contents().take(slice(-most, None))
        means = self._learner.validate(latest, self._rng(_VALIDATE))
        figures = learning_tags("validation", means, source.has_values)
        self._curves.add(now, figures)
        return figures

    def _can_afford_evaluation(self) -> bool:
        if self._config.minutes is None:
            return True
        return not self.state.unjudged and self._judge.seconds < _JUDGING_SHARE * self._clock()

    def _evaluation_seconds(self, is_last: bool = False) -> float:
        if self._config.minutes is None:
            return math.inf
        if is_last:
            return _EVALUATION_SECONDS
        allowed = max(_EVALUATION_SHARE * self._budget, _EVALUATION_SECONDS)
        return min(allowed, self._budget - self._clock())

    def _take_verdicts(self, wait: bool) -> bool:
        """Write down the evaluations that have finished; return whether there were any."""
        verdicts = self._judge.verdicts(wait)
        for checkpoint, figures, picture, best in verdicts:
            self._curves.add(checkpoint.row, figures)
            self._curves.add_picture(checkpoint.row, picture)
            if best:  # the start has a file of its own
                step, file = checkpoint.record["step"], checkpoint.agent_file(self._config)
                keep, spared = self._config.evaluation.keep, self.state.progress.finished_at
                self._folder.add_checkpoint(step, file, keep, spared)
            metrics, unjudged = (*self.state.metrics, checkpoint.row | figures), self.state.unjudged
            self.state = replace(self.state, best=best, metrics=metrics, unjudged=unjudged[1:])
        return bool(verdicts)
