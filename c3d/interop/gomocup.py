"""An agent as a Gomocup engine: the protocol, and keeping to its limits on time and memory.

The *manager*, which is the program that runs the match, sends one command on each line. The engine,
which the protocol calls a *brain*, keeps track of the board and answers with its moves. See
https://plastovicka.github.io/protocl2en.htm
"""

import functools
import gc
import math
import re
import time
from collections.abc import Callable
from importlib import metadata
from typing import NamedTuple

import numpy as np
import psutil

from c3d.agents.base import Agent
from c3d.agents.factory import make_agent
from c3d.agents.mcts import MCTSAgent
from c3d.agents.spec import AgentSpec
from c3d.games.base import Game, Positions
from c3d.games.line_game import PRESETS
from c3d.mcts.puct import SearchLimits
from c3d.utils import limits
from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError

MOST_BYTES = 350_000_000  # Gomocup's usual limit
_SPARE_BYTES = 20_000_000  # for the solver's tables and whatever else grows
# Pruning copies part of the tree, so it needs this many times the tree's memory.
_PRUNING_ROOM = 1.5

_MOVES_TO_GO = 15  # the match clock is shared as if this many were always left
# A safety margin is taken off each turn, for the search overrunning its deadline and for delays in
# the pipes and the system. It is _MARGIN_SHARE of the turn, up to _MOST_MARGIN_MS, plus
# _LONG_MARGIN_SHARE of the turn.
_MARGIN_SHARE, _MOST_MARGIN_MS, _LONG_MARGIN_SHARE = 0.2, 40, 0.02
# A move that is already late still gets this share of its time, up to this many milliseconds.
_LATE_SHARE, _MOST_LATE_MS = 0.1, 50
_WARM_UP_MS = 20


class Limits(NamedTuple):
    """The limits that the INFO command sets, under its names, in milliseconds and bytes.

    A `timeout_match` or `max_memory` of 0 means that there is no limit.
    """

    timeout_turn: float = 1000
    time_left: float = math.inf
    timeout_match: int = 0
    max_memory: int = 0

    @property
    def _match_ms(self) -> float:
        """What is left on the match clock."""
        return self.time_left if self.time_left < math.inf else self.timeout_match or math.inf

    @property
    def _share_of_match(self) -> float:
        return self._match_ms / _MOVES_TO_GO

    @property
    def match_clock_binds(self) -> bool:
        return self._share_of_match < self.timeout_turn

    @property
    def thinking_ms(self) -> float:
        ms = min(self.timeout_turn, self._share_of_match, limits.MILLISECONDS)
        margin = min(_MARGIN_SHARE * ms, _MOST_MARGIN_MS) + _LONG_MARGIN_SHARE * ms
        return max(ms - margin, 0)

    def after(self, seconds: float) -> "Limits":
        """The limits once `seconds` more are used, in case the manager sends no `time_left`."""
        return self._replace(time_left=self._match_ms - 1000 * seconds)


class TournamentPlayer:
    """An agent that keeps to a tournament's limits on time and memory.

    A network searches for as long as the limits allow, unless its spec sets a smaller budget.
    """

    def __init__(self, spec: AgentSpec, game: Game, rng: np.random.Generator) -> None:
        if spec.is_network and spec.options.get("sims") != 0:
            spec = spec.with_defaults(ms=limits.MILLISECONDS, noise=0.0)
        if spec.searches and spec.options.get("temperature"):
            raise C3DError("a search on a match's clock takes no temperature; vary it by noise")
        self.game, self._spec, self._rng = game, spec, rng
        # Minimax's time limit is fixed when it is made, so it is made again if the limit changes.
        self._agent_within = functools.lru_cache(1)(functools.partial(make_agent, spec, game))
        self._agent = self._agent_within(limits.MILLISECONDS)
        # Play a warm-up move, so that kernels are compiled and loaded before the turn's clock runs.
        self._base_bytes = 0
        self.move(
            game.positions(game.start()[None]),
            Limits(timeout_turn=_WARM_UP_MS),
            time.perf_counter(),
        )
        gc.collect()
        gc.freeze()  # otherwise a full collection of Numba's many objects could take a whole turn
        self._base_bytes = psutil.Process().memory_info().rss + _SPARE_BYTES

    def move(self, position: Positions, given: Limits, asked_at: float) -> int:
        ms = min(given.thinking_ms, self._spec.options.get("ms", math.inf))
        # Subtract the time since the move was asked for. If starting up has used the whole turn,
        # the move is late anyway, so it still gets a short search.
        ms = max(ms - 1000 * (time.perf_counter() - asked_at), min(_LATE_SHARE * ms, _MOST_LATE_MS))
        agent: Agent = self._agent
        if isinstance(agent, MCTSAgent):
            most_bytes = min(given.max_memory, MOST_BYTES) if given.max_memory > 0 else MOST_BYTES
            agent.search.limit_memory(int((most_bytes - self._base_bytes) / _PRUNING_ROOM))
            deadline = time.perf_counter() + ms / 1000
            search_limits = SearchLimits(
                self._spec.options.get("sims"), deadline, given.match_clock_binds
            )
            return int(agent.think(position, self._rng, search_limits).actions[0])
        if self._spec.name == "minimax":
            agent = self._agent_within(max(ms, 1))
        return int(agent.pick_actions(position, self._rng)[0])


_SIDES = range(5, 23)
_OWN, _OPPONENTS = 1, 2  # the BOARD command's codes for the owner of a stone
_FREESTYLE = 0
_LISTINGS = ("BOARD", "SWAP2BOARD", "YXBOARD")  # commands that are followed by lines up to DONE
_NUMBER = r"\s*(-?\d{1,18})\s*"


def _numbers(text: str, *names: str) -> list[int]:
    if not (found := re.fullmatch(",".join([_NUMBER] * len(names)), text)):
        raise C3DError(f"expected {','.join(names)}, not {text.strip()[:40]!r}")
    return [int(number) for number in found.groups()]


def _unknown(word: str) -> str:
    return f"UNKNOWN there is no command {word[:40]!r}"


class Brain:
    """The engine's side of the protocol, which answers the manager's commands line by line.

    A command that fails is answered with ERROR or UNKNOWN, and leaves the board as it was.
    """

    def __init__(self, spec: AgentSpec, rng: np.random.Generator) -> None:
        self._spec, self._rng = spec, rng
        self._player: TournamentPlayer | None = None
        self._board: Array = np.zeros(0, np.int8)  # with 1 for our stones
        self._limits, self._rule = Limits(), str(_FREESTYLE)
        self._listed: list[str] | None = None  # the lines between BOARD and DONE
        self._listing_for = ""  # the command that they belong to
        self._asked_at = 0.0
        self._moved_at = -math.inf
        self._spent = 0.0  # seconds used in this game since the manager last sent `time_left`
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
        """The reply to one line, or None if it needs no reply.

        `sent_at` is when the line arrived, by `time.perf_counter`. A manager may ask for a move
        before START has been answered, and the turn's clock then runs from that request.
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
    def _started(self) -> TournamentPlayer:
        if self._player is None:
            raise C3DError("START must come first")
        return self._player

    def _start(self, width: int, height: int) -> str:
        if width not in _SIDES or height not in _SIDES:
            raise C3DError(f"each side of the board must be from {_SIDES[0]} to {_SIDES[-1]}")
        game = PRESETS["gomoku"].with_shape((width, height, 1))
        if self._player is None or self._player.game != game:
            # Free the old player's memory before the new one measures what is used.
            self._player = None
            self._player = TournamentPlayer(self._spec, game, self._rng)
        self._board, self._spent = np.zeros(game.cells, np.int8), 0.0
        return "OK"

    def _note(self, text: str) -> None:
        """Handle INFO, which has no reply. So an unsupported rule is refused at the next move."""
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
            if len(lines) <= _SIDES[-1] ** 2:  # a longer list repeats a cell, and fails anyway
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
        player = self._started
        if self._rule != str(_FREESTYLE):
            raise C3DError(f"c3d plays only freestyle, rule {_FREESTYLE}, not {self._rule[:20]!r}")
        try:
            position = player.game.positions(board[None])
        except C3DError:
            raise C3DError("the game is over in that position") from None
        cell = player.move(position, self._limits.after(self._spent), self._asked_at)
        self._moved_at = time.perf_counter()
        self._spent += self._moved_at - self._asked_at
        self._board = board
        self._board[cell] = 1
        y, x = divmod(cell, player.game.shape[0])
        return f"{x},{y}"
