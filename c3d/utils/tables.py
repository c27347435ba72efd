"""Tables as CSV files."""

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path

from c3d.utils.files import write_bytes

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
