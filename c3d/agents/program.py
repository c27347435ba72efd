"""An outside program as an agent. It speaks `c3d move`'s protocol: positions in, cells out."""

import contextlib
import os
import shlex
import shutil
import signal
import subprocess
import sys
import weakref
from typing import Any

import numpy as np
import psutil

from c3d.agents.base import Labels
from c3d.agents.guest import Guest
from c3d.game.lines import legal_cells
from c3d.game.notation import format_view
from c3d.game.rules import Game
from c3d.support import threads
from c3d.support.arrays import Array
from c3d.support.errors import C3DError, GuestError

_BATCH_CELLS = 2**14  # so few that neither side can fill a pipe while the other is writing
_LONGEST_ANSWER = 200  # bytes
_GRACE_SECONDS = 0.5  # to end by itself


def _command(name: str, typed: str) -> list[str]:
    """A file's path, or else a program and its arguments. No shell reads either."""
    text = os.path.expanduser(typed)
    try:
        words = [text] if os.path.isfile(text) else shlex.split(text, posix=os.name != "nt")
        path, *rest = words
    except ValueError:
        raise C3DError(f"{name} must name a program, as in program:./engine") from None
    if found := shutil.which(os.path.abspath(path)) or shutil.which(path):
        return [found, *rest]
    if not os.path.isfile(path):
        raise C3DError(f"{name}: there is no program at {path}")
    if not path.endswith(".py"):
        raise C3DError(f"{name}: {path} is not executable")
    return [sys.executable, "-u", os.path.abspath(path), *rest]


def _end(process: "subprocess.Popen[bytes]") -> None:
    """End its input, which lets it finish. Then kill whatever is left, its children too."""
    assert process.stdin is not None
    children = []
    with contextlib.suppress(psutil.Error):
        children = psutil.Process(process.pid).children(recursive=True)
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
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


class Program(Guest):
    """It is started at its first move. It has no values, and its policy is the move it plays."""

    def __init__(self, name: str, command: str, game: Game, timeout: float) -> None:
        super().__init__(name, game, timeout)
        self._typed, self._command = command, _command(name, command)
        self._process: subprocess.Popen[bytes] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Program, (self.name, self._typed, self.game, self._timeout)

    def label(self, boards: Array, rng: np.random.Generator) -> Labels:
        boards = self._checked(boards, rng)
        moves = self._watch(lambda: self._ask(boards))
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
            self._end = weakref.finalize(self, _end, self._process)  # also runs at exit
        return self._process

    def _ask(self, boards: Array) -> Array:
        moves = []
        try:
            for rows in threads.shards(len(boards), _BATCH_CELLS // self.game.cells):
                process, some = self._started(), boards[rows]
                assert process.stdin is not None
                self._awaiting(some[0])
                with contextlib.suppress(OSError, ValueError):  # if it has ended, reading says so
                    process.stdin.write("".join(f"{format_view(x)}\n" for x in some).encode())
                moves += [self._read_move(process, board) for board in some]
        except GuestError as failure:
            self._give_up(failure)
        return np.array(moves, np.int64)

    def _read_move(self, process: "subprocess.Popen[bytes]", board: Array) -> int:
        assert process.stdout is not None
        self._awaiting(board)
        if not (line := process.stdout.readline(_LONGEST_ANSWER)):
            self.close()
            raise self._fault(f"ended with status {process.returncode} and no answer", board)
        answer = line.decode("utf-8-sig", "replace").strip()
        if not answer.removeprefix("-").isdecimal():
            raise self._fault(f"answered {answer!r}, which is not a cell number", board)
        if not (0 <= int(answer) < len(board) and legal_cells(self.game, board)[int(answer)]):
            raise self._fault(f"played {answer}, which is not a legal move", board)
        return int(answer)
