"""A rules file as a `Game`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, model_validator

from c3d.games.base import CompiledRules, Engine, Game, Positions, Symmetries
from c3d.games.rules_file.engine import RulesEngine, RulesKernel, kernel_of
from c3d.games.rules_file.source import RulesSource
from c3d.games.symmetry import Shape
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


@dataclass(frozen=True, eq=False)
class RulesGame(Game):
    """With no `source` it is as a stored file describes it, and cannot be played."""

    name: str
    outline: Outline = field(repr=False)
    source: RulesSource | None = field(default=None, repr=False)
    first_position: bytes = field(default=b"", repr=False)

    @property
    def shape(self) -> Shape:
        return self.outline.shape

    @property
    def kernel(self) -> RulesKernel:
        self.check_playable()
        return kernel_of(self.source, self.cells)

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

    def positions(self, given: ArrayLike, first_number: int = 0) -> Positions:
        boards = self.checked(given).copy()
        legal, results = self.kernel.survey(boards)
        if (is_over := ~np.isnan(results)).any():
            number = first_number + is_over.argmax()
            raise C3DError(f"the game on board {number} is over; pass only unfinished games")
        return Positions(boards, legal)

    @cached_property
    def symmetries(self) -> Symmetries:
        cells = np.array(self.outline.symmetries or [range(self.cells)], np.int16)
        return Symmetries(cells, cells)

    def fingerprints(self, boards: Array) -> Array:
        """The least of the hashes of its images."""
        keys = zobrist_keys(self.position_size)[self.symmetries.entries]
        return np.asarray((boards @ keys.T).min(axis=1))

    @property
    def groups(self) -> Sequence[tuple[int, ...]]:
        return self.outline.groups or ()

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
    def description(self) -> str:
        return f"{self.title}: the rules of {self}."

    @property
    def runs_code(self) -> bool:
        return True

    @property
    def is_playable(self) -> bool:
        return self.source is not None

    def as_stored(self) -> tuple[str, dict[str, Any]]:
        return Path(self.name).name, self.outline.model_dump(mode="json")
