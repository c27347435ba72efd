"""A network's architecture, as a config and an agent file state it."""

import re
from typing import Annotated, Any, Literal

from pydantic import Field, JsonValue, model_validator

from c3d.game.rules import Game
from c3d.support import limits
from c3d.support.errors import C3DError, unknown
from c3d.support.schema import Count, Lowered, Schema

_SIZES = {"mlp": (256, 2), "conv3d": (16, 1), "linenet": (32, 3)}  # default width and depth
OPTIONS = {  # each with the kinds of network that take it
    "activations": ("mlp",),
    "line_features": ("mlp",),
    "noise": ("mlp",),
    "wide": ("mlp", "conv3d"),
    "line_pooling": ("conv3d",),
    "parity": ("linenet",),
    "beneath": ("linenet",),
    "sparse": ("linenet",),
}
# A new network has these if it can. A file that does not name them is from before them.
ON_WHEN_NEW = ("wide", "line_pooling")

Activation = Annotated[Literal["relu", "tanh", "sigmoid"], Lowered]
# A file leaves such an option out while it is off, so that releases from before it can read it.
Switch = Annotated[bool, Field(exclude_if=lambda is_on: not is_on)]


class NetworkSpec(Schema):
    # mlp, conv3d, linenet, or your own class as "module.Class"
    kind: str = "linenet"
    # units in a layer, channels, or the length of each cell's and line's vector
    width: Count = Field(default=32, ge=1, le=limits.NETWORK_WIDTH)
    # hidden layers, residual blocks, or rounds of messages
    depth: Count = Field(default=3, ge=1, le=limits.NETWORK_DEPTH)
    # mlp: the function of each hidden layer; the last one repeats
    activations: tuple[Activation, ...] = Field(default=("relu",), min_length=1)
    # mlp: whether it is told the state of the lines, or only the stones
    line_features: bool = True
    # mlp and conv3d: whether the lines through each cell also reach its logit directly
    wide: Switch = False
    # mlp: a noise value for each cell, or a single one
    noise: Annotated[Literal["cells", "single"], Lowered] = "cells"
    # conv3d: whether each block also pools along the open lines
    line_pooling: Switch = False
    # linenet, under gravity: whether a cell is told who gets it if the other columns fill first
    parity: Switch = False
    # linenet, under gravity: whether a cell hears the one beneath it, besides the one above
    beneath: Switch = False
    # linenet, without gravity: whether it keeps vectors only for what is near the stones
    sparse: Switch = False
    # your own class: more keyword arguments for it
    options: dict[str, JsonValue] = Field(default_factory=dict)

    @property
    def is_custom(self) -> bool:
        return self.kind not in _SIZES

    def takes(self, option: str) -> bool:
        return self.kind in OPTIONS[option]

    def is_named_by(self, name: str) -> bool:
        """A class that was defined in a script may since have gained the script's name."""
        module, _, class_name = self.kind.rpartition(".")
        return name == self.kind or (module == "__main__" and name.endswith(f".{class_name}"))

    def completed(self, earlier: "NetworkSpec | None") -> "NetworkSpec":
        """Left unsaid, an option in `ON_WHEN_NEW` is as in the weights to go on from, or on."""
        unsaid = [
            key for key in ON_WHEN_NEW if self.takes(key) and key not in self.model_fields_set
        ]
        values = {key: self.line_features and getattr(earlier, key, True) for key in unsaid}
        return self.model_copy(update=values)

    def check_suits(self, game: Game) -> None:
        if (self.parity or self.beneath) and not game.gravity:
            raise C3DError(f"network.parity and beneath are for a game with gravity, unlike {game}")
        if self.sparse and game.gravity:
            raise C3DError(f"network.sparse is for a game without gravity, unlike {game}")

    @model_validator(mode="before")
    @classmethod
    def _size_by_kind(cls, given: Any) -> Any:
        if not isinstance(given, dict) or not isinstance(kind := given.get("kind"), str):
            return given
        if re.fullmatch(r"\w+([.:]\w+)+", kind):
            return given | {"kind": kind.replace(":", ".")}
        if (kind := kind.strip().lower()) not in _SIZES:
            raise unknown("network kind", kind, _SIZES)
        width, depth = _SIZES[kind]
        return {"width": width, "depth": depth} | given | {"kind": kind}

    @model_validator(mode="after")
    def _options_fit_kind(self) -> "NetworkSpec":
        for option, kinds in OPTIONS.items():
            is_default = getattr(self, option) == NetworkSpec.model_fields[option].default
            if not (is_default or self.takes(option)):
                takers = " and ".join(kinds)
                raise ValueError(f"{option} is an option of {takers}, not of {self.kind}")
        if self.wide and not self.line_features:
            raise ValueError("wide needs line_features")
        if self.options and not self.is_custom:
            raise ValueError(f"options are for your own class; {self.kind} takes none")
        return self
