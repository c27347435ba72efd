"""A rules file's functions as one kernel, `ask`, which answers three questions about a position.

Our own kernels call it by its address, so none of them is compiled again for a new game. Bounds are
always checked, since no number of trial games reaches every position.
"""

import ast
import ctypes
import hashlib
import math
import os
import re
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import binding
from numba import types
from numba.core.imputils import impl_ret_borrowed
from numba.core.registry import cpu_target
from numba.extending import intrinsic, overload
from numba.np.unsafe.ndarray import to_fixed_tuple

from c3d.games.layout import Layout
from c3d.games.rules_file import rewriting
from c3d.games.rules_file.constants import as_constant
from c3d.games.rules_file.definitions import Definitions
from c3d.games.rules_file.dependencies import digest_of, find_dependencies, nested_code
from c3d.games.rules_file.source import RulesSource, plain
from c3d.jit.cache import KernelCache
from c3d.utils import limits
from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError

# The questions, and where `ask` puts each one's answer:
#   ACTIONS  the number of legal actions in `answer[0]`, and then those actions
#   PLAY     the next position in place of this one; in `answer[0]`, whether the same side moves
#   RESULT   in `result[0]`, the file's result, or NaN while the game goes on
ACTIONS, PLAY, RESULT = range(3)


class Scratch(NamedTuple):
    """The arrays that `ask` works in."""

    position: Array  # [position_size] the one that it is asked about
    board: Array  # [cells] a copy for the file's functions, which may write on what they are given
    state: Array  # [1 + variables] int64; the file sees it as `state`
    parts: Array  # [MOVE_PARTS] int64; those chosen so far
    answer: Array  # [1 + actions]
    result: Array  # [1]


def new_scratch(layout: Layout) -> Scratch:
    return Scratch(
        position=np.zeros(layout.size, np.int8),
        board=np.zeros(layout.cells, np.int8),
        state=np.zeros(1 + len(layout.variables), np.int64),
        parts=np.zeros(limits.MOVE_PARTS, np.int64),
        answer=np.zeros(1 + layout.actions, np.int16),
        result=np.zeros(1),
    )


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


def _result_number(answer: Any) -> float:
    if answer is None:
        return math.nan
    if not math.isfinite(answer * 1.0):
        raise ValueError
    return float(answer * 1.0)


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


@intrinsic
def _widened(typing: Any, item: Any) -> Any:
    """The item with each whole number in it as an int64."""

    def wide(kind: Any) -> Any:
        if isinstance(kind, types.BaseTuple):
            return types.Tuple([wide(each) for each in kind])
        return types.int64 if isinstance(kind, types.Integer) else types.unliteral(kind)

    def build(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return impl_ret_borrowed(context, builder, signature.return_type, given[0])

    return wide(item)(wide(item)), build


def _state_viewer(layout: Layout) -> Any:
    """Gives a compiled function from the array `Scratch.state` to a record with named fields."""
    names = ["side", *(name for name, _ in layout.variables)]
    record = numba.from_dtype(np.dtype([(name, np.int64) for name in names]))

    @intrinsic
    def as_state(typing: Any, array: Any) -> Any:
        def build(context: Any, builder: Any, _: Any, given: Any) -> Any:
            data = context.make_array(array)(context, builder, given[0]).data
            return builder.bitcast(data, context.get_value_type(record))

        return record(array), build

    return as_state


def _new_ask(file: Definitions, layout: Layout, tag: str) -> Callable[..., None]:
    """What `ask` reads from this function are constants, so Numba drops the branches not taken."""
    result, is_legal, play, moves = (
        file.names[name] if name in file.takes_state else None
        for name in ("result", "is_legal", "play", "moves")
    )
    has_is_legal, has_play, has_moves = (x is not None for x in (is_legal, play, moves))
    result_takes_state, is_legal_takes_state, play_takes_state, moves_takes_state = (
        file.takes_state.get(name, False) for name in ("result", "is_legal", "play", "moves")
    )
    is_true, result_number, moves_again, load, store = (
        _jit(x, tag) for x in (_is_true, _result_number, _moves_again, _load, _store)
    )
    read_chosen, next_part = _jit(_read_chosen, tag), _jit(_next_part, tag)
    as_state, parts, end_of_move = _state_viewer(layout), layout.parts, layout.end_of_move
    has_parts, has_side, swap_signs = parts > 1, layout.has_side, layout.swap_signs
    cells, chosen_start = layout.cells, layout.chosen_start

    def ask(question: int, scratch: Scratch, action: int) -> None:
        position, board = _borrowed(scratch.position), _borrowed(scratch.board)
        numbers, chosen = _borrowed(scratch.state), _borrowed(scratch.parts)
        answer, state = _borrowed(scratch.answer), as_state(numbers)
        load(position, has_side, board, numbers)
        count = read_chosen(position[chosen_start:], chosen) if has_parts else 0

        if question == RESULT:
            if count:
                scratch.result[0] = math.nan
            elif result_takes_state:
                scratch.result[0] = result_number(result(board, state))
            else:
                scratch.result[0] = result_number(result(board))
            return

        if question == PLAY and action != end_of_move:
            chosen[count] = action
            count += 1
        # Mark in `answer` each action that can follow the parts chosen so far.
        can_go_on = False
        if question == ACTIONS or (has_parts and count < parts and action != end_of_move):
            answer[:] = 0
            if has_moves:
                for move in moves(board, state) if moves_takes_state else moves(board):
                    if has_parts:
                        part = next_part(move, chosen, count, end_of_move)
                    else:
                        part = move
                        if not 0 <= part < end_of_move:
                            raise ValueError
                    if part >= 0:
                        answer[1 + part] = 1
                        can_go_on |= part != end_of_move
            else:
                for part in range(end_of_move):
                    if not has_is_legal:
                        answer[1 + part] = part >= cells or board[part] == 0
                    elif is_legal_takes_state:
                        answer[1 + part] = is_true(is_legal(board, part, state))
                    else:
                        answer[1 + part] = is_true(is_legal(board, part))
                    if has_is_legal:
                        load(position, has_side, board, numbers)

        if question == ACTIONS:
            found = 0
            for part in range(len(answer) - 1):
                if answer[1 + part]:
                    found += 1
                    answer[found] = part
            if not found:
                raise ValueError
            answer[0] = found
        elif can_go_on:
            position[chosen_start + action] |= 1 << count - 1
            answer[0] = True
        else:
            load(position, has_side, board, numbers)
            move_made = to_fixed_tuple(chosen, parts) if has_parts else action
            if not has_play:
                again = False
                if action < cells:
                    board[action] = 1
            elif play_takes_state:
                again = moves_again(play(board, move_made, state))
            else:
                again = moves_again(play(board, move_made))
            store(position, has_side, board, numbers, swap_signs, again)
            answer[0] = again

    return ask


def _load(position: Array, has_side: bool, board: Array, state: Array) -> None:
    """Copy the position to where the file's functions see it."""
    for cell in range(len(board)):
        board[cell] = position[cell]
    state[0] = position[len(board)] if has_side else 1
    for i in range(1, len(state)):
        state[i] = position[len(board) + i]


def _store(
    position: Array, has_side: bool, board: Array, state: Array, swap_signs: bool, again: bool
) -> None:
    """The inverse of `_load`, after a whole move: for the next side, and with no part chosen."""
    cells, sign = len(board), -1 if swap_signs and not again else 1
    if has_side and state[0] != position[cells]:
        raise ValueError
    position[cells:] = 0
    for cell in range(cells):
        if board[cell] == -128:
            raise ValueError
        position[cell] = sign * board[cell]
    if has_side:
        position[cells] = state[0] if again else -state[0]
    for i in range(1, len(state)):
        if abs(state[i]) > 127:
            raise ValueError
        position[cells + i] = state[i]


def _read_chosen(bits: Array, chosen: Array) -> int:
    """Fill `chosen` with the parts so far, padded with -1, and return their number."""
    chosen[:] = -1
    count = 0
    for action in range(len(bits)):
        for part in range(len(chosen) if bits[action] else 0):
            if bits[action] >> part & 1:
                chosen[part] = action
                count += 1
    return count


def _next_part(move: tuple[int, ...], chosen: Array, count: int, end_of_move: int) -> int:
    """The action that goes on from the `count` chosen parts toward this move, or else -1."""
    for part in range(len(move)):
        is_padding = move[part] == -1 and part > 0
        if not (
            is_padding or (0 <= move[part] < end_of_move and (part == 0 or move[part - 1] >= 0))
        ):
            raise ValueError
        if part < count and move[part] != chosen[part]:
            return -1
    return move[count] if move[count] >= 0 else end_of_move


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
    if re.search(r"append|Cannot unify list", text) and "_c3d_item" in text:
        reason = "all that a function yields must be of one kind, such as tuples of one length"
    place = re.search(rf'{re.escape(Path(source.name).name)}(?:", line | \()(\d+)', text)
    walruses = [x for x in ast.walk(source.parsed()) if isinstance(x, ast.NamedExpr)]
    if walruses and not place:  # Numba loses track of such a variable, and of its line
        return source.error("this cannot be compiled: write = in place of :=", walruses[0].lineno)
    return source.error(
        f"this cannot be compiled: {reason[:160]}. Keep to numbers, loops and NumPy arrays, and to "
        "functions of this file",
        int(place[1]) if place else None,
    )


def compile_rules(source: RulesSource, layout: Layout) -> Any:
    """The kernel `ask`. It raises an exception for any fault, without saying which."""
    file = Definitions(source)
    names, used = file.names, find_dependencies(file)
    # Constants are compiled in, and the file may have read them from anywhere.
    kinds = [getattr(x, "dtype", type(x).__name__) for _, x in sorted(used.constants.items())]
    identity = f"{source.text} {source.parameters} {digest_of(used.constants)} {kinds} {layout}"
    tag = hashlib.sha256(f"{identity} {np.__version__}".encode()).hexdigest()[:16]
    rewriting.rewrite_for_numba(file, used)
    compiled = {id(function): _jit(function, tag) for function in used.functions}
    read = {
        name for x in used.functions for code in nested_code(x.__code__) for name in code.co_names
    }
    for name in read.union(file.compiled) & names.keys():
        names[name] = compiled.get(id(plain(names[name]))) or as_constant(names[name])
    ours = {"any": _any, "all": _all, "_c3d_flat": _flat}
    checks = rewriting.count_turn, rewriting.check_depth, rewriting.if_set, rewriting.first_or
    for name, function in (ours | {f"_c3d_{x.__name__}": x for x in checks}).items():
        names.setdefault(name, _jit(function, tag))
    names["_c3d_widened"] = _widened
    ask = _jit(_new_ask(file, layout, tag), tag)
    if not used.recursive:  # Numba does not link a recursive call again in cached code
        ask._cache = KernelCache(f"rules-{tag}")
    cpu_target.target_context.refresh()  # starts Numba's allocator, which cached code needs too
    try:
        with warnings.catch_warnings(action="ignore"):
            ask.compile((numba.int64, numba.typeof(new_scratch(layout)), numba.int64))
    except Exception as error:  # Numba fails in many ways
        raise _explained(source, error) from None
    return ask
