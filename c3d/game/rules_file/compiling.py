"""A rules file's functions as one kernel, `ask(question, boards, cell, answer)`.

Our own kernels call it by its address, so none of them is compiled again for a new game. Bounds are
always checked, since no number of trial games reaches every position.
"""

import hashlib
import pickle
import re
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from c3d.game.rules_file.source import Source
from c3d.support.arrays import Array
from c3d.support.errors import C3DError
from c3d.support.kernel_cache import KernelCache

# The questions. MOVES answers with their number and then the moves, and PLAY with whether the same
# side moves again. RESULT's answer is 1, 0, -1 or UNFINISHED.
MOVES, PLAY, RESULT = range(3)
UNFINISHED = 2
_ASK_TYPES = (numba.int64, numba.int8[::1], numba.int64, numba.int16[::1])

_jit: Any = numba.njit(boundscheck=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)


def is_empty(board: Array, cell: int) -> bool:
    return bool(board[cell] == 0)


def put_stone(board: Array, cell: int) -> None:
    board[cell] = 1


def _any(items: Iterable[Any]) -> bool:
    for item in items:  # noqa: SIM110 - this is the built-in, for Numba
        if item:
            return True
    return False


def _all(items: Iterable[Any]) -> bool:
    for item in items:  # noqa: SIM110
        if not item:
            return False
    return True


def _is_true(answer: Any) -> bool:
    if answer is None:
        return False
    return bool(answer)


def _result_code(answer: Any) -> int:
    if answer is None:
        return UNFINISHED
    if answer != 1 and answer != 0 and answer != -1:
        raise ValueError
    return int(answer * 1)


def _constant(value: Any) -> Any:
    """Numba takes an array or a tuple for a global, but not a list."""
    if not isinstance(value, list | tuple | set | frozenset | range):
        return value
    try:
        array = np.array(list(value))
    except ValueError:  # its rows differ in length
        rows: Iterable[Any] = value
        return tuple(np.array(list(row), np.int64) for row in rows)
    is_plain_tuple = isinstance(value, tuple) and array.ndim == 1  # such as a shape
    return value if is_plain_tuple or array.dtype.kind not in "biuf" else array


@intrinsic
def _borrowed(typing: Any, array: Any) -> Any:
    """The array with no owner. Else each call that passes it on counts a reference, atomically."""

    def build(context: Any, builder: Any, _: Any, given: Any) -> Any:
        view = context.make_array(array)(context, builder, given[0])
        view.meminfo = view.meminfo.type(None)
        return view._getvalue()

    return array(array), build


def _copy(board: Array, spare: Array) -> None:
    for i in range(len(board)):
        spare[i] = board[i]


def _new_ask(result: Any, is_legal: Any, play: Any, cells: int) -> Callable[..., None]:
    is_true, result_code = _jit(_is_true), _jit(_result_code)
    copy = numba.njit(_copy)

    def ask(question: int, boards: Array, cell: int, answer: Array) -> None:
        # The second is a spare, since `result` and `is_legal` may write on what they are given.
        board, spare = _borrowed(boards)[:cells], _borrowed(boards)[cells:]
        if question == PLAY:
            answer[0] = is_true(play(board, cell))
            for i in range(cells):
                if abs(board[i]) > 1:
                    raise ValueError
            return
        count = 0
        for move in range(cells if question == MOVES else 1):
            copy(board, spare)
            if question == RESULT:
                count = result_code(result(spare))
            elif is_true(is_legal(spare, move)):
                count += 1
                answer[count] = move
        if question == MOVES and count == 0:
            raise ValueError
        answer[0] = count

    return ask


def _fingerprint(source: Source, names: dict[str, Any]) -> str:
    """Globals are compiled in as constants, and the file may have read them from anywhere."""
    digest = hashlib.sha256(f"{source.text} {np.__version__}".encode())
    for name, value in sorted(names.items()):
        if isinstance(value, np.ndarray | np.generic | tuple | int | float | str):
            digest.update(b"" if name.startswith("__") else pickle.dumps(value))
        elif isinstance(value, ModuleType):
            numbers = {k: x for k, x in vars(value).items() if isinstance(x, int | np.ndarray)}
            digest.update(pickle.dumps(numbers if value is not np else None))
    return digest.hexdigest()[:16]


def _explained(source: Source, error: Exception) -> C3DError:
    """Numba's message runs to pages. Its first reason and its first line of the file will do."""
    text = re.sub(r"\x1b\[\d*m", "", str(error))
    reasons = [x.strip() for x in text.splitlines() if x.strip() and "nopython mode" not in x]
    reason = " ".join(reasons[:2] if reasons[0].endswith(":") else reasons[:1])
    reason = re.sub(r"Function\(<(?:built-in )?function (\w+)[^>]*>\)", r"\1", reason)
    place = re.search(rf'{re.escape(Path(source.name).name)}(?:", line | \()(\d+)', text)
    return source.error(
        f"this cannot be compiled: {reason[:160]}. Keep to numbers, loops and NumPy arrays, and to "
        "functions of this file",
        int(place[1]) if place else None,
    )


def compile_rules(source: Source, cells: int) -> Any:
    """The kernel `ask`. It raises an exception for any fault, without saying which."""
    names = source.run(for_numba=True)
    for name, value in names.items():
        function = getattr(value, "py_func", value)  # the user may have applied Numba already
        if isinstance(function, FunctionType) and function.__globals__ is names:
            names[name] = _jit(function)
        else:
            names[name] = _constant(function)
    fingerprint = _fingerprint(source, names)
    for name, function in {
        "is_legal": is_empty,
        "play": put_stone,
        "any": _any,
        "all": _all,
    }.items():
        names.setdefault(name, _jit(function))
    ask = _jit(_new_ask(names["result"], names["is_legal"], names["play"], cells))
    ask._cache = KernelCache(f"rules-{fingerprint}")
    cpu_target.target_context.refresh()  # starts Numba's allocator, which cached code needs too
    try:
        with warnings.catch_warnings(action="ignore"):
            ask.compile(_ASK_TYPES)
    except Exception as error:  # Numba fails in many ways
        raise _explained(source, error) from None
    return ask
