"""Any agent, playing a sample of its policy in place of its best move."""

from dataclasses import replace

import numpy as np

from c3d.agents.base import Agent, Labels
from c3d.games.lines import legal_cells
from c3d.utils.arrays import Array


class SamplingAgent(Agent):
    """It draws from `softmax(logits / temperature)`. What it teaches is unchanged."""

    def __init__(self, agent: Agent, temperature: float) -> None:
        super().__init__(agent.game)
        self._agent, self._temperature = agent, temperature

    def label(self, boards: Array, rng: np.random.Generator) -> Labels:
        boards = self._checked(boards, rng)
        labels = self._agent.label(boards, rng)
        # The Gumbel-max trick. Scaling the noise, and not the logits, cannot overflow.
        perturbed = labels.scores + self._temperature * rng.gumbel(size=boards.shape)
        return replace(labels, moves=Labels(perturbed).pick(legal_cells(self.game, boards), rng))

    def explain(self, board: Array, move: int) -> str | None:
        return self._agent.explain(board, move)
