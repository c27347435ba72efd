"""Solved positions to measure the mistake rate on, which the network must never learn from."""

import functools

import numpy as np

from c3d.arena.solved import Solved, generate_solved
from c3d.game.lines import line_counts
from c3d.game.rules import Game
from c3d.support import limits
from c3d.support.arrays import Array
from c3d.training.examples import Examples

SEED = 2**32 - 1  # the same positions and openings in every run, so that curves compare
_SOLVE_NODES = 20_000


def _fingerprints(game: Game, boards: Array) -> Array:
    """A number for each board that no symmetry changes: a hash of how its lines are filled."""
    codes = np.random.default_rng(0).integers(2**48, size=(game.connect + 1,) * 2)
    return np.asarray(codes[line_counts(game, boards)].sum(axis=1))


class HeldOut:
    def __init__(self, game: Game, positions: int) -> None:
        self._game, self._positions = game, positions

    @functools.cached_property
    def solved(self) -> Solved:
        return generate_solved(self._game, self._positions, _SOLVE_NODES, SEED)

    @functools.cached_property
    def _fingerprints(self) -> Array:
        return _fingerprints(self._game, self.solved.boards)

    def dropped_from(self, examples: Examples) -> Examples:
        """The examples less these positions and their mirror images.

        A very small game has too few positions to spare any.
        """
        if self._game.cells <= limits.EXHAUSTIVE_CELLS or not self._positions:
            return examples
        is_held_out = np.isin(_fingerprints(self._game, examples.boards), self._fingerprints)
        return examples.take(~is_held_out)
