"""Reading text as people save it, and writing so that a crash never leaves half a file."""

import codecs
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from c3d.support import limits
from c3d.support.errors import C3DError


def bundled(name: str) -> Path:
    """The folder `configs` or `models`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / name if (package / name).is_dir() else package.parent / name


def decode(data: bytes) -> str:
    """Text in UTF-8, UTF-16 or the Windows code page, with every line ending as a newline."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif b"\0" in data[:2]:
        encoding = "utf-16-be" if data[0] == 0 else "utf-16-le"
    else:
        encoding = "utf-8-sig"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " ").rstrip("\x1a")


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(limits.TEXT_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        raise C3DError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
    if len(data) > limits.TEXT_FILE_BYTES:
        raise C3DError(f"{path} is over the limit of {limits.TEXT_FILE_BYTES >> 20} MB")
    return decode(data)


@contextmanager
def replacing(path: Path, keep_as: Path | None = None) -> Iterator[Path]:
    """Give a scratch path to write, which takes the place of `path` only once it is whole.

    The old file is dropped, or renamed to `keep_as`.
    """
    scratch = path.with_name(path.name + ".partial")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        if keep_as and path.exists():
            path.replace(keep_as)
        scratch.replace(path)
    except OSError as error:
        raise C3DError(f"cannot write {path}: {error.strerror}") from None
    finally:
        if os.path.isfile(scratch):
            scratch.unlink()


def write_bytes(path: Path, data: bytes) -> None:
    """Replace the file, unless it already holds just this."""
    if os.path.isfile(path) and path.stat().st_size == len(data) and path.read_bytes() == data:
        return
    with replacing(path) as scratch:
        scratch.write_bytes(data)
