"""One position of a game as people play it, with its last move, score and flips."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from c3d.games.base import Game, Positions
from c3d.games.batch import Batch
from c3d.games.line_game import DEFAULT_GAME
from c3d.games.lines import line_counts, line_table
from c3d.games.notation import MARKS, format_position, why_illegal
from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError, unknown

FLIP_CHANCE = 0.1


def default_flip(game: Game) -> float:
    """The chance of a flip after each move. Flips are Connect3D's own twist."""
    return FLIP_CHANCE if game == DEFAULT_GAME else 0.0


@dataclass(frozen=True, eq=False)
class GameState:
    """A position in a game. It never changes, so a list of them is a history to undo along."""

    game: Game
    board: Array  # [cells] 1 for X, -1 for O
    turn: int
    last: int | None = None  # the cell just played

    @classmethod
    def start(cls, game: Game, turn: int = 1) -> "GameState":
        return cls(game, game.seen_by(game.start(), turn), turn)

    def __str__(self) -> str:
        return format_position(self.board, self.turn)

    @cached_property
    def _batch(self) -> Batch:
        return Batch.from_boards(self.game, self.board[None], self.turn)

    @property
    def view(self) -> Array:
        """The board as an agent sees it."""
        return self.game.seen_by(self.board, self.turn)

    @property
    def legal(self) -> Array:
        return np.asarray(self._batch.legal[0])

    @property
    def positions(self) -> Positions:
        """It as a batch of one, for an agent."""
        return self._batch.positions()

    @property
    def done(self) -> bool:
        return bool(self._batch.done[0])

    @property
    def margin(self) -> int:
        """X's complete lines less O's or, once a rules file's game is over, X's result."""
        return int(self._batch.margin[0])

    @property
    def value(self) -> float:
        """What a finished game is worth to X."""
        return float(self._batch.values()[0])

    def complete_lines(self, side: int) -> Array:
        """`[lines, connect]` the cells of the side's complete lines."""
        if not (rules := self.game.line_rules):
            return np.zeros((0, 0), int)
        held = line_counts(rules, side * self.board).own
        return np.asarray(line_table(rules).lines[held == rules.connect])

    def points(self, side: int) -> int:
        return len(self.complete_lines(side))

    @property
    def is_decided(self) -> bool:
        """Whether no line is left that either side could complete."""
        if not (rules := self.game.line_rules):
            return False
        x, o = line_counts(rules, self.board)
        return not ((x * o == 0) & (x + o < rules.connect)).any()

    @property
    def outcome(self) -> str:
        words = f"{MARKS[1 if self.margin > 0 else -1]} wins" if self.margin else "Draw"
        fewer, more = sorted(map(self.points, (1, -1)))
        return f"{words}, {more} to {fewer}" if self.game.counts_points else words

    def after(self, cell: int) -> "GameState":
        if not 0 <= cell < self.game.cells:
            raise C3DError("that move is off the board")
        if not self.legal[cell]:
            raise C3DError(
                "the game is over" if self.done else why_illegal(self.game, self.board, cell)
            )
        view, moves_again = self.game.after(self.view, cell)
        turn = self.turn if moves_again else -self.turn
        return GameState(self.game, self.game.seen_by(view, turn), turn, cell)

    def random_flip(self, chance: float, rng: np.random.Generator) -> str | None:
        """By chance, the axes of a mirror to apply to this position."""
        mirrors = self.game.flips
        if self.done or not mirrors or rng.random() >= chance:
            return None
        return list(mirrors)[rng.integers(len(mirrors))]

    def flipped(self, axes: str | None) -> "GameState":
        if axes is None:
            return self
        if (mirror := self.game.flips.get(axes)) is None:
            raise unknown("flip", axes, self.game.flips)
        last = None if self.last is None else int(mirror[self.last])
        return replace(self, board=self.board[mirror], last=last)

    @property
    def view_before_last(self) -> Array:
        """The board as the last mover saw it, under any flip since."""
        return np.where(np.arange(self.game.cells) == self.last, np.int8(0), -self.view)
