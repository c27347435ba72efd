"""What the terminal can show, and commands that a person can paste into it."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path


def wants_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.getenv("TERM") != "dumb"


def command_line(program: str, *arguments: str) -> str:
    """A command that works as printed, also if this Python's environment is not activated."""
    installed = shutil.which(program, path=Path(sys.executable).parent)
    if installed and installed != shutil.which(program):
        path, here = Path(installed), Path.cwd()
        program = str(path.relative_to(here) if here in path.parent.parents else path)
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return join([program, *arguments])


def format_table(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("   ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
