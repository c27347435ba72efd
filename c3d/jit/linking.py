"""Calling one kernel from another through a function pointer.

A helper is compiled again into each kernel that calls it, which is slow for a large function such
as a network. Called through a pointer, each network is compiled only once, and the search that
calls it is compiled once for all networks.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic

from c3d.jit.compiler import closure_kernel, inline, kernel
from c3d.utils.arrays import Array

_RECORD_BYTES = 2**13


def address_of(kernel: Callable[..., None], *kinds: Any) -> int:
    """The address of the kernel's machine code for these argument types, compiled if necessary.

    With no types, it is the address of the first version that has already been compiled.
    """
    dispatcher: Any = kernel
    if kinds:
        dispatcher.compile(kinds)
    compiled = dispatcher.overloads[kinds or dispatcher.signatures[0]]
    return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))


@intrinsic
def call(typing: Any, address: Any, arguments: Any) -> Any:
    """Call the kernel at `address`, which must return nothing. Return False if it raised.

    Nothing checks that the tuple of arguments has the types that the kernel was compiled for.
    """
    kinds = tuple(arguments)

    def build(context: Any, builder: Any, _: Any, given: Any) -> Any:
        shape = context.call_conv.get_function_type(types.none, kinds)
        kernel = builder.inttoptr(given[0], shape.as_pointer())
        values = [builder.extract_value(given[1], i) for i in range(len(kinds))]
        status, _ = context.call_conv.call_function(builder, kernel, types.none, kinds, values)
        return status.is_ok

    return types.boolean(types.intp, arguments), build


class Closure(NamedTuple):
    """A kernel with its first argument filled in.

    It holds only addresses, so all closures have the same Numba type, and a caller is compiled once
    whatever the type of that argument.
    """

    address: int
    record: int  # the address of the argument


class Bound(NamedTuple):
    """A closure, with references that keep the memory that it points to from being freed."""

    closure: Closure
    record: Any
    memory: Array


@intrinsic
def _write(typing: Any, memory: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, given: Any) -> None:
        layout = context.get_data_type(value)
        assert context.get_abi_sizeof(layout) <= _RECORD_BYTES
        start = context.make_array(memory)(context, builder, given[0]).data
        context.pack_value(builder, value, given[1], builder.bitcast(start, layout.as_pointer()))

    return types.void(memory, value), build


@intrinsic
def _read(typing: Any, pointer: Any) -> Any:
    """Read what `_write` stored. Unlike `pointer[0]`, it converts booleans back from bytes."""

    def build(context: Any, builder: Any, _: Any, given: Any) -> Any:
        return context.unpack_value(builder, pointer.dtype, given[0])

    return pointer.dtype(pointer), build


@kernel
def _store(memory: Array, address: int, record: Any) -> None:
    _write(memory, (address, record))


@closure_kernel
def _relay(stored: Any, arguments: Any) -> None:
    address, record = _read(stored)
    if not call(address, (record, *arguments)):
        raise RuntimeError


def bind(kernel: Callable[..., None], record: Any, *examples: Any) -> Bound:
    """Fill in `record` as the kernel's first argument.

    `call_closure` must then pass the other arguments with the same types as `examples`.
    """
    address = address_of(kernel, *map(numba.typeof, (record, *examples)))
    memory = np.zeros(_RECORD_BYTES // 8, np.int64)
    _store(memory, address, record)
    pointer = types.CPointer(numba.typeof((address, record)))
    relay = address_of(_relay, pointer, numba.typeof(examples))
    return Bound(Closure(relay, memory.ctypes.data), record, memory)


@inline
def call_closure(closure: Closure, arguments: Any) -> bool:
    return bool(call(closure.address, (closure.record, arguments)))
