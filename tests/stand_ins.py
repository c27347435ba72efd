"""Stand-ins for the network, so that a search alone is on trial."""

import torch

import c3d
from c3d.nets.inference import Evaluator, Prediction


class Blind(c3d.Network):
    """Fixed logits of the given size, and a value of 0."""

    def __init__(self, game, scale=0.0):
        super().__init__(c3d.load_game(game))
        self.logits = scale * torch.linspace(-1, 1, self.game.cells)
        self.asked = 0

    def heads(self, board, noise):
        self.asked += len(board)
        return self.logits.expand(len(board), -1), torch.zeros(len(board))


class Function(Evaluator):
    def __init__(self, game, function):
        super().__init__(c3d.load_game(game), 1)
        self.function = function

    def _predict(self, boards, noise):
        return Prediction(*self.function(boards))


def blind(game, scale=0.0):
    return Blind(game, scale).evaluator()
