"""Atomic operations on one field of a record, for kernels whose threads share that record.

They have acquire and release ordering: a thread that sees the effect of another thread's atomic
write also sees everything that the other thread wrote before it.
"""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    record, field = signature.args[0], signature.args[1].literal_value
    number = context.get_data_type(record.typeof(field))
    return cgutils.get_record_member(builder, arguments[0], record.offset(field), number)


@intrinsic(prefer_literal=True)
def load(typing: Any, record: Any, field: Any) -> Any:
    number = record.typeof(field.literal_value)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        return builder.load_atomic(address, "acquire", number.bitwidth // 8)

    return number(record, field), build


@intrinsic(prefer_literal=True)
def store(typing: Any, record: Any, field: Any, value: Any) -> Any:
    number = record.typeof(field.literal_value)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments)
        builder.store_atomic(arguments[2], address, "release", number.bitwidth // 8)

    return types.void(record, field, number), build


@intrinsic(prefer_literal=True)
def add(typing: Any, record: Any, field: Any, amount: Any) -> Any:
    """Add `amount` to the field, and return the field's previous value."""
    number = record.typeof(field.literal_value)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        return builder.atomic_rmw("add", address, arguments[2], "acq_rel")

    return number(record, field, number), build


@intrinsic(prefer_literal=True)
def replace(typing: Any, record: Any, field: Any, old: Any, new: Any) -> Any:
    """Compare and swap: store `new` only if the field holds `old`, and return whether it did."""
    number = record.typeof(field.literal_value)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        outcome = builder.cmpxchg(address, *arguments[2:], "acq_rel", "acquire")
        return builder.extract_value(outcome, 1)

    return types.boolean(record, field, number, number), build
