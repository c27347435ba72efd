"""A rules file as a `Game`, with its own answer to each question that is asked of any game."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, model_validator

from c3d.games.line_game import Game, needs_naming
from c3d.games.lines import LineTable, groups_of, legal_cells, line_table
from c3d.games.rules_file.engine import Engine, engine_of
from c3d.games.rules_file.source import RulesSource
from c3d.games.state import after_move
from c3d.games.symmetry import fingerprints, flips, symmetries
from c3d.games.validation import checked_boards, unfinished_boards
from c3d.jit.hashing import zobrist_keys
from c3d.utils import limits
from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError
from c3d.utils.schema import Schema, whole

Cell = Annotated[int, whole(0, limits.CELLS - 1)]
Size = Annotated[int, whole(1, limits.CELLS)]


class Outline(Schema):
    """All that a network needs to know of the game. Agent files hold it, since it runs no code."""

    digest: str  # of the file's code...
    constants: str | None = None  # ...and of the values that it reads; not in agent format 2
    shape: tuple[Size, Size, Size]
    groups: tuple[tuple[Cell, ...], ...] | None = Field(max_length=limits.GROUPS)
    symmetries: tuple[tuple[Cell, ...], ...] = Field(max_length=limits.RULES_SYMMETRIES + 1)
    takes_empty_cells: bool  # the file has no `is_legal`

    @model_validator(mode="after")
    def _fits_the_board(self) -> Self:
        cells = int(np.prod(self.shape))
        if not 2 <= cells <= limits.CELLS:
            raise ValueError(f"shape must give from 2 to {limits.CELLS} cells, not {cells:,}")
        for index, group in enumerate(self.groups or ()):
            if not group or max(group) >= cells or len(set(group)) < len(group):
                raise ValueError(f"groups[{index}] must hold different cells from 0 to {cells - 1}")
        for index, symmetry in enumerate(self.symmetries):
            if sorted(symmetry) != list(range(cells)):
                raise ValueError(
                    f"symmetries[{index}] must hold each cell from 0 to {cells - 1} once"
                )
        return self


@dataclass(frozen=True, kw_only=True, eq=False)
class RulesGame(Game):
    """With no `source` it is as a stored file describes it, and cannot be played."""

    name: str
    outline: Outline = field(repr=False)
    source: RulesSource | None = field(default=None, repr=False)
    start: bytes = field(default=b"", repr=False)

    has_lines = False

    @classmethod
    def outlined(cls, name: str, outline: Outline) -> "RulesGame":
        return cls(outline.shape, 0, "rules", name=name, outline=outline)

    def __post_init__(self) -> None:
        """Its outline has been checked."""

    @cached_property
    def _digests(self) -> set[str]:
        return {self.outline.digest, *(self.source.digests if self.source else ())}

    def __eq__(self, other: object) -> bool:
        """Whether the code is the same, and so are the constants, where both games know theirs."""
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
        return Path(self.name).stem.replace("_", " ").capitalize()

    @property
    def settings(self) -> dict[str, Any]:
        return {"shape": self.shape, "connect": 0, "win": self.win, "gravity": False, "wrap": False}

    def is_like(self, other: Game) -> bool:
        return self == other

    def as_stored(self) -> tuple[str, dict[str, Any]]:
        return Path(self.name).name, self.outline.model_dump(mode="json")

    def check_playable(self) -> None:
        if self.source is None:
            raise needs_naming(self.name)

    @property
    def engine(self) -> Engine:
        self.check_playable()
        return engine_of(self.source, self.cells)

    def first_board(self) -> Array:
        self.check_playable()
        return np.frombuffer(self.start, np.int8).copy()


@line_table.register
def _no_lines(game: RulesGame) -> LineTable:
    lines, through = np.zeros((0, 1), np.uint16), np.zeros((game.cells, 0), np.uint16)
    return LineTable(lines, through, np.zeros(game.cells, np.uint16), 0, game.cells, False)


@groups_of.register
def _groups(game: RulesGame) -> list[tuple[int, ...]]:
    return list(game.outline.groups or ())


@legal_cells.register
def _legal_cells(game: RulesGame, boards: Array) -> Array:
    return game.engine.survey(boards.reshape(-1, game.cells)).legal.reshape(boards.shape)


@unfinished_boards.register
def _unfinished_boards(game: RulesGame, given: ArrayLike, first_number: int = 0) -> Array:
    boards = checked_boards(game, given).copy()
    if (is_over := ~np.isnan(game.engine.survey(boards).results)).any():
        number = first_number + is_over.argmax()
        raise C3DError(f"the game on board {number} is over; pass only unfinished games")
    return boards


@after_move.register
def _after_move(game: RulesGame, view: Array, cell: int) -> tuple[Array, bool]:
    boards, moves_again = game.engine.after(view[None], np.array([cell]))
    return boards[0], bool(moves_again[0])


@symmetries.register
def _symmetries(game: RulesGame) -> Array:
    return np.array(game.outline.symmetries or [range(game.cells)], np.int16)


@fingerprints.register
def _fingerprints(game: RulesGame, boards: Array) -> Array:
    return np.asarray((boards @ zobrist_keys(game.cells)[symmetries(game)].T).min(axis=1))


@flips.register
def _no_flips(game: RulesGame) -> dict[str, Array]:
    return {}
