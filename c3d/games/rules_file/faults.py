"""Explaining a fault in compiled rules, by doing the same thing again in plain Python."""

import numpy as np

from c3d.games.interface import RulesFault
from c3d.games.rules_file.compiling import MOVES, PLAY
from c3d.games.rules_file.interpreter import Interpreter, place_of
from c3d.games.rules_file.source import RulesSource
from c3d.utils.errors import C3DError

IS_SET, QUESTION, CELL, BOARD = range(4)  # the places in a note; the board takes the rest


class FaultLog:
    """A kernel cannot build a message. It leaves a `note` here of what it asked, and raises."""

    def __init__(self, source: RulesSource, cells: int) -> None:
        self._source, self.note = source, np.zeros(BOARD + cells, np.int64)
        RulesFault.explainers.append(self._explanation)

    def _explanation(self) -> str | None:
        if not self.note[IS_SET]:
            return None
        self.note[IS_SET] = False
        board, cell = self.note[BOARD:].astype(np.int8), int(self.note[CELL])
        question, python = self.note[QUESTION], Interpreter(self._source)
        try:
            if question == MOVES:
                python.legal(board)
            elif question == PLAY:
                python.after(board, cell)
            else:
                python.result(board)
        except C3DError as error:
            return str(error)
        name = {MOVES: "is_legal", PLAY: "play"}.get(question, "result")
        message = f"{name} fails once compiled, but not as Python{place_of(board)}"
        return str(python.error_in(name, message))
