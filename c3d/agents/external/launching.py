"""Starting an outside program, and making sure that it and its children end when we do."""

import contextlib
import itertools
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import psutil

from c3d.utils.errors import C3DError
from c3d.utils.text import arriving_lines

_IS_WINDOWS = os.name == "nt"
_GRACE_SECONDS = 0.5  # to end by itself
_LONGEST_FIRST_LINE = 1024  # bytes
# Its input ends when we close it, or when we are killed. It then kills the program's whole group.
_UNDERTAKER = "import os, sys; sys.stdin.read(); os.killpg(int(sys.argv[1]), 9)"


def _words(text: str) -> list[str]:
    if not _IS_WINDOWS:
        return shlex.split(text)
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    lexer.escape, lexer.quotes = "", '"'  # there, a backslash and an apostrophe belong to a path
    return list(lexer)


def _first_line(path: str) -> bytes:
    with contextlib.suppress(OSError), Path(path).open("rb") as file:
        return file.readline(_LONGEST_FIRST_LINE)
    return b""


def _names_its_interpreter(path: str) -> bool:
    first = _first_line(path)
    return not _IS_WINDOWS and first.startswith(b"#!") and not first.endswith(b"\r\n")


def find_command(name: str) -> list[str]:
    """`name` is a prefix, a colon, and a path or a program with arguments. No shell reads it."""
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
    """The system's own words for a faulty script point at the wrong thing."""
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
        # In a session of its own, since Ctrl-C is for us, and we then end it.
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
        self._undertaker = None
        if not _IS_WINDOWS:
            self._undertaker = subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", _UNDERTAKER, str(self.process.pid)],
                stdin=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )

    def write(self, data: bytes) -> None:
        assert self.process.stdin is not None
        with contextlib.suppress(OSError, ValueError):  # if it has ended, reading says so
            self.process.stdin.write(data)

    def end(self, farewell: bytes) -> None:
        """End its input, which lets it finish. Then kill whatever is left, its children too."""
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
        if self._undertaker:  # the group also has those whose parent has already ended
            self._undertaker.communicate()
        self.process.kill()
        self.process.wait()
