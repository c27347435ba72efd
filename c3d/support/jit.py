"""How kernels are compiled, and where the machine code is kept."""

import functools
import hashlib
import logging
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.core import event
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])

_KERNEL_PACKAGES = ("game", "solver", "mcts", "nets", "agents")
# Kernels never allocate: callers pass outputs in. That lets us drop reference counting (_nrt),
# which is most of the cost of a call with a tuple of arrays.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


@functools.cache
def cache_folder() -> Path | None:
    """A writable folder named after the kernels' sources, or None if there is none.

    Numba notices a change to a kernel's own file, but not to a callee or a constant in another.
    """
    digest = hashlib.sha256(Path(__file__).read_bytes())
    for package in _KERNEL_PACKAGES:
        for path in sorted(Path(__file__).parent.with_name(package).glob("*.py")):
            digest.update(path.read_bytes())
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("c3d")
    folder = Path(root, f"kernels-{digest.hexdigest()[:16]}")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return folder


class _Announcer(event.Listener):
    """Explains the wait, once, to a person at a terminal."""

    said = False

    def on_start(self, started: Any) -> None:
        ours = started.data["dispatcher"].py_func.__module__.startswith("c3d.")
        if ours and not self.said and sys.stderr and sys.stderr.isatty():
            self.said = True
            logging.getLogger("c3d").info("Compiling kernels on first use; allow up to a minute.")

    def on_end(self, ended: Any) -> None:
        """Numba requires this method."""


event.register("numba:compile", _Announcer())


def _compile(function: F, *signature: Any) -> F:
    folder = cache_folder()
    # Numba reads the setting while it decorates, so other people's kernels keep their own.
    config: Any = numba.config
    previous, config.CACHE_DIR = config.CACHE_DIR, str(folder or "")
    try:
        decorate = numba.njit(*signature, cache=bool(folder), nogil=True, **_OPTIONS)
        return cast(F, decorate(function))
    finally:
        config.CACHE_DIR = previous


def kernel(function: F) -> F:
    """Compile on first use. A kernel releases the GIL, so threads can run them side by side."""
    return _compile(function)


def helper(function: F) -> F:
    """A function that is compiled into the kernels that call it. To Python it stays plain."""
    return cast(F, register_jitable(**_OPTIONS)(function))


def inline(function: F) -> F:
    """A helper so small or so hot that it is copied into each caller."""
    return cast(F, register_jitable(forceinline=True, **_OPTIONS)(function))


def recursive(*examples: Any) -> Callable[[F], F]:
    """A kernel that calls itself and returns an integer, typed by example arguments.

    Without an explicit signature, Numba can crash when it loads one from the cache.
    """
    signature = numba.int64(*map(numba.typeof, examples))
    return lambda function: _compile(function, signature)
