"""The array type used in annotations, and helpers for named tuples of arrays.

The type says nothing about shapes, so comments and docstrings give them, as in `[B, cells]`.
"""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# A named tuple of arrays that all have one row for each item.
Table = TypeVar("Table", bound=tuple[Array, ...])


def rows_of(table: Table, rows: Array | slice) -> Table:
    return type(table)(*(column[rows] for column in table))


def joined(tables: Sequence[Table]) -> Table:
    if len(tables) == 1:
        return tables[0]
    return type(tables[0])(*map(np.concatenate, zip(*tables, strict=True)))
