"""Labelled positions, and the replay buffer that keeps the latest of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from c3d.agents.base import LOWEST_LOGIT
from c3d.support.arrays import Array

VALIDATE_ONE_IN = 20  # games
VALIDATION_SIZE = 2000  # positions
_LARGEST_GAP = 30.0  # a logit this far below the best is never played; keeps float16 accurate


class Examples(NamedTuple):
    boards: Array  # [N, cells] int8, 1 for the side to move
    logits: Array  # [N, cells] float16, 0 for the best move
    values: Array  # [N] float32

    @classmethod
    def of(cls, boards: Array, logits: Array, values: Array, legal: Array) -> "Examples":
        logits = np.where(legal, np.maximum(logits, LOWEST_LOGIT), -np.inf)
        logits = np.maximum(logits - logits.max(axis=1, keepdims=True), -_LARGEST_GAP)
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


class ReplayBuffer:
    """A ring of fixed capacity, so memory is flat once it is full."""

    def __init__(self, capacity: int, cells: int) -> None:
        self._ring = Examples.blank(capacity, cells)
        self._next = 0
        self.size = 0

    @classmethod
    def holding(cls, examples: Examples, capacity: int) -> "ReplayBuffer":
        buffer = cls(capacity, examples.boards.shape[1])
        buffer.add(examples)
        return buffer

    @classmethod
    def of(cls, examples: Examples) -> "ReplayBuffer":
        """A full buffer that is these examples, and not a copy of them."""
        buffer = cls(0, examples.boards.shape[1])
        buffer._ring, buffer.size = examples, examples.size
        return buffer

    def resize(self, capacity: int) -> None:
        """It keeps the latest examples that fit."""
        if capacity != self._ring.size:
            kept = self.contents()
            self._ring, self._next, self.size = Examples.blank(capacity, kept.boards.shape[1]), 0, 0
            self.add(kept)

    def add(self, examples: Examples) -> None:
        capacity = self._ring.size
        examples = examples.take(slice(-capacity, None))
        rows = (self._next + np.arange(examples.size)) % capacity
        for stored, new in zip(self._ring, examples, strict=True):
            stored[rows] = new
        self._next = (self._next + examples.size) % capacity
        self.size = min(self.size + examples.size, capacity)

    def _by_age(self, ages: Array) -> Examples:
        # Counting from the oldest makes samples independent of where the ring happens to start,
        # so a buffer refilled from `contents` behaves as this one does.
        return self._ring.take((self._next - self.size + ages) % self._ring.size)

    def contents(self) -> Examples:
        """Everything, oldest first."""
        return self._by_age(np.arange(self.size))

    def sample(self, count: int, rng: np.random.Generator) -> Examples:
        return self._by_age(rng.integers(self.size, size=count))
