"""Everything that a run needs to go on, as one file with a checksum.

No random state is among it: each round's randomness derives from the seed and the round's number.
"""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from c3d.nets.agent_file import read_metadata
from c3d.support.errors import C3DError
from c3d.support.files import replacing
from training.config import Config
from training.examples import Examples
from training.schedule import Progress

FORMAT = 1
_DIGEST_BYTES = 32


class Damaged(Exception):
    pass


@dataclass
class Best:
    """The checkpoint that has beaten, or equalled, the best before it."""

    weights: dict[str, Tensor]
    record: dict[str, Any]  # its step, games and scores


@dataclass(frozen=True)
class State:
    config: Config
    progress: Progress
    steps: int
    weights: dict[str, Tensor]
    optimiser: dict[str, Tensor]
    best: Best | None
    buffer: Examples
    validation: Examples

    def save(self, path: Path, previous: Path) -> None:
        """Write to `path`. What was there becomes `previous`, once the new file is whole."""
        groups = {
            "weights": self.weights,
            "optimiser": self.optimiser,
            "best": self.best.weights if self.best else {},
            "buffer": self.buffer._asdict(),
            "validation": self.validation._asdict(),
        }
        tensors = {
            f"{group}/{name}": torch.as_tensor(x)
            for group, members in groups.items()
            for name, x in members.items()
        }
        header = {
            "format": FORMAT,
            "config": self.config.model_dump(mode="json"),
            "progress": asdict(self.progress),
            "steps": self.steps,
            "best": self.best and self.best.record,
        }
        data = safetensors.torch.save(tensors, {"c3d": json.dumps(header)})
        with replacing(path, keep_as=previous) as scratch, scratch.open("wb") as file:
            file.write(data)
            file.write(hashlib.sha256(data).digest())

    @classmethod
    def load(cls, path: Path) -> "State":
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
        tensors = safetensors.torch.load(data)

        def group(prefix: str) -> dict[str, Tensor]:
            members = (name for name in tensors if name.startswith(f"{prefix}/"))
            return {name.removeprefix(f"{prefix}/"): tensors[name] for name in members}

        def examples(prefix: str) -> Examples:
            return Examples(**{name: x.numpy() for name, x in group(prefix).items()})

        return cls(
            Config.read(header["config"], str(path)),
            Progress(**header["progress"]),
            header["steps"],
            group("weights"),
            group("optimiser"),
            header["best"] and Best(group("best"), header["best"]),
            examples("buffer"),
            examples("validation"),
        )
