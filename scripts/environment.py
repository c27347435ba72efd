"""Creating `.venv` with the tested versions. This needs nothing but Python itself."""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
_VENV = ROOT / ".venv"
_PROGRAMS = _VENV / ("Scripts" if os.name == "nt" else "bin")


def call(program: str, *arguments: str) -> int:
    """Run one of the environment's programs in the checkout; return its exit status."""
    with subprocess.Popen([_PROGRAMS / program, *arguments], cwd=ROOT) as process:
        while True:
            try:
                return process.wait()
            except KeyboardInterrupt:
                continue  # the program got Ctrl-C too; let it save and exit


def run(program: str, *arguments: str) -> None:
    if status := call(program, *arguments):
        sys.exit(status)


def install(extras: str = "") -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("c3d needs Python 3.11 or later")
    wanted = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    stamp = _VENV / f"installed{extras}-{hashlib.sha256(wanted).hexdigest()[:12]}"
    if stamp.exists():
        return
    print(f"Installing into {_VENV}, which takes a few minutes the first time", flush=True)
    venv.create(_VENV, with_pip=True, symlinks=os.name != "nt")
    run("python", "-m", "pip", "install", "--quiet", "-c", "constraints.txt", "-e", f".{extras}")
    stamp.touch()
