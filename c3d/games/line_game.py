"""What a game is, the presets, and game specs such as `qubic:size=5`."""

import math
import os
import re
from dataclasses import asdict, dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from c3d.utils import arguments, limits
from c3d.utils.arguments import InvalidValue
from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError, unknown, warn_once
from c3d.utils.options import number, read_options, split_spec, switch


@dataclass(frozen=True)
class Game:
    """A board, a line length and a way to win.

    Cell `x + nx * (y + ny * z)` is at (x, y, z). Under gravity, stones fall toward the highest z.
    """

    shape: tuple[int, int, int] = (4, 4, 4)
    connect: int = 4
    win: str = "points"  # most lines once the board is full, or "first" to make one
    gravity: bool = False
    wrap: bool = False
    # The preset that it was named by. That is only for showing it: games are equal by their rules.
    _preset: str | None = field(default=None, compare=False, repr=False, kw_only=True)

    has_lines: ClassVar[bool] = True  # a rules file is a game too, and has none

    def __post_init__(self) -> None:
        sizes = arguments.array("shape", self.shape)
        if sizes.shape != (3,) or sizes.dtype.kind not in "iu" or sizes.min() < 1:
            raise C3DError(f"a board needs three sizes of 1 or more, not {self.shape}")
        object.__setattr__(self, "shape", tuple(sizes.tolist()))  # a list would not hash
        object.__setattr__(self, "connect", arguments.whole("connect", self.connect, 0))
        for name in ("gravity", "wrap"):
            given = getattr(self, name)
            if not isinstance(given, int | np.bool) or given not in (0, 1):
                raise arguments.wrong(name, "True or False", given)
            object.__setattr__(self, name, bool(given))
        if self.cells > limits.CELLS:
            raise C3DError(f"a board of {self.cells:,} cells is over the limit of {limits.CELLS}")
        if not 2 <= self.connect <= max(self.shape):
            raise C3DError(
                f"connect must be from 2 to the board's longest side ({max(self.shape)}), "
                f"not {self.connect}"
            )
        if arguments.text("win", self.win) not in ("points", "first"):
            raise unknown("way to win", self.win, ("points", "first"))

    @property
    def cells(self) -> int:
        return math.prod(self.shape)

    @property
    def first_line_wins(self) -> bool:
        return self.win == "first"

    @property
    def counts_points(self) -> bool:
        """Whether a result is a margin, and not just a win, a draw or a loss."""
        return self.win == "points"

    @property
    def drop(self) -> int:
        """What to add to a cell's number for the cell that it rests on; 0 without gravity."""
        return self.shape[0] * self.shape[1] if self.gravity else 0

    @property
    def columns(self) -> int:
        """The most legal moves there can be. Without gravity, each cell is a column of its own."""
        return self.drop or self.cells

    def is_like(self, other: "Game") -> bool:
        """Whether the two differ only in their boards, so that one line network can play both."""
        return (self.connect, self.win, self.gravity) == (other.connect, other.win, other.gravity)

    def first_board(self) -> Array:
        return np.zeros(self.cells, np.int8)

    def as_stored(self) -> tuple[str, dict[str, Any] | None]:
        """The arguments of `outlined_game`."""
        return str(self), None

    def check_playable(self) -> None:
        """Refuse a game whose rules are not at hand."""

    def check_has_lines(self, user: str, instead: str = "") -> None:
        if not self.has_lines:
            advice = f"; use {instead}" if instead else ""
            raise C3DError(f"{user} needs a game of lines, but {self} is a rules file{advice}")

    @property
    def title(self) -> str:
        """Its name for people."""
        preset, _, changes = str(self).partition(":")
        return _TITLES[preset] + f" ({changes})" * bool(changes)

    @property
    def settings(self) -> dict[str, Any]:
        """All that makes it this game, by the keys of a spec."""
        return {key: value for key, value in asdict(self).items() if key != "_preset"}

    def __str__(self) -> str:
        """Its spec: as changes to the preset that it was named by, or else to the nearest."""
        changes = {name: self._changes_from(preset) for name, preset in PRESETS.items()}
        nearest = min(changes, key=lambda name: len(changes[name]))
        name = self._preset if self._preset and changes[nearest] else nearest
        return f"{name}:{','.join(changes[name])}".removesuffix(":")

    def _changes_from(self, other: "Game") -> list[str]:
        changes = {key: x for key, x in self.settings.items() if x != getattr(other, key)}
        if "shape" in changes and self.shape == (self.connect,) * 3:
            changes = {"size": self.connect} | changes
            changes = {key: changes[key] for key in changes if key not in ("shape", "connect")}
        elif "shape" in changes:
            sizes, thin_axis = list(self.shape), 1 if self.gravity else 2
            if sizes[thin_axis] == 1:  # as `load_game` reads two sizes
                del sizes[thin_axis]
            changes["shape"] = "x".join(map(str, sizes))
        return [f"{key}={value}".lower() for key, value in changes.items()]


PRESETS = {
    "connect3d": Game(),
    "qubic": Game(win="first"),
    "score-four": Game(win="first", gravity=True),
    "tictactoe": Game((3, 3, 1), 3, "first"),
    "connect4": Game((7, 1, 6), 4, "first", gravity=True),
    "gomoku": Game((15, 15, 1), 5, "first"),
}
_TITLES = {
    "connect3d": "Connect3D",
    "qubic": "Qubic",
    "score-four": "Score Four",
    "tictactoe": "Tic-tac-toe",
    "connect4": "Connect Four",
    "gomoku": "Gomoku",
}


def _read_shape(text: str) -> tuple[int, ...]:
    sizes = re.split(r"[x×*]", text.lower().replace(" ", ""))
    if len(sizes) not in (2, 3) or not all(re.fullmatch(r"\d{1,9}", size) for size in sizes):
        raise InvalidValue("two or three sizes, as in 8x8 or 4x4x5")
    return tuple(map(int, sizes))


_OPTIONS = {
    "size": number(2, limits.CELLS, whole=True),
    "shape": _read_shape,
    "connect": number(2, limits.CELLS, whole=True),
    "win": str.lower,
    "gravity": switch,
    "wrap": switch,
}


def is_rules_file(spec: str) -> bool:
    return spec.strip().lower().endswith(".py")


def load_game(spec: str | os.PathLike[str] | Game) -> Game:
    """The game that `PRESET[:key=value,...]` names, or that of a rules file, which this runs."""
    if isinstance(spec, Game):
        return spec
    if is_rules_file(text := arguments.path("a game", spec)):
        from c3d.games.rules_file.loading import load_rules_file

        return load_rules_file(text.strip())
    return line_game(text)


def stored_game(spec: str, named: Game | None) -> Game:
    """The game that a file speaks of. If that is a rules file, the user must have `named` one."""
    if not is_rules_file(spec):
        return line_game(spec)
    if named is None:
        raise needs_naming(spec)
    if named.has_lines:
        raise C3DError(f"its game is the rules file {spec}, not {named}")
    return named


def outlined_game(name: str, outline: dict[str, Any] | None) -> Game:
    """The game of an agent file or a run. Of a rules file they hold only an outline."""
    if outline is None:
        return line_game(name)
    from c3d.games.rules_file.game import Outline, RulesGame

    return RulesGame.outlined(name, Outline.read(outline, "rules"))


def needs_naming(name: str) -> C3DError:
    return C3DError(f"the rules file {name} runs only if you name it: add --game {name}")


def line_game(spec: str) -> Game:
    """`load_game`, for text that may come from anyone."""
    name, text = split_spec(spec)
    if name.lower() not in PRESETS:
        raise unknown("game", name, [*PRESETS, "FILE.py"])
    options = read_options(name, text, _OPTIONS)
    preset = PRESETS[name.lower()]
    if size := options.pop("size", None):
        if "shape" in options:
            raise C3DError(f"{name}: give size or shape, not both")
        options = {"shape": (size,) * 3, "connect": size} | options
        if min(preset.shape) == 1:
            warn_once(
                f"{name}:size={size} is a cube, with lines of {options['connect']}. "
                f"For a flat board, use {name}:shape={size}x{size}."
            )
    if len(options.get("shape", ())) == 2:  # a flat board, which under gravity stands upright
        across, down = options["shape"]
        is_upright = options.get("gravity", preset.gravity)
        options["shape"] = (across, 1, down) if is_upright else (across, down, 1)
    return replace(preset, **options, _preset=name.lower())
