"""A network as an agent, with no search: it plays the legal action with the highest logit."""

import numpy as np

from c3d.agents.base import BuiltInAgent, Labels
from c3d.games.base import Positions
from c3d.nets.inference import Evaluator, Prediction

LOGITS_PER_NOISE = 0.3  # how far a unit of noise moves a logit, in default training


class NeuralAgent(BuiltInAgent):
    """`noise` scales the network's noise input, which is this agent's only source of variety."""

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
        # The network clips its noise input, so larger draws would mostly land on the limits, and
        # add little variety. Noise above 1 is added directly to the logits instead.
        excess = (self.noise - 1) * rng.standard_normal(legal.shape, np.float32)
        return Prediction(predicted.logits + LOGITS_PER_NOISE * excess, predicted.values).masked(
            legal
        )
