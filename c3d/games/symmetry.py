"""The geometry of a board: its cells' coordinates, and its symmetries.

A symmetry is a permutation `p` of the cells, and `board[p]` is the rearranged board.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np

from c3d.jit.compiler import inline, kernel
from c3d.utils.arrays import Array

Shape = tuple[int, int, int]

# Long flat boards have astronomically many layer permutations. They get a subgroup.
_MOST_SYMMETRIES = 50_000


@functools.cache
def coordinates(shape: Shape) -> Array:
    """`[cells, 3]` the x, y and z of each cell, from 0."""
    return np.stack(np.unravel_index(np.arange(math.prod(shape)), shape, order="F"), axis=1)


def cell_numbers(shape: Shape, points: Array) -> Array:
    """The inverse of `coordinates`, over the last axis."""
    nx, ny, _ = shape
    return np.asarray(points @ np.array([1, nx, nx * ny]))


def _reorder(shape: Shape, axes: list[int], order: Array) -> Array:
    """Put the layers along each of `axes`, which have one size, in the given order."""
    points = coordinates(shape).copy()
    points[:, axes] = order[points[:, axes]]
    return cell_numbers(shape, points)


def mirror(shape: Shape, axis: int) -> Array:
    return _reorder(shape, [axis], np.arange(shape[axis])[::-1])


def _layer_orders(size: int) -> Iterator[Array]:
    """Orders that can keep diagonals whole when all axes take them together."""
    half = min(size // 2, 4)
    inside_out = [[(i, size - 1 - i)] for i in range(half)]
    outer_for_inner = [[(i, i + 1), (size - 1 - i, size - 2 - i)] for i in range(half - 1)]
    for swaps in inside_out + outer_for_inner:
        order = np.arange(size)
        for a, b in swaps:
            order[[a, b]] = b, a
        yield order
    for stride in (2, 3):  # on a wrapped board
        if math.gcd(stride, size) == 1:
            yield np.arange(size) * stride % size


def _mirrors_and_swaps(shape: Shape) -> Iterator[Array]:
    for axis in range(3):
        yield mirror(shape, axis)
    for a, b in itertools.combinations(range(3), 2):
        if shape[a] == shape[b]:
            points = coordinates(shape).copy()
            points[:, [a, b]] = points[:, [b, a]]
            yield cell_numbers(shape, points)


def _candidates(shape: Shape) -> Iterator[Array]:
    yield from _mirrors_and_swaps(shape)
    for axis, size in enumerate(shape):
        yield _reorder(shape, [axis], np.roll(np.arange(size), 1))
    for size in set(shape):
        axes = [axis for axis in range(3) if shape[axis] == size]
        for order in _layer_orders(size):
            yield _reorder(shape, axes, order)


def _generate(generators: list[Array]) -> list[Array] | None:
    """Every product of the generators, or None if there are too many."""
    group = [np.arange(len(generators[0]), dtype=np.int16)]
    seen = {group[0].tobytes()}
    for member in group:  # grows as we go
        for generator in generators:
            product = member[generator]
            if (key := product.tobytes()) not in seen:
                seen.add(key)
                group.append(product)
        if len(group) > _MOST_SYMMETRIES:
            return None
    return group


def box_symmetries(shape: Shape) -> list[Array]:
    """The board's reflections and rotations, whether or not a game's rules allow them."""
    return _generate(list(_mirrors_and_swaps(shape))) or []


def symmetry_name(shape: Shape, order: Array) -> str:
    """In words, such as "the mirror in x"."""
    if not any((order == x).all() for x in box_symmetries(shape)):
        return "one that the file lists"
    points, axes = coordinates(shape), [axis for axis in range(3) if shape[axis] > 1]
    steps = points[order[cell_numbers(shape, np.eye(3, dtype=int)[axes])]] - points[order[0]]
    matrix = steps[:, axes]
    reversed_axes = [axis for axis, step in zip(axes, matrix.diagonal(), strict=True) if step < 0]
    if not matrix.diagonal().all():
        return "a diagonal mirror" if np.linalg.det(matrix) < 0 else "a turn"
    if len(reversed_axes) == 1:
        return f"the mirror in {'xyz'[reversed_axes[0]]}"
    return "a half turn" if len(reversed_axes) == 2 else "the mirror through the centre"


def symmetry_group(shape: Shape, keeps_the_rules: Callable[[Array], bool]) -> Array:
    """`[symmetries, cells]` the group that the usual rearrangements generate, the identity first.

    It tries mirrors, swaps of axes, shifts and permutations of layers, and uses those that pass.
    """
    generators: list[Array] = []
    group = [np.arange(math.prod(shape), dtype=np.int16)]
    for candidate in _candidates(shape):
        if keeps_the_rules(candidate) and (larger := _generate([*generators, candidate])):
            if len(larger) > len(group):
                generators.append(candidate)
            group = larger
    return np.array(group)


@inline
def _compare(board: Array, first: Array, second: Array) -> int:
    """Below 0 if the board's image under the first symmetry comes before that under the second."""
    for cell in range(len(board)):
        difference = board[np.uint64(first[cell])] - board[np.uint64(second[cell])]
        if difference:
            return int(difference)
    return 0


@kernel
def canonical_symmetry(group: Array, board: Array) -> int:
    """The number of the symmetry `p` for which `board[p]` comes first."""
    least = 0
    for index in range(1, len(group)):
        if _compare(board, group[index], group[least]) < 0:
            least = index
    return least


@kernel
def drop_symmetric_moves(group: Array, board: Array, moves: Array) -> None:
    """Of those in `moves`, `[cells]`, that the board's own symmetries swap, keep the first."""
    for index in range(1, len(group)):
        if _compare(board, group[index], group[0]) == 0:
            for cell in range(len(board)):
                moves[cell] &= group[index, cell] >= cell
