"""Finding the files that ship with c3d, and writing so that a crash never leaves half a file."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from c3d.utils.errors import C3DError

SCRATCH_SUFFIX = ".c3d.partial"
_PATIENT_ATTEMPTS, _PAUSE_SECONDS = 50, 0.1


def bundled(name: str) -> Path:
    """The folder `configs` or `models`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / name if (package / name).is_dir() else package.parent / name


def _rename(source: Path, target: Path) -> None:
    """Windows refuses while a reader, such as the page's server, has either file open."""
    for _ in range(_PATIENT_ATTEMPTS):
        with suppress(PermissionError):
            return os.replace(source, target)
        time.sleep(_PAUSE_SECONDS)
    return os.replace(source, target)


@contextmanager
def replacing(path: Path, keep_as: Path | None = None) -> Iterator[Path]:
    """Give a scratch path to write, which takes the place of `path` only once it is whole.

    The old file is dropped, or renamed to `keep_as`.
    """
    scratch = path.with_name(path.name + SCRATCH_SUFFIX)
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        if keep_as and path.exists():
            _rename(path, keep_as)
        _rename(scratch, path)
    except OSError as error:
        raise C3DError(f"cannot write {path}: {error.strerror}") from None
    finally:
        if os.path.isfile(scratch):
            scratch.unlink()


def check_writable(path: Path) -> None:
    """Refuse now what would fail after long work."""
    if os.path.isdir(path) or not os.path.isdir(path.parent):
        cause = "it is a folder" if os.path.isdir(path) else f"there is no folder {path.parent}"
        raise C3DError(f"cannot write {path}: {cause}")


def write_bytes(path: Path, data: bytes) -> None:
    """Replace the file, unless it already holds just this."""
    if os.path.isfile(path) and path.stat().st_size == len(data) and path.read_bytes() == data:
        return
    with replacing(path) as scratch:
        scratch.write_bytes(data)
