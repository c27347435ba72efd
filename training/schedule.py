"""Where a run stands, and what it does next, under a budget of games or of minutes.

The actors play *jobs*, and the learner takes their results in the order in which the jobs began.
A fixed number of jobs is always pending, so each is played with the weights from a fixed number of
jobs before it. Under a budget of games nothing then depends on time or on the number of cores, and
a run can be repeated bit for bit.
"""

import itertools
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from c3d.training.config.keys import Config
from c3d.training.self_play import Unfinished
from c3d.utils.arrays import Array

LONG_RUN_GAMES, _LONG_RUN_MINUTES = 5000, 2
RATE_GROWTH = 2  # the most in one round, when a larger budget takes the rate back up its cosine
_FINAL_RATE = 0.02  # as a share of the peak
# With two jobs for each worker, one job that takes twice as long as the rest holds nobody up.
_JOBS_PER_WORKER = 2
_MOST_PENDING_SHARE = 1 / 16  # of a budget in games, or a short run would be over before it learnt
_DATASET_JOBS = 50  # the passes of a stage are shared among about this many
_MOST_SAMPLES = 2**15  # to learn from at a time, between chances to save and to report
_LONGEST_LEARNING = 1 / 25  # the same, as a share of a budget in minutes


@dataclass(frozen=True)
class Progress:
    started: tuple[int, ...] = ()  # games that jobs have been given, by stage...
    played: tuple[int, ...] = ()  # ...and those that have been stored
    last_games: int = 0  # of the job that was stored last
    steps_due: int = 0  # for learning from those...
    steps_done: int = 0  # ...and how many of them have been taken
    samples_ahead: float = 0.0  # of what `reuse` asks for, since steps come whole
    reported_at: int = 0  # games, at the end of the last round...
    reported_at_seconds: float = 0.0  # ...and the clock then
    evaluated_at: int = 0
    evaluated_at_seconds: float = 0.0
    seconds: float = 0.0
    finished_at: tuple[int, ...] = ()  # the steps at which earlier budgets were finished
    skipped: int = 0  # the first stages, whose teachers `init` had already passed
    rate_limit: float | None = None  # on the learning rate, since the budget was last raised

    @property
    def games(self) -> int:
        return sum(self.played)

    @property
    def stage(self) -> int:
        """That of the job that was stored last."""
        return max(len(self.played) - 1, 0)

    @property
    def steps_left(self) -> int:
        return self.steps_due - self.steps_done


def _added(counts: tuple[int, ...], stage: int, games: int) -> tuple[int, ...]:
    return (*(counts + (0,) * stage)[:stage], sum(counts[stage:]) + games)


class PendingJob(NamedTuple):
    """A job whose result the learner has not yet taken. A resumed run plays it again."""

    stage: int
    games: range  # their numbers in the run; for a stage that plays none, they are passes
    weights: dict[str, Array]
    unfinished: Unfinished | None  # the games that it goes on with
    hands_over: bool  # whether a later job will go on with its own unfinished games


class Deadlines(NamedTuple):
    """For a job, in seconds. The first two are on the run's clock."""

    start_by: float = math.inf
    end_by: float = math.inf
    most_seconds: float = math.inf


class Clock:
    """Seconds of training, over all of a run's starts."""

    def __init__(self, seconds: float) -> None:
        self._origin = time.monotonic() - seconds

    def __call__(self) -> float:
        return time.monotonic() - self._origin


class Schedule(ABC):
    total: float
    unit: str
    name: str  # of what to raise, to train for longer
    is_long: bool  # enough to pay for starting worker processes

    def __init__(self, config: Config) -> None:
        self.config = config
        self.most_pending = _JOBS_PER_WORKER * max(config.workers, 1)

    @abstractmethod
    def next_stage(self, progress: Progress) -> int | None:
        """That of the next job, or None if there are to be no more."""

    @abstractmethod
    def spent(self, progress: Progress) -> float:
        """Of the total."""

    @abstractmethod
    def evaluation_is_due(self, progress: Progress) -> bool: ...

    @abstractmethod
    def _through_stage(self, progress: Progress) -> float:
        """From 0 to 1: where in its stage the next steps lie."""

    @abstractmethod
    def _passes(self, stage: int) -> int:
        """Over a dataset, in one job."""

    @abstractmethod
    def _games_expected(self, progress: Progress, stage: int) -> float:
        """How many more the stage can be counted on to start."""

    def games_left(self, stage: int, counts: tuple[int, ...]) -> float:
        """`counts` is `Progress.started` or `Progress.played`."""
        return math.inf

    def deadlines(self, stage: int) -> Deadlines:
        return Deadlines()

    def seconds_to_learn(self, progress: Progress, now: float) -> float:
        """The most for the next steps, after which the learning rate is to be worked out anew."""
        return min(self.allowance(_LONGEST_LEARNING, 1, now), self._learn_by(progress) - now)

    def _learn_by(self, progress: Progress) -> float:
        """The time on the run's clock at which the steps that are still due are given up."""
        return math.inf

    def is_out_of_time(self, progress: Progress) -> bool:
        return False

    def limit(self, seconds: float) -> float:
        """The time for a task beside the training, which has no limit unless the run has."""
        return math.inf

    def allowance(self, share: float, least: float, now: float) -> float:
        """`limit`, for a share of the whole budget. It does not reach past the end."""
        return math.inf

    def exceeds(self, old: Config) -> bool:
        new = self.config
        return new.total_games > old.total_games or (new.minutes or 0) > (old.minutes or 0)

    def next_job(
        self,
        progress: Progress,
        pending: Sequence[PendingJob],
        weights: dict[str, Array],
        unfinished: Unfinished | None = None,
    ) -> PendingJob | None:
        """The job to add to those `pending`, given the learner's weights. None if none is due."""
        stages, stage = self.config.stages, self.next_stage(progress)
        if stage is None or len(pending) >= self.most_pending:
            return None
        # Passes take the actors no time, so no later job is to run ahead of learning from them.
        if (pending and not stages[pending[-1].stage].plays_games) or (
            progress.steps_left and not stages[progress.stage].plays_games
        ):
            return None

        round_games = self.config.learning_at(progress.games).round_games
        size = self.config.job_games if stages[stage].plays_games else round_games
        if stages[stage].has_dataset:
            size = min(size, self._passes(stage))
        first, left = sum(progress.started), self.games_left(stage, progress.started)
        if pending and first // round_games == pending[-1].games.start // round_games:
            weights = pending[-1].weights  # a round's jobs share them, so a saved state holds few
        return PendingJob(
            stage,
            range(first, first + int(min(size, left))),
            weights,
            unfinished if stage == progress.stage else None,
            hands_over=self._games_expected(progress, stage) > self.most_pending * size,
        )

    def after_starting(self, progress: Progress, job: PendingJob) -> Progress:
        return replace(progress, started=_added(progress.started, job.stage, len(job.games)))

    def after_storing(
        self, progress: Progress, stage: int, games: int, positions: int, seconds: float
    ) -> Progress:
        """The learner is held to the stage's `reuse`: so many samples for each new position."""
        played = _added(progress.played, stage, games)
        samples = positions * self.config.stages[stage].reuse - progress.samples_ahead
        batch = self.config.learning_at(sum(played)).batch
        progress = replace(progress, played=played, last_games=games, seconds=seconds)
        # Metrics come from steps, so there must be one, however large the batch.
        is_reported = self.round_is_over(progress) or self.evaluation_is_due(progress)
        steps = max(math.ceil(samples / batch), int(positions > 0 and is_reported))
        return replace(progress, steps_due=steps, samples_ahead=steps * batch - samples)

    def next_steps(self, progress: Progress) -> int:
        most = math.ceil(_MOST_SAMPLES / self.config.learning_at(progress.games).batch)
        return min(progress.steps_left, most)

    def learning_rate(self, progress: Progress) -> float:
        """For the next steps: cosine decay over each stage."""
        config, fall = self.config, (1 + math.cos(math.pi * self._through_stage(progress))) / 2
        # A larger batch has a less noisy gradient, and takes fewer steps, so each can be longer.
        peak = config.stages[progress.stage].learning_rate * math.sqrt(
            config.growth(progress.games)
        )
        rate = peak * (_FINAL_RATE + (1 - _FINAL_RATE) * fall)
        return min(rate, progress.rate_limit or rate)

    def after_learning(self, progress: Progress, steps: int, seconds: float) -> Progress:
        progress = replace(progress, steps_done=progress.steps_done + steps, seconds=seconds)
        if progress.steps_left and seconds < self._learn_by(progress):
            return progress
        return replace(progress, steps_due=0, steps_done=0)

    def round_is_over(self, progress: Progress) -> bool:
        """Curves get a point for each round. So they do in a long pass, each time it pauses."""
        if not self.config.stages[progress.stage].plays_games:
            return True
        size = self.config.learning_at(progress.games).round_games
        return not progress.steps_left and progress.games // size > progress.reported_at // size

    def after_round(self, progress: Progress, is_evaluated: bool) -> Progress:
        games, seconds, limit = progress.games, progress.seconds, progress.rate_limit
        peak = max(stage.learning_rate for stage in self.config.stages)
        limit = RATE_GROWTH * limit if limit and limit < peak else None
        after = replace(progress, reported_at=games, reported_at_seconds=seconds, rate_limit=limit)
        if is_evaluated:
            return replace(after, evaluated_at=games, evaluated_at_seconds=seconds)
        return after


class GamesSchedule(Schedule):
    unit, name = "games", "the last stage's games"

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.total, self.is_long = config.total_games, config.total_games >= LONG_RUN_GAMES
        most_games = max(2 * config.learning.round_games, _MOST_PENDING_SHARE * self.total)
        self.most_pending = min(self.most_pending, math.ceil(most_games / config.job_games))

    def next_stage(self, progress: Progress) -> int | None:
        stages = range(max(len(progress.started) - 1, 0), len(self.config.stages))
        return next((x for x in stages if self.games_left(x, progress.started) > 0), None)

    def games_left(self, stage: int, counts: tuple[int, ...]) -> int:
        return self.config.stages[stage].games - sum(counts[stage : stage + 1])

    def spent(self, progress: Progress) -> float:
        skipped = sum(stage.games for stage in self.config.stages[: progress.skipped])
        return skipped + progress.games - self._unlearnt(progress, progress.steps_done)

    def evaluation_is_due(self, progress: Progress) -> bool:
        points, total = self.config.evaluation.points, self.config.total_games
        has_passed_one = progress.games * points // total > progress.evaluated_at * points // total
        return has_passed_one and not progress.steps_left

    def _through_stage(self, progress: Progress) -> float:
        unlearnt = self._unlearnt(progress, progress.steps_done + self.next_steps(progress) / 2)
        return (progress.played[-1] - unlearnt) / self.config.stages[progress.stage].games

    def _passes(self, stage: int) -> int:
        return math.ceil(self.config.stages[stage].games / _DATASET_JOBS)

    def _games_expected(self, progress: Progress, stage: int) -> float:
        return self.games_left(stage, progress.started)

    def _unlearnt(self, progress: Progress, steps: float) -> float:
        """How much of the last job's games remains, once so many of the steps due are taken."""
        return progress.last_games * (1 - steps / progress.steps_due) if progress.steps_due else 0


class TimeSchedule(Schedule):
    unit, name = "s", "--minutes"
    _LONGEST_JOB = 1 / 5  # as a share of the budget, so that a slow game is still learnt from
    # Games stop this long before the end, so that the last ones can be learnt from.
    _END_SHARE, _END_SECONDS = 0.02, 1.0

    def __init__(self, config: Config, minutes: float) -> None:
        super().__init__(config)
        self.total, self.is_long = 60 * minutes, minutes >= _LONG_RUN_MINUTES
        playing = self.total - min(self._END_SHARE * self.total, self._END_SECONDS)
        # Each stage has the share of the time that it has of the games.
        games = itertools.accumulate(stage.games for stage in config.stages)
        self._stage_ends = [playing * (so_far / config.total_games) for so_far in games]

    def next_stage(self, progress: Progress) -> int | None:
        stage = sum(progress.seconds >= end for end in self._stage_ends)
        return max(stage, len(progress.started) - 1) if stage < len(self._stage_ends) else None

    def deadlines(self, stage: int) -> Deadlines:
        ends = self._stage_ends
        return Deadlines(ends[stage], ends[-1], self._LONGEST_JOB * self.total)

    def _learn_by(self, progress: Progress) -> float:
        stages, stage = self.config.stages, progress.stage
        gives_way = stages[stage].has_dataset and stage + 1 < len(stages)
        return self._stage_ends[stage] if gives_way else self.total

    def is_out_of_time(self, progress: Progress) -> bool:
        return progress.seconds >= self.total

    def spent(self, progress: Progress) -> float:
        return min(progress.seconds, self.total)

    def evaluation_is_due(self, progress: Progress) -> bool:
        interval = self.total / self.config.evaluation.points
        return progress.seconds // interval > progress.evaluated_at_seconds // interval

    def limit(self, seconds: float) -> float:
        return seconds

    def allowance(self, share: float, least: float, now: float) -> float:
        return min(max(share * self.total, least), self.total - now)

    def _through_stage(self, progress: Progress) -> float:
        start, end = [0, *self._stage_ends][progress.stage :][:2]
        return min(max((progress.seconds - start) / (end - start), 0), 1)

    def _passes(self, stage: int) -> int:
        return 1

    def _games_expected(self, progress: Progress, stage: int) -> float:
        """At half of the pace so far, since games grow longer and later stages are slower."""
        pace = progress.games / progress.seconds if progress.seconds else 0
        return (self._stage_ends[stage] - progress.seconds) * pace / 2


def schedule_of(config: Config) -> Schedule:
    return GamesSchedule(config) if config.minutes is None else TimeSchedule(config, config.minutes)
