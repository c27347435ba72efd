"""A rules file's functions as one kernel, `ask(question, boards, cell, answer)`.

Our own kernels call it by its address, so none of them is compiled again for a new game. Bounds are
always checked, since no number of trial games reaches every position.
"""

import ast
import ctypes
import hashlib
import os
import re
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

import numba
import numpy as np
from llvmlite import binding
from numba.core.registry import cpu_target
from numba.extending import intrinsic, overload

from c3d.games.rules_file import rewriting
from c3d.games.rules_file.constants import as_constant
from c3d.games.rules_file.dependencies import RULES, digest_of, find_dependencies, nested_code
from c3d.games.rules_file.source import RulesSource, plain
from c3d.jit.cache import KernelCache
from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError

# The questions. MOVES answers with their number and then the moves, and PLAY with whether the same
# side moves again. RESULT's answer is 1, 0, -1 or UNFINISHED.
MOVES, PLAY, RESULT = range(3)
UNFINISHED = 2
_ASK_TYPES = (numba.int64, numba.int8[::1], numba.int64, numba.int16[::1])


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


def _moves_again(answer: Any) -> bool:
    if answer is None:
        return False
    if answer != 1 and answer != 0:
        raise ValueError
    return bool(answer)


def _flat(array: Array) -> Array:
    """In place of `array.flat`, whose index Numba never checks."""
    return array.reshape(array.size)


# The C library's clock, under a name that cached code finds again in a later process.
_c_time = ctypes.cdll.msvcrt._time64 if os.name == "nt" else ctypes.CDLL(None).time
binding.add_symbol("c3d_time", ctypes.cast(_c_time, ctypes.c_void_p).value)
_time = numba.types.ExternalFunction("c3d_time", numba.int64(numba.intp))


@overload(rewriting.whole_seconds)
def _compiled_whole_seconds() -> Callable[[], int]:
    return lambda: _time(0)


def _tagged(code: CodeType, tag: str) -> CodeType:
    constants = tuple(_tagged(x, tag) if isinstance(x, CodeType) else x for x in code.co_consts)
    name = code.co_name if code.co_name == "<listcomp>" else f"{code.co_name}_{tag}"
    return code.replace(co_name=name, co_qualname=name, co_consts=constants)


def _jit(function: Any, tag: str) -> Any:
    """Machine code is linked by the function's name, with a number that each process counts
    afresh. So without the `tag`, two files that were cached apart would share their functions.
    """
    code = _tagged(function.__code__, tag)
    copy = FunctionType(
        code, function.__globals__, None, function.__defaults__, function.__closure__
    )
    return numba.njit(boundscheck=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)(copy)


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


def _new_ask(result: Any, is_legal: Any, play: Any, cells: int, tag: str) -> Callable[..., None]:
    is_true, result_code, moves_again = (
        _jit(x, tag) for x in (_is_true, _result_code, _moves_again)
    )
    copy = numba.njit(_copy)

    def ask(question: int, boards: Array, cell: int, answer: Array) -> None:
        # The second is a spare, since `result` and `is_legal` may write on what they are given.
        board, spare = _borrowed(boards)[:cells], _borrowed(boards)[cells:]
        if question == PLAY:
            answer[0] = moves_again(play(board, cell))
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


def _explained(source: RulesSource, error: Exception) -> C3DError:
    """Numba's message runs to pages. Its first reason and its first line of the file will do."""
    text = re.sub(r"\x1b\[\d*m", "", str(error))
    reasons = [x.strip() for x in text.splitlines() if x.strip() and "nopython mode" not in x]
    reason = " ".join(reasons[:2] if reasons[0].endswith(":") else reasons[:1])
    reason = re.sub(r"Function\(<(?:built-in )?function (\w+)[^>]*>\)", r"\1", reason)
    reason = re.sub(r"_[0-9a-f]{16}\b", "", reason)  # the tags
    # These are the names that `constants` gives to the type of a list.
    if re.search(r">>> \w+\((.*, )?list\(\w+, \d[ACF]\)|_ListType", reason):
        reason = "lists that are not both constants cannot be joined, repeated or compared here"
    place = re.search(rf'{re.escape(Path(source.name).name)}(?:", line | \()(\d+)', text)
    walruses = [x for x in ast.walk(source.parsed()) if isinstance(x, ast.NamedExpr)]
    if walruses and not place:  # Numba loses track of such a variable, and of its line
        return source.error("this cannot be compiled: write = in place of :=", walruses[0].lineno)
    return source.error(
        f"this cannot be compiled: {reason[:160]}. Keep to numbers, loops and NumPy arrays, and to "
        "functions of this file",
        int(place[1]) if place else None,
    )


def compile_rules(source: RulesSource, cells: int) -> Any:
    """The kernel `ask`. It raises an exception for any fault, without saying which."""
    names = source.run()
    used = find_dependencies(source, names)
    # Constants are compiled in, and the file may have read them from anywhere.
    types = [getattr(x, "dtype", type(x).__name__) for _, x in sorted(used.constants.items())]
    identity = f"{source.text} {digest_of(used.constants)} {types} {cells} {np.__version__}"
    tag = hashlib.sha256(identity.encode()).hexdigest()[:16]

    rewriting.rewrite_for_numba(source, names, used)
    compiled = {id(function): _jit(function, tag) for function in used.functions}
    read = {
        name for x in used.functions for code in nested_code(x.__code__) for name in code.co_names
    }
    for name in read.union(RULES) & names.keys():
        names[name] = compiled.get(id(plain(names[name]))) or as_constant(names[name])
    ours = {"is_legal": is_empty, "play": put_stone, "any": _any, "all": _all, "_c3d_flat": _flat}
    checks = rewriting.count_turn, rewriting.check_depth, rewriting.if_set
    for name, function in (ours | {f"_c3d_{x.__name__}": x for x in checks}).items():
        names.setdefault(name, _jit(function, tag))
    ask = _jit(_new_ask(names["result"], names["is_legal"], names["play"], cells, tag), tag)
    if not used.recursive:  # Numba does not link a recursive call again in cached code
        ask._cache = KernelCache(f"rules-{tag}")
    cpu_target.target_context.refresh()  # starts Numba's allocator, which cached code needs too
    try:
        with warnings.catch_warnings(action="ignore"):
            ask.compile(_ASK_TYPES)
    except Exception as error:  # Numba fails in many ways
        raise _explained(source, error) from None
    return ask
