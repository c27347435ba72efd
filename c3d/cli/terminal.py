"""What the terminal can show, and commands that a person can paste into it."""

import functools
import os
import shlex
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from c3d.utils.files import arriving_lines

_OUTPUT, _ERRORS = 1, 2  # file descriptors
_RELAY_SECONDS = 0.2  # for the last lines, if a program that we started still holds the pipe


def prepare_streams() -> None:
    """A closed stream becomes an empty one, and no character can make one fail."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115 - it lasts as long as we do
    for stream in (sys.stdin, sys.stdout):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")
    if sys.platform == "win32":  # its old console shows escape codes as text unless it is told
        import colorama

        colorama.just_fix_windows_console()


def reserve_output() -> Callable[[str], None]:
    """Give the only function that can still write a line to standard output.

    A program reads that, so whatever else is printed, as by the user's own class or a library
    beneath it, goes to standard error from now on.
    """
    reserved = open(os.dup(_OUTPUT), "w", errors="replace")  # noqa: SIM115 - it lasts as we do
    os.dup2(_ERRORS, _OUTPUT)
    sys.stdout = sys.stderr
    return functools.partial(print, file=reserved, flush=True)


@contextmanager
def errors_prefixed(prefix: str) -> Iterator[None]:
    """Within this block, each line of standard error starts so, whoever writes it."""
    real, (source, sink) = os.dup(_ERRORS), os.pipe()

    def relay() -> None:
        for lines in arriving_lines(source):
            os.write(real, "".join(f"{prefix}{x}\n" for x in lines if x.strip()).encode())

    relaying = threading.Thread(target=relay, daemon=True)
    relaying.start()
    os.dup2(sink, _ERRORS)
    os.close(sink)
    try:
        yield
    except SystemExit as ending:
        if not isinstance(ending.code, str):
            raise
        print(ending.code, file=sys.stderr)  # Python itself would, but only later
        sys.exit(1)
    finally:
        sys.stderr.flush()
        if os.path.sameopenfile(_OUTPUT, _ERRORS):  # as `reserve_output` leaves them
            os.dup2(real, _OUTPUT)
        os.dup2(real, _ERRORS)
        relaying.join(_RELAY_SECONDS)


def can_redraw() -> bool:
    return sys.stdout.isatty() and os.getenv("TERM") != "dumb"


def wants_colour() -> bool:
    return can_redraw() and not os.environ.get("NO_COLOR")


def command_line(program: str, *arguments: str) -> str:
    """A command that works as printed, also if this Python's environment is not activated."""
    installed = shutil.which(program, path=Path(sys.executable).parent)
    if installed and installed != shutil.which(program):
        path, here = Path(installed), Path.cwd()
        program = str(path.relative_to(here) if here in path.parent.parents else path)
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return join([program, *arguments])


def game_option(spec: str) -> list[str]:
    """A rules file runs only if it is named, so each command that we suggest must name it."""
    from c3d.games.specs import is_rules_file  # only now, so that `--help` starts at once

    return ["--game", spec] if is_rules_file(spec) else []


def format_table(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("   ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def printable(text: str) -> str:
    """Text from a file, less anything that a terminal would take for a command."""
    return "".join(character if character.isprintable() else "?" for character in text)
