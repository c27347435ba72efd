"""Choosing positions to start games from, which teach more than the game's first position does.

Where X wins by force, games from the empty board soon all have the same result. So a game may start
from an opening that the network rates as level, or from a position of an earlier game where the
network's value was wrong.
"""

from typing import NamedTuple

import numpy as np

from c3d.games.base import Game
from c3d.games.batch import Batch
from c3d.games.symmetry import coordinates
from c3d.nets.inference import Evaluator
from c3d.utils.arrays import Array, rows_of

# A board without gravity is large if a side is at least `_LARGE_MARGIN` cells longer than a winning
# line. Stones scattered all over it would not interact, so there an opening's stones are placed
# within `_OPENING_RADIUS` cells of its first stone.
_LARGE_MARGIN, _OPENING_RADIUS = 4, 3


class Starts(NamedTuple):
    """Positions for games to go on from, with a row for each."""

    boards: Array  # as the side to move sees them
    turns: Array
    plies: Array  # how many actions led there


def first_positions(game: Game, count: int) -> Starts:
    return Starts(np.tile(game.start(), (count, 1)), np.ones(count, np.int8), np.zeros(count, int))


def _random_openings(game: Game, lengths: Array, rng: np.random.Generator) -> Starts:
    """The positions after `lengths` random actions.

    An opening that ends the game is replaced by the game's first position.
    """
    batch, rules = Batch(game, len(lengths)), game.line_rules
    (boards, turns, plies), is_near = (
        first_positions(game, len(lengths)),
        np.ones(batch.legal.shape, bool),
    )
    is_large = rules and not rules.gravity and max(game.shape) >= rules.connect + _LARGE_MARGIN
    for ply in range(lengths.max(initial=0)):
        # A random legal action, which is near the first stone if any is.
        moves = (batch.legal * (1 + is_near + rng.random(is_near.shape))).argmax(axis=1)
        if is_large and not ply:
            points = coordinates(game.shape)
            is_near = abs(points - points[moves, None]).max(axis=2) <= _OPENING_RADIUS
        batch.step(moves)
        is_whole = (lengths == ply + 1) & ~batch.done
        boards[is_whole], turns[is_whole] = batch.observe()[is_whole], batch.turn[is_whole]
        plies[is_whole] = ply + 1
    return Starts(boards, turns, plies)


def level_openings(
    network: Evaluator, count: int, most_moves: int, tries: int, rng: np.random.Generator
) -> Starts:
    """`count` openings that the network rates as level.

    Each is the one whose value is nearest to 0, among `tries` random openings of the same length.
    """
    lengths = rng.integers(most_moves + 1, size=count).repeat(tries)
    starts = _random_openings(network.game, lengths, rng)
    most_level = abs(network(starts.boards).values).reshape(count, tries).argmin(axis=1)
    return rows_of(starts, tries * np.arange(count) + most_level)


def mispredicted(
    network: Evaluator, boards: Array, targets: Array, count: int, rng: np.random.Generator
) -> Array:
    """`[count]` indices of `boards`, drawn in proportion to the network's squared value error."""
    errors = np.nan_to_num(network(boards).values - targets) ** 2 + np.finfo(np.float32).eps
    return rng.choice(len(boards), count, p=errors / errors.sum())
