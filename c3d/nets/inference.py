"""Evaluators: networks as agents and searches use them, as functions on NumPy arrays.

This file does not import torch, so a network that has kernels can play without it. The evaluator
for any other network is `base.TorchEvaluator`.
"""

import functools
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from c3d.games.base import Game
from c3d.jit.compiler import has_machine_code, kernel
from c3d.jit.linking import Bound, Closure, bind, call_closure
from c3d.nets.encoding import MASKED
from c3d.nets.kernels.layout import KernelLayout
from c3d.nets.kernels.line_forward import QuantisedNetwork, forward_quantised
from c3d.utils import threads
from c3d.utils.arrays import Array

_MOST_BOARDS = 2048  # in one forward pass, to bound memory


class Prediction(NamedTuple):
    logits: Array  # [B, actions] float32; meaningless for illegal actions until they are masked
    values: Array  # [B] float32

    def take(self, rows: Array | slice) -> "Prediction":
        return Prediction(self.logits[rows], self.values[rows])

    def masked(self, legal: Array) -> "Prediction":
        return Prediction(np.where(legal, self.logits, np.float32(MASKED)), self.values)


@kernel
def _call_network(network: Closure, boards: Array, noise: Array, found: Prediction) -> None:
    if not call_closure(network, (boards, noise, found.logits, found.values)):
        raise RuntimeError("the network's kernel failed")


def bind_network(forward: Callable[..., None], record: Any) -> Bound:
    """Bind `forward(record, boards, noise, logits, values)` so that other kernels can call it.

    `record` holds the network's weights and working memory.
    """
    boards, floats = np.empty((1, 1), np.int8), np.empty((1, 1), np.float32)
    return bind(forward, record, boards, floats, floats, floats[0])


class Evaluator(ABC):
    """Gives policy logits and a value for each position of a batch."""

    def __init__(self, game: Game, noise_size: int) -> None:
        self.game, self.noise_size = game, noise_size

    @property
    def for_search(self) -> "Evaluator":
        """A faster and slightly less precise version of this evaluator, or else itself."""
        return self

    @property
    def compiled(self) -> Bound | None:
        """A handle by which this thread's compiled search can call the evaluator directly.

        If it is None, the search has to return to Python for each batch of leaves.
        """
        return None

    def __call__(self, boards: Array, noise: Array | None = None) -> Prediction:
        """`boards` is int8 `[B, position_size]`. `noise` is float32 `[B, noise_size]`, or zero."""
        if noise is None:
            noise = np.zeros((len(boards), self.noise_size), np.float32)
        if len(boards) <= _MOST_BOARDS:
            return self._predict(boards, noise)
        chunks = threads.shards(len(boards), _MOST_BOARDS)
        parts = [self._predict(boards[rows], noise[rows]) for rows in chunks]
        return Prediction(*map(np.concatenate, zip(*parts, strict=True)))

    def blank_prediction(self, count: int) -> Prediction:
        """Uninitialised arrays for `count` positions, for a kernel to fill in."""
        logits = np.empty((count, self.game.actions), np.float32)
        return Prediction(logits, np.empty(count, np.float32))

    @abstractmethod
    def _predict(self, boards: Array, noise: Array) -> Prediction:
        """One forward pass."""


class KernelEvaluator(Evaluator):
    """Runs a network's kernels. Threads share the weights, and each has its own working memory."""

    def __init__(self, game: Game, layout: KernelLayout, weights: Any) -> None:
        super().__init__(game, game.cells)
        self._layout, self._weights = layout, weights
        self._of_thread = threading.local()

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_of_thread": None}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state, _of_thread=threading.local())

    @functools.cached_property
    def for_search(self) -> Evaluator:
        integers = self._layout.quantised(self._weights)
        return self if integers is None else _QuantisedEvaluator(self, integers)

    @property
    def compiled(self) -> Bound:
        if not hasattr(self._of_thread, "compiled"):
            self._of_thread.compiled = bind_network(self._kernel(), self._new_network())
        compiled: Bound = self._of_thread.compiled
        return compiled

    @property
    def is_compiled(self) -> bool:
        return has_machine_code(self._kernel())

    def _kernel(self) -> Callable[..., None]:
        return self._layout.kernels.forward

    def _new_network(self) -> Any:
        return self._layout.new_network(self._weights)

    def _predict(self, boards: Array, noise: Array) -> Prediction:
        found = self.blank_prediction(len(boards))
        inputs = np.ascontiguousarray(boards, np.int8), np.ascontiguousarray(noise, np.float32)
        _call_network(self.compiled.closure, *inputs, found)
        return found


class _QuantisedEvaluator(KernelEvaluator):
    """Runs a line network in 16-bit integers, and in floats where those are too imprecise."""

    def __init__(self, floats: KernelEvaluator, integers: Any) -> None:
        super().__init__(floats.game, floats._layout, integers)
        # `floats` caches this evaluator, so referring back to it would make a cycle, which only the
        # garbage collector frees. A second evaluator of the same weights avoids that.
        self._floats = KernelEvaluator(floats.game, floats._layout, floats._weights)

    @property
    def for_search(self) -> Evaluator:
        return self

    def _kernel(self) -> Callable[..., None]:
        return forward_quantised

    def _new_network(self) -> QuantisedNetwork:
        return QuantisedNetwork(super()._new_network(), self._floats.compiled.closure)
