"""Compiling a rules file's functions into one kernel, `ask`.

`ask` answers three questions about a position: which actions are legal, what position an action
leads to, and what the result is. `interpreter.py` does the same in plain Python, and is the easier
one to read first.

c3d's own kernels call `ask` through a function pointer, so they need not be compiled again for each
new game. Array bounds are always checked, since the random trial games cannot reach every position.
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

# The questions, and the arrays of `Scratch` in which `ask` puts each answer:
#   ACTIONS  the number of legal actions in `answer[0]`, followed by those actions
#   PLAY     the next position in `position`; in `answer[0]`, whether the same side moves again
#   RESULT   the file's result in `result[0]`, or NaN while the game goes on
ACTIONS, PLAY, RESULT = range(3)


class Scratch(NamedTuple):
    """The arrays that `ask` works in."""

    position: Array  # [position_size] the position that the question is about
    board: Array  # [cells] a copy of the board, since the file's functions may write to it
    state: Array  # [1 + variables] int64; the side to move and the variables: the file's `state`
    parts: Array  # [MOVE_PARTS] int64; the parts of the move that have been chosen so far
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
    """Replaces `array.flat`, for which Numba never checks bounds."""
    return array.reshape(array.size)


# Compiled code reads the clock through C's `time`. It is registered under a fixed symbol, so that
# cached code can find it in a later process.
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
    """Compile a copy of the function, with `tag` appended to its name.

    Numba links machine code by the function's name and a counter that restarts in each process.
    Without the tag, two rules files that were cached by different processes could get the same
    symbol, and one game would call the other's function.
    """
    code = _tagged(function.__code__, tag)
    copy = FunctionType(
        code, function.__globals__, None, function.__defaults__, function.__closure__
    )
    return numba.njit(boundscheck=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)(copy)


@intrinsic
def _borrowed(typing: Any, array: Any) -> Any:
    """A view of the array without reference counting.

    Otherwise every call that passes the array on would do an atomic update of its count.
    """

    def build(context: Any, builder: Any, _: Any, given: Any) -> Any:
        view = context.make_array(array)(context, builder, given[0])
        view.meminfo = view.meminfo.type(None)
        return view._getvalue()

    return array(array), build


@intrinsic
def _widened(typing: Any, item: Any) -> Any:
    """The item with every integer in it converted to int64."""

    def wide(kind: Any) -> Any:
        if isinstance(kind, types.BaseTuple):
            return types.Tuple([wide(each) for each in kind])
        return types.int64 if isinstance(kind, types.Integer) else types.unliteral(kind)

    def build(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return impl_ret_borrowed(context, builder, signature.return_type, given[0])

    return wide(item)(wide(item)), build


def _state_viewer(layout: Layout) -> Any:
    """Make an intrinsic that views the array `Scratch.state` as a record with named fields.

    That lets compiled rules write `state.side` as the plain Python does.
    """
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
    """Build the Python function `ask` for this file.

    Numba treats the variables of the closure as constants. So it removes the branches that this
    file does not need, including calls to functions that the file does not define.
    """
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
    """Copy the position into `board` and `state`, which the file's functions are given."""
    for cell in range(len(board)):
        board[cell] = position[cell]
    state[0] = position[len(board)] if has_side else 1
    for i in range(1, len(state)):
        state[i] = position[len(board) + i]


def _store(
    position: Array, has_side: bool, board: Array, state: Array, swap_signs: bool, again: bool
) -> None:
    """Copy `board` and `state` back into the position, after a whole move.

    The position is then as the next mover sees it, with no part of a move chosen.
    """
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
    """The next action of `move`, if it starts with the `count` chosen parts, and otherwise -1."""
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
    """Shorten Numba's error, which runs to pages, to its first reason and a line of the file."""
    text = re.sub(r"\x1b\[\d*m", "", str(error))
    reasons = [x.strip() for x in text.splitlines() if x.strip() and "nopython mode" not in x]
    reason = " ".join(reasons[:2] if reasons[0].endswith(":") else reasons[:1])
    reason = re.sub(r"Function\(<(?:built-in )?function (\w+)[^>]*>\)", r"\1", reason)
    reason = re.sub(r"_[0-9a-f]{16}\b", "", reason)  # remove the tags that `_jit` adds to names
    # These patterns match the names of the list type in `constants.py`.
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
    """Compile the file, and return the kernel `ask`.

    If the rules fail, `ask` raises an exception with no message. `engine.py` then finds the cause.
    """
    file = Definitions(source)
    names, used = file.names, find_dependencies(file)
    # The cache key must cover the constants too. They are compiled into the machine code, and the
    # file may have read them from anywhere.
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
    if not used.recursive:  # Numba cannot relink a recursive call when it loads cached code
        ask._cache = KernelCache(f"rules-{tag}")
    cpu_target.target_context.refresh()  # starts Numba's allocator, which cached code needs too
    try:
        with warnings.catch_warnings(action="ignore"):
            ask.compile((numba.int64, numba.typeof(new_scratch(layout)), numba.int64))
    except Exception as error:  # Numba fails in many ways
        raise _explained(source, error) from None
    return ask
