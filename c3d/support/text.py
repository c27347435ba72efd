"""Reading text as people save it."""

import json
from pathlib import Path

from bs4 import UnicodeDammit

from c3d.support import limits
from c3d.support.errors import C3DError


def decode(data: bytes) -> str:
    """Text in UTF-8, UTF-16 or the Windows code page, with every line ending as a newline."""
    # The encodings are tried in order. Statistical detectors take a short file for Chinese.
    text = UnicodeDammit(data, [json.detect_encoding(data), "cp1252"]).unicode_markup or ""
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
