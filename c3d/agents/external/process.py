"""An outside program as a player: talking to it in lines, and reporting its faults."""

import threading
import weakref
from abc import abstractmethod

import numpy as np

from c3d.agents.base import Labels
from c3d.agents.external.base import Guest
from c3d.agents.external.launching import Launched, find_command, why_not_started
from c3d.games.line_game import Game
from c3d.games.lines import legal_cells
from c3d.utils.arrays import Array
from c3d.utils.errors import GuestError


class GuestProcess(Guest):
    """It is started at its first move. It has no values, and its policy is the move it plays.

    `name` is the protocol's prefix, a colon and the command.
    """

    _farewell = b""  # the last that it is sent

    def __init__(self, name: str, game: Game, timeout: float) -> None:
        super().__init__(name, game, timeout)
        self._command = find_command(name)
        self._process: Launched | None = None
        self._writer: threading.Thread | None = None

    @abstractmethod
    def _ask(self, boards: Array) -> list[int]:
        """Its move on each board."""

    def label(self, boards: Array, rng: np.random.Generator) -> Labels:
        boards = self._checked(boards, rng)

        def ask() -> list[int]:
            try:
                return self._ask(boards)
            except GuestError as failure:
                self._give_up(failure)

        moves = np.array(self._watch(ask), np.int64)
        is_played = moves[:, None] == np.arange(self.game.cells)
        return Labels(np.where(is_played, 0, -np.inf), moves=moves)

    def close(self) -> None:
        if self._process:
            self._process = None
            self._end()

    def _started(self) -> Launched:
        if self._process is None:
            try:
                self._process = Launched(self._command, {"C3D_GAME": str(self.game)})
            except OSError as error:
                cause = why_not_started(self._command[0], error)
                raise GuestError(f"cannot start {self.name}: {cause}") from None
            self._end = weakref.finalize(self, self._process.end, self._farewell)  # also at exit
        return self._process

    def _send(self, lines: list[str], board: Array) -> Launched:
        """From another thread, since it may read no more until we have read its first answers."""
        launched = self._started()
        self._awaiting(board)
        if self._writer:
            self._writer.join()
        data = "".join(lines).encode()
        self._writer = threading.Thread(target=launched.write, args=(data,), daemon=True)
        self._writer.start()
        return launched

    def _read_line(self, launched: Launched, board: Array) -> str:
        if (line := next(launched.lines, None)) is None:
            self.close()
            status = launched.process.returncode
            raise self._fault(f"ended with status {status} and no answer", board)
        return line.strip()

    def _legal(self, cell: int, answer: str, board: Array) -> int:
        if not (0 <= cell < len(board) and legal_cells(self.game, board)[cell]):
            raise self._fault(f"played {answer}, which is not a legal move", board)
        return cell
