"""`RunState`: everything that a run needs to resume, saved as one file with a checksum.

The file is in the safetensors format, with a JSON header, and is followed by its SHA-256. It holds
no state of any random generator, since each is seeded from the config's seed and the number of a
game or a step.
"""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import safetensors.numpy

from c3d.games.base import Game
from c3d.games.line_game import line_game
from c3d.games.specs import outlined_game
from c3d.nets.agent_file import read_metadata
from c3d.training.checkpoint import Checkpoint, Row
from c3d.training.config.keys import Config
from c3d.training.examples import VALIDATION_SIZE, History
from c3d.training.gatekeeper import EvaluationResult
from c3d.training.learner import LearnerState
from c3d.training.replay import Packed, ReplayBuffer
from c3d.training.runs.migration import FORMAT, migrate
from c3d.training.schedule import PendingJob, Progress, Schedule, schedule_of
from c3d.training.self_play import Games, Unfinished
from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError
from c3d.utils.files import replacing
from c3d.utils.run_layout import RunLayout

_DIGEST_BYTES = 32


class Damaged(Exception):
    """A saved state does not match its checksum."""


@dataclass(frozen=True)
class RunState:
    """A run at a point from which it can be resumed."""

    config: Config
    progress: Progress
    learner: LearnerState
    best: Checkpoint | None
    buffer: ReplayBuffer
    validation: ReplayBuffer
    unevaluated: tuple[Checkpoint, ...] = ()  # waiting for their evaluations
    # The name and a hash of the preset that the run began from; empty if it was another file, and
    # None if that is not known.
    preset: str | None = ""
    metrics: tuple[Row, ...] = ()  # a row for each evaluation
    axis: Literal["games", "step"] = "games"  # the horizontal axis of its curves
    digests: dict[str, str] = field(default_factory=dict)  # the SHA-256 of each dataset
    pending: tuple[PendingJob, ...] = ()  # oldest first
    # The examples of a stage's other `shapes`, by their games' specs.
    other_buffers: dict[str, ReplayBuffer] = field(default_factory=dict)
    rivals: tuple[Checkpoint, ...] = ()  # the latest, which the next one is rated against

    @classmethod
    def start(cls, config: Config, weights: dict[str, Array]) -> "RunState":
        buffer, validation = (
            ReplayBuffer.empty(config.rules, size)
            for size in (config.learning.buffer, VALIDATION_SIZE)
        )
        start = Checkpoint.at({"step": 0, "games": 0, "seconds": 0.0}, weights)
        return cls(
            config, Progress(), LearnerState(0, weights, {}), None, buffer, validation, (start,)
        )

    @property
    def schedule(self) -> Schedule:
        return schedule_of(self.config)

    @property
    def is_trained(self) -> bool:
        """Whether no game is left to play and no step to take. Evaluations may still be waiting."""
        has_work = self.pending or self.progress.steps_left
        return not has_work and self.schedule.next_stage(self.progress) is None

    @property
    def is_complete(self) -> bool:
        return self.is_trained and not self.unevaluated

    @property
    def place(self) -> Row:
        """The step, games and seconds so far, which are the first columns of metrics.csv."""
        games, seconds = self.progress.games, round(self.progress.seconds, 3)
        return {"step": self.learner.steps, "games": games, "seconds": seconds}

    def with_config(self, config: Config) -> "RunState":
        """This state under an edited config.

        If a setting that affects training has changed, the pending jobs are dropped with their
        unfinished games, since they were planned under the old settings.
        """
        unchanged = {key: getattr(self.config, key) for key in ("game", "device", "ray_address")}
        if config.model_copy(update=unchanged).flat() == self.config.flat():
            return replace(self, config=config)
        progress = replace(self.progress, started=self.progress.played)
        state = replace(self, config=config, progress=progress, pending=())
        if state.is_trained and self.progress.games > self.progress.evaluated_at:
            # The last dropped job would have triggered the final evaluation, so queue that here.
            last = Checkpoint.at(self.place, self.learner.weights)
            progress = state.schedule.after_round(progress, is_evaluated=True)
            return replace(state, progress=progress, unevaluated=(*self.unevaluated, last))
        return state

    @property
    def agent(self) -> Checkpoint:
        """The best checkpoint or, until one has been evaluated, the latest weights."""
        return self.best or Checkpoint.at(self.place, self.learner.weights)

    @property
    def agents_row(self) -> Row:
        """The metrics of its best checkpoint. Empty if there is none yet."""
        step = self.best and self.best.record["step"]
        return next((row for row in reversed(self.metrics) if row["step"] == step), {})

    def buffer_of(self, variant: Game) -> ReplayBuffer:
        """The replay buffer for one of a stage's boards, since a buffer holds one shape."""
        if variant == self.config.rules:
            return self.buffer
        return self.other_buffers.setdefault(str(variant), ReplayBuffer.empty(variant, 0))

    def after(self, result: EvaluationResult) -> "RunState":
        """The state once the oldest unevaluated checkpoint has got this result."""
        metrics = (*self.metrics, result.checkpoint.row | result.figures)
        return replace(
            self,
            best=result.best,
            rivals=result.rivals,
            metrics=metrics,
            unevaluated=self.unevaluated[1:],
        )

    def save(self, path: Path, previous: Path) -> None:
        """Write to `path`. Once the new file is complete, the old one is renamed to `previous`."""
        groups = {
            "weights": self.learner.weights,
            "optimiser": self.learner.optimiser,
            "best": self.best.weights if self.best else {},
            "buffer": self.buffer.packed._asdict(),
            "validation": self.validation.packed._asdict(),
        }
        groups |= {f"unevaluated.{i}": x.weights for i, x in enumerate(self.unevaluated)}
        groups |= {f"rivals.{i}": x.weights for i, x in enumerate(self.rivals)}
        groups |= {f"buffer.{spec}": x.packed._asdict() for spec, x in self.other_buffers.items()}
        groups |= _tensors_of(self.pending)
        tensors = {
            f"{group}/{name}": x for group, members in groups.items() for name, x in members.items()
        }
        header = {
            "format": FORMAT,
            "config": self.config.model_dump(mode="json"),
            "rules": self.config.rules.as_stored()[1],
            "progress": asdict(self.progress),
            "steps": self.learner.steps,
            "best": self.best and self.best.record,
            "unevaluated": [x.row for x in self.unevaluated],
            "rivals": [x.row for x in self.rivals],
            "preset": self.preset,
            "metrics": self.metrics,
            "axis": self.axis,
            "digests": self.digests,
            "other_buffers": list(self.other_buffers),
            "pending": [(x.stage, x.games.start, x.games.stop, x.hands_over) for x in self.pending],
        }
        data = safetensors.numpy.save(tensors, {"c3d": json.dumps(header)})
        with replacing(path, keep_as=previous) as scratch, scratch.open("wb") as file:
            file.write(data)
            file.write(hashlib.sha256(data).digest())

    @classmethod
    def load(cls, path: Path, named: Game | None = None) -> "RunState":
        """Read a saved state, and migrate it if it has an older format.

        `named` is the game that the user has named. Older formats did not store the examples' legal
        actions, so resuming from one needs the game's rules.
        """
        try:
            data = path.read_bytes()
        except OSError as error:
            raise C3DError(f"cannot read {path}: {error.strerror}") from None
        data, digest = data[:-_DIGEST_BYTES], data[-_DIGEST_BYTES:]
        if hashlib.sha256(data).digest() != digest:
            raise Damaged
        header = json.loads(read_metadata(data)["c3d"])
        if header["format"] > FORMAT:
            raise C3DError(f"{path} is in run format {header['format']}, newer than this c3d reads")
        tensors = safetensors.numpy.load(data)
        migrate(header, tensors, RunLayout(path.parent), named)

        def group(prefix: str) -> dict[str, Array]:
            members = (name for name in tensors if name.startswith(f"{prefix}/"))
            return {name.removeprefix(f"{prefix}/"): tensors[name] for name in members}

        def checkpoints(key: str) -> tuple[Checkpoint, ...]:
            return tuple(Checkpoint.at(x, group(f"{key}.{i}")) for i, x in enumerate(header[key]))

        config = Config.read(header["config"], str(path))
        config = config.with_rules(outlined_game(config.game, header["rules"]))
        fields: dict[str, Any] = {
            k: tuple(x) if isinstance(x, list) else x for k, x in header["progress"].items()
        }
        progress = Progress(**fields)
        capacity = config.learning_at(progress.games).buffer
        return cls(
            config,
            progress,
            LearnerState(header["steps"], group("weights"), group("optimiser")),
            header["best"] and Checkpoint(group("best"), header["best"]),
            ReplayBuffer(Packed(**group("buffer")), config.rules, capacity),
            ReplayBuffer(Packed(**group("validation")), config.rules, VALIDATION_SIZE),
            checkpoints("unevaluated"),
            header["preset"],
            tuple(header["metrics"]),
            header["axis"],
            header["digests"],
            tuple(_pending_jobs(header["pending"], group)),
            {
                spec: ReplayBuffer(Packed(**group(f"buffer.{spec}")), line_game(spec), capacity)
                for spec in header["other_buffers"]
            },
            checkpoints("rivals"),
        )


def _tensors_of(pending: Sequence[PendingJob]) -> dict[str, dict[str, Array]]:
    """The pending jobs' arrays. A job's weights are left out if the job before has the same."""
    groups = {}
    for index, job in enumerate(pending):
        if not index or job.weights is not pending[index - 1].weights:
            groups[f"pending.{index}.weights"] = job.weights
        if job.unfinished:
            groups[f"pending.{index}.games"] = job.unfinished.games._asdict()
            groups[f"pending.{index}.history"] = job.unfinished.history._asdict()
    return groups


def _pending_jobs(
    described: list[Any], group: Callable[[str], dict[str, Array]]
) -> Iterator[PendingJob]:
    weights: dict[str, Array] = {}
    for index, (stage, start, stop, hands_over) in enumerate(described):
        weights, unfinished = group(f"pending.{index}.weights") or weights, None
        if games := group(f"pending.{index}.games"):
            unfinished = Unfinished(Games(**games), History(**group(f"pending.{index}.history")))
        yield PendingJob(stage, range(start, stop), weights, unfinished, hands_over)
