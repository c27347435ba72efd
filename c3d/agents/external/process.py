"""Running another program as an agent: starting it, exchanging lines of text, and ending it."""

import contextlib
import itertools
import os
import shlex
import shutil
import subprocess
import sys
import threading
import weakref
from abc import abstractmethod
from pathlib import Path

import numpy as np
import psutil

from c3d.agents.base import Labels
from c3d.agents.external.base import ExternalAgent
from c3d.games.base import Game, Positions
from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError, ExternalAgentError
from c3d.utils.files import arriving_lines

_IS_WINDOWS = os.name == "nt"
_GRACE_SECONDS = 0.5  # how long a program gets to exit by itself before it is killed
_LONGEST_FIRST_LINE = 1024  # bytes
# A small process that keeps the program from outliving c3d. Its input ends when c3d closes it, or
# when c3d is killed. It then kills the program's whole process group.
_WATCHDOG = "import os, sys; sys.stdin.read(); os.killpg(int(sys.argv[1]), 9)"


def _words(text: str) -> list[str]:
    if not _IS_WINDOWS:
        return shlex.split(text)
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    lexer.escape, lexer.quotes = "", '"'  # on Windows, \ and ' can be part of a path
    return list(lexer)


def _first_line(path: str) -> bytes:
    with contextlib.suppress(OSError), Path(path).open("rb") as file:
        return file.readline(_LONGEST_FIRST_LINE)
    return b""


def _names_its_interpreter(path: str) -> bool:
    first = _first_line(path)
    return not _IS_WINDOWS and first.startswith(b"#!") and not first.endswith(b"\r\n")


def find_command(name: str) -> list[str]:
    """The command line to run for an agent's name. No shell is involved.

    `name` is a prefix, a colon, and then either a path or a program with its arguments.
    """
    prefix, _, typed = name.partition(":")
    text = os.path.expanduser(typed)
    try:
        path, *rest = [text] if os.path.isfile(text) else _words(text)
    except ValueError:
        raise C3DError(f"{name} must name a program, as in {prefix}:./engine") from None
    executable = shutil.which(os.path.abspath(path)) or shutil.which(path)
    if not (executable or os.path.isfile(path)):
        raise C3DError(f"{name}: there is no program at {path}")
    if path.lower().endswith(".py") and not (executable and _names_its_interpreter(executable)):
        return [sys.executable, "-u", executable or os.path.abspath(path), *rest]
    if not executable:
        raise C3DError(f"{name}: {path} is not executable")
    return [executable, *rest]


def why_not_started(path: str, error: OSError) -> str:
    """Explain why a program did not start. For a faulty script, the system's message misleads."""
    first = _first_line(path)
    if first.startswith(b"#!") and first.endswith(b"\r\n"):
        return "its lines end in CRLF, so its #! line names no program; save it with LF"
    if first.startswith(b"#!") and isinstance(error, FileNotFoundError):
        return (
            f"its first line names {first[2:].decode(errors='replace').strip()}, which is missing"
        )
    if first and b"\0" not in first and not first.startswith(b"#!"):
        return "a script must begin with a line such as #!/bin/sh, or follow its interpreter's name"
    return str(error.strerror)


class Launched:
    """A running program, with pipes for its input and its output."""

    def __init__(self, command: list[str], variables: dict[str, str]) -> None:
        # The program gets its own session so that Ctrl-C reaches only c3d, which then ends it.
        self.process = subprocess.Popen(
            command,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | variables,
            start_new_session=True,
        )
        assert self.process.stdout is not None
        self.lines = itertools.chain.from_iterable(arriving_lines(self.process.stdout.fileno()))
        self._watchdog = None
        if not _IS_WINDOWS:
            self._watchdog = subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", _WATCHDOG, str(self.process.pid)],
                stdin=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )

    def write(self, data: bytes) -> None:
        assert self.process.stdin is not None
        with contextlib.suppress(OSError, ValueError):  # if it has exited, the next read reports it
            self.process.stdin.write(data)

    def end(self, farewell: bytes) -> None:
        """Send `farewell` and close the program's input. Then kill it and its children."""
        assert self.process.stdin is not None
        children = []
        with contextlib.suppress(psutil.Error):
            children = psutil.Process(self.process.pid).children(recursive=True)
        if farewell:
            self.write(farewell)
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            self.process.stdin.close()
            self.process.wait(_GRACE_SECONDS)
        for child in children:
            with contextlib.suppress(psutil.Error):
                child.kill()
        if self._watchdog:  # killing the group also reaches processes whose parent has exited
            self._watchdog.communicate()
        self.process.kill()
        self.process.wait()


class ExternalProgram(ExternalAgent):
    """An agent that asks another program for its moves. A subclass implements the protocol.

    The program is started when its first move is needed. Its labels have no values, and their
    policy is all on the move that it plays. `name` is the protocol's prefix, a colon and the
    command.
    """

    _farewell = b""  # what the program is sent just before it is ended

    def __init__(self, name: str, game: Game, timeout: float) -> None:
        super().__init__(name, game, timeout)
        self._command = find_command(name)
        self._process: Launched | None = None
        self._writer: threading.Thread | None = None

    @abstractmethod
    def _ask(self, positions: Positions) -> list[int]:
        """The program's action in each position."""

    def label_positions(self, positions: Positions, rng: np.random.Generator) -> Labels:
        def ask() -> list[int]:
            try:
                return self._ask(positions)
            except ExternalAgentError as failure:
                self._give_up(failure)

        moves = np.array(self._watch(ask), np.int64)
        is_played = moves[:, None] == np.arange(self.game.actions)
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
                raise ExternalAgentError(f"cannot start {self.name}: {cause}") from None
            self._end = weakref.finalize(self, self._process.end, self._farewell)  # also at exit
        return self._process

    def _send(self, lines: list[str], board: Array) -> Launched:
        """Send lines to the program, starting it if necessary.

        A separate thread writes them, to avoid a deadlock: the program may stop reading until its
        first answers have been read.
        """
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

    def _legal(self, cell: int, answer: str, board: Array, legal: Array) -> int:
        if not (0 <= cell < len(legal) and legal[cell]):
            raise self._fault(f"played {answer}, which is not a legal move", board)
        return cell
