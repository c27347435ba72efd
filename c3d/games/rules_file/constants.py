"""Converting a rules file's constant lists to arrays, since Numba cannot compile a global list.

The arrays get a Numba type of their own, which refuses the operators that would silently mean
something different for an array than for a list.
"""

from typing import Any

import numpy as np
from numba import types
from numba.core.typing.typeof import typeof_impl
from numba.extending import models, register_model

SEQUENCES = (list, tuple, set, frozenset, range)
_COMPARISONS = (np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal)
_LIST_OPERATORS = (np.add, np.multiply, *_COMPARISONS)


class _List(np.ndarray[Any, Any]):
    """An array that stands for a list."""


class _ListType(types.Array):
    """The Numba type of `_List`. The rows, slices and copies of such an array keep this type.

    `+`, `*` and comparisons mean different things for a list and an array, so they are refused. The
    exception is when the other operand is a NumPy array or a cell of the board, since plain Python
    would then use NumPy's meaning too.
    """

    def __init__(self, dtype: Any, ndim: int, layout: str, readonly: bool = True) -> None:
        name = f"list({dtype}, {ndim}{layout}){'' if readonly else ' copy'}"
        super().__init__(dtype, ndim, layout, readonly=readonly, name=name)

    def copy(
        self, dtype: Any = None, ndim: Any = None, layout: Any = None, readonly: Any = None
    ) -> Any:
        plain = super().copy(dtype, ndim, layout, readonly)
        return _ListType(plain.dtype, plain.ndim, plain.layout, not plain.mutable)

    def unify(self, context: Any, other: Any) -> Any:
        unified = super().unify(context, other)
        return unified and _ListType(
            unified.dtype, unified.ndim, unified.layout, not unified.mutable
        )

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **_: Any) -> Any:
        is_numpys = any(type(x) is types.Array or x == types.int8 for x in operands)
        return types.Array if is_numpys or ufunc not in _LIST_OPERATORS else NotImplemented


register_model(_ListType)(models.ArrayModel)


@typeof_impl.register(_List)
def _type_of_list(value: _List, _: Any) -> _ListType:
    plain = typeof_impl(np.asarray(value), None)
    return _ListType(plain.dtype, plain.ndim, plain.layout)


def _of_numbers(value: Any) -> Any:
    """The array of a rectangular list of numbers, or else None."""
    try:
        array = np.array(list(value))
    except (ValueError, TypeError):
        return None
    return array if array.dtype.kind in "biuf" else None


def as_constant(value: Any) -> Any:
    """Convert a sequence of numbers to an array, and a ragged one to a tuple of arrays.

    Any other value is returned unchanged. If Numba cannot use it, its error will give the line.
    """
    if not isinstance(value, SEQUENCES):
        return value
    if (array := _of_numbers(value)) is not None:
        is_plain_tuple = isinstance(value, tuple) and array.ndim == 1  # such as a shape
        return value if is_plain_tuple else array.view(_List)
    rows = [_of_numbers(row) for row in value]  # the rows may differ in length
    if not rows or any(
        row is None or isinstance(x, str) for row, x in zip(rows, value, strict=True)
    ):
        return value
    dtype = np.result_type(*(row for row in rows if row.size), np.int8)
    return tuple(
        row.astype(dtype).view(np.ndarray if isinstance(given, np.ndarray) else _List)
        for row, given in zip(rows, value, strict=True)
    )
