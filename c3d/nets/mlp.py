"""A multilayer perceptron: fully connected layers over the position, the noise and the lines."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from c3d.games.base import Game
from c3d.nets.base import Network
from c3d.nets.encoding import LINE_KINDS, MOST_LACKING, SUMMARY_SIZE
from c3d.nets.features import Wide, one_hot
from c3d.nets.spec import MLPSpec

_ACTIVATIONS = {"relu": nn.ReLU, "tanh": nn.Tanh, "sigmoid": nn.Sigmoid}
_OWNED_KINDS = LINE_KINDS - MOST_LACKING  # the kinds of open line that hold stones


class MLP(Network):
    _least_shard = 128

    def __init__(self, game: Game, spec: MLPSpec) -> None:
        super().__init__(game)
        self.line_features = spec.line_features
        self.noise_size = game.cells if spec.noise == "cells" else 1
        inputs = game.cells + self.noise_size
        if not self.features.encoding.is_plain:
            inputs += self.plane_count * game.cells - game.cells
        if spec.line_features:
            inputs += _OWNED_KINDS * len(self.features.incidence) + SUMMARY_SIZE
            inputs += game.cells * game.gravity
        self.hidden = nn.Sequential()
        for layer in range(spec.depth):
            activation = spec.activations[min(layer, len(spec.activations) - 1)]
            self.hidden.append(nn.Linear(spec.width if layer else inputs, spec.width))
            self.hidden.append(_ACTIVATIONS[activation]())
        self.outputs = nn.Linear(spec.width, game.actions + 1)
        self.wide = Wide() if spec.wide else None

    def _heads_of(self, position: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        board, is_plain = position[:, : self.game.cells], self.features.encoding.is_plain
        inputs = [board if is_plain else self.features.planes(position).flatten(1), noise]
        if self.line_features:
            kinds, summary = self.features.lines(board)
            inputs += [one_hot(kinds, _OWNED_KINDS).flatten(1), summary]
            if self.game.gravity:
                inputs.append(self.features.depth(board) / 2)
        outputs = self.outputs(self.hidden(torch.cat(inputs, 1)))
        logits = outputs[:, :-1]
        if self.wide:
            by_cell = self.wide(self.features.line_planes(kinds), noise)
            logits = logits + functional.pad(by_cell, (0, self.game.actions - self.game.cells))
        return logits, outputs[:, -1]
