"""The rearrangements of a board that leave its game unchanged.

A symmetry is a permutation `p` of the cells. `board[p]` and `policy[p]` are the moved pair.
"""

import functools
import itertools
import math
from collections.abc import Iterator

import numpy as np

from c3d.games.line_game import Game
from c3d.games.lines import cell_numbers, coordinates, line_counts, line_table
from c3d.utils.arrays import Array

# Long flat boards have astronomically many layer permutations. They get a subgroup.
_MOST_SYMMETRIES = 50_000


def _preserves(game: Game, permutation: Array) -> bool:
    if game.gravity and game.shape[2] > 1:
        resting, support = permutation[: -game.drop], permutation[game.drop :]
        if (resting + game.drop != support).any():
            return False
    lines = line_table(game).lines
    return set(map(frozenset, lines.tolist())) == set(map(frozenset, permutation[lines].tolist()))


def _reorder(game: Game, axes: list[int], order: Array) -> Array:
    """Put the layers along each of `axes`, which have one size, in the given order."""
    points = coordinates(game).copy()
    points[:, axes] = order[points[:, axes]]
    return cell_numbers(game, points)


def _mirror(game: Game, axis: int) -> Array:
    return _reorder(game, [axis], np.arange(game.shape[axis])[::-1])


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


def _mirrors_and_swaps(game: Game) -> Iterator[Array]:
    for axis in range(3):
        yield _mirror(game, axis)
    for a, b in itertools.combinations(range(3), 2):
        if game.shape[a] == game.shape[b]:
            points = coordinates(game).copy()
            points[:, [a, b]] = points[:, [b, a]]
            yield cell_numbers(game, points)


def _candidates(game: Game) -> Iterator[Array]:
    yield from _mirrors_and_swaps(game)
    for axis, size in enumerate(game.shape):
        yield _reorder(game, [axis], np.roll(np.arange(size), 1))
    for size in set(game.shape):
        axes = [axis for axis in range(3) if game.shape[axis] == size]
        for order in _layer_orders(size):
            yield _reorder(game, axes, order)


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


def box_symmetries(game: Game) -> list[Array]:
    """The board's mirrors and turns, whatever the rules make of them."""
    return _generate(list(_mirrors_and_swaps(game))) or []


@functools.singledispatch
def fingerprints(game: Game, boards: Array) -> Array:
    """A number for each board that no symmetry changes: a hash of how its lines are filled."""
    codes = np.random.default_rng(0).integers(2**48, size=(game.connect + 1,) * 2)
    return np.asarray(codes[line_counts(game, boards)].sum(axis=1))


@functools.singledispatch
@functools.cache
def symmetries(game: Game) -> Array:
    """`[symmetries, cells]` the whole group, the identity first."""
    generators: list[Array] = []
    group = [np.arange(game.cells, dtype=np.int16)]
    for candidate in _candidates(game):
        if _preserves(game, candidate) and (larger := _generate([*generators, candidate])):
            if len(larger) > len(group):
                generators.append(candidate)
            group = larger
    return np.array(group)


@functools.singledispatch
@functools.cache
def flips(game: Game) -> dict[str, Array]:
    """The mirrors that play may apply between turns, by the axes that they reverse."""
    mirrors = {
        name: _mirror(game, axis)
        for axis, name in enumerate("xyz")
        if game.shape[axis] > 1 and _preserves(game, _mirror(game, axis))
    }
    if len(mirrors) == 3:
        mirrors["x, y and z"] = np.arange(game.cells)[::-1]
    return mirrors
