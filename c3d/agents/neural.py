"""A network as an agent: one forward pass, and the best legal cell."""

import numpy as np

from c3d.agents.base import BuiltInAgent, Labels
from c3d.games.base import Positions
from c3d.nets.inference import Evaluator, Prediction

LOGITS_PER_NOISE = 0.3  # as networks are trained by default


class NeuralAgent(BuiltInAgent):
    """`noise` scales the noise input, which is its only source of variety."""

    def __init__(self, evaluator: Evaluator, noise: float = 1.0) -> None:
        super().__init__(evaluator.game)
        self.evaluator, self.noise = evaluator, noise

    def label_positions(self, positions: Positions, rng: np.random.Generator) -> Labels:
        logits, values = self._predict(positions, rng)
        return Labels(logits, values, moves=logits.argmax(axis=1))

    def _predict(self, positions: Positions, rng: np.random.Generator) -> Prediction:
        boards, legal = positions.boards, positions.legal
        if not self.noise:
            return self.evaluator(boards).masked(legal)
        draws = rng.standard_normal((len(boards), self.evaluator.noise_size), np.float32)
        predicted = self.evaluator(boards, min(self.noise, 1) * draws)
        if self.noise <= 1:
            return predicted.masked(legal)
        # Larger draws would pile up at the input's clip, and so vary less. The excess goes
        # straight to the logits instead.
        excess = (self.noise - 1) * rng.standard_normal(legal.shape, np.float32)
        return Prediction(predicted.logits + LOGITS_PER_NOISE * excess, predicted.values).masked(
            legal
        )
