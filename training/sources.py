"""Where a stage's examples come from: played games, every position of a game, or a dataset."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from c3d.games.base import Game
from c3d.training.checkpoint import Row
from c3d.training.config.keys import Config, Learning
from c3d.training.datasets import label_all_positions, read_dataset
from c3d.training.examples import VALIDATE_ONE_IN, VALIDATION_SIZE, Examples, HeldOutFilter
from c3d.training.replay import ReplayBuffer
from c3d.training.self_play import Played
from c3d.utils.arrays import joined
from c3d.utils.errors import error_prefix

# Validation uses only as many positions as have this many lines in all, so that it takes no longer
# on a large board.
_VALIDATION_LINES = 500_000


class Stored(NamedTuple):
    games: int  # or passes
    positions: int


class ExampleSource(ABC):
    """Supplies a stage's examples.

    The learner samples from `training`, which by default has the run's replay buffer for each of
    the stage's boards.
    """

    has_values = True

    def __init__(self, config: Config, stage: int) -> None:
        self._config, self._variants = config, config.variants_of(stage)

    def attach(
        self,
        buffer_of: Callable[[Game], ReplayBuffer],
        validation: ReplayBuffer,
        held_out_filter: Callable[[], HeldOutFilter | None],
    ) -> None:
        """Give the source the run's buffers. This must be called before the first job is stored."""
        self.training = {variant: buffer_of(variant) for variant in self._variants}
        self.validation = validation

    @abstractmethod
    def store(self, size: int, played: Played | None, games_before: int) -> Stored:
        """Store the examples of a job of `size` games or passes.

        `played` is the job's result, or None if the stage plays no games.
        """

    def learning_at(self, games: int) -> Learning:
        settings = self._config.learning_at(games)
        return settings if self.has_values else settings.model_copy(update={"value_weight": 0})

    def tagged(self, split: str, means: Mapping[str, float]) -> Row:
        """The learner's metrics by their TensorBoard tags, for "training" or "validation"."""
        shown = [name for name in means if self.has_values or name != "loss/value"]
        return {f"{name}_{split}": means[name] for name in shown}

    def latest_validation(self) -> Examples:
        game = self._config.rules
        most = max(_VALIDATION_LINES // (len(game.groups) or 4 * game.cells), 1)
        return self.validation.contents().take(slice(-most, None))

    def _add(
        self, variant: Game, games: int, games_before: int, fresh: Examples, validation: Examples
    ) -> Stored:
        buffer, share = self.training[variant], self._variants.count(variant) / len(self._variants)
        # On a large board one job can have more positions than the buffer holds. The buffer then
        # grows to fit, since it would otherwise keep only the ends of the games.
        capacity = int(share * self._config.learning_at(games_before + games).buffer)
        buffer.capacity = max(capacity, fresh.size)
        if fresh.size:
            buffer.add(fresh)
        if validation.size and variant == self._config.rules:
            self.validation.add(validation)
        return Stored(games, fresh.size)


class PlayedGames(ExampleSource):
    def store(self, size: int, played: Played | None, games_before: int) -> Stored:
        assert played is not None
        return self._add(
            played.variant, played.games, games_before, played.training, played.validation
        )


class EveryPosition(ExampleSource):
    """Every position of a small game, solved exactly. Validation uses the same positions."""

    def store(self, size: int, played: Played | None, games_before: int) -> Stored:
        examples = label_all_positions(self._config.rules)
        return self._add(
            self._config.rules, size, games_before, joined([examples] * size), examples
        )


class Dataset(ExampleSource):
    """Examples from a file. They have buffers of their own, so the run's are left unchanged."""

    def __init__(self, config: Config, stage: int) -> None:
        super().__init__(config, stage)
        with error_prefix(f"stages.{stage}.source"):
            examples, self.has_values = read_dataset(
                config.stages[stage].dataset_path, config.rules
            )
        # Validation rows are chosen in blocks about as long as a game, since neighbouring rows are
        # likely to be similar positions from the same game.
        block = max(min(config.rules.cells, examples.size // (2 * VALIDATE_ONE_IN)), 1)
        validates = np.arange(examples.size) // block % VALIDATE_ONE_IN == 1
        rows = np.random.default_rng(0).permutation(np.flatnonzero(validates))[:VALIDATION_SIZE]
        self._unfiltered = examples.take(~validates)
        self.validation = ReplayBuffer.of(examples.take(rows), config.rules)

    def attach(
        self,
        buffer_of: Callable[[Game], ReplayBuffer],
        validation: ReplayBuffer,
        held_out_filter: Callable[[], HeldOutFilter | None],
    ) -> None:
        rows, without_held_out = self._unfiltered, held_out_filter()
        kept = without_held_out(rows, self._config.rules) if without_held_out else rows
        self.training = {self._config.rules: ReplayBuffer.of(kept, self._config.rules)}
        del self._unfiltered  # to free memory, since the buffer now has a packed copy

    def store(self, size: int, played: Played | None, games_before: int) -> Stored:
        return Stored(size, size * self.training[self._config.rules].size)


def open_sources(config: Config, first_stage: int) -> dict[int, ExampleSource]:
    """The sources for `first_stage` and later stages. Stages that name one dataset share it."""
    sources: dict[int, ExampleSource] = {}
    datasets: dict[str, ExampleSource] = {}
    for index, stage in list(enumerate(config.stages))[first_stage:]:
        if stage.has_dataset:
            datasets[stage.source] = datasets.get(stage.source) or Dataset(config, index)
        own_class = PlayedGames if stage.plays_games else EveryPosition
        sources[index] = datasets.get(stage.source) or own_class(config, index)
    return sources
