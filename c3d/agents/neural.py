"""A network as an agent: one forward pass, and the best legal cell."""

import numpy as np

from c3d.agents.base import Agent, Labels
from c3d.nets.base import Network
from c3d.support.arrays import Array

_MOST_BOARDS = 2048  # in one call of the network, to bound memory


class NeuralAgent(Agent):
    """`noise` scales the noise input, which is its only source of variety."""

    def __init__(self, network: Network, noise: float = 1.0) -> None:
        super().__init__(network.game)
        self.network, self.noise = network, noise
        self._evaluate = network.evaluator()

    def evaluate(self, boards: Array, noise: Array | None = None) -> tuple[Array, Array]:
        """Logits `[B, cells]` and values `[B]`."""
        if noise is None:
            noise = np.zeros((len(boards), self.network.noise_size), np.float32)
        if len(boards) <= _MOST_BOARDS:
            return self._evaluate(boards, noise)
        logits, values = self._evaluate(boards[:_MOST_BOARDS], noise[:_MOST_BOARDS])
        more_logits, more_values = self.evaluate(boards[_MOST_BOARDS:], noise[_MOST_BOARDS:])
        return np.concatenate([logits, more_logits]), np.concatenate([values, more_values])

    def draw_noise(self, count: int, rng: np.random.Generator) -> Array:
        return self.noise * rng.standard_normal((count, self.network.noise_size), np.float32)

    def label(self, boards: Array, rng: np.random.Generator) -> Labels:
        logits, values = self.evaluate(self._checked(boards), self.draw_noise(len(boards), rng))
        return Labels(logits, values, moves=logits.argmax(axis=1))
