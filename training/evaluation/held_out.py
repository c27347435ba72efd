"""Solved positions to measure the mistake rate on, which the network must never learn from."""

import contextlib

import numpy as np

from c3d.arena.solved import Solved, sample_positions, solve_positions
from c3d.game.rules import Game
from c3d.game.symmetry import fingerprints
from c3d.support import limits, stopping, threads
from c3d.support.errors import warn_once
from c3d.training.data.examples import Examples

SEED = 2**32 - 1  # the same positions and openings in every run, so that curves compare
_SOLVE_NODES = 20_000
_PART_POSITIONS = 25
_FINGERPRINTS_AT_ONCE = 4096


class HeldOut:
    def __init__(self, game: Game, count: int) -> None:
        self._game, self._count = game, count
        self.boards = np.zeros((0, game.cells), np.int8)
        self._fingerprints = np.zeros(0, np.int64)
        self.solved: list[Solved] = []

    def find(self) -> None:
        """Choose the positions. If time runs out first, there are none."""
        if self._count:
            with contextlib.suppress(stopping.OutOfTime):
                self.boards = sample_positions(self._game, self._count, SEED)
        self._fingerprints = fingerprints(self._game, self.boards)

    def solve(self) -> None:
        """Those that there is time for. Every evaluation then uses just those, so rates compare."""
        with contextlib.suppress(stopping.OutOfTime):
            for rows in threads.shards(len(self.boards), _PART_POSITIONS):
                self.solved.append(solve_positions(self._game, self.boards[rows], _SOLVE_NODES))
        if self._count and not any(len(part.boards) for part in self.solved):
            warn_once(
                "There will be no curve of mistakes, since no position where the move matters was "
                "solved in time. `c3d evaluate` can measure them afterwards."
            )

    def dropped_from(self, examples: Examples) -> Examples:
        """The examples less these positions and their mirror images.

        A very small game has too few positions to spare any.
        """
        if self._game.cells <= limits.EXHAUSTIVE_CELLS or not len(self.boards):
            return examples
        stones = np.count_nonzero(examples.boards, axis=1)
        suspects = np.flatnonzero(np.isin(stones, np.count_nonzero(self.boards, axis=1)))
        is_kept = np.ones(examples.size, bool)
        for some in threads.shards(len(suspects), _FINGERPRINTS_AT_ONCE):
            found = fingerprints(self._game, examples.boards[suspects[some]])
            is_kept[suspects[some]] = ~np.isin(found, self._fingerprints)
        return examples.take(is_kept)
