"""`GameState`: one position of a game, for the code that deals with people.

Agents work on batches of positions and on single actions. A `GameState` works in whole moves,
explains why a move is illegal, and knows the last move, the score and the outcome.
"""

import functools
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from c3d.games.base import Game, Positions
from c3d.games.batch import Batch
from c3d.games.layout import Move, parts_of
from c3d.games.line_game import DEFAULT_GAME
from c3d.games.lines import line_counts, line_table
from c3d.games.move_notation import format_cell, format_move
from c3d.games.notation import MARKS, format_position
from c3d.utils import limits
from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError, unknown

FLIP_CHANCE = 0.1
_MOST_LISTED_MOVES = 40  # in the message about an illegal move


def default_flip(game: Game) -> float:
    """The chance of a flip after each move. Only Connect3D has flips by default."""
    return FLIP_CHANCE if game == DEFAULT_GAME else 0.0


@dataclass(frozen=True, eq=False)
class GameState:
    """A position in a game. It is immutable, so undo needs only a list of the earlier states."""

    game: Game
    position: Array  # [position_size] as X sees it
    turn: int
    last: Move | None = None  # the move just played, with its cell moved by any flip since
    moves_made: int = 0  # since the start of its record. A game is drawn at `limits.GAME_MOVES`.

    @classmethod
    def start(cls, game: Game, turn: int = 1) -> "GameState":
        """The starting position, with `turn` to move.

        If O starts, the colours are swapped, unless the rules treat the two sides differently.
        """
        layout, first = game.layout, game.start()
        if layout.has_side:
            return cls(game, layout.positions(first[None, : game.cells], turn)[0], turn)
        return cls(game, layout.seen_by(first, turn), turn)

    def __str__(self) -> str:
        return format_position(self.game.layout, self.position, self.turn)

    @cached_property
    def _batch(self) -> Batch:
        return Batch.at(self.game, self.position[None], np.array([self.turn], np.int8))

    @property
    def board(self) -> Array:
        """`[cells]` the board as X sees it."""
        return self.position[: self.game.cells]

    @property
    def view(self) -> Array:
        """The position as the side to move sees it."""
        return self.game.layout.seen_by(self.position, self.turn)

    @property
    def legal(self) -> Array:
        """`[actions]` which actions are legal."""
        return np.asarray(self._batch.legal[0] & (not self.done))

    @property
    def positions(self) -> Positions:
        """This position as a batch of one, which is the form that agents take."""
        return self._batch.positions()

    @property
    def is_mid_move(self) -> bool:
        return bool(self.game.layout.is_mid_move(self.position))

    @property
    def done(self) -> bool:
        return bool(self._batch.done[0]) or self.moves_made >= limits.GAME_MOVES

    @property
    def margin(self) -> float:
        """X's complete lines minus O's. For a rules file, X's result once the game is over."""
        return float(self._batch.margin[0])

    @property
    def value(self) -> float:
        """What a finished game is worth to X."""
        return float(self._batch.values()[0])

    @property
    def score(self) -> tuple[float, float] | None:
        """X's score and O's, or None if the game shows no score."""
        score = self.game.score(self.view)
        return score if score is None or self.turn == 1 else (score[1], score[0])

    def complete_lines(self, side: int) -> Array:
        """`[lines, connect]` the cells of the side's complete lines."""
        if not (rules := self.game.line_rules):
            return np.zeros((0, 0), int)
        held = line_counts(rules, side * self.board).own
        return np.asarray(line_table(rules).lines[held == rules.connect])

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
        if self.game.counts_points and (score := self.score):
            return f"{words}, {max(score)} to {min(score)}"
        has_margin = not self.game.line_rules and abs(self.margin) not in (0, 1)
        return words + f" by {abs(self.margin):g}" * has_margin

    def take(self, action: int) -> "GameState":
        """The state after one legal action, which may be only a part of a move."""
        layout = self.game.layout
        parts = layout.chosen(self.position) + (() if action == layout.end_of_move else (action,))
        view, moves_again = self.game.after(self.view, action)
        turn, move = self.turn if moves_again else -self.turn, parts if layout.parts > 1 else action
        moves_made = self.moves_made + (not layout.is_mid_move(view))
        return GameState(self.game, layout.seen_by(view, turn), turn, move, moves_made)

    def after(self, move: Move) -> "GameState":
        """The state after a whole move. Raises `C3DError` if the move is illegal."""
        return functools.reduce(GameState.take, self.actions_of(move), self)

    def actions_of(self, move: Move) -> list[int]:
        """The actions that make up a move. Raises `C3DError` if the move is illegal."""
        if self.done:
            raise C3DError("the game is over")
        state, actions, end_of_move = self, list(parts_of(move)), self.game.layout.end_of_move
        if not actions or not all(0 <= action < end_of_move for action in actions):
            raise C3DError("that move is off the board")
        for count, action in enumerate(actions):
            if not state.legal[action] or (count and not state.is_mid_move):
                raise C3DError(self._why_illegal(move))
            if self.game.layout.parts > 1:
                state = state.take(action)
        if state.is_mid_move and not state.legal[end_of_move]:
            raise C3DError(self._why_illegal(move))
        return actions + [end_of_move] * state.is_mid_move

    def legal_moves(self) -> Iterator[Move]:
        for action in np.flatnonzero(self.legal).tolist():
            if self.game.layout.parts == 1:
                yield action
            elif (after := self.take(action)).is_mid_move:
                yield from after.legal_moves()
            elif after.last is not None:
                yield after.last

    def whole_moves(self, actions: Iterable[int]) -> list[Move]:
        """Group a sequence of actions into moves. An unfinished last move is left out."""
        states = list(itertools.accumulate(actions, GameState.take, initial=self))[1:]
        return [x.last for x in states if x.last is not None and not x.is_mid_move]

    def _why_illegal(self, move: Move) -> str:
        game, (first, *_) = self.game, parts_of(move)
        if game.line_rules:
            cause = "is taken" if self.board[first] else "has an empty cell beneath it"
            return f"{format_cell(game, first)} {cause}"
        if game.takes_empty_cells:
            return f"{format_move(game, move)} is taken; any empty cell is legal"
        # If there are too many legal moves to list, list those that begin as this one does, since
        # the person probably meant one of them.
        state, which = self, "The legal ones are"
        for part in parts_of(move):
            moves = list(itertools.islice(state.legal_moves(), _MOST_LISTED_MOVES + 1))
            if len(moves) <= _MOST_LISTED_MOVES or not (
                state.legal[part] and state.take(part).is_mid_move
            ):
                break
            state = state.take(part)
            which = f"Those that begin with {format_move(game, state.last or 0)} are"
        moves = list(itertools.islice(state.legal_moves(), _MOST_LISTED_MOVES + 1))
        listed = " ".join(format_move(game, x) for x in moves[:_MOST_LISTED_MOVES])
        more = " and more" * (len(moves) > _MOST_LISTED_MOVES)
        return f"{format_move(game, move)} is not a legal move. {which} {listed}{more}"

    def news_after(self, move: Move) -> str | None:
        """What to tell a person, if the move was forced or the same side moves again."""
        after, layout = self.after(move), self.game.layout
        if self.is_forced_button:
            return f"{MARKS[self.turn]} had to {format_move(self.game, move)}."
        if after.done or after.turn != self.turn:
            return None
        others = layout.seen_by(after.position, -self.turn)
        others[layout.cells : layout.variables_start] *= -1
        if self.game.can_move(others):
            return f"{MARKS[self.turn]} moves again."
        return f"{MARKS[-self.turn]} had to pass."

    @property
    def is_forced_button(self) -> bool:
        """Whether the only legal move is a button by itself, such as a pass."""
        (actions,) = self.legal.nonzero()
        is_a_button = len(actions) == 1 and actions[0] >= self.game.cells
        return bool(is_a_button and not self.take(int(actions[0])).is_mid_move)

    def random_flip(self, chance: float, rng: np.random.Generator) -> str | None:
        """With probability `chance`, the axes of a random flip to apply, and otherwise None."""
        mirrors = self.game.flips
        if self.done or not mirrors or rng.random() >= chance:
            return None
        return list(mirrors)[rng.integers(len(mirrors))]

    def flipped(self, axes: str | None) -> "GameState":
        if axes is None:
            return self
        if (mirror := self.game.flips.get(axes)) is None:
            raise unknown("flip", axes, self.game.flips)
        last = int(mirror[self.last]) if isinstance(self.last, int) else None
        return replace(self, position=self.position[mirror], last=last)
