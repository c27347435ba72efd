"""The kernel as an evaluator. It needs no torch."""

import functools
import threading
from typing import Any

import numpy as np

from c3d.game.lines import legal_cells
from c3d.game.rules import Game
from c3d.nets.encoding import MASKED
from c3d.nets.evaluator import Evaluator, Prediction, bind_network
from c3d.nets.fused.form import Form
from c3d.support.arrays import Array
from c3d.support.linking import Bound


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
        faster = self._form.for_search(self._weights)
        return self if faster is None else FusedEvaluator(self.game, self._form, faster)

    @property
    def compiled(self) -> Bound:
        if not hasattr(self._of_thread, "compiled"):
            network = self._form.new_network(self._weights)
            self._of_thread.compiled = bind_network(self._form.kernels.forward, network)
        compiled: Bound = self._of_thread.compiled
        return compiled

    def _predict(self, boards: Array, noise: Array) -> Prediction:
        found = Prediction(np.empty(boards.shape, np.float32), np.empty(len(boards), np.float32))
        self._form.kernels.forward(self.compiled.record, boards, noise, *found)
        if not self._form.masks_illegal_cells:
            found.logits[~legal_cells(self.game, boards)] = MASKED
        return found
