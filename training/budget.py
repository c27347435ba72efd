"""Where a run stands, what its next round is to do, and the learning rate.

A run is budgeted in games, and then nothing here depends on time, or else in minutes, when the
clock takes the place of the count of games.
"""

import math
from dataclasses import dataclass, replace

from c3d.training.config.keys import Config

_FINAL_RATE = 0.02  # as a share of the peak
_WARM_UP_STEPS = 30
_DATASET_ROUNDS = 50  # a pass can be long, so its stage is cut into about this many rounds
_RATE_GROWTH = 2  # the most in one round, when a larger budget takes the rate back up its cosine

# In a timed run these shares of the budget keep rounds short, however slow the game is. No job
# starts later than the first into its round, and any that still runs at the second is cut short.
_START_JOBS_WITHIN = 1 / 50
_END_ROUND_WITHIN = 1 / 5
# Games stop this long before the end, so that the last ones can be learnt from.
_LAST_ROUND_SHARE, _LAST_ROUND_SECONDS = 0.02, 1.0


@dataclass(frozen=True)
class Progress:
    round: int = 0
    played: tuple[int, ...] = ()  # games, for each stage that has begun
    # A round learns from the games of the round before, while its own are being played.
    steps_due: int = 0
    evaluated_at: int = 0  # games...
    evaluated_at_seconds: float = 0.0  # ...and the clock then
    seconds: float = 0.0
    round_seconds: float = 0.0  # that the last round took
    finished_at: tuple[int, ...] = ()  # the steps at which earlier budgets were finished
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
    games: int  # 0 in the last round, which only learns
    evaluates: bool
    start_by: float = math.inf  # on the run's clock, in seconds
    end_by: float = math.inf


def _round_games(config: Config, index: int, progress: Progress) -> int:
    stage, games = config.stages[index], config.learning.after(progress.games).round_games
    if not stage.has_dataset:
        return games
    return 1 if config.minutes else min(games, math.ceil(stage.games / _DATASET_ROUNDS))


def next_round(config: Config, progress: Progress, behind: Round | None = None) -> Round | None:
    """None once the run is finished. Its games may have to queue `behind` another round's."""
    if config.minutes is not None:
        return _next_timed_round(config, config.minutes, progress, behind)
    index = progress.stage
    played = progress.played[index] if progress.played else 0
    if played >= config.stages[index].games and index + 1 < len(config.stages):
        index, played = index + 1, 0
    round_games = _round_games(config, index, progress)
    games = max(min(round_games, config.stages[index].games - played), 0)
    if not games and not progress.steps_due:
        return None

    def points_due(games: int) -> int:
        return games * config.evaluation.points // config.total_games

    evaluates = not games or points_due(progress.games) > points_due(progress.evaluated_at)
    return Round(index, games, evaluates)


def _stage_ends(config: Config, minutes: float) -> list[float]:
    """On the clock. Each stage has the share of the time that it has of the games."""
    budget = 60 * minutes
    playing = budget - min(_LAST_ROUND_SHARE * budget, _LAST_ROUND_SECONDS)
    games = [stage.games for stage in config.stages]
    return [playing * (sum(games[: i + 1]) / config.total_games) for i in range(len(games))]


def _next_timed_round(
    config: Config, minutes: float, progress: Progress, behind: Round | None
) -> Round | None:
    budget, now, ends = 60 * minutes, progress.seconds, _stage_ends(config, minutes)
    if now >= ends[-1]:
        last = Round(progress.stage, 0, evaluates=True, end_by=budget)
        return last if progress.steps_due else None
    index = max(sum(now >= end for end in ends), progress.stage)
    interval = budget / config.evaluation.points
    is_due = now // interval > progress.evaluated_at_seconds // interval
    window = _START_JOBS_WITHIN * budget
    begins = max(now, min(behind.start_by, now + window)) if behind else now
    return Round(
        index,
        _round_games(config, index, progress),
        evaluates=is_due,
        start_by=min(begins + window, ends[index]),
        end_by=min(begins + _END_ROUND_WITHIN * budget, ends[-1]),
    )


def after_round(
    config: Config, progress: Progress, done: Round, games: int, positions: int, seconds: float
) -> Progress:
    """`games` were played and gave `positions`, and the clock now shows `seconds`."""
    played = [*progress.played, *[0] * (done.stage + 1 - len(progress.played))]
    played[done.stage] += games
    samples = positions * config.stages[done.stage].reuse
    batch, rate_limit = config.learning.after(sum(played)).batch, progress.rate_limit
    if rate_limit and progress.steps_due:
        peak = max(stage.learning_rate for stage in config.stages)
        rate_limit = _RATE_GROWTH * rate_limit if rate_limit < peak else None
    return Progress(
        round=progress.round + 1,
        played=tuple(played),
        steps_due=max(math.ceil(samples / batch), min(done.games, 1)),
        evaluated_at=progress.games if done.evaluates else progress.evaluated_at,
        evaluated_at_seconds=progress.seconds if done.evaluates else progress.evaluated_at_seconds,
        seconds=seconds,
        round_seconds=seconds - progress.seconds,
        finished_at=progress.finished_at,
        rate_limit=rate_limit,
    )


def learning_rate(config: Config, progress: Progress) -> float:
    """Cosine decay over a stage, by where in it the games just played lie."""
    stage = config.stages[progress.stage]
    if config.minutes is None:
        played, round_games = progress.played[-1], _round_games(config, progress.stage, progress)
        through = (played - min(round_games, played) / 2) / stage.games
    else:
        start, end = [0, *_stage_ends(config, config.minutes)][progress.stage :][:2]
        middle = progress.seconds - progress.round_seconds / 2
        through = min(max((middle - start) / (end - start), 0), 1)
    fall = (1 + math.cos(math.pi * through)) / 2
    # A larger batch has a less noisy gradient, and takes fewer steps, so each can be longer.
    peak = stage.learning_rate * math.sqrt(config.learning.growth(progress.games))
    rate = peak * (_FINAL_RATE + (1 - _FINAL_RATE) * fall)
    return min(rate, progress.rate_limit or rate)


def warm_up(step: int) -> float:
    """The share of the learning rate that applies at a run's first steps."""
    return min(1, step / _WARM_UP_STEPS)


def extended(old: Config, progress: Progress, steps: int) -> Progress:
    """The progress to go on from, when a budget larger than that of `old` is given."""
    finished = () if next_round(old, progress) else (steps,)
    rate_limit = _RATE_GROWTH * learning_rate(old, progress)
    return replace(progress, finished_at=progress.finished_at + finished, rate_limit=rate_limit)
