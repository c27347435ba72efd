"""Positions to start games from, which teach more than the first board does.

Where X wins by force, games from the empty board soon all end alike. So a game may start from a
position that the network calls level, or from one that it misjudged in an earlier game.
"""

import numpy as np

from c3d.games.base import Game
from c3d.games.batch import Batch
from c3d.games.symmetry import coordinates
from c3d.nets.inference import Evaluator
from c3d.utils.arrays import Array

# On a flat board this much longer than a line, stones strewn all over would have no bearing on
# each other. There an opening's stones keep within this many cells of its first.
_ROOMY, _REACH = 4, 3


def _random_openings(game: Game, lengths: Array, rng: np.random.Generator) -> Array:
    """`[B, cells]` unfinished boards. An opening that ends the game gives way to the first."""
    batch, rules = Batch(game, len(lengths)), game.line_rules
    boards, is_near = batch.observe().copy(), np.ones(batch.legal.shape, bool)
    is_roomy = rules and not rules.gravity and max(game.shape) >= rules.connect + _ROOMY
    for ply in range(lengths.max(initial=0)):
        moves = (batch.legal * (1 + is_near + rng.random(is_near.shape))).argmax(axis=1)
        if is_roomy and not ply:
            points = coordinates(game.shape)
            is_near = abs(points - points[moves, None]).max(axis=2) <= _REACH
        batch.step(moves)
        is_whole = (lengths == ply + 1) & ~batch.done
        boards[is_whole] = batch.observe()[is_whole]
    return boards


def level_openings(
    network: Evaluator, count: int, most_moves: int, tries: int, rng: np.random.Generator
) -> Array:
    """`[count, cells]`: each is the most level of `tries` random openings of one length."""
    lengths = rng.integers(most_moves + 1, size=count).repeat(tries)
    boards = _random_openings(network.game, lengths, rng)
    most_level = abs(network(boards).values).reshape(count, tries).argmin(axis=1)
    return np.asarray(boards[tries * np.arange(count) + most_level])


def mispredicted(
    network: Evaluator, boards: Array, targets: Array, count: int, rng: np.random.Generator
) -> Array:
    """`[count]` rows of `boards`, drawn in proportion to the square of the network's error."""
    errors = np.nan_to_num(network(boards).values - targets) ** 2 + np.finfo(np.float32).eps
    return rng.choice(len(boards), count, p=errors / errors.sum())
