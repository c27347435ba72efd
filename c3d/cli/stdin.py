"""Lines from standard input, as many at a time as have arrived."""

import codecs
import json
import os
import sys
from collections.abc import Iterator

_LONGEST = 10_000  # far more than any position; the rest of such a line is dropped


def waiting_lines() -> Iterator[list[str]]:
    """It waits only while it has no whole line, so a program can hold a dialogue with it."""
    decoder: codecs.IncrementalDecoder | None = None
    rest = ""
    while data := os.read(sys.stdin.fileno(), 1 << 16):
        decoder = decoder or codecs.getincrementaldecoder(json.detect_encoding(data))("replace")
        *lines, rest = (rest + decoder.decode(data)).split("\n")
        rest = rest[:_LONGEST]
        if lines:
            yield [line[:_LONGEST] for line in lines]
    if rest:
        yield [rest]
