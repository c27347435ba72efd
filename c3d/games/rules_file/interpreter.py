"""Playing by a rules file in plain Python, as the reference that the compiled rules must match.

It does with a position what `compiling.py` does, but is slower and easier to read, and its errors
give a line of the file.
"""

import itertools
import math
import numbers
import warnings
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from c3d.games.layout import Layout, Move
from c3d.games.notation import format_view
from c3d.games.rules_file.definitions import Definitions, is_entry
from c3d.games.rules_file.rewriting import count_turn, rewrite_for_python
from c3d.games.rules_file.source import RulesSource, plain
from c3d.utils import limits
from c3d.utils.arrays import Array


class _State(SimpleNamespace):
    """`state`, as the file's functions see it."""

    def __setattr__(self, name: str, value: Any) -> None:
        if not hasattr(self, name):
            raise AttributeError(f"{name} is not one of the variables")
        super().__setattr__(name, value)


class Interpreter:
    """Calls a rules file's functions on one position at a time.

    If the file raises an exception or gives an invalid answer, a method raises a `C3DError` that
    names the line.
    """

    def __init__(self, source: RulesSource) -> None:
        self.file = file = Definitions(source)
        rewrite_for_python(file)
        file.names |= {name: plain(x) for name, x in file.names.items()}
        file.names["_c3d_count_turn"] = self._count_turn
        self.work = 0  # the number of calls and loop iterations so far
        cells = math.prod(file.shape)
        self.layout = Layout(
            cells, file.buttons, 1, file.has_state, file.variables, file.swap_signs
        )
        board = self._first_board()[None]
        if "moves" in file.takes_state:  # the first move shows how many parts every move has
            first = self._yielded(self.layout.positions(board, 1)[0])[:1]
            if first and isinstance(first[0], tuple):
                self.layout = self.layout._replace(parts=len(first[0]))
                if not 2 <= self.layout.parts <= limits.MOVE_PARTS:
                    wanted = f"a tuple must have 2 to {limits.MOVE_PARTS} parts"
                    message = f"moves gave {_shown(first[0])}, but {wanted}"
                    raise file.error_at("moves", message)
                if "play" not in file.takes_state:
                    raise file.error_at("moves", "a move of several parts needs play(board, move)")
        self.start: Array = self.layout.positions(board, 1)[0]

    def result(self, position: Array) -> float:
        """The result for the side to move, or NaN while the game goes on."""
        if self.layout.is_mid_move(position) or (answer := self._call("result", position)) is None:
            return math.nan
        if not (isinstance(answer, numbers.Real | np.bool) and math.isfinite(answer)):
            message = f"result gave {_shown(answer)}, not None or a number{self.place(position)}"
            raise self.file.error_at("result", message)
        return float(answer)

    def moves(self, position: Array) -> list[tuple[int, ...]]:
        """The legal moves, each as its parts with no padding."""
        layout, functions = self.layout, self.file.takes_state
        if "moves" in functions:
            return [self._checked_move(move, position) for move in self._yielded(position)]
        if "is_legal" in functions:
            return [(x,) for x in range(layout.end_of_move) if self._is_legal(position, x)]
        return [(x,) for x in range(layout.end_of_move) if x >= layout.cells or not position[x]]

    def legal(self, position: Array) -> Array:
        """`[actions]` the legal actions of an unfinished position."""
        legal = np.zeros(self.layout.actions, bool)
        legal[self._next_actions(position, self.layout.chosen(position))] = True
        if not legal.any():
            message = "no move is legal, but result says that the game goes on"
            raise self.file.source.error(message + self.place(position))
        return legal

    def after(self, position: Array, action: int) -> tuple[Array, bool]:
        """The next position, and whether the same side is to move in it."""
        layout, after, chosen = self.layout, position.copy(), self.layout.chosen(position)
        if action != layout.end_of_move:
            chosen += (action,)
            can_go_on = len(chosen) < layout.parts and (
                set(self._next_actions(position, chosen)) - {layout.end_of_move}
            )
            if can_go_on:
                after[layout.chosen_start + action] |= 1 << len(chosen) - 1
                return after, True
        move = chosen + (-1,) * (layout.parts - len(chosen)) if layout.parts > 1 else action
        board, state = self._seen(position)
        again = self._play(position, board, move, state)
        after[:] = layout.positions(board[None], state.side if again else -state.side)[0]
        after[layout.variables_start : layout.chosen_start] = [
            getattr(state, name) for name, _ in layout.variables
        ]
        return layout.seen_by(after, 1 if again else -1), again

    def score(self, position: Array) -> tuple[float, float] | None:
        if "score" not in self.file.takes_state:
            return None
        answer = self._call("score", position)
        is_pair = isinstance(answer, tuple | list | np.ndarray) and np.shape(answer) == (2,)
        if is_pair and all(isinstance(x, numbers.Real) for x in answer):
            return float(answer[0]), float(answer[1])
        if self.file.uses("score"):
            return None  # the file uses `score` as a helper of its own, and not for display
        message = f"score gave {_shown(answer)}, not two numbers{self.place(position)}"
        raise self.file.error_at("score", message)

    def place(self, position: Array, move: Move | None = None) -> str:
        """The end of an error message, which says in which position and at which move it arose."""
        where = "" if move is None else f" at {'cell' if isinstance(move, int) else 'move'} {move}"
        return f",{where} in the position {format_view(self.layout, position)}"

    def _first_board(self) -> Array:
        cells = self.layout.cells
        if "start" not in self.file.takes_state:
            return np.zeros(cells, np.int8)
        board = np.ravel(np.array(self._run(self.file.function("start"), str), object))
        if len(board) != cells or not all(map(is_entry, board)):
            message = f"start must return {cells} cells, each a whole number from -127 to 127"
            raise self.file.source.error(message)
        return board.astype(np.int8)

    def _seen(self, position: Array) -> tuple[Array, _State]:
        """A copy of the position as `board` and `state`, which the file's functions take."""
        layout = self.layout
        values = position[layout.variables_start : layout.chosen_start].tolist()
        variables = {name: x for (name, _), x in zip(layout.variables, values, strict=True)}
        return position[: layout.cells].copy(), _State(
            side=int(layout.sides(position)), **variables
        )

    def _call(self, name: str, position: Array, *more: Any) -> Any:
        board, state = self._seen(position)
        given = board, *more, *[state] * self.file.takes_state[name]
        return self._run(
            lambda: self.file.function(name)(*given), lambda: self.place(position, *more)
        )

    def _run(self, work: Callable[[], Any], place: Callable[[], str]) -> Any:
        self.work += 1
        try:
            with warnings.catch_warnings(action="ignore"):
                return work()
        except (Exception, SystemExit) as error:
            raise self.file.source.failure(error, place()) from None

    def _count_turn(self, state: int) -> int:
        self.work += 1
        return count_turn(state)

    def _is_legal(self, position: Array, action: int) -> bool:
        answer = self._call("is_legal", position, action)
        if not (answer is None or np.isscalar(answer)):
            message = f"is_legal gave {_shown(answer)}, not True or False"
            raise self.file.error_at("is_legal", message + self.place(position, action))
        return bool(answer)

    def _yielded(self, position: Array) -> list[Any]:
        moves = itertools.islice(self._call("moves", position), limits.LEGAL_MOVES + 1)
        if (
            len(found := self._run(lambda: list(moves), lambda: self.place(position)))
            > limits.LEGAL_MOVES
        ):
            message = f"moves gave over {limits.LEGAL_MOVES:,} moves{self.place(position)}"
            raise self.file.error_at("moves", message)
        return list(found)

    def _checked_move(self, move: Any, position: Array) -> tuple[int, ...]:
        layout, parts = self.layout, move if isinstance(move, tuple) else (move,)
        if not all(isinstance(x, numbers.Integral) for x in parts):
            wanted = "a move must be a whole number, or a tuple of them"
        elif len(parts) != layout.parts or isinstance(move, tuple) != (layout.parts > 1):
            like = (
                f"a tuple of {layout.parts}, padded with -1" if layout.parts > 1 else "one number"
            )
            wanted = f"each move must be like its first: {like}"
        else:
            parts = tuple(map(int, parts))
            while len(parts) > 1 and parts[-1] == -1:
                parts = parts[:-1]
            if all(0 <= x < layout.end_of_move for x in parts):
                return parts
            wanted = f"the cells and buttons run from 0 to {layout.end_of_move - 1}"
            wanted += ", and -1 can only pad the end of a move" * (layout.parts > 1)
        message = f"moves gave {_shown(move)}, but {wanted}{self.place(position)}"
        raise self.file.error_at("moves", message)

    def _next_actions(self, position: Array, chosen: tuple[int, ...]) -> list[int]:
        count = len(chosen)
        moves = (move for move in self.moves(position) if move[:count] == chosen)
        return [(*move, self.layout.end_of_move)[count] for move in moves]

    def _play(self, position: Array, board: Array, move: Move, state: _State) -> bool:
        """Change the board and the state. Return whether the same side moves again."""
        if "play" not in self.file.takes_state:
            board[np.arange(len(board)) == move] = 1
            return False
        given, place = (board, move, *[state] * self.file.takes_state["play"]), self.place
        again = self._run(lambda: self.file.function("play")(*given), lambda: place(position, move))
        if not (again is None or (np.isscalar(again) and again in (True, False))):
            fault = (
                f"returned {_shown(again)}. It must change the board in place, and return True "
                "only if the same side moves again"
            )
        elif state.side != self.layout.sides(position):
            fault = "changed state.side. To have the same side move again, return True"
        elif unsound := [x for x in [*board.tolist(), *vars(state).values()] if not is_entry(x)]:
            fault = f"left {_shown(unsound[0])}, not a whole number from -127 to 127"
            fault += place(position, move)
        else:
            return bool(again)
        raise self.file.error_at("play", f"play {fault}")


def _shown(answer: Any) -> str:
    if isinstance(answer, tuple):
        return f"({', '.join(map(_shown, answer))})"[:40]
    return "an array" if isinstance(answer, np.ndarray) else str(answer)[:40]
