"""Arithmetic on the first `count` rows of float32 matrices, whose width is a multiple of LANES."""

import math

import numpy as np

from c3d.nets.fused.simd import LANES, add, add_scaled, read, relu, where_positive, write, zeros
from c3d.support.arrays import Array
from c3d.support.jit import helper

TILE = 4  # rows that a product works on at once; a matrix that it multiplies by has a multiple
_CACHE_LINE = 16  # floats


def aligned_zeros(*shape: int) -> Array:
    """They start on a cache line, as vectors that straddle two are slow to load."""
    size = math.prod(shape)
    spare = np.zeros(size + _CACHE_LINE, np.float32)
    start = -spare.__array_interface__["data"][0] // spare.itemsize % _CACHE_LINE
    return spare[start : start + size].reshape(shape)


@helper
def clear(out: Array, count: int) -> None:
    for j in range(0, out.shape[1], LANES):
        for i in range(count):
            write(out, i, j, zeros())


@helper
def add_product(left: Array, count: int, matrix: Array, out: Array) -> None:
    """`out += left @ matrix`. Most of the network's time is spent here."""
    whole_tiles = count - count % TILE
    for j in range(0, out.shape[1], LANES):
        for i in range(0, whole_tiles, TILE):  # four rows share each load of the matrix
            a, b = read(out, i, j), read(out, i + 1, j)
            c, d = read(out, i + 2, j), read(out, i + 3, j)
            left_a, left_b, left_c, left_d = left[i], left[i + 1], left[i + 2], left[i + 3]
            for k in range(len(matrix)):
                weights = read(matrix, k, j)
                a, b = add_scaled(a, left_a[k], weights), add_scaled(b, left_b[k], weights)
                c, d = add_scaled(c, left_c[k], weights), add_scaled(d, left_d[k], weights)
            write(out, i, j, a)
            write(out, i + 1, j, b)
            write(out, i + 2, j, c)
            write(out, i + 3, j, d)
        for i in range(whole_tiles, count):  # four partial sums, so that none waits for the last
            a, b, c, d, row = read(out, i, j), zeros(), zeros(), zeros(), left[i]
            for tile in range(len(matrix) // TILE):
                k = tile * TILE
                a = add_scaled(a, row[k], read(matrix, k, j))
                b = add_scaled(b, row[k + 1], read(matrix, k + 1, j))
                c = add_scaled(c, row[k + 2], read(matrix, k + 2, j))
                d = add_scaled(d, row[k + 3], read(matrix, k + 3, j))
            write(out, i, j, add(add(a, b), add(c, d)))


@helper
def add_transposed_product(left: Array, count: int, right: Array, out: Array) -> None:
    """`out += left.T @ right`"""
    for j in range(0, out.shape[1], LANES):
        for tile in range(len(out) // TILE):
            k = tile * TILE
            a, b = read(out, k, j), read(out, k + 1, j)
            c, d = read(out, k + 2, j), read(out, k + 3, j)
            for i in range(count):
                factors, row = left[i], read(right, i, j)
                a, b = add_scaled(a, factors[k], row), add_scaled(b, factors[k + 1], row)
                c, d = add_scaled(c, factors[k + 2], row), add_scaled(d, factors[k + 3], row)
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
def send(
    source: Array, senders: Array, count: int, scale: float, out: Array, receivers: Array
) -> None:
    """`out[receivers[i]] += scale * source[senders[i]]`"""
    for j in range(0, out.shape[1], LANES):
        for i in range(count):
            message = read(source, senders[i], j)
            write(out, receivers[i], j, add_scaled(read(out, receivers[i], j), scale, message))


@helper
def add_sum(source: Array, count: int, scale: float, out: Array) -> None:
    """`out[0] += scale * source.sum(axis=0)`"""
    for j in range(0, out.shape[1], LANES):
        total = zeros()
        for i in range(count):
            total = add(total, read(source, i, j))
        write(out, 0, j, add_scaled(read(out, 0, j), scale, total))


@helper
def broadcast(source: Array, count: int, out: Array) -> None:
    """`out[i] = source[0]`"""
    for j in range(0, out.shape[1], LANES):
        row = read(source, 0, j)
        for i in range(count):
            write(out, i, j, row)


@helper
def add_broadcast(source: Array, count: int, scale: float, out: Array) -> None:
    """`out[i] += scale * source[0]`"""
    for j in range(0, out.shape[1], LANES):
        row = read(source, 0, j)
        for i in range(count):
            write(out, i, j, add_scaled(read(out, i, j), scale, row))


@helper
def residual(before: Array, sums: Array, count: int, out: Array) -> None:
    """`out = before + relu(sums)`"""
    for j in range(0, out.shape[1], LANES):
        for i in range(count):
            write(out, i, j, add(read(before, i, j), relu(read(sums, i, j))))


@helper
def through_relu(sums: Array, gradient: Array, count: int, out: Array) -> None:
    """The gradient of `sums`, from that of `relu(sums)`."""
    for j in range(0, out.shape[1], LANES):
        for i in range(count):
            write(out, i, j, where_positive(read(sums, i, j), read(gradient, i, j)))
