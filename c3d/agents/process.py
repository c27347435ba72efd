"""An outside program as a player: starting it, talking to it in lines, and ending it."""

import contextlib
import os
import shlex
import shutil
import signal
import subprocess
import sys
import weakref
from abc import abstractmethod

import numpy as np
import psutil

from c3d.agents.base import Labels
from c3d.agents.guest import Guest
from c3d.game.lines import legal_cells
from c3d.game.rules import Game
from c3d.support.arrays import Array
from c3d.support.errors import C3DError, GuestError

_GRACE_SECONDS = 0.5  # to end by itself


def _command(name: str) -> list[str]:
    """A file's path, or else a program and its arguments. No shell reads either."""
    prefix, _, typed = name.partition(":")
    text = os.path.expanduser(typed)
    try:
        words = [text] if os.path.isfile(text) else shlex.split(text, posix=os.name != "nt")
        path, *rest = words
    except ValueError:
        raise C3DError(f"{name} must name a program, as in {prefix}:./engine") from None
    if found := shutil.which(os.path.abspath(path)) or shutil.which(path):
        return [found, *rest]
    if not os.path.isfile(path):
        raise C3DError(f"{name}: there is no program at {path}")
    if not path.endswith(".py"):
        raise C3DError(f"{name}: {path} is not executable")
    return [sys.executable, "-u", os.path.abspath(path), *rest]


def _end(process: "subprocess.Popen[bytes]", farewell: bytes) -> None:
    """End its input, which lets it finish. Then kill whatever is left, its children too."""
    assert process.stdin is not None
    children = []
    with contextlib.suppress(psutil.Error):
        children = psutil.Process(process.pid).children(recursive=True)
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        process.stdin.write(farewell)
        process.stdin.close()
        process.wait(_GRACE_SECONDS)
    for child in children:
        with contextlib.suppress(psutil.Error):
            child.kill()
    if sys.platform != "win32":  # its group also has those whose parent has already ended
        with contextlib.suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()


class GuestProcess(Guest):
    """It is started at its first move. It has no values, and its policy is the move it plays.

    `name` is the protocol's prefix, a colon and the command.
    """

    _farewell = b""  # the last that it is sent

    def __init__(self, name: str, game: Game, timeout: float) -> None:
        super().__init__(name, game, timeout)
        self._command = _command(name)
        self._process: subprocess.Popen[bytes] | None = None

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

    def _started(self) -> "subprocess.Popen[bytes]":
        if self._process is None:
            try:
                self._process = subprocess.Popen(
                    self._command,
                    bufsize=0,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    env=os.environ | {"C3D_GAME": str(self.game)},
                    start_new_session=True,  # Ctrl-C is for us, and we then end it
                )
            except OSError as error:
                raise GuestError(f"cannot start {self.name}: {error.strerror}") from None
            # It also runs at exit.
            self._end = weakref.finalize(self, _end, self._process, self._farewell)
        return self._process

    def _send(self, lines: list[str], board: Array) -> "subprocess.Popen[bytes]":
        process = self._started()
        assert process.stdin is not None
        self._awaiting(board)
        with contextlib.suppress(OSError, ValueError):  # if it has ended, reading says so
            process.stdin.write("".join(lines).encode())
        return process

    def _read_line(self, process: "subprocess.Popen[bytes]", most_bytes: int, board: Array) -> str:
        assert process.stdout is not None
        if not (line := process.stdout.readline(most_bytes)):
            self.close()
            raise self._fault(f"ended with status {process.returncode} and no answer", board)
        return line.decode("utf-8-sig", "replace").strip()

    def _legal(self, cell: int, answer: str, board: Array) -> int:
        if not (0 <= cell < len(board) and legal_cells(self.game, board)[cell]):
            raise self._fault(f"played {answer}, which is not a legal move", board)
        return cell
