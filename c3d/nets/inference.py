"""A network as agents and searches use it: a function on NumPy arrays."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from c3d.games.line_game import Game
from c3d.jit.linking import Bound, bind
from c3d.utils import threads
from c3d.utils.arrays import Array

_MOST_BOARDS = 2048  # in one forward pass, to bound memory


class Prediction(NamedTuple):
    logits: Array  # [B, cells] float32, MASKED for illegal cells
    values: Array  # [B] float32

    def take(self, rows: Array | slice) -> "Prediction":
        return Prediction(self.logits[rows], self.values[rows])


def bind_network(kernel: Callable[..., None], record: Any) -> Bound:
    """So that kernels can call `kernel(record, boards, noise, logits, values)`."""
    boards, floats = np.empty((1, 1), np.int8), np.empty((1, 1), np.float32)
    return bind(kernel, record, boards, floats, floats, floats[0])


class Evaluator(ABC):
    def __init__(self, game: Game, noise_size: int) -> None:
        self.game, self.noise_size = game, noise_size

    @property
    def for_search(self) -> "Evaluator":
        """A form that gives up a little precision for speed, if it has one."""
        return self

    @property
    def compiled(self) -> Bound | None:
        """For this thread, the form in which a kernel can call it, if it has one."""
        return None

    def __call__(self, boards: Array, noise: Array | None = None) -> Prediction:
        """`boards` is int8 `[B, cells]`, and `noise` float32 `[B, noise_size]` or else zero."""
        if noise is None:
            noise = np.zeros((len(boards), self.noise_size), np.float32)
        if len(boards) <= _MOST_BOARDS:
            return self._predict(boards, noise)
        chunks = threads.shards(len(boards), _MOST_BOARDS)
        parts = [self._predict(boards[rows], noise[rows]) for rows in chunks]
        return Prediction(*map(np.concatenate, zip(*parts, strict=True)))

    @abstractmethod
    def _predict(self, boards: Array, noise: Array) -> Prediction:
        """One forward pass."""
