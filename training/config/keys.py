"""The keys of a config, with their defaults and limits. `docs/config.md` says what each means."""

import math
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, model_validator

from c3d.agents.spec import AgentSpec
from c3d.games.base import Game, needs_naming
from c3d.games.line_game import line_game, on_board
from c3d.games.specs import is_rules_file
from c3d.nets.spec import AnySpec, LineNetSpec, NetworkSpec, PatternNetSpec
from c3d.utils import limits, machine
from c3d.utils.errors import C3DError, unknown
from c3d.utils.schema import Lowered, Schema, positive, real, whole

FORMAT = 1
OPENING, RANDOM_MOVES = 6, 0.05
_RULES_FILE_OPPONENTS = ("random", "rollouts:sims=50")
_SOURCES = ("games", "exhaustive")
_MOST_DOUBLINGS = 4


def _untimed(text: str) -> str:
    """Normalise an agent spec, and refuse options that would make a run unrepeatable."""
    spec = AgentSpec.parse(text)
    if "ms" in spec.options and not spec.is_external:
        raise C3DError("ms= would make the run depend on the machine's speed; use depth or sims")
    if "threads" in spec.options and not spec.is_external:
        raise C3DError("threads= would make the run unrepeatable; its workers share the cores")
    return str(spec)


def _plain_game(spec: str) -> str:
    """Normalise a game spec. A rules file is not loaded, since a stored config must run no code."""
    return spec.strip() if is_rules_file(spec) else str(line_game(spec))


def _plain_shape(text: str) -> str:
    shape = re.sub(r"\s", "", text.lower()).replace("×", "x")
    if not re.fullmatch(r"\d{1,3}(x\d{1,3}){1,2}(\*[1-9]\d{0,2})?", shape):
        raise C3DError(
            f"a shape is written as in 20x20 or 5x5x5, or as in 20x20*3 to play it 1 to 999 times "
            f"as often, unlike {text[:40]!r}"
        )
    return shape


def _known_format(version: int) -> int:
    if version != FORMAT:
        raise C3DError(f"this c3d reads config format {FORMAT}, not {version}")
    return version


def _known_source(text: str) -> str:
    if (word := text.strip().lower()) in _SOURCES:
        return word
    if not word.endswith(".npz") or "\0" in text:
        raise unknown("source", text, [*_SOURCES, "FILE.npz"])
    return text.strip()


def _doublings(count: int, first: int | None, every: int) -> int:
    """How many of the thresholds `first * every**k`, for k = 0, 1..., `count` has reached."""
    return sum(count >= (first or math.inf) * every**times for times in range(_MOST_DOUBLINGS))


def _flatten(value: Any, name: str = "") -> dict[str, Any]:
    if not isinstance(value, dict) and name != "stages":
        return {name: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    inner = (_flatten(item, f"{name}.{key}".lstrip(".")) for key, item in items)
    return {key: item for flat in inner for key, item in flat.items()}


Player = Annotated[str, AfterValidator(_untimed)]


class Stage(Schema):
    teacher: Player = "minimax"
    source: Annotated[str, AfterValidator(_known_source)] = "games"
    games: Annotated[int, whole(1, 10**12)]
    opponents: tuple[Player, ...] | None = None
    shapes: tuple[Annotated[str, AfterValidator(_plain_shape)], ...] = Field(
        default=(), max_length=64
    )
    opening: Annotated[int, whole(0, limits.CELLS)] = OPENING
    openings_tried: Annotated[int, whole(1, 256)] = 1
    restarts: Annotated[float, real(0, 0.9)] = 0.0
    random_moves: Annotated[float, real(0, 1)] = RANDOM_MOVES
    resign: Annotated[float, positive(1)] | None = None
    discount: Annotated[float, positive(1)] = 1.0
    reuse: Annotated[float, positive(1000)] = 1.0
    learning_rate: Annotated[float, positive(10**6)] = 0.005

    @property
    def plays_games(self) -> bool:
        return self.source == "games"

    @property
    def has_dataset(self) -> bool:
        return self.source not in _SOURCES

    @property
    def dataset_path(self) -> Path:
        return Path(os.path.expanduser(self.source))

    @property
    def title(self) -> str:
        """The stage's name in the progress bar: its dataset, or else its teacher."""
        return self.source if self.has_dataset else self.teacher

    @property
    def players(self) -> tuple[str, ...]:
        return () if self.has_dataset else (self.teacher, *self.others)

    @property
    def others(self) -> tuple[str, ...]:
        """The teacher's opponents, with the default filled in."""
        if self.opponents is not None:
            return self.opponents
        return () if AgentSpec.parse(self.teacher).name == "self" else ("self",)

    @model_validator(mode="after")
    def _teacher_can_teach(self) -> "Stage":
        teacher = AgentSpec.parse(self.teacher)
        if teacher.name == "self" and not teacher.options.get("sims"):
            raise ValueError("self needs search to teach itself, as in self:sims=32")
        if any("root_gain" in AgentSpec.parse(text).options for text in self.others):
            raise ValueError("root_gain is for the teacher, and not for its opponents")
        if self.source == "exhaustive" and (teacher.name != "minimax" or teacher.options):
            raise ValueError('an exhaustive stage is labelled by "minimax", searching to the end')
        if self.shapes and not self.plays_games:
            raise ValueError("shapes is for a stage that plays games")
        if self.source == "games" and "teacher" not in self.model_fields_set:
            raise ValueError('it needs a teacher, such as teacher = "heuristic"')
        return self


class Learning(Schema):
    optimiser: Annotated[Literal["soap", "adamw"], Lowered] = "soap"
    batch: Annotated[int, whole(1, 2**16)] = 64
    buffer: Annotated[int, whole(1, 10**12)] = 100_000
    noise: Annotated[float, real(0, 10)] = 0.3
    value_weight: Annotated[float, real(0, 1000)] = 4.0
    td_lambda: Annotated[float, real(0, 1)] = 0.7
    max_grad_norm: Annotated[float, positive(10**6)] = 1.0
    weight_decay: Annotated[float, real(0, 1)] = 0.01
    round_games: Annotated[int, whole(1, 2**20)] = 128
    job_games: Annotated[int, whole(1, 2**14)] | None = None
    grow_after: Annotated[int, whole(1, 10**12)] | None = None
    grow_from_workers: Annotated[int, whole(1, 4096)] | None = None


class Evaluation(Schema):
    points: Annotated[int, whole(1, 10_000)] = 10
    opponents: tuple[Player, ...] = Field(default=("heuristic", "minimax:depth=2"), min_length=1)
    games: Annotated[int, whole(2, limits.MATCH_GAMES), Field(multiple_of=2)] = 100
    positions: Annotated[int, whole(0, 100_000)] = 500
    keep: Annotated[int, whole(2, 10_000)] = 10


class Config(Schema):
    keys_read_earlier = ("when",)

    format: Annotated[int, whole(0, 10**6), AfterValidator(_known_format)] = FORMAT
    game: Annotated[str, AfterValidator(_plain_game)] = "connect3d"
    minutes: Annotated[float, positive(10**6)] | None = None
    seed: Annotated[int, whole(0, 2**63 - 1)] = 0
    device: Annotated[Literal["auto", "cpu", "cuda", "mps"], Lowered] = "auto"
    init: str | None = None
    workers: Annotated[int, whole(0, 4096)] = 0
    ray_address: str | None = None
    network: AnySpec | None = None
    learning: Learning = Learning()
    evaluation: Evaluation = Evaluation()
    stages: tuple[Stage, ...] = Field(min_length=1)

    _rules_file: Game | None = None

    @property
    def rules(self) -> Game:
        if is_rules_file(self.game) and not self._rules_file:
            raise needs_naming(self.game)
        return self._rules_file or line_game(self.game)

    def with_rules(self, game: Game) -> "Config":
        """A copy with the loaded `game` attached, if the config names a rules file.

        The default evaluation opponents need a game of lines, so they are replaced too.
        """
        if not game.runs_code or not is_rules_file(self.game):
            return self
        evaluation = self.evaluation
        if "opponents" not in evaluation.model_fields_set:
            evaluation = evaluation.model_copy(update={"opponents": _RULES_FILE_OPPONENTS})
        config = self.model_copy(update={"evaluation": evaluation})
        config._rules_file = game
        return config

    @property
    def network_spec(self) -> NetworkSpec:
        return self.network or (LineNetSpec() if self.rules.line_rules else PatternNetSpec())

    def variants_of(self, stage: int) -> list[Game]:
        """The game on each of the stage's `shapes`, repeated as often as that is to be played."""
        variants: list[Game] = []
        for shape, _, times in (x.partition("*") for x in self.stages[stage].shapes):
            variants += [on_board(self.rules, shape)] * int(times or 1)
        return variants or [self.rules]

    def variant_of_job(self, stage: int, games: range) -> Game:
        variants = self.variants_of(stage)
        return variants[games.start // self.job_games % len(variants)]

    @property
    def cores(self) -> int:
        """How many cores the run uses on this machine."""
        return min(self.workers, machine.core_count())

    def growth(self, games: int) -> int:
        """The factor by which `batch` and `buffer` have grown, once this many games are played.

        Late in training a larger batch learns as well as a small one (McCandlish et al., 2018). A
        run with many workers needs a large batch from the start, since a small one cannot be split
        among them. Its batch still doubles at `grow_after`, but after that it grows only when a run
        with few workers would have a larger one.
        """
        by_games = _doublings(games, self.learning.grow_after, every=4)
        by_workers = _doublings(self.workers, self.learning.grow_from_workers, every=2)
        return 1 << max(by_games, by_workers + min(by_games, 1))

    def learning_at(self, games: int) -> Learning:
        """The settings in force once this many games are played."""
        learning, growth = self.learning, self.growth(games)
        # Rounds do not grow with the workers, since many workers already play with older weights.
        round_games = learning.round_games << _doublings(games, learning.grow_after, every=4)
        sizes = {"batch": growth * learning.batch, "buffer": growth * learning.buffer}
        return learning.model_copy(update=sizes | {"round_games": round_games})

    @property
    def job_games(self) -> int:
        """Games in a job. Small jobs reach the learner sooner; large ones have less overhead."""
        usual = 16 if self.network_spec.uses_kernels_on("cpu") else 32
        return min(self.learning.job_games or usual, self.learning.round_games)

    def flat(self) -> dict[str, Any]:
        """Every setting, by the key that `--set` takes."""
        return _flatten(self.model_dump(mode="json"))

    @property
    def _players(self) -> list[str]:
        return [*self.evaluation.opponents, *(x for stage in self.stages for x in stage.players)]

    @property
    def code(self) -> set[str]:
        """The user's classes and programs that training with this config would run."""
        own_network = {self.network_spec.kind} if self.network_spec.is_custom else set()
        return own_network | {text for text in self._players if AgentSpec.parse(text).runs_code}

    @property
    def network_classes(self) -> set[str]:
        """The user's own network classes, whether they are trained or used by another player."""
        specs = list(map(AgentSpec.parse, self._players))
        named = {x.options["network"] for x in specs if x.is_network and "network" in x.options}
        return named | ({self.network_spec.kind} if self.network_spec.is_custom else set())

    @property
    def total_games(self) -> int:
        return sum(stage.games for stage in self.stages)
