"""Creating `.venv` with the tested versions. This needs nothing but Python itself."""

import hashlib
import os
import platform
import re
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV, CONSTRAINTS = ROOT / ".venv", ROOT / "constraints.txt"
# For the tests of the page. The first has no windows, and so opens a page much sooner.
CHROMIUMS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
_PROGRAMS = "Scripts" if os.name == "nt" else "bin"
_OLDEST_PYTHON, _NEWEST_PYTHON = (3, 11), (3, 14)
_OLDEST_MACOS = 14
_CPU_INDEX = "https://download.pytorch.org/whl/cpu"
_PIP_INSTALL = ("python", "-m", "pip", "install", "--disable-pip-version-check")


def call(program: str, *arguments: str, quiet: bool = False) -> int:
    """Run one of the environment's programs in the checkout; return its exit status."""
    errors = subprocess.DEVNULL if quiet else None
    command = [str(VENV / _PROGRAMS / program), *arguments]
    with subprocess.Popen(command, cwd=ROOT, stderr=errors) as process:
        while True:
            try:
                return process.wait()
            except KeyboardInterrupt:
                continue  # the program got Ctrl-C too; let it save and exit


def run(program: str, *arguments: str) -> None:
    if status := call(program, *arguments):
        sys.exit(status)


def obstacle(gpu: bool) -> "str | None":  # in quotes, so that an old Python gets to the message
    """Why pip would fail here, after a long wait and with a message that does not say."""
    if not _OLDEST_PYTHON <= sys.version_info[:2] <= _NEWEST_PYTHON:
        oldest, newest, this = (
            "{}.{}".format(*version)
            for version in (_OLDEST_PYTHON, _NEWEST_PYTHON, sys.version_info)
        )
        return (
            f"it needs Python {oldest} to {newest}, and its libraries have no wheels for "
            f"Python {this}. Run this script with python{newest}, say"
        )
    if platform.system() == "Darwin":
        if platform.machine() != "arm64":
            return (
                "torch has no wheels for Intel Macs. If this Mac has Apple silicon, "
                "use an arm64 Python, not one under Rosetta"
            )
        if int((version := platform.mac_ver()[0]).split(".")[0]) < _OLDEST_MACOS:
            return (
                f"torch has no wheels for macOS {version}; it needs macOS {_OLDEST_MACOS} or later"
            )
    if gpu and platform.system() != "Linux":
        return "--gpu is for Linux. Elsewhere, put the build that pytorch.org gives you into .venv"
    return None


def _install_torch(gpu: bool) -> None:
    """On Linux the default build brings gigabytes of CUDA libraries, so it has to be asked for."""
    version = re.findall(r"^torch==(\S+)", CONSTRAINTS.read_text(), re.MULTILINE)[0]
    if gpu:
        run(*_PIP_INSTALL, "-c", str(CONSTRAINTS), f"torch==={version}")  # === refuses +cpu
    elif not any(VENV.glob(f"lib/*/site-packages/torch-{version}*.dist-info")):
        # Alone, so that nothing else is taken from the second index.
        cpu_build = "--no-deps", f"torch=={version}+cpu"
        if call(*_PIP_INSTALL, *cpu_build, quiet=True):
            print(f"pip's own sources have no CPU build of torch; trying {_CPU_INDEX}", flush=True)
            run(*_PIP_INSTALL, "--index-url", _CPU_INDEX, *cpu_build)


def install(extras: str = "", gpu: bool = False) -> None:
    if cause := obstacle(gpu):
        sys.exit(f"c3d cannot be installed here: {cause}.")
    wanted = (ROOT / "pyproject.toml").read_bytes() + CONSTRAINTS.read_bytes()
    stamp = VENV / f"installed{extras}{'-gpu' * gpu}-{hashlib.sha256(wanted).hexdigest()[:12]}"
    if stamp.exists():
        return
    print(f"Installing into {VENV}, which takes a few minutes the first time", flush=True)
    venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    if platform.system() == "Linux":
        _install_torch(gpu)
    run(*_PIP_INSTALL, "-c", str(CONSTRAINTS), "-e", f".{extras}")
    stamp.touch()
