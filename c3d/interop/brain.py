"""Gomocup's protocol, as an engine speaks it: https://plastovicka.github.io/protocl2en.htm

A manager sends one command a line. The engine, which it calls a brain, keeps the board.
"""

import math
import re
import time
from collections.abc import Callable
from dataclasses import replace
from importlib import metadata

import numpy as np

from c3d.agents.specs import AgentSpec
from c3d.games.line_game import PRESETS, Game
from c3d.games.validation import unfinished_boards
from c3d.interop.competitor import Competitor, Limits
from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError

_SIDES = range(5, 23)
_OWN, _OPPONENTS = 1, 2  # as BOARD says whose a stone is
_FREESTYLE = 0
_LISTINGS = ("BOARD", "SWAP2BOARD", "YXBOARD")  # the commands that go on until DONE
_NUMBER = r"\s*(-?\d{1,18})\s*"


def _numbers(text: str, *names: str) -> list[int]:
    if not (found := re.fullmatch(",".join([_NUMBER] * len(names)), text)):
        raise C3DError(f"expected {','.join(names)}, not {text.strip()[:40]!r}")
    return [int(number) for number in found.groups()]


def _unknown(word: str) -> str:
    return f"UNKNOWN there is no command {word[:40]!r}"


class Brain:
    """A command that fails gets ERROR or UNKNOWN, and leaves the board as it was."""

    def __init__(self, spec: AgentSpec, rng: np.random.Generator) -> None:
        self._spec, self._rng = spec, rng
        self._competitor: Competitor | None = None
        self._board: Array = np.zeros(0, np.int8)  # with 1 for our stones
        self._limits, self._rule = Limits(), str(_FREESTYLE)
        self._listed: list[str] | None = None  # the lines between BOARD and DONE
        self._listing_for = ""  # the command that they belong to
        self._asked_at = 0.0
        self._moved_at = -math.inf
        self._spent = 0.0  # seconds in this game, since the manager last said what time is left
        self.has_ended = False
        self._commands: dict[str, Callable[[str], str | None]] = {
            "START": lambda text: self._start(*2 * _numbers(text, "size")),
            "RECTSTART": lambda text: self._start(*_numbers(text, "width", "height")),
            "RESTART": lambda _: self._start(*self._started.game.shape[:2]),
            "BEGIN": lambda _: self._move(self._board),
            "TURN": lambda text: self._move(self._with_stone(self._board, text, -1)),
            "TAKEBACK": self._take_back,
            "INFO": self._note,
            "ABOUT": lambda _: f'name="c3d", version="{metadata.version("connect3d")}"',
        }

    def answer(self, line: str, sent_at: float | None = None) -> str | None:
        """The reply to one line, if it gets one. `sent_at` is as from `time.perf_counter`.

        A judge may ask for a move before START is answered, and its clock then runs from there.
        """
        word, text = (*line.split(maxsplit=1), "", "")[:2]
        word = word.upper()
        self._asked_at = time.perf_counter() if sent_at is None else max(sent_at, self._moved_at)
        self.has_ended = word == "END"
        if self.has_ended or not word:
            return None
        try:
            if self._listed is not None:
                return self._go_on_listing(self._listed, line)
            if word in _LISTINGS:
                self._listed, self._listing_for = [], word
                return None
            if word not in self._commands:
                return _unknown(word)
            return self._commands[word](text)
        except C3DError as error:
            return f"ERROR {error}"

    @property
    def _started(self) -> Competitor:
        if self._competitor is None:
            raise C3DError("START must come first")
        return self._competitor

    def _start(self, width: int, height: int) -> str:
        if width not in _SIDES or height not in _SIDES:
            raise C3DError(f"each side of the board must be from {_SIDES[0]} to {_SIDES[-1]}")
        game = replace(PRESETS["gomoku"], shape=(width, height, 1))
        if self._competitor is None or self._competitor.game != game:
            self._competitor = None  # so that its memory is free before the next measures its own
            self._competitor = Competitor(self._spec, game, self._rng)
        self._board, self._spent = np.zeros(game.cells, np.int8), 0.0
        return "OK"

    def _note(self, text: str) -> None:
        """INFO is never answered. Another rule is refused when a move is next asked for."""
        key, value = (*text.lower().split(maxsplit=1), "", "")[:2]
        if key == "rule":
            self._rule = value.strip()
        elif key in Limits._fields and re.fullmatch(_NUMBER, value):
            self._limits = self._limits._replace(**{key: int(value)})
            if key == "time_left":
                self._spent = 0.0

    def _cell(self, game: Game, text: str) -> int:
        (x, y), (width, height, _) = _numbers(text, "x", "y"), game.shape
        if not (0 <= x < width and 0 <= y < height):
            raise C3DError(f"{x},{y} is off the board, which ends at {width - 1},{height - 1}")
        return x + width * y

    def _with_stone(self, board: Array, text: str, stone: int) -> Array:
        cell, after = self._cell(self._started.game, text), board.copy()
        if board[cell]:
            raise C3DError(f"{text.strip()} is taken")
        after[cell] = stone
        return after

    def _take_back(self, text: str) -> str:
        cell = self._cell(self._started.game, text)
        if not self._board[cell]:
            raise C3DError(f"there is no stone at {text.strip()}")
        self._board[cell] = 0
        return "OK"

    def _go_on_listing(self, lines: list[str], latest: str) -> str | None:
        if latest.strip().upper() != "DONE":
            if len(lines) <= _SIDES[-1] ** 2:  # more than that must repeat a cell
                lines.append(latest)
            return None
        self._listed = None
        if self._listing_for != "BOARD":
            return _unknown(self._listing_for)
        board = np.zeros(self._started.game.cells, np.int8)
        for line in lines:
            x, y, field = _numbers(line, "x", "y", "field")
            if field not in (_OWN, _OPPONENTS):
                raise C3DError(f"a stone's field must be {_OWN} or {_OPPONENTS}, not {field}")
            board = self._with_stone(board, f"{x},{y}", 1 if field == _OWN else -1)
        return self._move(board)

    def _move(self, board: Array) -> str:
        competitor = self._started
        if self._rule != str(_FREESTYLE):
            raise C3DError(f"c3d plays only freestyle, rule {_FREESTYLE}, not {self._rule[:20]!r}")
        try:
            unfinished_boards(competitor.game, board[None])
        except C3DError:
            raise C3DError("the game is over in that position") from None
        cell = competitor.move(board, self._limits.after(self._spent), self._asked_at)
        self._moved_at = time.perf_counter()
        self._spent += self._moved_at - self._asked_at
        self._board = board
        self._board[cell] = 1
        y, x = divmod(cell, competitor.game.shape[0])
        return f"{x},{y}"
