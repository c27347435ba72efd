"""The rules in plain Python, which say what the compiled ones must answer."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from c3d.games.notation import format_view
from c3d.games.rules_file.compiling import is_empty, put_stone
from c3d.games.rules_file.rewriting import count_turn, rewrite_for_python
from c3d.games.rules_file.source import RulesSource, plain
from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError


class Interpreter:
    """Each method raises a `C3DError` with the line, if the file fails or its answer is unsound."""

    def __init__(self, source: RulesSource) -> None:
        self._source, self.names = source, source.run()
        rewrite_for_python(source, self.names)
        self.names |= {name: plain(x) for name, x in self.names.items()}
        self.names["_c3d_count_turn"] = self._count_turn
        self._functions: dict[str, Callable[..., Any]] = {"is_legal": is_empty, "play": put_stone}
        self._functions |= self.names
        self.work = 0  # calls, and turns of loops, so far

    def _count_turn(self, state: int) -> int:
        self.work += 1
        return count_turn(state)

    def _call(self, name: str, place: Callable[[], str], *arguments: Any) -> Any:
        self.work += 1
        try:
            with warnings.catch_warnings(action="ignore"):
                return self._functions[name](*arguments)
        except (Exception, SystemExit) as error:
            raise self._source.failure(error, place()) from None

    def error_in(self, name: str, message: str) -> C3DError:
        """One that is placed at the first line of this function."""
        return self._source.error(message, self._functions[name].__code__.co_firstlineno)

    def start(self, cells: int) -> Array:
        if "start" not in self.names:
            return np.zeros(cells, np.int8)
        board = np.ravel(np.array(self._call("start", str), object))
        if len(board) != cells or not all(np.ndim(x) == 0 and x in (1, 0, -1) for x in board):
            raise self._source.error(f"start must return {cells} cells, each of them 1, -1 or 0")
        return board.astype(np.int8)

    def result(self, board: Array) -> float:
        """NaN while the game goes on."""
        if (answer := self._call("result", lambda: place_of(board), board.copy())) is None:
            return np.nan
        if not (np.isscalar(answer) and answer in (1, 0, -1)):
            message = f"result gave {_shown(answer)}, not None, 1, 0 or -1{place_of(board)}"
            raise self.error_in("result", message)
        return float(answer)  # type: ignore[arg-type]

    def legal(self, board: Array) -> Array:
        """For a game that goes on."""
        legal = board == 0
        for cell in range(len(board)) if "is_legal" in self.names else ():
            answer = self._call("is_legal", lambda: place_of(board), board.copy(), cell)
            if not (answer is None or np.isscalar(answer)):
                message = f"is_legal gave {_shown(answer)}, not True or False"
                raise self.error_in("is_legal", message + place_of(board, cell))
            legal[cell] = bool(answer)
        if not legal.any():
            message = "no move is legal, but result says that the game goes on"
            raise self._source.error(message + place_of(board))
        return np.asarray(legal)

    def after(self, board: Array, cell: int) -> tuple[Array, bool]:
        """The board as the next mover sees it, and whether that is the same side."""
        after = board.copy()
        again = self._call("play", lambda: place_of(board, cell), after, cell)
        if not (again is None or (np.isscalar(again) and again in (True, False))):
            raise self.error_in(
                "play",
                f"play returned {_shown(again)}. It must change the board in place, and return "
                "True only if the same side moves again",
            )
        if abs(stone := int(after[abs(after.astype(int)).argmax()])) > 1:
            message = f"play left a stone of {stone}, not 1, -1 or 0{place_of(board, cell)}"
            raise self.error_in("play", message)
        return after if again else -after, bool(again)


def place_of(board: Array, cell: int | None = None) -> str:
    """The end of a message."""
    return f",{'' if cell is None else f' at cell {cell}'} in the position {format_view(board)}"


def _shown(answer: Any) -> str:
    return "an array" if isinstance(answer, np.ndarray) else str(answer)[:40]
