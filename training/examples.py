"""Labelled positions, and their value targets."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from c3d.agents.base import LOWEST_LOGIT
from c3d.support.arrays import Array

VALIDATE_ONE_IN = 20  # games
VALIDATION_SIZE = 2000  # positions
NEVER_PLAYED = -30.0  # the lowest logit, where the best is 0; it keeps float16 accurate


class Examples(NamedTuple):
    boards: Array  # [N, cells] int8, 1 for the side to move
    logits: Array  # [N, cells] float16, 0 for the best move
    values: Array  # [N] float32

    @classmethod
    def of(cls, boards: Array, logits: Array, values: Array, legal: Array) -> "Examples":
        logits = np.where(legal, np.maximum(logits, LOWEST_LOGIT), -np.inf)
        logits = np.maximum(logits - logits.max(axis=1, keepdims=True), NEVER_PLAYED)
        return cls(boards, logits.astype(np.float16), values.astype(np.float32))

    @classmethod
    def blank(cls, count: int, cells: int) -> "Examples":
        shape = (count, cells)
        return cls(
            np.zeros(shape, np.int8), np.zeros(shape, np.float16), np.zeros(count, np.float32)
        )

    @classmethod
    def join(cls, parts: Sequence["Examples"]) -> "Examples":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @staticmethod
    def bytes_each(cells: int) -> int:
        return sum(array.nbytes for array in Examples.blank(1, cells))

    @property
    def size(self) -> int:
        return len(self.values)

    def take(self, rows: Array | slice) -> "Examples":
        return Examples(*(array[rows] for array in self))

    def transformed(self, symmetries: Array) -> "Examples":
        """Each example under its own symmetry, `[N, cells]`: board and policy move together."""
        places = symmetries + self.boards.shape[1] * np.arange(self.size)[:, None]
        return Examples(self.boards.take(places), self.logits.take(places), self.values)


def lambda_returns(values: Array, traces: Array, discounts: Array, results: Array) -> Array:
    """A target is `trace` times the next position's target, and the rest the position's own value.

    That blend is then multiplied by the position's discount.
    `results` is `[games]`, and the others are `[plies, games]`. All values are for X.
    A position with a value of NaN gets the next target whole, and one that is followed by a target
    of NaN, as at the end of a game that was cut short, keeps its own value.
    """
    traces = np.where(np.isnan(values), 1, traces)
    own_parts = (1 - traces) * np.nan_to_num(values)
    targets, following = np.empty_like(values), results
    for ply in reversed(range(len(values))):
        blended = own_parts[ply] + traces[ply] * following
        blended = np.where(np.isnan(following), values[ply], blended)
        targets[ply] = following = discounts[ply] * blended
    return targets
