"""A vector of floats for kernels, which stays in the processor's registers.

Numba does not keep a loop's sums in registers by itself, and small matrix products are five
times slower without that. LLVM splits these vectors into whatever the processor has.
"""

from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

# Kernels keep four vectors of sums, and without AVX-512 four of 32 floats leave no register free.
LANES = 32 if binding.get_host_cpu_features().get("avx512f") else 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_ZEROS = ir.Constant(_VECTOR, None)


class VectorType(types.Type):
    pass


@register_model(VectorType)
class VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


vector = VectorType("c3d.vector")


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    matrix = context.make_array(signature.args[0])(context, builder, arguments[0])
    item = cgutils.get_item_pointer(context, builder, signature.args[0], matrix, arguments[1:3])
    return builder.bitcast(item, _VECTOR.as_pointer())


@intrinsic
def read(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """`matrix[row, column : column + LANES]`"""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return vector(matrix, types.intp, types.intp), build


@intrinsic
def write(typing: Any, matrix: Any, row: Any, column: Any, value: Any) -> Any:
    """`matrix[row, column : column + LANES] = value`"""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[3], _address(context, builder, signature, arguments), align=4)

    return types.void(matrix, types.intp, types.intp, vector), build


@intrinsic
def zeros(typing: Any) -> Any:
    return vector(), lambda *_: _ZEROS


@intrinsic
def add_scaled(typing: Any, total: Any, factor: Any, value: Any) -> Any:
    """`total + factor * value`, where `factor` is one number."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_ZEROS, arguments[1], ir.IntType(32)(0))
        everywhere = ir.Constant(ir.VectorType(ir.IntType(32), LANES), None)
        factors = builder.shuffle_vector(first, first, everywhere)
        product = builder.fmul(factors, arguments[2], flags=["contract"])
        return builder.fadd(arguments[0], product, flags=["contract"])

    return vector(vector, types.float32, vector), build


@intrinsic
def add(typing: Any, left: Any, right: Any) -> Any:
    return vector(vector, vector), lambda _, builder, __, both: builder.fadd(*both)


@intrinsic
def where_positive(typing: Any, gate: Any, value: Any) -> Any:
    """`value` where `gate` is above 0, and elsewhere 0: the derivative of relu, applied."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", arguments[0], _ZEROS), arguments[1], _ZEROS)

    return vector(vector, vector), build


@intrinsic
def relu(typing: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", arguments[0], _ZEROS), _ZEROS, arguments[0])

    return vector(vector), build


@intrinsic
def dot(typing: Any, left: Any, right: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        shape = ir.FunctionType(ir.FloatType(), [ir.FloatType(), _VECTOR])
        name = f"llvm.vector.reduce.fadd.v{LANES}f32"
        add_up = cgutils.get_or_insert_function(builder.module, shape, name)
        products = builder.fmul(*arguments)
        return builder.call(add_up, [ir.FloatType()(0), products], fastmath=["reassoc"])

    return types.float32(vector, vector), build
