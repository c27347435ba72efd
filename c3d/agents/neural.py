"""A network as an agent: one forward pass, and the best legal cell."""

import numpy as np

from c3d.agents.base import Agent, Labels
from c3d.nets.inference import Evaluator, Prediction
from c3d.utils.arrays import Array

LOGITS_PER_NOISE = 0.3  # as networks are trained by default


class NeuralAgent(Agent):
    """`noise` scales the noise input, which is its only source of variety."""

    def __init__(self, evaluator: Evaluator, noise: float = 1.0) -> None:
        super().__init__(evaluator.game)
        self.evaluator, self.noise = evaluator, noise

    def label(self, boards: Array, rng: np.random.Generator) -> Labels:
        logits, values = self._predict(self._checked(boards, rng), rng)
        return Labels(logits, values, moves=logits.argmax(axis=1))

    def _predict(self, boards: Array, rng: np.random.Generator) -> Prediction:
        if not self.noise:
            return self.evaluator(boards)
        draws = rng.standard_normal((len(boards), self.evaluator.noise_size), np.float32)
        predicted = self.evaluator(boards, min(self.noise, 1) * draws)
        if self.noise <= 1:
            return predicted
        # Larger draws would pile up at the input's clip, and so vary less. The excess goes
        # straight to the logits instead.
        excess = (self.noise - 1) * rng.standard_normal(boards.shape, np.float32)
        return Prediction(predicted.logits + LOGITS_PER_NOISE * excess, predicted.values)
