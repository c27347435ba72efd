"""SIMD vectors for Numba kernels: LANES numbers that stay in the processor's registers.

Numba does not keep a loop's sums in registers by itself, and small matrix products are five times
slower without that. So each operation here is a Numba intrinsic, which emits LLVM vector
instructions. LLVM splits the vectors into whatever size of register the processor has.

Most operations take either floats or the integers of a quantised network (see `quantise.py`). Those
are 16-bit *shorts* for activations, whose sums saturate where they would overflow, and 32-bit
*words* for longer sums.
"""

import functools
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, register_model


@functools.cache
def features() -> frozenset[str]:
    """The CPU features that Numba compiles for, such as `avx2`. NUMBA_CPU_FEATURES can set them."""
    *_, listed = cpu_target.target_context.codegen().magic_tuple()
    return frozenset(name[1:] for name in listed.split(",") if name.startswith("+"))


# A matrix product keeps four vectors of sums in registers. Without AVX-512, four vectors of 32
# floats would leave no register free.
LANES = 32 if "avx512f" in features() else 16
WEIGHT_BITS = 12  # the bits after the binary point in a quantised weight
SHORT_LIMIT = 2**15 - 1
_INDEX = ir.IntType(32)


class VectorType(types.Type):
    def __init__(self, number: Any) -> None:
        super().__init__(f"c3d.vector({number})")
        self.number = number

    @property
    def in_llvm(self) -> Any:
        is_float = self.number == types.float32
        return ir.VectorType(
            ir.FloatType() if is_float else ir.IntType(self.number.bitwidth), LANES
        )


@register_model(VectorType)
class VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, numba_type.in_llvm)


_FLOATS, _SHORTS, _WORDS = map(VectorType, (types.float32, types.int16, types.int32))


def _address(context: Any, builder: Any, kind: Any, matrix: Any, row: Any, column: Any) -> Any:
    array = context.make_array(kind)(context, builder, matrix)
    return cgutils.get_item_pointer(context, builder, kind, array, [row, column])


def _constant(vector: VectorType, number: float) -> Any:
    return ir.Constant(vector.in_llvm, [number] * LANES)


def _shuffle(builder: Any, value: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(value, value, ir.Constant(ir.VectorType(_INDEX, LANES), lanes))


def _in_every_lane(builder: Any, number: Any) -> Any:
    blank = ir.Constant(ir.VectorType(number.type, LANES), None)
    return _shuffle(builder, builder.insert_element(blank, number, _INDEX(0)), [0] * LANES)


def _call(builder: Any, name: str, result: Any, *arguments: Any, **flags: Any) -> Any:
    """Call an LLVM intrinsic, whose full name ends with the type of its last argument."""
    element = arguments[-1].type.element
    shape = ir.FunctionType(result, [x.type for x in arguments])
    full_name = f"llvm.{name}.v{LANES}{element.intrinsic_name}"
    function = cgutils.get_or_insert_function(builder.module, shape, full_name)
    return builder.call(function, arguments, **flags)


def _add(builder: Any, vector: VectorType, left: Any, right: Any) -> Any:
    if vector == _FLOATS:
        return builder.fadd(left, right, flags=["contract"])
    if vector == _SHORTS:
        return _call(builder, "sadd.sat", left.type, left, right)
    return builder.add(left, right)


def _larger(builder: Any, vector: VectorType, left: Any, right: Any) -> Any:
    compare = builder.fcmp_ordered if vector == _FLOATS else builder.icmp_signed
    return builder.select(compare("<", left, right), right, left)


def _saturated(builder: Any, words: Any) -> Any:
    words = _call(builder, "smin", words.type, words, _constant(_WORDS, SHORT_LIMIT))
    words = _call(builder, "smax", words.type, words, _constant(_WORDS, -SHORT_LIMIT - 1))
    return builder.trunc(words, _SHORTS.in_llvm)


@intrinsic
def read(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """`matrix[row, column : column + LANES]`"""
    vector = VectorType(matrix.dtype)

    def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        item = _address(context, builder, matrix, *arguments)
        return builder.load(builder.bitcast(item, vector.in_llvm.as_pointer()), align=2)

    return vector(matrix, types.intp, types.intp), build


@intrinsic
def write(typing: Any, matrix: Any, row: Any, column: Any, value: Any) -> Any:
    """`matrix[row, column : column + LANES] = value`"""
    vector = VectorType(matrix.dtype)

    def build(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        item = _address(context, builder, matrix, *arguments[:3])
        builder.store(arguments[3], builder.bitcast(item, vector.in_llvm.as_pointer()), align=2)

    return types.void(matrix, types.intp, types.intp, vector), build


@intrinsic
def zeros(typing: Any, matrix: Any) -> Any:
    """A vector of zeros, of the same type as the matrix's elements."""
    vector = VectorType(matrix.dtype)
    return vector(matrix), lambda *_: _constant(vector, 0)


@intrinsic
def add(typing: Any, left: Any, right: Any) -> Any:
    return left(left, left), lambda _, builder, __, both: _add(builder, left, *both)


@intrinsic
def multiply(typing: Any, left: Any, right: Any) -> Any:
    return _FLOATS(left, right), lambda _, builder, __, both: builder.fmul(
        *both, flags=["contract"]
    )


@intrinsic
def add_scaled(typing: Any, total: Any, factor: Any, value: Any) -> Any:
    """`total + factor * value`, where `factor` is one number."""

    def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        factors = _in_every_lane(builder, arguments[1])
        if total == _FLOATS:
            product = builder.fmul(factors, arguments[2], flags=["contract"])
        else:
            product = builder.mul(factors, arguments[2])
        return _add(builder, total, arguments[0], product)

    return total(total, total.number, total), build


@intrinsic
def add_term(typing: Any, sums: Any, left: Any, row: Any, k: Any, weights: Any) -> Any:
    """One step of a matrix product: `sums + left[row, k] * weights`.

    A word of quantised weights is two shorts, for inputs `2k` and `2k + 1`. So that step does two
    terms, with the instruction that x86 calls `pmaddwd`, or `vpdpwssd` with VNNI.
    """

    def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        total, matrix, i, step, factors = arguments
        start = _address(context, builder, left, matrix, i, step.type(0))
        inputs = builder.gep(builder.bitcast(start, total.type.element.as_pointer()), [step])
        both = _in_every_lane(builder, builder.load(inputs, align=2)), factors
        if sums == _FLOATS:
            return _add(builder, sums, total, builder.fmul(*both, flags=["contract"]))
        shorts, words = (ir.VectorType(ir.IntType(bits), 2 * LANES) for bits in (16, 32))
        terms = builder.mul(*(builder.sext(builder.bitcast(x, shorts), words) for x in both))
        even, odd = (_shuffle(builder, terms, list(range(x, 2 * LANES, 2))) for x in (0, 1))
        return builder.add(total, builder.add(even, odd))

    return sums(sums, left, types.intp, types.intp, sums), build


@intrinsic
def as_activations(typing: Any, sums: Any) -> Any:
    """Convert a matrix product's sums into activations.

    Integer sums are divided by the weights' scale, rounded, and saturated to shorts.
    """

    def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        if sums == _FLOATS:
            return arguments[0]
        rounded = builder.add(arguments[0], _constant(_WORDS, 1 << WEIGHT_BITS - 1))
        return _saturated(builder, builder.ashr(rounded, _constant(_WORDS, WEIGHT_BITS)))

    return (_FLOATS if sums == _FLOATS else _SHORTS)(sums), build


@intrinsic
def widened(typing: Any, value: Any) -> Any:
    """Convert shorts to words, so that many can be summed without overflow. Floats stay floats."""
    if value == _FLOATS:
        return value(value), lambda _, __, ___, arguments: arguments[0]
    return _WORDS(value), lambda _, builder, __, shorts: builder.sext(shorts[0], _WORDS.in_llvm)


@intrinsic
def converted(typing: Any, value: Any, matrix: Any) -> Any:
    """Convert a vector to the type of the matrix's elements, rounding and saturating if need be."""
    wanted = VectorType(matrix.dtype)

    def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        if value == wanted:
            return arguments[0]
        if wanted == _FLOATS:
            return builder.sitofp(arguments[0], _FLOATS.in_llvm)
        whole = _call(builder, "rint", _FLOATS.in_llvm, arguments[0])
        return _saturated(builder, builder.fptosi(whole, _WORDS.in_llvm))

    return wanted(value, matrix), build


@intrinsic
def where_positive(typing: Any, gate: Any, value: Any) -> Any:
    """`value` where `gate` is above 0, and elsewhere 0: the derivative of relu, applied."""

    def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        zero = _constant(_FLOATS, 0)
        return builder.select(builder.fcmp_ordered(">", arguments[0], zero), arguments[1], zero)

    return _FLOATS(_FLOATS, _FLOATS), build


@intrinsic
def larger(typing: Any, left: Any, right: Any) -> Any:
    return left(left, left), lambda _, builder, __, both: _larger(builder, left, *both)


@intrinsic
def interleaved(typing: Any, even: Any, odd: Any) -> Any:
    """The even lanes of one vector, and the odd lanes of the other."""
    lanes = ir.Constant(ir.VectorType(_INDEX, LANES), [x + x % 2 * LANES for x in range(LANES)])
    return even(even, even), lambda _, builder, __, both: builder.shuffle_vector(*both, lanes)


@intrinsic
def where_equal(typing: Any, left: Any, right: Any, value: Any, otherwise: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered("==", *arguments[:2]), *arguments[2:])

    return _FLOATS(_FLOATS, _FLOATS, _FLOATS, _FLOATS), build


@intrinsic
def largest(typing: Any, shorts: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return _call(builder, "vector.reduce.smax", ir.IntType(16), arguments[0])

    return types.int16(_SHORTS), build


@intrinsic
def halved(typing: Any, shorts: Any, times: Any) -> Any:
    """`shorts / 2**times`, rounded to the nearest whole numbers. `times` must be at least 1."""

    def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        bits, one = _in_every_lane(builder, arguments[1]), _constant(_SHORTS, 1)
        half = builder.shl(one, builder.sub(bits, one))
        return builder.ashr(_add(builder, _SHORTS, arguments[0], half), bits)

    return _SHORTS(_SHORTS, types.int16), build


@intrinsic
def relu(typing: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return _larger(builder, value, arguments[0], _constant(value, 0))

    return value(value), build


@intrinsic
def dot(typing: Any, left: Any, right: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        zero, products = ir.FloatType()(0), builder.fmul(*arguments)
        return _call(builder, "vector.reduce.fadd", zero.type, zero, products, fastmath=["reassoc"])

    return types.float32(_FLOATS, _FLOATS), build
