"""The matrix operations that the networks' kernels are made of.

A matrix holds one vector in each row, and its width is a multiple of LANES. Matrices are allocated
once, for the largest case, so most functions take the `count` of rows or links that are in use.
"""

import math

import numpy as np
from numpy.typing import DTypeLike

from c3d.jit.compiler import helper
from c3d.nets.kernels.simd import (
    LANES,
    add,
    add_scaled,
    add_term,
    as_activations,
    converted,
    halved,
    interleaved,
    larger,
    largest,
    read,
    relu,
    where_equal,
    where_positive,
    widened,
    write,
    zeros,
)
from c3d.utils.arrays import Array

TILE = 4  # the rows that a product handles at once; `len(matrix)` must be a multiple of it
_CACHE_LINE = 64  # bytes


def aligned_zeros(*shape: int, dtype: DTypeLike = np.float32) -> Array:
    """An array of zeros that starts on a cache line, since a load that spans two lines is slow."""
    size = math.prod(shape)
    spare = np.zeros(size + _CACHE_LINE, dtype)
    start = -spare.__array_interface__["data"][0] % _CACHE_LINE // spare.itemsize
    return spare[start : start + size].reshape(shape)


def aligned_copy(values: Array, dtype: DTypeLike = np.float32) -> Array:
    copy = aligned_zeros(*values.shape, dtype=dtype)
    copy[:] = values
    return copy


@helper
def clear(out: Array, count: int) -> None:
    for j in range(0, out.shape[1], LANES):
        for i in range(count):
            write(out, i, j, zeros(out))


@helper
def add_product(left: Array, count: int, matrix: Array, out: Array) -> None:
    """`out += left @ matrix`. Most of the network's time is spent here."""
    whole_tiles = count - count % TILE
    for j in range(0, out.shape[1], LANES):
        for i in range(0, whole_tiles, TILE):  # four rows share each load of the matrix
            a = b = c = d = zeros(matrix)
            for k in range(len(matrix)):
                weights = read(matrix, k, j)
                a, b = add_term(a, left, i, k, weights), add_term(b, left, i + 1, k, weights)
                c, d = add_term(c, left, i + 2, k, weights), add_term(d, left, i + 3, k, weights)
            write(out, i, j, add(read(out, i, j), as_activations(a)))
            write(out, i + 1, j, add(read(out, i + 1, j), as_activations(b)))
            write(out, i + 2, j, add(read(out, i + 2, j), as_activations(c)))
            write(out, i + 3, j, add(read(out, i + 3, j), as_activations(d)))
        for i in range(whole_tiles, count):  # four partial sums, which can run in parallel
            a = b = c = d = zeros(matrix)
            for tile in range(len(matrix) // TILE):
                k = tile * TILE
                a = add_term(a, left, i, k, read(matrix, k, j))
                b = add_term(b, left, i, k + 1, read(matrix, k + 1, j))
                c = add_term(c, left, i, k + 2, read(matrix, k + 2, j))
                d = add_term(d, left, i, k + 3, read(matrix, k + 3, j))
            write(out, i, j, add(read(out, i, j), as_activations(add(add(a, b), add(c, d)))))


@helper
def add_transposed_product(left: Array, count: int, right: Array, out: Array) -> None:
    """`out += left.T @ right`"""
    for j in range(0, out.shape[1], LANES):
        for tile in range(len(out) // TILE):
            k = tile * TILE
            a, b = read(out, k, j), read(out, k + 1, j)
            c, d = read(out, k + 2, j), read(out, k + 3, j)
            for i in range(count):
                row = read(right, i, j)
                a, b = add_term(a, left, i, k, row), add_term(b, left, i, k + 1, row)
                c, d = add_term(c, left, i, k + 2, row), add_term(d, left, i, k + 3, row)
            write(out, k, j, a)
            write(out, k + 1, j, b)
            write(out, k + 2, j, c)
            write(out, k + 3, j, d)


@helper
def gather(source: Array, rows: Array, count: int, out: Array) -> None:
    """`out[i] = source[rows[i]]`"""
    for j in range(0, out.shape[1], LANES):
        for i in range(count):
            write(out, i, j, read(source, rows[i], j))


@helper
def send(source: Array, senders: Array, count: int, out: Array, receivers: Array) -> None:
    """`out[receivers[i]] += source[senders[i]]`"""
    for j in range(0, out.shape[1], LANES):
        for i in range(count):
            receiver = receivers[i]
            write(out, receiver, j, add(read(out, receiver, j), read(source, senders[i], j)))


@helper
def send_copies(
    source: Array, senders: Array, copies: Array, count: int, out: Array, receivers: Array
) -> None:
    """`out[receivers[i]] += copies[i] * source[senders[i]]`, where `source` holds floats."""
    for j in range(0, out.shape[1], LANES):
        for i in range(count):
            receiver, message = receivers[i], read(source, senders[i], j)
            product = converted(add_scaled(zeros(source), copies[i], message), out)
            write(out, receiver, j, add(read(out, receiver, j), product))


@helper
def add_sum(source: Array, count: int, out: Array) -> None:
    """`out[0] += source.sum(axis=0)`"""
    for j in range(0, out.shape[1], LANES):
        total = widened(zeros(source))
        for i in range(count):
            total = add(total, widened(read(source, i, j)))
        write(out, 0, j, add(read(out, 0, j), converted(total, out)))


@helper
def broadcast(source: Array, count: int, scale: float, out: Array) -> None:
    """`out[i] = scale * source[0]`"""
    for j in range(0, out.shape[1], LANES):
        row = converted(add_scaled(zeros(source), scale, read(source, 0, j)), out)
        for i in range(count):
            write(out, i, j, row)


@helper
def add_broadcast(source: Array, count: int, scale: float, out: Array) -> None:
    """`out[i] += scale * source[0]`"""
    for j in range(0, out.shape[1], LANES):
        row = converted(add_scaled(zeros(source), scale, read(source, 0, j)), out)
        for i in range(count):
            write(out, i, j, add(read(out, i, j), row))


@helper
def residual(before: Array, sums: Array, count: int, out: Array) -> None:
    """`out = before + relu(sums)`"""
    for j in range(0, out.shape[1], LANES):
        for i in range(count):
            write(out, i, j, add(read(before, i, j), relu(read(sums, i, j))))


@helper
def rectified_residual(before: Array, sums: Array, count: int, out: Array) -> None:
    """`out = relu(before + sums)`"""
    for j in range(0, out.shape[1], LANES):
        for i in range(count):
            write(out, i, j, relu(add(read(before, i, j), read(sums, i, j))))


@helper
def add_rows(source: Array, count: int, out: Array) -> None:
    """`out += source`"""
    for j in range(0, out.shape[1], LANES):
        for i in range(count):
            write(out, i, j, add(read(out, i, j), read(source, i, j)))


@helper
def peak(shorts: Array, count: int) -> int:
    """`max(shorts.max(), 0)`"""
    highest = zeros(shorts)
    for j in range(0, shorts.shape[1], LANES):
        for i in range(count):
            highest = larger(highest, read(shorts, i, j))
    return int(largest(highest))


@helper
def halve(shorts: Array, count: int, times: int) -> None:
    for j in range(0, shorts.shape[1], LANES):
        for i in range(count):
            write(shorts, i, j, halved(read(shorts, i, j), times))


@helper
def through_relu(sums: Array, gradient: Array, count: int, out: Array) -> None:
    """The backward pass of a relu: `out = gradient * (sums > 0)`."""
    for j in range(0, out.shape[1], LANES):
        for i in range(count):
            write(out, i, j, where_positive(read(sums, i, j), read(gradient, i, j)))


@helper
def linear_backward(
    inputs: Array, count: int, transposed: Array, d_sums: Array, d_matrix: Array, d_inputs: Array
) -> None:
    """The backward pass of `sums += inputs @ matrix`. It adds to `d_matrix` and `d_inputs`."""
    add_transposed_product(inputs, count, d_sums, d_matrix)
    add_product(d_sums, count, transposed, d_inputs)


# -- Pooling
#
# Pooling combines many vectors into one, as when a cell aggregates the messages of all its lines.
# Without `with_maxima`, every channel is summed. With it, the even channels are summed, and each
# odd channel takes the largest value, or 0 if all are negative. A sum can count threats, but only a
# maximum tells one strong threat from many weak ones.


@helper
def pool(
    with_maxima: bool, source: Array, senders: Array, links: int, out: Array, receivers: Array
) -> None:
    """Pool each `source[senders[i]]` into `out[receivers[i]]`. The caller clears `out` first."""
    if not with_maxima:
        send(source, senders, links, out, receivers)
        return
    for j in range(0, out.shape[1], LANES):
        for i in range(links):
            receiver, message = receivers[i], read(source, senders[i], j)
            so_far = read(out, receiver, j)
            write(out, receiver, j, interleaved(add(so_far, message), larger(so_far, message)))


@helper
def pool_all(with_maxima: bool, source: Array, count: int, out: Array) -> None:
    """Set `out[0]` to the pool of the first `count` rows."""
    if not with_maxima:
        clear(out, 1)
        add_sum(source, count, out)
        return
    for j in range(0, out.shape[1], LANES):
        total, highest = widened(zeros(source)), zeros(source)
        for i in range(count):
            row = read(source, i, j)
            total, highest = add(total, widened(row)), larger(highest, row)
        write(out, 0, j, converted(interleaved(total, widened(highest)), out))


@helper
def pool_backward(
    with_maxima: bool,
    source: Array,
    senders: Array,
    links: int,
    pooled: Array,
    receivers: Array,
    d_pooled: Array,
    d_source: Array,
) -> None:
    """The backward pass of `pool`. It adds to `d_source`, and overwrites `d_pooled`.

    If several senders tie for a maximum, only the first gets its gradient. To ensure that, the
    gradient is set to 0 in `d_pooled` once a sender has taken it.
    """
    if not with_maxima:
        send(d_pooled, receivers, links, d_source, senders)
        return
    nothing = zeros(source)
    for j in range(0, pooled.shape[1], LANES):
        for i in range(links):
            sender, receiver = senders[i], receivers[i]
            message, outcome = read(source, sender, j), read(pooled, receiver, j)
            gradient = read(d_pooled, receiver, j)
            taken = interleaved(gradient, where_equal(message, outcome, gradient, nothing))
            left = interleaved(gradient, where_equal(message, outcome, nothing, gradient))
            write(d_source, sender, j, add(read(d_source, sender, j), taken))
            write(d_pooled, receiver, j, left)
