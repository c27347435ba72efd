"""The two protocols that another program may speak: that of `c3d move`, and Gomocup's."""

import itertools
import re
import time
from typing import Any

import numpy as np

from c3d.agents.external.process import ExternalProgram
from c3d.games.base import Game, Positions
from c3d.games.line_game import PRESETS
from c3d.games.move_notation import parse_move
from c3d.games.notation import format_view
from c3d.games.state import GameState
from c3d.utils import threads
from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError

# Positions are sent in batches of at most this many cells in all. A program may answer only once it
# has finished a batch, and must still do so within the timeout.
_BATCH_CELLS = 2**14
_MOST_LATER_PARTS = 100_000  # `_later_parts` is emptied once it has more entries than this
_LONGEST_ANSWER = 200  # characters


class Program(ExternalProgram):
    """A program that speaks the protocol of `c3d move`: a line with a position in, a move out.

    It is sent only positions at the start of a move, and answers each with a whole move.
    """

    def __init__(self, name: str, game: Game, timeout: float) -> None:
        super().__init__(name, game, timeout)
        # The agent is asked for one action at a time. This keeps the later parts of the program's
        # recent moves, keyed by the position before each part.
        self._later_parts: dict[bytes, int] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Program, (self.name, self.game, self._timeout)

    def _ask(self, positions: Positions) -> list[int]:
        boards, is_mid_move = positions.boards, self.game.layout.is_mid_move(positions.boards)
        # A move may have been started for the program at random, and the protocol cannot ask it to
        # finish one. The first legal action is then taken.
        actions = positions.legal.argmax(axis=1)
        for row in np.flatnonzero(is_mid_move):
            actions[row] = self._later_parts.get(boards[row].tobytes(), actions[row])
        if len(self._later_parts) > _MOST_LATER_PARTS:
            self._later_parts.clear()
        to_ask = np.flatnonzero(~is_mid_move)
        for some in threads.shards(len(to_ask), _BATCH_CELLS // self.game.cells):
            rows = to_ask[some]
            lines = [f"{format_view(self.game.layout, board)}\n" for board in boards[rows]]
            process = self._send(lines, boards[rows[0]])
            for row in rows:
                self._awaiting(boards[row])
                answer = self._read_line(process, boards[row])[:_LONGEST_ANSWER]
                actions[row] = self._first_action(answer, boards[row], positions.legal[row])
        return list(actions.tolist())

    def _first_action(self, answer: str, board: Array, legal: Array) -> int:
        if self.game.layout.parts == 1:
            if not answer.removeprefix("-").isdecimal():
                raise self._fault(f"answered {answer!r}, which is not a cell number", board)
            return self._legal(int(answer), answer, board, legal)
        turn = int(self.game.layout.sides(board))
        state = GameState(self.game, self.game.layout.seen_by(board, turn), turn)
        try:
            first, *rest = state.actions_of(parse_move(self.game, board, answer))
        except C3DError:
            raise self._fault(f"played {answer}, which is not a legal move", board) from None
        for action, following in itertools.pairwise([first, *rest]):
            state = state.take(action)
            self._later_parts[state.view.tobytes()] = following
        return first


_MOVE = re.compile(r"(SUGGEST\s+)?(-?\d{1,9})\s*,\s*(-?\d{1,9})", re.IGNORECASE)
_NO_LIMIT = 2**31 - 1  # the protocol's value for unlimited time, in milliseconds
_PAUSE_SECONDS = 0.01  # some engines miss a command that is sent right after their move


class GomocupEngine(ExternalProgram):
    """A Gomoku engine that speaks the Gomocup protocol.

    It is told that it has `ms` for each move, and fails if it takes `timeout` seconds more.
    """

    _farewell = b"END\r\n"
    plays_one_game = True

    def __init__(self, name: str, game: Game, timeout: float, ms: float = 1000) -> None:
        if not PRESETS["gomoku"].is_like(game) or game.shape[2] > 1 or game.require_lines().wrap:
            raise C3DError(f"{name} plays five in a row on a flat board, not {game}")
        super().__init__(name, game, timeout + ms / 1000)
        self._ms, self._grace = ms, timeout
        self._known: Array | None = None  # the board after its last move, as it sees it

    def __reduce__(self) -> tuple[Any, ...]:
        return GomocupEngine, (self.name, self.game, self._grace, self._ms)

    def _ask(self, positions: Positions) -> list[int]:
        return list(map(self._move, positions.boards, positions.legal))

    def _move(self, board: Array, legal: Array) -> int:
        # If the only change since the engine's last move is one new stone of its opponent's, send
        # that move. Otherwise start a new game from the whole board.
        changed = [] if self._known is None else np.flatnonzero(board != self._known).tolist()
        if (
            self._known is not None
            and len(changed) == 1
            and board[changed] < self._known[changed] == 0
        ):
            request = [f"TURN {self._point(changed[0])}"]
        else:
            self._begin_game(board)
            request = ["BOARD", *self._stones(board), "DONE"] if board.any() else ["BEGIN"]
        answer = self._exchange([f"INFO time_left {_NO_LIMIT}", *request], board)
        if not (found := _MOVE.fullmatch(answer)):
            raise self._fault(f"answered {answer[:200]!r} in place of a move", board)
        (width, _, _), x, y = self.game.shape, int(found[2]), int(found[3])
        cell = self._legal(x + width * y if 0 <= x < width else -1, answer, board, legal)
        if found[1]:  # the engine only suggested the move, and waits to be told to play it
            self._exchange([f"PLAY {self._point(cell)}"], board)
        self._known = np.where(np.arange(len(board)) == cell, 1, board)
        time.sleep(_PAUSE_SECONDS)
        return cell

    def _begin_game(self, board: Array) -> None:
        if self._process and self._exchange(["RESTART"], board).upper() != "OK":
            self.close()  # RESTART is optional in the protocol, so start a new process
        if not self._process:
            width, height, _ = self.game.shape
            start = f"START {width}" if width == height else f"RECTSTART {width},{height}"
            if (answer := self._exchange([start], board)).upper() != "OK":
                raise self._fault(f"answered {start} with {answer[:200]!r}", board)
        limits = {"timeout_turn": round(self._ms), "timeout_match": 0, "rule": 0}
        self._send([f"INFO {key} {value}\r\n" for key, value in limits.items()], board)

    def _point(self, cell: int) -> str:
        y, x = divmod(cell, self.game.shape[0])
        return f"{x},{y}"

    def _stones(self, board: Array) -> list[str]:
        """The stones as lines of a BOARD command.

        They alternate between the sides and end with the opponent's, since some engines replay them
        as the moves of the game.
        """
        theirs, own = (
            [f"{self._point(cell)},{field}" for cell in np.flatnonzero(board == stone).tolist()]
            for stone, field in ((-1, 2), (1, 1))
        )
        last_first = itertools.chain.from_iterable(itertools.zip_longest(theirs, own))
        return [stone for stone in last_first if stone][::-1]

    def _exchange(self, lines: list[str], board: Array) -> str:
        """Send the lines, and return the answer. Other output, such as messages, is skipped."""
        process = self._send([f"{line}\r\n" for line in lines], board)
        while True:
            answer = self._read_line(process, board)
            if _MOVE.fullmatch(answer) or re.match(r"OK$|ERROR|UNKNOWN", answer, re.IGNORECASE):
                return answer
