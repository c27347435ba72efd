"""Reading text as people save it."""

import codecs
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from bs4 import UnicodeDammit

from c3d.utils import limits
from c3d.utils.errors import C3DError


def decode(data: bytes) -> str:
    """Text in UTF-8, UTF-16 or the Windows code page, with every line ending as a newline."""
    # The encodings are tried in order. Statistical detectors take a short file for Chinese.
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


def arriving_lines(descriptor: int, longest: int = limits.LINE_CHARACTERS) -> Iterator[list[str]]:
    """The lines of a pipe or a file, as many at a time as have arrived, each cut to `longest`.

    It waits only while it has no whole line, so two programs can hold a dialogue through it. A line
    therefore ends at a CR at once, and an LF that turns out to follow is passed over.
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
