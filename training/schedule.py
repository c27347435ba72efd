"""Where a run stands, and what its next round is to do. All of it counts games, never time."""

import math
from dataclasses import dataclass

from c3d.training.config import Config

_FINAL_RATE = 0.02  # as a share of the peak


@dataclass(frozen=True)
class Progress:
    round: int = 0
    played: tuple[int, ...] = ()  # games, for each stage that has begun
    # A round learns from the games of the round before, while its own are being played.
    steps_due: int = 0
    evaluated_at: int = 0  # games
    seconds: float = 0.0

    @property
    def games(self) -> int:
        return sum(self.played)


@dataclass(frozen=True)
class Round:
    stage: int
    games: int  # 0 in the last round, which only learns
    evaluates: bool


def next_round(config: Config, progress: Progress) -> Round | None:
    """None once the run is finished."""
    index = max(len(progress.played) - 1, 0)
    played = progress.played[index] if progress.played else 0
    if played >= config.stages[index].games and index + 1 < len(config.stages):
        index, played = index + 1, 0
    stage = config.stages[index]
    games = min(config.learning.round_games, stage.games - played)
    if not games and not progress.steps_due:
        return None

    def points_due(games: int) -> int:
        return games * config.evaluation.points // config.total_games

    return Round(index, games, points_due(progress.games) > points_due(progress.evaluated_at))


def after_round(
    config: Config, progress: Progress, done: Round, positions: int, seconds: float
) -> Progress:
    earlier_stages, this_stage = progress.played[: done.stage], sum(progress.played[done.stage :])
    samples = positions * config.stages[done.stage].reuse
    return Progress(
        round=progress.round + 1,
        played=(*earlier_stages, this_stage + done.games),
        steps_due=max(math.ceil(samples / config.learning.batch), min(done.games, 1)),
        evaluated_at=progress.games if done.evaluates else progress.evaluated_at,
        seconds=progress.seconds + seconds,
    )


def learning_rate(config: Config, progress: Progress) -> float:
    """The rate for the games just played, by where their middle lies in their stage."""
    stage, played = config.stages[len(progress.played) - 1], progress.played[-1]
    middle = played - min(config.learning.round_games, played) / 2
    fall = (1 + math.cos(math.pi * middle / stage.games)) / 2
    return stage.learning_rate * (_FINAL_RATE + (1 - _FINAL_RATE) * fall)
