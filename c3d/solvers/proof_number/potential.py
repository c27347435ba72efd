"""Advice for a proof where there is no network."""

import numpy as np

from c3d.games.line_game import Game
from c3d.games.lines import incidence
from c3d.games.values import margin_value
from c3d.nets.inference import Evaluator, Prediction
from c3d.utils.arrays import Array

_SHARPNESS = 4  # logits, for each factor of e between two cells' gains
_TINY = 1e-9


class Potential(Evaluator):
    """It goes by the lines that each side would complete if coins were tossed for the cells."""

    def __init__(self, game: Game) -> None:
        super().__init__(game, game.cells)

    def _predict(self, boards: Array, noise: Array) -> Prediction:
        lines = incidence(self.game)
        own, other = (boards > 0) @ lines.T, (boards < 0) @ lines.T
        chances = 2 ** (np.array([own, other]) - self.game.connect) * [other == 0, own == 0]
        gains = chances.sum(axis=0) @ lines * (boards == 0)
        # The sides take the best cells in turn, which is worth about half of the best to the mover.
        margins = (chances[0] - chances[1]).sum(axis=1) + gains.max(axis=1) / 2
        return Prediction(_SHARPNESS * np.log(gains + _TINY), margin_value(margins))
