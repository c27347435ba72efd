"""Calling one kernel from another by its address.

A helper is compiled again into each kernel that calls it. A large one that is a kernel itself,
such as a network, is compiled only once this way.
"""

from collections.abc import Callable
from typing import Any

import numba
from numba import types
from numba.extending import intrinsic


def address_of(kernel: Callable[..., None], *arguments: Any) -> int:
    """Of the kernel's machine code, for arguments of the same types as these."""
    dispatcher: Any = kernel
    signature = tuple(map(numba.typeof, arguments))
    dispatcher.compile(signature)
    compiled = dispatcher.overloads[signature]
    return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))


@intrinsic
def call(typing: Any, address: Any, arguments: Any) -> Any:
    """Call a kernel that returns nothing. Nothing checks that the tuple has the types it takes."""
    kinds = tuple(arguments)

    def build(context: Any, builder: Any, _: Any, given: Any) -> None:
        shape = context.call_conv.get_function_type(types.none, kinds)
        kernel = builder.inttoptr(given[0], shape.as_pointer())
        values = [builder.extract_value(given[1], i) for i in range(len(kinds))]
        context.call_conv.call_function(builder, kernel, types.none, kinds, values)

    return types.void(types.intp, arguments), build
