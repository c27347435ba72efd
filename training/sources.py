"""Where a stage's examples come from: played games, every position of a game, or a dataset."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from c3d.support.errors import blaming
from c3d.training.config.keys import Config
from c3d.training.datasets import label_all_positions, read_dataset
from c3d.training.examples import VALIDATE_ONE_IN, VALIDATION_SIZE, Examples
from c3d.training.replay import ReplayBuffer
from c3d.training.schedule import Progress, Round
from c3d.training.self_play import Job, Played, Pupil

Sieve = Callable[[Examples], Examples]  # takes out the positions that evaluations hold out


class Stored(NamedTuple):
    games: int  # or passes
    positions: int


class Source(ABC):
    """The learner draws on `training`, which by default is the run's replay buffer."""

    has_values = True

    def __init__(self, config: Config, stage: int) -> None:
        self._config, self._stage = config, config.stages[stage]

    def attach(self, training: ReplayBuffer, validation: ReplayBuffer, sieve: Sieve) -> None:
        """Give it the run's buffers, before the first round."""
        self.training, self.validation, self._sieve = training, validation, sieve

    def jobs(self, plan: Round, progress: Progress, pupil: Pupil) -> list[Job]:
        """The work that the round needs of the workers."""
        return []

    @abstractmethod
    def store(self, plan: Round, progress: Progress, results: list[Any]) -> Stored:
        """Take in the results of the round's jobs."""

    def _add(self, games: int, progress: Progress, fresh: Examples, validation: Examples) -> Stored:
        fresh = self._sieve(fresh)  # the last chance to stop, since the buffers change in place
        # On a large board a round can outnumber the buffer, which would keep only endgames.
        capacity = self._config.learning.after(progress.games + games).buffer
        self.training.capacity = max(capacity, fresh.size)
        self.training.add(fresh)
        self.validation.add(validation)
        return Stored(games, fresh.size)


class PlayedGames(Source):
    _STREAM = 0  # of randomness; the learner has others

    def jobs(self, plan: Round, progress: Progress, pupil: Pupil) -> list[Job]:
        config, numbers = self._config, range(progress.games, progress.games + plan.games)
        size = config.job_games(progress.games, pupil.device)
        return [
            Job(
                pupil,
                self._stage,
                config.learning.td_lambda,
                numbers[start : start + size],
                seed=(config.seed, progress.round, self._STREAM, start),
                start_by=plan.start_by if start else math.inf,
                end_by=plan.end_by,
            )
            for start in range(0, plan.games, size)
        ]

    def store(self, plan: Round, progress: Progress, results: list[Played]) -> Stored:
        if not results:
            return Stored(0, 0)
        games, training, validation = zip(*results, strict=True)
        return self._add(sum(games), progress, Examples.join(training), Examples.join(validation))


class EveryPosition(Source):
    def store(self, plan: Round, progress: Progress, results: list[Any]) -> Stored:
        if not plan.games:
            return Stored(0, 0)
        examples = label_all_positions(self._config.rules)
        return self._add(plan.games, progress, Examples.join([examples] * plan.games), examples)


class Dataset(Source):
    """It has buffers of its own, and leaves the run's alone."""

    def __init__(self, config: Config, stage: int) -> None:
        super().__init__(config, stage)
        with blaming(f"stages.{stage}.source"):
            examples, self.has_values = read_dataset(self._stage.dataset_path, config.rules)
        # Rows are held out in blocks about as long as a game, since those of one game are alike.
        block = max(min(config.rules.cells, examples.size // (2 * VALIDATE_ONE_IN)), 1)
        validates = np.arange(examples.size) // block % VALIDATE_ONE_IN == 1
        rows = np.random.default_rng(0).permutation(np.flatnonzero(validates))[:VALIDATION_SIZE]
        self._unsieved = examples.take(~validates)
        self.validation = ReplayBuffer.of(examples.take(rows))

    def attach(self, training: ReplayBuffer, validation: ReplayBuffer, sieve: Sieve) -> None:
        self.training = ReplayBuffer.of(sieve(self._unsieved))
        del self._unsieved  # it is larger than the buffer

    def store(self, plan: Round, progress: Progress, results: list[Any]) -> Stored:
        return Stored(plan.games, plan.games * self.training.size)


def open_sources(config: Config, first_stage: int) -> dict[int, Source]:
    """Those of this stage and the later ones. Stages that name one dataset share it."""
    sources: dict[int, Source] = {}
    datasets: dict[str, Source] = {}
    for index, stage in list(enumerate(config.stages))[first_stage:]:
        if stage.has_dataset:
            datasets[stage.source] = datasets.get(stage.source) or Dataset(config, index)
        own_class = EveryPosition if stage.source == "exhaustive" else PlayedGames
        sources[index] = datasets.get(stage.source) or own_class(config, index)
    return sources
