"""A feed-forward network."""

import torch
from torch import Tensor, nn

from c3d.games.base import Game
from c3d.nets.base import Network
from c3d.nets.encoding import LINE_KINDS, MOST_LACKING, SUMMARY_SIZE
from c3d.nets.features import Wide, one_hot
from c3d.nets.spec import MLPSpec

_ACTIVATIONS = {"relu": nn.ReLU, "tanh": nn.Tanh, "sigmoid": nn.Sigmoid}
_OWNED_KINDS = LINE_KINDS - MOST_LACKING


class MLP(Network):
    _least_shard = 128

    def __init__(self, game: Game, spec: MLPSpec) -> None:
        super().__init__(game)
        self.line_features = spec.line_features
        self.noise_size = game.cells if spec.noise == "cells" else 1
        inputs = game.cells + self.noise_size
        if spec.line_features:
            inputs += _OWNED_KINDS * len(self.features.incidence) + SUMMARY_SIZE
            inputs += game.cells * game.gravity
        self.hidden = nn.Sequential()
        for layer in range(spec.depth):
            activation = spec.activations[min(layer, len(spec.activations) - 1)]
            self.hidden.append(nn.Linear(spec.width if layer else inputs, spec.width))
            self.hidden.append(_ACTIVATIONS[activation]())
        self.outputs = nn.Linear(spec.width, game.cells + 1)
        self.wide = Wide() if spec.wide else None

    def heads(self, board: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        inputs = [board, noise]
        if self.line_features:
            kinds, summary = self.features.lines(board)
            inputs += [one_hot(kinds, _OWNED_KINDS).flatten(1), summary]
            if self.game.gravity:
                inputs.append(self.features.depth(board) / 2)
        outputs = self.outputs(self.hidden(torch.cat(inputs, 1)))
        logits = outputs[:, :-1]
        if self.wide:
            logits = logits + self.wide(self.features.planes(kinds), noise)
        return logits, outputs[:, -1]
