"""The schedule: which job to start next, how many steps to take, and at what learning rate.

`Progress` records how far a run has come. A `Schedule` never changes: it makes each decision from a
`Progress`, and its `after_*` methods return the next one. `GamesSchedule` is for a budget in games,
and `TimeSchedule` for a budget in minutes.

The learner takes the results of jobs in the order in which the jobs were started, and a fixed
number of jobs is kept pending. So the weights that a job is given do not depend on how fast any
actor is. Under a budget in games, a run on the CPU can therefore be repeated bit for bit on any
number of cores, provided that `workers` is the same.
"""

import itertools
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from c3d.training.config.keys import Config
from c3d.training.self_play import Outcomes, Unfinished
from c3d.utils.arrays import Array

LONG_RUN_GAMES, _LONG_RUN_MINUTES = 5000, 2
# Raising a run's budget moves it back along its cosine decay, to a higher learning rate. To avoid a
# jump, the rate then grows by at most this factor in each round.
RATE_GROWTH = 2
_FINAL_RATE = 0.02  # as a share of the peak
# With two jobs for each worker, no actor waits even if one job takes twice as long as the others.
_JOBS_PER_WORKER = 2
# The largest share of a budget in games that may be pending at once. Without this limit, a short
# run would start most of its games before the network had learnt anything.
_MOST_PENDING_SHARE = 1 / 16
_DATASET_JOBS = 50  # a dataset stage's passes are divided into about this many jobs
# The learner returns to the loop after this many samples, so that the run can save and report.
_MOST_SAMPLES = 2**15
_LONGEST_LEARNING = 1 / 25  # in a timed run, it also returns after this share of the budget


@dataclass(frozen=True)
class Progress:
    """How far a run has come. For a stage that plays no games, "games" count its passes."""

    started: tuple[int, ...] = ()  # for each stage, the games that have been given to jobs
    played: tuple[int, ...] = ()  # for each stage, the games whose examples have been stored
    last_games: int = 0  # the games of the job that was stored last
    steps_due: int = 0  # the gradient steps that are to be taken for that job
    steps_done: int = 0  # how many of those steps have been taken
    samples_ahead: float = 0.0  # samples beyond what `reuse` asks for, from rounding steps up
    outcomes: tuple[float, ...] = Outcomes()  # of the games stored since the last round ended
    reported_at: int = 0  # the games played at the end of the last round
    reported_at_seconds: float = 0.0  # the run's clock at the end of the last round
    # The games played, and the run's clock, when a checkpoint was last sent for evaluation.
    evaluated_at: int = 0
    evaluated_at_seconds: float = 0.0
    seconds: float = 0.0
    finished_at: tuple[int, ...] = ()  # the steps at which earlier budgets were finished
    skipped: int = 0  # how many stages were skipped, because `init` already beat their teachers
    rate_limit: float | None = None  # a cap on the learning rate, after the budget was raised

    @property
    def games(self) -> int:
        return sum(self.played)

    @property
    def stage(self) -> int:
        """The stage of the job that was stored last."""
        return max(len(self.played) - 1, 0)

    @property
    def steps_left(self) -> int:
        return self.steps_due - self.steps_done


def _added(counts: tuple[int, ...], stage: int, games: int) -> tuple[int, ...]:
    """The counts for each stage, with `games` added to `stage`, which becomes the last entry."""
    return (*(counts + (0,) * stage)[:stage], sum(counts[stage:]) + games)


class PendingJob(NamedTuple):
    """A job whose result the learner has not yet taken. A resumed run plays it again."""

    stage: int
    games: range  # their numbers in the run; for a stage that plays none, they are passes
    weights: dict[str, Array]
    unfinished: Unfinished | None  # games of an earlier job, which this one continues
    hands_over: bool  # whether it may leave games unfinished, for a later job to continue


class Deadlines(NamedTuple):
    """A job's time limits in seconds, which are infinite unless the run is timed.

    A job that begins after `start_by` starts no new games. Its games are cut short at `end_by`, or
    once it has run for `most_seconds`. The first two are times on the run's clock.
    """

    start_by: float = math.inf
    end_by: float = math.inf
    most_seconds: float = math.inf


class Clock:
    """The seconds that a run has trained for, including those before it was resumed."""

    def __init__(self, seconds: float) -> None:
        self._origin = time.monotonic() - seconds

    def __call__(self) -> float:
        return time.monotonic() - self._origin


class Schedule(ABC):
    total: float
    unit: str
    name: str  # what the user must raise to train for longer, as messages call it
    is_long: bool  # whether the run is long enough to repay the time of starting actor processes

    def __init__(self, config: Config) -> None:
        self.config = config
        self.most_pending = _JOBS_PER_WORKER * max(config.workers, 1)

    @abstractmethod
    def next_stage(self, progress: Progress) -> int | None:
        """The stage of the next job, or None if there are to be no more jobs."""

    @abstractmethod
    def spent(self, progress: Progress) -> float:
        """How much of the budget is spent, in the same unit as `total`."""

    @abstractmethod
    def evaluation_is_due(self, progress: Progress) -> bool: ...

    @abstractmethod
    def _through_stage(self, progress: Progress) -> float:
        """How far through their stage the next steps are, from 0 to 1."""

    @abstractmethod
    def _passes(self, stage: int) -> int:
        """How many passes over the stage's dataset make one job."""

    @abstractmethod
    def _games_expected(self, progress: Progress, stage: int) -> float:
        """A cautious estimate of how many more games the stage will start."""

    def games_left(self, stage: int, counts: tuple[int, ...]) -> float:
        """The stage's budget less its count in `counts`. It is infinite in a timed run.

        `counts` is `Progress.started` or `Progress.played`.
        """
        return math.inf

    def deadlines(self, stage: int) -> Deadlines:
        return Deadlines()

    def seconds_to_learn(self, progress: Progress, now: float) -> float:
        """The time limit for the next steps, after which the learning rate is computed again."""
        return min(self.allowance(_LONGEST_LEARNING, 1, now), self._learn_by(progress) - now)

    def _learn_by(self, progress: Progress) -> float:
        """The time on the run's clock at which the steps that are still due are given up."""
        return math.inf

    def is_out_of_time(self, progress: Progress) -> bool:
        return False

    def limit(self, seconds: float) -> float:
        """A time limit for a task such as an evaluation: `seconds` in a timed run, else none.

        Under a budget in games, a time limit would make results depend on the machine's speed.
        """
        return math.inf

    def allowance(self, share: float, least: float, now: float) -> float:
        """Like `limit`, but for a `share` of the whole budget, or `least` seconds if that is more.

        It is never more than the time that the run has left.
        """
        return math.inf

    def exceeds(self, old: Config) -> bool:
        """Whether this budget is larger than that of the config `old`."""
        new = self.config
        return new.total_games > old.total_games or (new.minutes or 0) > (old.minutes or 0)

    def next_job(
        self,
        progress: Progress,
        pending: Sequence[PendingJob],
        weights: dict[str, Array],
        unfinished: Unfinished | None = None,
    ) -> PendingJob | None:
        """The next job to start, given the learner's current `weights`, or None if none is due."""
        stages, stage = self.config.stages, self.next_stage(progress)
        if stage is None or len(pending) >= self.most_pending:
            return None
        # A job of passes has its result at once. Later jobs wait until the learner has learnt from
        # it, since they would otherwise be given the weights from before it.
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
            # The jobs of a round share their weights, so that a saved state needs few copies.
            weights = pending[-1].weights
        return PendingJob(
            stage,
            range(first, first + int(min(size, left))),
            weights,
            unfinished if stage == progress.stage else None,
            # With several shapes, the next job may be on another board.
            hands_over=not stages[stage].shapes
            and self._games_expected(progress, stage) > self.most_pending * size,
        )

    def after_starting(self, progress: Progress, job: PendingJob) -> Progress:
        return replace(progress, started=_added(progress.started, job.stage, len(job.games)))

    def after_storing(
        self, progress: Progress, stage: int, games: int, positions: int, seconds: float
    ) -> Progress:
        """Count a stored job, and work out how many gradient steps are due for it.

        The learner takes `reuse` samples for each new position, rounded up to whole steps. The
        excess is subtracted from the next job's samples.
        """
        played = _added(progress.played, stage, games)
        samples = positions * self.config.stages[stage].reuse - progress.samples_ahead
        batch = self.config.learning_at(sum(played)).batch
        progress = replace(progress, played=played, last_games=games, seconds=seconds)
        # Training metrics come from steps, so take at least one step if a report is due.
        is_reported = self.round_is_over(progress) or self.evaluation_is_due(progress)
        steps = max(math.ceil(samples / batch), int(positions > 0 and is_reported))
        return replace(progress, steps_due=steps, samples_ahead=steps * batch - samples)

    def next_steps(self, progress: Progress) -> int:
        """How many of the steps that are due to take before returning to the loop."""
        most = math.ceil(_MOST_SAMPLES / self.config.learning_at(progress.games).batch)
        return min(progress.steps_left, most)

    def learning_rate(self, progress: Progress) -> float:
        """The rate for the next steps. Within each stage it follows a cosine decay."""
        config, fall = self.config, (1 + math.cos(math.pi * self._through_stage(progress))) / 2
        # A larger batch gives fewer steps with less noisy gradients, so the rate is scaled by the
        # square root of the batch's growth.
        peak = config.stages[progress.stage].learning_rate * math.sqrt(
            config.growth(progress.games)
        )
        rate = peak * (_FINAL_RATE + (1 - _FINAL_RATE) * fall)
        return min(rate, progress.rate_limit or rate)

    def after_learning(self, progress: Progress, steps: int, seconds: float) -> Progress:
        """Count the steps that were taken. Any that remain are dropped if their time is up."""
        progress = replace(progress, steps_done=progress.steps_done + steps, seconds=seconds)
        if progress.steps_left and seconds < self._learn_by(progress):
            return progress
        return replace(progress, steps_due=0, steps_done=0)

    def round_is_over(self, progress: Progress) -> bool:
        """Whether a round has ended, so that the curves get a point.

        In a stage that plays no games, a round ends each time the learner returns to the loop.
        """
        if not self.config.stages[progress.stage].plays_games:
            return True
        size = self.config.learning_at(progress.games).round_games
        return not progress.steps_left and progress.games // size > progress.reported_at // size

    def after_round(self, progress: Progress, is_evaluated: bool) -> Progress:
        games, seconds, limit = progress.games, progress.seconds, progress.rate_limit
        peak = max(stage.learning_rate for stage in self.config.stages)
        limit = RATE_GROWTH * limit if limit and limit < peak else None
        after = replace(
            progress,
            reported_at=games,
            reported_at_seconds=seconds,
            rate_limit=limit,
            outcomes=Outcomes(),
        )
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
        """The last job's games, times the share of its steps that remains after `steps` steps.

        With this, progress advances smoothly during a job that has many steps.
        """
        return progress.last_games * (1 - steps / progress.steps_due) if progress.steps_due else 0


class TimeSchedule(Schedule):
    unit, name = "s", "--minutes"
    # A job is cut short after this share of the budget, so that the learner gets examples even if
    # the games are very slow.
    _LONGEST_JOB = 1 / 5
    # Games stop before the end of the budget, by this share of it or these seconds, whichever is
    # less. That leaves time to learn from the last ones.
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
        ends_with_stage = stages[stage].has_dataset and stage + 1 < len(stages)
        return self._stage_ends[stage] if ends_with_stage else self.total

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
        """Assume half the speed so far, since games grow longer and later stages are slower."""
        pace = progress.games / progress.seconds if progress.seconds else 0
        return (self._stage_ends[stage] - progress.seconds) * pace / 2


def schedule_of(config: Config) -> Schedule:
    return GamesSchedule(config) if config.minutes is None else TimeSchedule(config, config.minutes)
