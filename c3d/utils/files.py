"""Reading text in any common encoding, and writing so that a crash never leaves half a file."""

import codecs
import csv
import io
import json
import os
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from bs4 import UnicodeDammit

from c3d.utils import limits
from c3d.utils.errors import C3DError, error_prefix

SCRATCH_SUFFIX = ".c3d.partial"
_RENAME_ATTEMPTS, _PAUSE_SECONDS = 50, 0.1


def bundled(name: str) -> Path:
    """The folder `configs` or `models`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / name if (package / name).is_dir() else package.parent / name


def _rename(source: Path, target: Path) -> None:
    """Rename with retries, because Windows refuses while another process has either file open."""
    for _ in range(_RENAME_ATTEMPTS):
        with suppress(PermissionError):
            return os.replace(source, target)
        time.sleep(_PAUSE_SECONDS)
    return os.replace(source, target)


@contextmanager
def replacing(path: Path, keep_as: Path | None = None) -> Iterator[Path]:
    """Yield a temporary path to write to, which replaces `path` once the block has succeeded.

    The old file is deleted, or renamed to `keep_as`.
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
    """Raise now if `path` is a folder or lies in a missing one, rather than after long work."""
    if os.path.isdir(path) or not os.path.isdir(path.parent):
        cause = "it is a folder" if os.path.isdir(path) else f"there is no folder {path.parent}"
        raise C3DError(f"cannot write {path}: {cause}")


def write_bytes(path: Path, data: bytes) -> None:
    """Replace the file atomically, unless it already holds exactly this data."""
    if os.path.isfile(path) and path.stat().st_size == len(data) and path.read_bytes() == data:
        return
    with replacing(path) as scratch:
        scratch.write_bytes(data)


def decode(data: bytes) -> str:
    """Text in UTF-8, UTF-16 or the Windows code page, with every line ending as a newline."""
    # Try fixed encodings in order, since statistical detectors mistake short files for Chinese.
    text = UnicodeDammit(data, [json.detect_encoding(data), "cp1252"]).unicode_markup or ""
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " ").rstrip("\x1a")


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limits.TEXT_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        raise C3DError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
    if len(data) > limits.TEXT_FILE_BYTES:
        raise C3DError(f"{path} is over the limit of {limits.TEXT_FILE_BYTES >> 20} MB")
    return data


def read_text(path: Path) -> str:
    return decode(read_bytes(path))


def split_lines(text: str, most: int = limits.TEXT_LINES) -> list[str]:
    if text.count("\n") > most:
        raise C3DError(f"it is over the limit of {most:,} lines")
    return text.split("\n")


def read_lines(path: Path) -> list[str]:
    text = read_text(path)
    with error_prefix(path):
        return split_lines(text)


def arriving_lines(descriptor: int, longest: int = limits.LINE_CHARACTERS) -> Iterator[list[str]]:
    """Yield the lines of a pipe or a file in batches as they arrive, each cut to `longest`.

    It blocks only while it has no complete line, so two programs can hold a dialogue through it.
    For that reason a CR ends a line at once, and an LF that then follows is skipped.
    """
    decoder: codecs.IncrementalDecoder | None = None
    rest, after_cr, is_dropping = "", False, False
    while data := os.read(descriptor, 1 << 16):
        decoder = decoder or codecs.getincrementaldecoder(json.detect_encoding(data))("replace")
        text = decoder.decode(data)
        *lines, rest = re.split(r"\r\n?|\n", rest + text.removeprefix("\n" * after_cr))
        after_cr = text.endswith("\r")
        if is_dropping:  # the remainder of a line that was too long
            is_dropping, lines = not lines, lines[1:]
        if is_dropping or len(rest) > longest:
            lines, rest, is_dropping = lines if is_dropping else [*lines, rest], "", True
        if lines:
            yield [line[:longest] for line in lines]
    if rest:
        yield [rest]


_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def _as_data(value: object) -> object:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value


def write_csv(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    """The columns are the rows' keys, in the order in which they first appear."""
    columns, text = list(dict.fromkeys(key for row in rows for key in row)), io.StringIO()
    lines: list[Sequence[object]] = [
        columns,
        *([row.get(column) for column in columns] for row in rows),
    ]
    csv.writer(text).writerows(map(_as_data, line) for line in lines)
    write_bytes(path, text.getvalue().encode(errors="replace"))
