"""A round's learning: its rate, its steps, and the figures that it leaves."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from c3d.game.lines import line_table
from c3d.support import stopping
from c3d.training.checkpoint import Checkpoint, Row
from c3d.training.learner import Learner, LearnerState
from c3d.training.schedule import Budget, Clock, Progress, Round
from c3d.training.sources import Source

_FINAL_RATE = 0.02  # as a share of the peak
_WARM_UP_STEPS = 30
_VALIDATION_LINES = 500_000  # over all the positions, so that a large board takes no longer
_LEARN, _VALIDATE = 1, 2  # streams of randomness; the games have 0
_TAGS = {
    "policy": "loss/policy",
    "value": "loss/value",
    "agreement": "teacher_agreement/share",
    "entropy": "policy_entropy/nats",
}


class Lesson(NamedTuple):
    learnt: LearnerState
    place: Row  # the run's step, games and seconds at its end
    figures: Row  # of the network's fit to the labels; empty if there was nothing to learn from
    pace: Row  # the learning rate, the speed, and how far the run has come

    def checkpoint(self) -> Checkpoint:
        return Checkpoint.at(self.place | self.figures, self.learnt.weights)


def learning_rate(budget: Budget, progress: Progress) -> float:
    """Cosine decay over each stage."""
    config, fall = budget.config, (1 + math.cos(math.pi * budget.through_stage(progress))) / 2
    # A larger batch has a less noisy gradient, and takes fewer steps, so each can be longer.
    growth = math.sqrt(config.learning.growth(progress.games))
    peak = config.stages[progress.stage].learning_rate * growth
    rate = peak * (_FINAL_RATE + (1 - _FINAL_RATE) * fall)
    return min(rate, progress.rate_limit or rate)


def _tagged(split: str, means: Mapping[str, float], source: Source) -> Row:
    shown = [name for name in means if source.has_values or name != "value"]
    return {f"{_TAGS[name]}_{split}": means[name] for name in shown}


class Lessons:
    def __init__(
        self, learner: Learner, sources: dict[int, Source], budget: Budget, clock: Clock
    ) -> None:
        self._learner, self._budget, self._clock = learner, budget, clock
        self._config, self._sources = budget.config, sources

    def take(self, plan: Round, progress: Progress) -> Lesson:
        learner, started, steps_before = self._learner, self._clock(), self._learner.steps
        if not (plan.steps and (source := self._sources[progress.stage]).training.size):
            return Lesson(learner.snapshot(), self._place(progress), {}, {})
        learner.settings = self._config.learning.after(progress.games)
        if not source.has_values:
            learner.settings = learner.settings.model_copy(update={"value_weight": 0})
        scheduled = learning_rate(self._budget, progress)

        def rate(step: int) -> float:
            return scheduled * min(1, step / _WARM_UP_STEPS)

        with stopping.within(plan.end_by - started):
            means = learner.learn(source.training, plan.steps, rate, self._rng(progress, _LEARN))
        samples = (learner.steps - steps_before) * learner.settings.batch
        place = self._place(progress)
        pace = {
            "schedule/learning_rate": scheduled,
            "throughput/samples_per_second": self._clock.per_second(samples, started),
            "progress/steps": place["step"],
            "progress/seconds": place["seconds"],
        }
        return Lesson(learner.snapshot(), place, _tagged("training", means, source), pace)

    def validated(self, lesson: Lesson, progress: Progress) -> Lesson:
        """With the figures on examples that are never learnt from."""
        if not (source := self._sources[progress.stage]).validation.size:
            return lesson
        game = self._config.rules
        most = max(_VALIDATION_LINES // (len(line_table(game).lines) or 4 * game.cells), 1)
        latest = source.validation.contents().take(slice(-most, None))
        means = self._learner.validate(latest, self._rng(progress, _VALIDATE))
        return lesson._replace(figures=lesson.figures | _tagged("validation", means, source))

    def _place(self, progress: Progress) -> Row:
        seconds = round(self._clock(), 3)
        return {"step": self._learner.steps, "games": progress.games, "seconds": seconds}

    def _rng(self, progress: Progress, stream: int) -> np.random.Generator:
        return np.random.default_rng((self._config.seed, progress.round, stream))
