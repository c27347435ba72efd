"""The cache on disk that keeps compiled kernels from one start of the program to the next.

It replaces Numba's own cache, which misses a change to a callee in another file, runs a damaged
file without checking it, and fails on a full disk.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import sys
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult

_PACKAGE = Path(__file__).parents[1]
_KERNEL_PACKAGES = ("utils", "jit", "games", "solvers", "mcts", "nets", "agents")
_CHECKSUM_BYTES = 32


@functools.cache
def cache_folder() -> Path:
    """The folder for this version of the code.

    Its name is a hash of the source files and of the versions of Python and Numba, so any change to
    those starts a new cache. The processor type is hashed into the name of each file instead.
    """
    digest = hashlib.sha256(
        f"{sys.version} {numba.__version__} {numba.config.BOUNDSCHECK}".encode()
    )
    for package in _KERNEL_PACKAGES:
        for path in sorted((_PACKAGE / package).rglob("*.py")):
            digest.update(path.read_bytes())
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("c3d")
    return Path(root, f"kernels-{digest.hexdigest()[:16]}")


class KernelCache(NullCache):
    """One file for each signature of a kernel: a SHA-256, then the pickled machine code."""

    def __init__(self, name: str) -> None:
        self._name = name

    def _path(self, signature: Any, context: Any) -> Path:
        variant = hashlib.sha256(f"{signature} {context.codegen().magic_tuple()}".encode())
        return cache_folder() / f"{self._name}-{variant.hexdigest()[:16]}"

    def has_files(self) -> bool:
        return any(cache_folder().glob(f"{self._name}-*"))

    def load_overload(self, signature: Any, context: Any) -> Any:
        """None if the file is missing or damaged, so that the kernel is compiled again."""
        try:
            data = self._path(signature, context).read_bytes()
        except OSError:
            return None
        checksum, code = data[:_CHECKSUM_BYTES], data[_CHECKSUM_BYTES:]
        if hashlib.sha256(code).digest() != checksum:
            return None
        return CompileResult._rebuild(context, *pickle.loads(code))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # it embeds an address valid only in this process
            return
        path, code = (
            self._path(signature, compiled.target_context),
            serialize.dumps(compiled._reduce()),
        )
        # With nowhere to write, the next start just compiles again. A reader that catches the
        # file half written sees a wrong checksum.
        with contextlib.suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(hashlib.sha256(code).digest() + code)
