"""A network's architecture, as a config and an agent file state it. Each kind has its own class.

`docs/config.md` says what each option means.
"""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, JsonValue, SerializeAsAny, model_validator

from c3d.games.base import Game
from c3d.utils import limits
from c3d.utils.errors import C3DError, unknown
from c3d.utils.schema import Lowered, Schema, plain_keys, whole

Width = Annotated[int, whole(1, limits.NETWORK_WIDTH)]
Depth = Annotated[int, whole(1, limits.NETWORK_DEPTH)]
Activation = Annotated[Literal["relu", "tanh", "sigmoid"], Lowered]
SIZES = {"width", "depth", "idle_layers"}  # the options in which a trained network can grow


class NetworkSpec(Schema):
    kind: str
    width: Width = 32
    depth: Depth = 3

    @property
    def is_custom(self) -> bool:
        return isinstance(self, OwnSpec)

    def uses_kernels_on(self, device: str) -> bool:
        """Whether this network runs as kernels on that device, and not as a torch module."""
        return isinstance(self, LineNetSpec | PatternNetSpec) and device == "cpu"

    def is_named_by(self, name: str) -> bool:
        """Whether `name` names this class. One from a script was stored as `__main__.Class`."""
        module, _, class_name = self.kind.rpartition(".")
        return name == self.kind or (module == "__main__" and name.endswith(f".{class_name}"))

    def going_on_from(self, earlier: "NetworkSpec | None") -> Self:
        """This spec, with each option that it leaves out taken from the earlier network's."""
        if earlier is None or earlier.kind != self.kind:
            return self
        unsaid = type(self).model_fields.keys() - self.model_fields_set
        return self.model_copy(update={key: getattr(earlier, key) for key in unsaid})

    def check_suits(self, game: Game) -> None:
        """Refuse a game that this network cannot play."""


class MLPSpec(NetworkSpec):
    kind: str = "mlp"
    width: Width = 256
    depth: Depth = 2
    activations: tuple[Activation, ...] = Field(default=("relu",), min_length=1)
    line_features: bool = True
    wide: bool = Field(default_factory=lambda others: others.get("line_features", True))
    noise: Annotated[Literal["cells", "single"], Lowered] = "cells"

    @model_validator(mode="after")
    def _wide_has_lines(self) -> Self:
        if self.wide and not self.line_features:
            raise ValueError("wide needs line_features")
        return self


class Conv3DSpec(NetworkSpec):
    kind: str = "conv3d"
    width: Width = 16
    depth: Depth = 1
    wide: bool = True
    line_pooling: bool = True


def _usual_idle_layers(others: dict[str, Any]) -> int:
    """The first half of the layers. In later ones, messages from idle lines add almost nothing."""
    can_have_them = others.get("sparse") and others.get("version") == 2
    return others.get("depth", 0) // 2 if can_have_them else 0


class LineNetSpec(NetworkSpec):
    kind: str = "linenet"
    version: Annotated[int, whole(1, 2)] = 2
    parity: bool = False
    beneath: bool = False
    sparse: bool = False
    clipped: bool = Field(default_factory=lambda others: others.get("sparse", False))
    idle_layers: Annotated[int, whole(0, limits.NETWORK_DEPTH)] = Field(
        default_factory=_usual_idle_layers
    )

    def check_suits(self, game: Game) -> None:
        game.require_lines("linenet", "patternnet, as the preset zero does")
        if (self.parity or self.beneath) and not game.gravity:
            raise C3DError(f"network.parity and beneath are for a game with gravity, unlike {game}")
        if self.sparse and game.gravity:
            raise C3DError(f"network.sparse is for a game without gravity, unlike {game}")
        if self.idle_layers and not (self.sparse and self.version == 2):
            raise C3DError("network.idle_layers is for a sparse linenet of version 2")
        if self.idle_layers > self.depth:
            raise C3DError(f"network.idle_layers must be at most the depth, which is {self.depth}")


class PatternNetSpec(NetworkSpec):
    kind: str = "patternnet"
    depth: Depth = 4


class OwnSpec(NetworkSpec):
    """The user's class. Its `kind` is `module.Class`."""

    options: dict[str, JsonValue] = Field(default_factory=dict)


_KINDS: dict[str, type[NetworkSpec]] = {
    "mlp": MLPSpec,
    "conv3d": Conv3DSpec,
    "linenet": LineNetSpec,
    "patternnet": PatternNetSpec,
}
# With these values an option asks for nothing, so any kind lets it pass. That allows a sweep of
# `kind`, and a config that lists every option.
_ASKS_NOTHING = {"activations": ["relu"], "line_features": True, "noise": "cells", "options": {}}


def _of_its_kind(given: Any) -> Any:
    if not isinstance(given, dict):
        return given
    table = plain_keys(given)
    kind = str(table.get("kind", "linenet")).strip()
    if re.fullmatch(r"\w+([.:]\w+)+", kind):
        kind = kind.replace(":", ".")
    elif (kind := kind.lower()) not in _KINDS:
        raise unknown("network kind", kind, _KINDS)
    own_class, all_kinds = _KINDS.get(kind, OwnSpec), _KINDS | {"your own class": OwnSpec}
    for key in [key for key in table if key not in own_class.model_fields]:
        takers = " and ".join(name for name, x in all_kinds.items() if key in x.model_fields)
        if takers and table.pop(key) != _ASKS_NOTHING.get(key, False):
            raise C3DError(f"{key} is an option of {takers}, not of {kind}")
    return own_class.model_validate(table | {"kind": kind})


AnySpec = Annotated[SerializeAsAny[NetworkSpec], BeforeValidator(_of_its_kind)]


def upgraded(stored: Any) -> Any:
    """A spec as an agent file or a run's state holds it. An option left out did not yet exist."""
    if not isinstance(stored, dict):
        return stored
    as_before: dict[str, Any] = dict.fromkeys(("wide", "line_pooling", "clipped"), False)
    if stored.get("kind") == "linenet":
        as_before |= {"version": 1, "idle_layers": 0}
    return as_before | stored
