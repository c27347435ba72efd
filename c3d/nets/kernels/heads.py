"""The policy head and the value head, forward and backward. Both kinds of network have them."""

from c3d.jit.compiler import inline
from c3d.nets.encoding import NOISE_LIMIT
from c3d.nets.kernels.form import NOISE
from c3d.nets.kernels.simd import (
    LANES,
    add_scaled,
    converted,
    dot,
    read,
    relu,
    where_positive,
    write,
    zeros,
)
from c3d.utils.arrays import Array


@inline
def clipped(noise: float) -> float:
    return min(max(noise, -NOISE_LIMIT), NOISE_LIMIT)


@inline
def head(heads: Array, which: int, hidden: Array, row: int, noise: float) -> float:
    """`relu(hidden[row] + noise * heads[NOISE]) @ heads[which]`"""
    total = 0.0
    for j in range(0, hidden.shape[1], LANES):
        sums = converted(read(hidden, row, j), heads)
        active = relu(add_scaled(sums, noise, read(heads, NOISE, j)))
        total += dot(active, read(heads, which, j))
    return total


@inline
def head_backward(
    heads: Array,
    which: int,
    hidden: Array,
    row: int,
    noise: float,
    d_output: float,
    d_heads: Array,
    d_hidden: Array,
) -> None:
    for j in range(0, hidden.shape[1], LANES):
        sums = add_scaled(read(hidden, row, j), noise, read(heads, NOISE, j))
        d_sums = where_positive(sums, add_scaled(zeros(heads), d_output, read(heads, which, j)))
        write(d_heads, which, j, add_scaled(read(d_heads, which, j), d_output, relu(sums)))
        write(d_heads, NOISE, j, add_scaled(read(d_heads, NOISE, j), noise, d_sums))
        write(d_hidden, row, j, d_sums)
