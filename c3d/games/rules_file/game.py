"""A rules file as a `Game`."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, model_validator

from c3d.games.base import Appearance, CompiledRules, Engine, Game, Positions, Symmetries
from c3d.games.layout import STONES, Layout, Observation
from c3d.games.rules_file.definitions import BoardShape
from c3d.games.rules_file.engine import RulesEngine, RulesKernel, kernel_of
from c3d.games.rules_file.interpreter import Interpreter
from c3d.games.rules_file.source import RulesSource
from c3d.games.symmetry import Shape
from c3d.jit.hashing import zobrist_keys
from c3d.utils import limits
from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError
from c3d.utils.options import split_rules_spec
from c3d.utils.schema import whole

Cell = Annotated[int, whole(0, limits.CELLS - 1)]


Entry = Annotated[int, whole(-127, 127)]
Name = Annotated[str, Field(max_length=100)]


class Outline(BoardShape):
    """Everything that a network needs to know about a rules file's game, as plain data.

    Agent files store this in place of the rules, so that loading an agent never runs code.
    """

    digest: str  # a hash of the file's code
    constants: str | None = None  # a hash of the constants that it reads; not in agent format 2
    groups: tuple[tuple[Cell, ...], ...] | None = Field(max_length=limits.GROUPS)
    symmetries: tuple[tuple[Cell, ...], ...] = Field(max_length=limits.RULES_SYMMETRIES + 1)
    takes_empty_cells: bool  # the file has no `is_legal`, no `moves` and no buttons
    # The remaining fields were added in agent format 4. They describe the game's `Layout`, and then
    # its `Observation`.
    buttons: tuple[Name, ...] = Field(default=(), max_length=limits.BUTTONS)
    parts: Annotated[int, whole(1, limits.MOVE_PARTS)] = 1
    has_side: bool = False
    variables: tuple[tuple[Name, Entry], ...] = Field(default=(), max_length=limits.VARIABLES)
    swap_signs: bool = True
    kinds: tuple[Entry, Entry] = STONES
    variable_ranges: tuple[tuple[Entry, Entry], ...] = ()
    mirror: tuple[Cell, ...] | None = None

    @model_validator(mode="after")
    def _fits_the_board(self) -> Self:
        cells = math.prod(self.shape)
        for index, group in enumerate(self.groups or ()):
            if not group or max(group) >= cells or len(set(group)) < len(group):
                raise ValueError(f"groups[{index}] must hold different cells from 0 to {cells - 1}")
        orders = {f"symmetries[{index}]": x for index, x in enumerate(self.symmetries)}
        for name, order in (orders | {"mirror": self.mirror or range(cells)}).items():
            if sorted(order) != list(range(cells)):
                raise ValueError(f"{name} must hold each cell from 0 to {cells - 1} once")
        ranges = (self.kinds, *self.variable_ranges)
        if len(self.variable_ranges) != len(self.variables) or any(a > b for a, b in ranges):
            raise ValueError("each variable, and the cells, must have one range of values")
        if (self.variables or self.mirror) and not self.has_side:
            raise ValueError("variables and a mirror need the side to move")
        return self


_interpreter_of = functools.cache(Interpreter)


@dataclass(frozen=True, eq=False)
class RulesGame(Game):
    """The game of a rules file.

    If `source` is None, the game is known only from a stored outline, and cannot be played.
    """

    name: str
    outline: Outline = field(repr=False)
    source: RulesSource | None = field(default=None, repr=False)
    first_position: bytes = field(default=b"", repr=False)
    unused_cells: frozenset[int] = field(default=frozenset(), repr=False)
    # For a bundled example that has been rewritten, this loads the earlier version, on which stored
    # agents and runs may have been trained.
    load_earlier: Callable[[], Game] | None = field(default=None, repr=False)

    @property
    def shape(self) -> Shape:
        return self.outline.shape

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.cells, *(getattr(self.outline, name) for name in Layout._fields[1:]))

    @property
    def observation(self) -> Observation:
        return Observation(self.outline.kinds, self.outline.variable_ranges, self.outline.mirror)

    @property
    def entry_bits(self) -> int:
        return 8

    @property
    def kernel(self) -> RulesKernel:
        self.check_playable()
        return kernel_of(self.source, self.layout)

    @property
    def _python(self) -> Interpreter:
        self.check_playable()
        return _interpreter_of(self.source)

    def start(self) -> Array:
        self.check_playable()
        return np.frombuffer(self.first_position, np.int8).copy()

    def new_engine(self, size: int) -> Engine:
        return RulesEngine(self, self.kernel, size)

    def compiled_rules(self) -> CompiledRules:
        return self.kernel.new_rules()

    def legal(self, boards: Array) -> Array:
        return self.kernel.survey(boards).legal

    @property
    def takes_empty_cells(self) -> bool:
        return self.outline.takes_empty_cells

    def after(self, board: Array, action: int) -> tuple[Array, bool]:
        boards, moves_again = self.kernel.after(board[None], np.array([action]))
        return boards[0], bool(moves_again[0])

    def checked(self, given: ArrayLike) -> Array:
        boards, layout = super().checked(given), self.layout
        if (abs(layout.sides(boards)) != 1).any():
            raise C3DError(f"entry {layout.cells} of a position is the side to move: 1 or -1")
        return boards

    def positions(self, given: ArrayLike, first_number: int = 0) -> Positions:
        boards = self.checked(given).copy()
        for board in boards[self.layout.is_mid_move(boards)]:
            self._check_chosen_parts(board)
        legal, results = self.kernel.survey(boards)
        if (is_over := ~np.isnan(results)).any():
            number = first_number + is_over.argmax()
            raise C3DError(f"the game on board {number} is over; pass only unfinished games")
        return Positions(boards, legal)

    def _check_chosen_parts(self, board: Array) -> None:
        """Check a position in the middle of a move, by replaying the parts that it records."""
        again = board.copy()
        again[self.layout.chosen_start :] = 0
        for action in self.layout.chosen(board):
            if self.legal(again[None])[0, action]:
                again, _ = self.after(again, action)
        if (again != board).any():
            raise C3DError("the last entries of a position are not the first parts of a legal move")

    @cached_property
    def symmetries(self) -> Symmetries:
        cells = np.array(self.outline.symmetries or [range(self.cells)], np.int16)
        return Symmetries(self.layout.entry_orders(cells), self.layout.action_orders(cells))

    def fingerprints(self, boards: Array) -> Array:
        """The smallest hash of the position under any of the symmetries."""
        keys = zobrist_keys(self.position_size)[self.symmetries.entries]
        return np.asarray((boards @ keys.T).min(axis=1))

    @property
    def groups(self) -> Sequence[tuple[int, ...]]:
        return self.outline.groups or ()

    @cached_property
    def _digests(self) -> set[str]:
        return {self.outline.digest, *(self.source.digests if self.source else ())}

    def __eq__(self, other: object) -> bool:
        """Games are equal if their code is, and their constants too where both record them."""
        if not isinstance(other, RulesGame) or self.shape != other.shape:
            return False
        constants = {self.outline.constants, other.outline.constants} - {None}
        return len(constants) < 2 and not self._digests.isdisjoint(other._digests)

    def __hash__(self) -> int:
        return hash(self.shape)

    def __str__(self) -> str:
        return self.name

    @property
    def title(self) -> str:
        path, parameters = split_rules_spec(self.name)
        name = Path(path).stem.replace("_", " ").capitalize()
        return f"{name} ({parameters})" if parameters else name

    @property
    def description(self) -> str:
        return self._python.file.description or f"{self.title}: the rules of {self}."

    @property
    def appearance(self) -> Appearance:
        file, (lowest, highest) = self._python.file, self.outline.kinds
        if self.layout.swap_signs:  # a mark that nobody owns, such as a wall, has either sign
            implied = {-value: text for value, text in file.pieces.items() if abs(value) > 1}
        else:  # among counts, 1 is not X
            implied = {1: "1"} if lowest >= 0 and highest > 1 else {}
        return Appearance(implied | file.pieces, file.grid, self.unused_cells)

    def score(self, board: Array) -> tuple[float, float] | None:
        return self._python.score(board)

    def can_move(self, board: Array) -> bool:
        try:
            return bool(self._python.moves(board))
        except C3DError:  # the file need not cope with a position that play never reaches
            return True

    def version_for(self, stored: Game) -> Game | None:
        if self != stored and self.load_earlier:
            return self.load_earlier().version_for(stored)
        return super().version_for(stored)

    @property
    def runs_code(self) -> bool:
        return True

    @property
    def is_playable(self) -> bool:
        return self.source is not None

    @property
    def source_text(self) -> str | None:
        return self.source.text if self.source else None

    def as_stored(self) -> tuple[str, dict[str, Any]]:
        return Path(self.name).name, self.outline.model_dump(mode="json", exclude_defaults=True)
