"""Explaining a fault in compiled rules, by doing the same thing again in plain Python."""

from typing import Any

import numpy as np

from c3d.game.interface import RulesFault
from c3d.game.notation import format_view
from c3d.game.rules_file.compiling import MOVES, PLAY, is_empty, put_stone
from c3d.game.rules_file.source import Source
from c3d.support.arrays import Array
from c3d.support.errors import C3DError

IS_SET, QUESTION, CELL, BOARD = range(4)  # the places in a note; the board takes the rest


class FaultLog:
    """A kernel cannot build a message. It leaves a `note` here of what it asked, and raises."""

    def __init__(self, source: Source, cells: int) -> None:
        self._source, self.note = source, np.zeros(BOARD + cells, np.int64)
        RulesFault.explainers.append(self._explanation)

    def _explanation(self) -> str | None:
        if not self.note[IS_SET]:
            return None
        self.note[IS_SET] = False
        board, cell = self.note[BOARD:].astype(np.int8), int(self.note[CELL])
        otherwise = (
            f"it fails once compiled, but not as Python, in the position {format_view(board)}"
        )
        found = explain(self._source, self.note[QUESTION], board, cell)
        return str(found or self._source.error(otherwise))


def explain(source: Source, question: int, board: Array, cell: int) -> C3DError | None:
    """What is wrong with the file's answer, if anything."""
    names: dict[str, Any] = {"is_legal": is_empty, "play": put_stone} | source.run()
    result, is_legal, play = (
        getattr(names[name], "py_func", names[name]) for name in ("result", "is_legal", "play")
    )
    place, after = f"in the position {format_view(board)}", board.copy()

    def at(function: Any, message: str) -> C3DError:
        return source.error(f"{message}, {place}", function.__code__.co_firstlineno)

    try:
        if question == MOVES:
            legal = [is_legal(board.copy(), move) for move in range(len(board))]
            message = f"no move is legal, but result says that the game goes on, {place}"
            return None if any(legal) else source.error(message)
        if question == PLAY:
            place = f"at cell {cell} {place}"
            play(after, cell)
            stone = after[abs(after.astype(int)).argmax()]
            return (
                at(play, f"play left a stone of {stone}, not 1, -1 or 0")
                if abs(int(stone)) > 1
                else None
            )
        answer = result(after)
        is_sound = answer is None or (np.ndim(answer) == 0 and answer in (1, 0, -1))
        return None if is_sound else at(result, f"result gave {answer}, not None, 1, 0 or -1")
    except Exception as error:
        return source.failure(error, f", {place}")
