"""The agent file: a network's weights as safetensors, with its rules and history as JSON."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import safetensors
import safetensors.numpy
from pydantic import BeforeValidator, JsonValue

from c3d.games.base import Game
from c3d.games.specs import outlined_game
from c3d.nets.spec import AnySpec, NetworkSpec, upgraded
from c3d.utils import limits
from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError, error_prefix
from c3d.utils.files import write_bytes
from c3d.utils.schema import Schema

FORMAT = 4  # but a line game's file is written as format 1, since it needs nothing newer


class _Header(Schema):
    format: int
    game: str
    network: Annotated[AnySpec, BeforeValidator(upgraded)]
    training: dict[str, JsonValue]
    rules: dict[str, JsonValue] | None = None  # the outline of a rules file


@dataclass(frozen=True)
class AgentFile:
    game: Game
    spec: NetworkSpec
    weights: dict[str, Array]
    training: dict[str, Any]  # how it was trained

    def save(self, path: Path) -> None:
        name, outline = self.game.as_stored()
        header = _Header(
            format=FORMAT if outline else 1,
            game=name,
            network=self.spec,
            training=self.training,
            rules=outline,
        )
        described = header.model_dump_json(exclude=None if outline else {"rules"})
        write_bytes(path, safetensors.numpy.save(self.weights, {"c3d": described}))

    def check_shapes(self, shapes: Mapping[str, tuple[int, ...]]) -> None:
        if shapes != {name: x.shape for name, x in self.weights.items()}:
            raise self.misfit()

    def misfit(self) -> C3DError:
        return C3DError(f"its weights do not fit a {self.spec.kind} of the size that it states")


def read_metadata(data: bytes) -> dict[str, str]:
    """The strings in the header of sound safetensors data."""
    header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
    return header.get("__metadata__") or {}


def _read_safetensors(path: Path) -> tuple[dict[str, str], dict[str, Array]]:
    try:
        if path.stat().st_size > limits.AGENT_FILE_BYTES:
            raise C3DError(f"{path} is over the limit of {limits.AGENT_FILE_BYTES >> 20} MB")
        data = path.read_bytes()  # in one go, since a running trainer may replace the file
    except OSError as error:
        raise C3DError(f"cannot read {path}: {error.strerror}") from None
    if data[8:9] != b"{":
        raise C3DError(f"{path} is not a c3d agent file: it is not in the safetensors format")
    try:
        weights = safetensors.numpy.load(data)
    except (safetensors.SafetensorError, KeyError, TypeError) as error:
        raise C3DError(f"{path} is truncated or damaged ({error})") from None
    return read_metadata(data), weights


def read_agent_file(path: Path) -> AgentFile:
    """Read and check a file. This runs nothing from it, and imports nothing that it names."""
    metadata, weights = _read_safetensors(path)
    if "c3d" not in metadata:
        raise C3DError(f"{path} is not a c3d agent file: it holds some other program's tensors")
    try:
        given = json.loads(metadata["c3d"])
        newer = given["format"] > FORMAT
    except (ValueError, KeyError, TypeError, RecursionError):
        raise C3DError(f"{path} is damaged: its description cannot be read") from None
    if newer:
        raise C3DError(
            f"{path} is in agent format {given['format']}, newer than this version of c3d "
            f"reads ({FORMAT}): upgrade c3d"
        )
    header = _Header.read(given, str(path))
    if not all(np.isfinite(x).all() for x in weights.values()):
        raise C3DError(f"{path} is damaged: some weights are not finite numbers")
    with error_prefix(path):
        return AgentFile(
            outlined_game(header.game, header.rules), header.network, weights, header.training
        )
