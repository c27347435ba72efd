"""Where a run stands, and what its next round is to do, under a budget of games or of minutes.

Under a budget of games nothing depends on time, so a run can be repeated bit for bit.
"""

import itertools
import math
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

from c3d.training.config.keys import Config

LONG_RUN_GAMES, _LONG_RUN_MINUTES = 5000, 2
RATE_GROWTH = 2  # the most in one round, when a larger budget takes the rate back up its cosine
_DATASET_ROUNDS = 50  # the passes of a stage are shared among about this many rounds...
_ROUND_SAMPLES = 2**15  # ...and further rounds, which only learn, take what is over this in one


@dataclass(frozen=True)
class Progress:
    round: int = 0
    played: tuple[int, ...] = ()  # games, for each stage that has begun
    steps_due: int = 0  # for learning from the games that were stored last...
    steps_done: int = 0  # ...and how many of those earlier rounds have taken
    evaluated_at: int = 0  # games...
    evaluated_at_seconds: float = 0.0  # ...and the clock then
    seconds: float = 0.0
    round_seconds: float = 0.0  # that the last round took
    finished_at: tuple[int, ...] = ()  # the steps at which earlier budgets were finished
    skipped: int = 0  # the first stages, whose teachers `init` had already passed
    rate_limit: float | None = None  # on the learning rate, since the budget was last raised

    @property
    def games(self) -> int:
        return sum(self.played)

    @property
    def stage(self) -> int:
        return max(len(self.played) - 1, 0)


@dataclass(frozen=True)
class Round:
    stage: int
    games: int
    steps: int
    evaluates: bool
    is_last: bool = False
    start_by: float = math.inf  # on the run's clock, in seconds
    end_by: float = math.inf


class Clock:
    """Seconds of training, over all of a run's starts."""

    def __init__(self, seconds: float) -> None:
        self._origin = time.monotonic() - seconds

    def __call__(self) -> float:
        return time.monotonic() - self._origin

    def per_second(self, count: int, since: float) -> float:
        return count / max(self() - since, 1e-6)


class Budget(ABC):
    total: float
    unit: str
    name: str  # of what to raise, to train for longer
    is_long: bool  # enough to pay for starting worker processes

    def __init__(self, config: Config) -> None:
        self.config = config

    @abstractmethod
    def next_round(self, progress: Progress, behind: Round | None = None) -> Round | None:
        """None once the run is finished. Its games may have to queue `behind` another round's."""

    @abstractmethod
    def through_stage(self, progress: Progress) -> float:
        """From 0 to 1: where in its stage the next steps of learning lie."""

    @abstractmethod
    def spent(self, progress: Progress) -> float:
        """Of the total."""

    def games_left(self, stage: int, progress: Progress) -> float:
        return math.inf

    def limit(self, seconds: float) -> float:
        """The time for a task beside the training, which has no limit unless the run has."""
        return math.inf

    def allowance(self, share: float, least: float, now: float) -> float:
        """`limit`, for a share of the whole budget. It does not reach past the end."""
        return math.inf

    def exceeds(self, old: Config) -> bool:
        new = self.config
        return new.total_games > old.total_games or (new.minutes or 0) > (old.minutes or 0)

    def after(
        self, progress: Progress, done: Round, games: int, positions: int, seconds: float
    ) -> Progress:
        """`games` were stored and gave `positions`, and the clock now shows `seconds`."""
        played = [*progress.played, *[0] * (done.stage + 1 - len(progress.played))]
        played[done.stage] += games
        samples = positions * self.config.stages[done.stage].reuse
        batch, rate_limit = self.config.learning.after(sum(played)).batch, progress.rate_limit
        if rate_limit and progress.steps_due:
            peak = max(stage.learning_rate for stage in self.config.stages)
            rate_limit = RATE_GROWTH * rate_limit if rate_limit < peak else None
        after = replace(progress, round=progress.round + 1, played=tuple(played), seconds=seconds)
        after = replace(after, round_seconds=seconds - progress.seconds, rate_limit=rate_limit)
        if done.evaluates:
            after = replace(after, evaluated_at=progress.games)
            after = replace(after, evaluated_at_seconds=progress.seconds)
        if not (done.games or done.is_last):
            return replace(after, steps_done=progress.steps_done + done.steps)
        steps_due = max(math.ceil(samples / batch), min(done.games, 1))
        return replace(after, steps_due=steps_due, steps_done=0)

    def _round_games(self, stage: int, progress: Progress) -> int:
        return self.config.learning.after(progress.games).round_games

    def _steps(self, progress: Progress) -> tuple[int, bool]:
        """Those of the next round, and whether they leave some that are due."""
        left = progress.steps_due - progress.steps_done
        most = math.ceil(_ROUND_SAMPLES / self.config.learning.after(progress.games).batch)
        is_split = left > most and self.config.stages[progress.stage].has_dataset
        return most if is_split else left, is_split


class GamesBudget(Budget):
    unit, name = "games", "the last stage's games"

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.total, self.is_long = config.total_games, config.total_games >= LONG_RUN_GAMES

    def next_round(self, progress: Progress, behind: Round | None = None) -> Round | None:
        stage, (steps, is_split) = progress.stage, self._steps(progress)
        if is_split:
            return Round(stage, 0, steps, evaluates=False)
        if self.games_left(stage, progress) <= 0 and stage + 1 < len(self.config.stages):
            stage += 1
        games = max(min(self._round_games(stage, progress), self.games_left(stage, progress)), 0)
        if not games:
            return Round(stage, 0, steps, evaluates=True, is_last=True) if steps else None
        points, total = self.config.evaluation.points, self.config.total_games
        is_due = progress.games * points // total > progress.evaluated_at * points // total
        return Round(stage, games, steps, evaluates=is_due)

    def through_stage(self, progress: Progress) -> float:
        unlearnt = self._unlearnt(progress, progress.steps_done + self._steps(progress)[0] / 2)
        return (progress.played[-1] - unlearnt) / self.config.stages[progress.stage].games

    def spent(self, progress: Progress) -> float:
        unlearnt = self._unlearnt(progress, progress.steps_done) if progress.steps_due else 0
        skipped = sum(stage.games for stage in self.config.stages[: progress.skipped])
        return skipped + progress.games - unlearnt

    def games_left(self, stage: int, progress: Progress) -> int:
        return self.config.stages[stage].games - sum(progress.played[stage : stage + 1])

    def _round_games(self, stage: int, progress: Progress) -> int:
        games, settings = super()._round_games(stage, progress), self.config.stages[stage]
        passes = math.ceil(settings.games / _DATASET_ROUNDS)
        return min(games, passes) if settings.has_dataset else games

    def _unlearnt(self, progress: Progress, steps: float) -> float:
        """How much of the last round's games remains, once so many of the steps due are taken."""
        games = min(self._round_games(progress.stage, progress), progress.played[-1])
        return games * (1 - steps / progress.steps_due if progress.steps_due else 0.5)


class TimeBudget(Budget):
    unit, name = "s", "--minutes"
    # These shares of the budget keep rounds short, however slow the game is. No job starts later
    # than the first into its round, and any that still runs at the second is cut short.
    _START_JOBS_WITHIN, _END_ROUND_WITHIN = 1 / 50, 1 / 5
    # Games stop this long before the end, so that the last ones can be learnt from.
    _LAST_ROUND_SHARE, _LAST_ROUND_SECONDS = 0.02, 1.0

    def __init__(self, config: Config, minutes: float) -> None:
        super().__init__(config)
        self.total, self.is_long = 60 * minutes, minutes >= _LONG_RUN_MINUTES
        playing = self.total - min(self._LAST_ROUND_SHARE * self.total, self._LAST_ROUND_SECONDS)
        # Each stage has the share of the time that it has of the games.
        games = itertools.accumulate(stage.games for stage in config.stages)
        self._stage_ends = [playing * (so_far / config.total_games) for so_far in games]

    def next_round(self, progress: Progress, behind: Round | None = None) -> Round | None:
        now, ends, (steps, is_split) = progress.seconds, self._stage_ends, self._steps(progress)
        if now >= ends[-1]:
            last = Round(progress.stage, 0, steps, evaluates=True, is_last=True, end_by=self.total)
            return last if steps else None
        stage = max(sum(now >= end for end in ends), progress.stage)
        interval = self.total / self.config.evaluation.points
        window = self._START_JOBS_WITHIN * self.total
        begins = max(now, min(behind.start_by, now + window)) if behind else now
        return Round(
            stage,
            0 if is_split and stage == progress.stage else self._round_games(stage, progress),
            steps,
            evaluates=now // interval > progress.evaluated_at_seconds // interval,
            start_by=min(begins + window, ends[stage]),
            end_by=min(begins + self._END_ROUND_WITHIN * self.total, ends[-1]),
        )

    def through_stage(self, progress: Progress) -> float:
        start, end = [0, *self._stage_ends][progress.stage :][:2]
        middle = progress.seconds - progress.round_seconds / 2
        return min(max((middle - start) / (end - start), 0), 1)

    def spent(self, progress: Progress) -> float:
        return min(progress.seconds, self.total)

    def limit(self, seconds: float) -> float:
        return seconds

    def allowance(self, share: float, least: float, now: float) -> float:
        return min(max(share * self.total, least), self.total - now)

    def _round_games(self, stage: int, progress: Progress) -> int:
        return 1 if self.config.stages[stage].has_dataset else super()._round_games(stage, progress)


def budget_of(config: Config) -> Budget:
    return GamesBudget(config) if config.minutes is None else TimeBudget(config, config.minutes)
