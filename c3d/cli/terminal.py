"""Helpers for the terminal: the standard streams, tables, and commands for the user to paste."""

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
# How long to wait for the last lines of standard error, in case a child program keeps the pipe
# open.
_RELAY_SECONDS = 0.2


def prepare_streams() -> None:
    """Replace closed standard streams by the null device, and make encoding errors harmless."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115 - it lasts as long as we do
    for stream in (sys.stdin, sys.stdout):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")
    if sys.platform == "win32":  # the old Windows console prints escape codes as text by default
        import colorama

        colorama.just_fix_windows_console()


def reserve_output() -> Callable[[str], None]:
    """Reserve standard output for replies, and return the only function that can write to it.

    Another program parses those replies. So from now on anything else that is printed, such as by
    the user's own class or by a library, goes to standard error.
    """
    reserved = open(os.dup(_OUTPUT), "w", errors="replace")  # noqa: SIM115 - it lasts as we do
    os.dup2(_ERRORS, _OUTPUT)
    sys.stdout = sys.stderr
    return functools.partial(print, file=reserved, flush=True)


@contextmanager
def errors_prefixed(prefix: str) -> Iterator[None]:
    """Within this block, add `prefix` to every line of standard error, whoever writes it."""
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
        # Python would print it only after the prefixing has ended.
        print(ending.code, file=sys.stderr)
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
    """A command that works as printed, even if this Python's environment is not activated."""
    installed = shutil.which(program, path=Path(sys.executable).parent)
    if installed and installed != shutil.which(program):
        path, here = Path(installed), Path.cwd()
        program = str(path.relative_to(here) if here in path.parent.parents else path)
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return join([program, *arguments])


def game_option(spec: str) -> list[str]:
    """A rules file runs only if it is named, so each command that we suggest must name it."""
    from c3d.games.specs import is_rules_file  # imported here to keep `--help` fast

    return ["--game", spec] if is_rules_file(spec) else []


def format_table(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("   ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def printable(text: str) -> str:
    """Replace unprintable characters, so that text from a file cannot send escape codes."""
    return "".join(character if character.isprintable() else "?" for character in text)
