"""The kernel as an evaluator. It needs no torch."""

import functools
import threading

import numpy as np

from c3d.game.lines import line_table
from c3d.game.rules import Game
from c3d.nets.evaluator import Compiled, Evaluator, Prediction
from c3d.nets.fused.forward import forward, new_compiled_network
from c3d.nets.fused.quantise import QuantisedWeights, quantised
from c3d.nets.fused.weights import Layout, Weights
from c3d.support.arrays import Array
from c3d.support.linking import address_of


class FusedEvaluator(Evaluator):
    def __init__(self, game: Game, layout: Layout, weights: Weights) -> None:
        super().__init__(game, game.cells)
        self._layout, self._weights = layout, weights
        self._of_thread = threading.local()

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_of_thread": None}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state, _of_thread=threading.local())

    @functools.cached_property
    def for_search(self) -> Evaluator:
        is_quantised = isinstance(self._weights, QuantisedWeights)
        integers = None if is_quantised else quantised(self._weights)
        return self if integers is None else FusedEvaluator(self.game, self._layout, integers)

    @property
    def compiled(self) -> Compiled:
        if not hasattr(self._of_thread, "compiled"):
            network = new_compiled_network(line_table(self.game), self._layout, self._weights)
            boards, floats = np.empty((1, 1), np.int8), np.empty((1, 1), np.float32)
            address = address_of(forward, network, boards, floats, floats, floats[0])
            self._of_thread.compiled = Compiled(address, network)
        compiled: Compiled = self._of_thread.compiled
        return compiled

    def _predict(self, boards: Array, noise: Array) -> Prediction:
        found = Prediction(np.empty(boards.shape, np.float32), np.empty(len(boards), np.float32))
        forward(self.compiled.record, boards, noise, *found)
        return found
