"""Line games as a `Game`: the presets, and the parsing of specs such as `qubic:size=5`."""

import functools
import re
from dataclasses import asdict, dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from c3d.games.base import CompiledRules, Engine, Game, Positions, Symmetries
from c3d.games.line_engine import CompiledLines, LineEngine
from c3d.games.lines import (
    LineRules,
    LineTable,
    keeps_lines,
    legal_cells,
    line_counts,
    line_symmetries,
    line_table,
)
from c3d.games.symmetry import Shape, coordinates, mirror
from c3d.jit.compiler import kernel
from c3d.jit.hashing import zobrist_keys
from c3d.utils import limits
from c3d.utils.arguments import InvalidValue
from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError, error_prefix, unknown, warn_once
from c3d.utils.options import number, read_options, split_spec, switch


@dataclass(frozen=True)
class LineGame(Game):
    rules: LineRules
    # The preset that the user named. It only affects how the game is shown, since two games are
    # equal if their rules are.
    preset: str | None = field(default=None, compare=False, repr=False)

    @property
    def shape(self) -> Shape:
        return self.rules.shape

    @property
    def line_rules(self) -> LineRules:
        return self.rules

    def score(self, board: Array) -> tuple[float, float] | None:
        if not self.counts_points:
            return None
        own, other = (int((x == self.rules.connect).sum()) for x in line_counts(self.rules, board))
        return own, other

    def with_shape(self, shape: Shape) -> "LineGame":
        return replace(self, rules=replace(self.rules, shape=shape))

    def start(self) -> Array:
        return np.zeros(self.cells, np.int8)

    def new_engine(self, size: int) -> Engine:
        return LineEngine(self.rules, size)

    def compiled_rules(self) -> CompiledRules:
        return CompiledLines(line_table(self.rules), zobrist_keys(self.cells))

    def legal(self, boards: Array) -> Array:
        return legal_cells(self.rules, boards)

    def after(self, board: Array, action: int) -> tuple[Array, bool]:
        return np.where(np.arange(self.cells) == action, np.int8(-1), -board), False

    def checked(self, given: ArrayLike) -> Array:
        """Also refuse boards with a floating stone, or with lines that no game could end with."""
        boards, drop = super().checked(given), self.rules.drop
        if drop:
            floating = ((boards[:, :-drop] != 0) & (boards[:, drop:] == 0)).any(axis=0)
            if floating.any():
                place = ",".join(map(str, coordinates(self.shape)[floating.argmax()] + 1))
                raise C3DError(f"the stone at {place} floats, but {self} has gravity")
        if self.first_line_wins:
            self._check_one_winning_move(boards)
        return boards

    def _check_one_winning_move(self, boards: Array) -> None:
        own, other = (counts == self.rules.connect for counts in line_counts(self.rules, boards))
        impossible = f"that position is impossible: {self} ends at the first line, but"
        if (own.any(axis=1) & other.any(axis=1)).any():
            raise C3DError(f"{impossible} both sides have one")
        complete = own | other
        for lines in complete[complete.sum(axis=1) > 1]:
            if np.bincount(line_table(self.rules).lines[lines].ravel()).max() < lines.sum():
                raise C3DError(f"{impossible} no one move made all of its lines")

    def positions(self, given: ArrayLike, first_number: int = 0) -> Positions:
        # A user's program may call this at every move, so one kernel checks well-formed arrays.
        boards = given
        is_plain = (
            isinstance(boards, np.ndarray) and boards.dtype == np.int8 and boards.flags.carray
        )
        if not (is_plain and np.shape(boards)[1:] == (self.cells,)):
            boards = self.checked(given).copy()  # kernels are compiled for writable arrays
        assert isinstance(boards, np.ndarray)
        if (faulty := _first_with_no_move(line_table(self.rules), boards)) >= 0:
            name = f"board {first_number + faulty}"
            with error_prefix(name):
                self.checked(boards[faulty, None])
            cause = "is full" if boards[faulty].all() else "has a complete line"
            raise C3DError(f"{name} {cause}, so its game is over; pass only unfinished games")
        return Positions(boards, self.legal(boards))

    @property
    def symmetries(self) -> Symmetries:
        return Symmetries(line_symmetries(self.rules), line_symmetries(self.rules))

    def fingerprints(self, boards: Array) -> Array:
        """Hash how many lines have each pair of stone counts, which no symmetry changes."""
        codes = np.random.default_rng(0).integers(2**48, size=(self.rules.connect + 1,) * 2)
        return np.asarray(codes[line_counts(self.rules, boards)].sum(axis=1))

    @property
    def groups(self) -> list[tuple[int, ...]]:
        return list(map(tuple, line_table(self.rules).lines.tolist()))

    @property
    def flips(self) -> dict[str, Array]:
        return _flips(self.rules)

    @property
    def title(self) -> str:
        preset, _, changes = str(self).partition(":")
        return _TITLES[preset] + f" ({changes})" * bool(changes)

    @property
    def description(self) -> str:
        goal = "the first line" if self.first_line_wins else "the most lines"
        ways = "across the layers and diagonally too" if min(self.shape) > 1 else "diagonally too"
        return f"{self.title}: {goal} of {self.rules.connect} wins, {ways}."

    def __str__(self) -> str:
        """The game's spec: the name of a preset, and the options that differ from that preset.

        A game that equals a preset takes its name. Any other is written relative to the preset that
        the user named, or else to the preset that needs the fewest options.
        """
        changes = {name: _changes(self.rules, preset.rules) for name, preset in PRESETS.items()}
        nearest = min(changes, key=lambda name: len(changes[name]))
        name = self.preset if self.preset and changes[nearest] else nearest
        return f"{name}:{','.join(changes[name])}".removesuffix(":")


@kernel
def _first_with_no_move(table: LineTable, boards: Array) -> int:
    """The index of the first board that is finished or invalid, or -1 if there is none."""
    connect, drop = table.lines.shape[1], table.drop
    for b in range(len(boards)):
        board, empties, faults = boards[b], 0, 0
        for cell in range(len(board)):
            empties += board[cell] == 0
            faults += (board[cell] > 1) | (board[cell] < -1)
        for cell in range(len(board) - drop if drop else 0):
            faults += (board[cell] != 0) & (board[cell + drop] == 0)
        for line in range(len(table.lines) if table.first_line_wins else 0):
            balance = 0
            for k in range(connect):
                balance += board[table.lines[line, k]]
            faults += abs(balance) == connect
        if faults or not empties:
            return b
    return -1


@functools.cache
def _flips(rules: LineRules) -> dict[str, Array]:
    mirrors = {
        name: mirror(rules.shape, axis)
        for axis, name in enumerate("xyz")
        if rules.shape[axis] > 1 and keeps_lines(rules, mirror(rules.shape, axis))
    }
    if len(mirrors) == 3:
        mirrors["x, y and z"] = np.arange(rules.cells)[::-1]
    return mirrors


def _changes(rules: LineRules, preset: LineRules) -> list[str]:
    """The options of a spec that turn the preset into these rules."""
    changes = {key: x for key, x in asdict(rules).items() if x != getattr(preset, key)}
    if "shape" in changes and rules.shape == (rules.connect,) * 3:
        changes = {"size": rules.connect} | changes
        changes = {key: changes[key] for key in changes if key not in ("shape", "connect")}
    elif "shape" in changes:
        sizes, thin_axis = list(rules.shape), 1 if rules.gravity else 2
        if sizes[thin_axis] == 1:  # write a flat board with two sizes, as `line_game` reads it
            del sizes[thin_axis]
        changes["shape"] = "x".join(map(str, sizes))
    return [f"{key}={value}".lower() for key, value in changes.items()]


PRESETS = {
    "connect3d": LineGame(LineRules()),
    "qubic": LineGame(LineRules(win="first")),
    "score-four": LineGame(LineRules(win="first", gravity=True)),
    "tictactoe": LineGame(LineRules((3, 3, 1), 3, "first")),
    "connect4": LineGame(LineRules((7, 1, 6), 4, "first", gravity=True)),
    "gomoku": LineGame(LineRules((15, 15, 1), 5, "first")),
}
DEFAULT_GAME = PRESETS["connect3d"]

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


def line_game(spec: str) -> LineGame:
    """The line game that a spec names. Unlike `load_game`, it is safe for untrusted text."""
    name, text = split_spec(spec)
    if name.lower() not in PRESETS:
        raise unknown("game", name, [*PRESETS, "FILE.py"])
    options = read_options(name, text, _OPTIONS)
    preset = PRESETS[name.lower()].rules
    if size := options.pop("size", None):
        if "shape" in options:
            raise C3DError(f"{name}: give size or shape, not both")
        options = {"shape": (size,) * 3, "connect": size} | options
        if min(preset.shape) == 1:
            warn_once(
                f"{name}:size={size} is a cube, with lines of {options['connect']}. "
                f"For a flat board, use {name}:shape={size}x{size}."
            )
    if "shape" in options:
        options["shape"] = _in_space(options["shape"], options.get("gravity", preset.gravity))
    return LineGame(replace(preset, **options), name.lower())


def on_board(game: Game, shape: str) -> LineGame:
    """The same line game on a board of another shape, which is written as in a spec: `20x20`."""
    rules, sizes = game.require_lines("this"), read_options(shape, f"shape={shape}", _OPTIONS)
    return LineGame(rules).with_shape(_in_space(sizes["shape"], rules.gravity))


def _in_space(sizes: tuple[int, ...], is_upright: bool) -> Shape:
    """Two sizes are a flat board, which under gravity stands upright."""
    if len(sizes) == 3:
        return sizes[0], sizes[1], sizes[2]
    return (sizes[0], 1, sizes[1]) if is_upright else (sizes[0], sizes[1], 1)
