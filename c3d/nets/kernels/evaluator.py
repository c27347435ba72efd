"""The kernel as an evaluator. It needs no torch."""

import functools
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from c3d.games.line_game import Game
from c3d.games.lines import legal_cells
from c3d.jit.linking import Bound
from c3d.nets.encoding import MASKED
from c3d.nets.inference import Evaluator, Prediction, bind_network
from c3d.nets.kernels.form import Form
from c3d.nets.kernels.line_forward import QuantisedNetwork, forward_quantised
from c3d.utils.arrays import Array


class FusedEvaluator(Evaluator):
    def __init__(self, game: Game, form: Form, weights: Any) -> None:
        super().__init__(game, game.cells)
        self._form, self._weights = form, weights
        self._of_thread = threading.local()

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_of_thread": None}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state, _of_thread=threading.local())

    @functools.cached_property
    def for_search(self) -> Evaluator:
        integers = self._form.quantised(self._weights)
        return self if integers is None else _QuantisedEvaluator(self, integers)

    @property
    def compiled(self) -> Bound:
        if not hasattr(self._of_thread, "compiled"):
            self._of_thread.compiled = bind_network(self._kernel(), self._new_network())
        compiled: Bound = self._of_thread.compiled
        return compiled

    def _kernel(self) -> Callable[..., None]:
        return self._form.kernels.forward

    def _new_network(self) -> Any:
        return self._form.new_network(self._weights)

    def _predict(self, boards: Array, noise: Array) -> Prediction:
        found = Prediction(np.empty(boards.shape, np.float32), np.empty(len(boards), np.float32))
        self._kernel()(self.compiled.record, *map(np.ascontiguousarray, (boards, noise)), *found)
        if not self._form.masks_illegal_cells:
            found.logits[~legal_cells(self.game, boards)] = MASKED
        return found


class _QuantisedEvaluator(FusedEvaluator):
    def __init__(self, floats: FusedEvaluator, integers: Any) -> None:
        super().__init__(floats.game, floats._form, integers)
        # Not `floats` itself, which keeps this one: the cycle would wait for the collector.
        self._floats = FusedEvaluator(floats.game, floats._form, floats._weights)

    @property
    def for_search(self) -> Evaluator:
        return self

    def _kernel(self) -> Callable[..., None]:
        return forward_quantised

    def _new_network(self) -> QuantisedNetwork:
        return QuantisedNetwork(super()._new_network(), self._floats.compiled.closure)
