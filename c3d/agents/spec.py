"""Reading an agent spec, such as `minimax:depth=4` or `runs/a:sims=64`. This loads no agent."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from c3d.agents.registry import (
    BUILT_IN,
    MILLISECONDS,
    SHIPPED_STRATEGY,
    THREADS,
    check_built_in_suits,
    shipped,
)
from c3d.games.base import Game
from c3d.utils import limits
from c3d.utils.errors import C3DError, unknown
from c3d.utils.files import bundled, decode
from c3d.utils.options import Reader, number, read_options, split_spec
from c3d.utils.run_layout import RunLayout

_HEAD_BYTES = 2048  # enough of a file's start to hold a strategy's header

_ANY_OPTIONS = {"temperature": number(0, 1000)}
_EXTERNAL_OPTIONS = {"timeout": number(0.1, 10**6)}
_PROTOCOLS = {"program": _EXTERNAL_OPTIONS, "gomocup": _EXTERNAL_OPTIONS | {"ms": MILLISECONDS}}
PLAY_OPTIONS: dict[str, Reader] = {
    "sims": number(0, limits.SIMULATIONS, whole=True),
    "ms": MILLISECONDS,
    "threads": THREADS,
    "c_scale": number(0, 100),
    "noise": number(0, 100),
}
_NETWORK_OPTIONS = PLAY_OPTIONS | {"network": str}
_SELF_OPTIONS = _NETWORK_OPTIONS | {"root_gain": number(0, 100)}


def _names_a_class(name: str) -> bool:
    """Whether the name looks like `module.Class`, and is not that of an existing file.

    The class's capital letter tells it from the name of a missing file, such as `train.pt`.
    """
    parts = name.split(".")
    is_dotted = len(parts) > 1 and all(part.isidentifier() for part in parts)
    return is_dotted and parts[-1].lstrip("_")[:1].isupper() and not os.path.exists(name)


def strategy_path(name: str) -> Path | None:
    """The path of the strategy file that `name` refers to, or None if it is not a strategy.

    Besides the shipped one, a file is a strategy if it ends in `.txt` or has a strategy's header.
    """
    if name.lower() == SHIPPED_STRATEGY:
        return bundled("models") / f"{SHIPPED_STRATEGY}.txt"
    path = Path(os.path.expanduser(name))
    if name in (*BUILT_IN, *shipped(), "self") or path.suffix == ".safetensors":
        return None
    if not os.path.isfile(path):
        return None
    with suppress(OSError), path.open("rb") as file:
        if path.suffix == ".txt" or re.search(r"(?im)^\s*game\s*:", decode(file.read(_HEAD_BYTES))):
            return path
    return None


@dataclass(frozen=True)
class AgentSpec:
    name: str
    options: dict[str, Any]
    kind: Literal["built-in", "network", "strategy", "class", "program"]

    @classmethod
    def parse(cls, spec: str) -> "AgentSpec":
        protocol, colon, rest = spec.strip().partition(":")
        if colon and (readers := _PROTOCOLS.get(protocol.lower())):
            # The command may itself hold colons, so split only at one that starts a known option.
            command, *options = re.split(rf":(?=(?:{'|'.join(readers)})=[^:]*$)", rest)
            name = f"{protocol.lower()}:{command.strip()}"
            return cls(name, read_options(name, "".join(options), readers), "program")
        # An existing path is taken whole, even if it holds a colon. A class's options start at the
        # first colon, since they may include a path that holds another.
        is_path, (name, _, text) = ":" in spec and os.path.exists(spec), spec.strip().partition(":")
        if not is_path and _names_a_class(name):  # its options stay text until it is built
            return cls(
                name, read_options(name, text, _ANY_OPTIONS | _EXTERNAL_OPTIONS, str), "class"
            )
        name, text = (spec, "") if is_path else split_spec(spec)
        if not name:
            raise C3DError("an agent's name cannot be empty")
        if name.lower() in (*BUILT_IN, *shipped(), "self"):
            name = name.lower()
        if strategy_path(name):
            return cls(
                name, read_options(name, text, {"ms": MILLISECONDS} | _ANY_OPTIONS), "strategy"
            )
        readers = _SELF_OPTIONS if name == "self" else BUILT_IN.get(name, _NETWORK_OPTIONS)
        given = read_options(name, text, readers | _ANY_OPTIONS)
        if given.get("sims") == 0 and "ms" in given:
            raise C3DError(f"{name}: sims=0 means no search, so it cannot go with ms")
        return cls(name, given, "built-in" if name in BUILT_IN else "network")

    def __str__(self) -> str:
        options = (
            f"{key}={value}".removesuffix(".0" if isinstance(value, float) else "")
            for key, value in self.options.items()
        )
        return f"{self.name}:{','.join(options)}".removesuffix(":")

    def with_defaults(self, **options: Any) -> "AgentSpec":
        """A copy of the spec with these options added, except those that it already has."""
        missing = {key: x for key, x in options.items() if key not in self.options}
        return replace(self, options=self.options | missing)

    @property
    def is_network(self) -> bool:
        return self.kind == "network"

    @property
    def searches(self) -> bool:
        has_budget = bool(self.options.get("sims") or "ms" in self.options)
        return has_budget and (self.is_network or self.name == "rollouts")

    @property
    def is_external(self) -> bool:
        return self.kind in ("class", "program")

    @property
    def runs_code(self) -> bool:
        """Whether loading it runs a class or a program.

        Such a spec may be loaded only if the user gave it, and never because a stored file names
        it.
        """
        return self.is_external or "network" in self.options

    def check_suits(self, game: Game) -> None:
        if self.kind == "built-in":
            check_built_in_suits(self.name, game)

    def path(self) -> Path:
        """The agent file of a shipped name, a run folder or a path."""
        path = shipped().get(self.name) or Path(os.path.expanduser(self.name))
        if os.path.isdir(path):
            if not (best := RunLayout(path).best).is_file():
                raise C3DError(f"{path} is not a run folder: it has no {best.name}")
            return best
        if path.suffix.lower() == ".py":
            raise C3DError(f"{self.name} is not an agent. For a rules file, use --game {self.name}")
        if os.path.isfile(path):
            return path
        if path.suffix or "/" in self.name or "\\" in self.name:
            raise C3DError(f"there is no agent file or run folder at {self.name}")
        raise unknown("agent", self.name, [*BUILT_IN, *shipped(), SHIPPED_STRATEGY])

    @property
    def own_options(self) -> dict[str, Any]:
        """The options to pass to the agent's constructor: all but `temperature` and `timeout`."""
        return {k: x for k, x in self.options.items() if k not in _ANY_OPTIONS | _EXTERNAL_OPTIONS}


def names_a_person(name: str) -> bool:
    """Whether a player's name in a game record, such as `Alice`, is a person's and not an agent's.

    The file system is checked only for a name with no path in it; `check_is_local` says why.
    """
    if re.search(r"[:/\\]|\.safetensors$", name):
        return False
    is_ours = name.lower() in (*BUILT_IN, *shipped(), SHIPPED_STRATEGY)
    return name.lower() == "human" or not (is_ours or os.path.exists(name) or _names_a_class(name))


def check_is_local(name: str) -> None:
    r"""Refuse a name from a stored file if it is a network path.

    On Windows, even checking whether `\\host\x` exists contacts that host.
    """
    if re.search(r"^\s*[/\\][/\\?]", name):
        raise C3DError("a record may not name a file on another machine")
