"""The wide part of "wide and deep" (Cheng et al., 2016), which goes past the hidden layers."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from c3d.nets.encoding import LINE_KINDS, WIDE_GAIN


class Wide(nn.Module):
    """A logit that is linear in the numbers of lines through a cell, and in their products.

    The cell's noise comes this way too, since the hidden layers alone would not outweigh it.
    """

    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(LINE_KINDS, LINE_KINDS))
        self.bias = nn.Parameter(torch.zeros(LINE_KINDS))
        self.noise = nn.Parameter(torch.zeros(1))

    def forward(self, planes: Tensor, noise: Tensor) -> Tensor:
        """`[B, cells]` from `Features.planes` and the noise."""
        counts = planes.mT
        worths = functional.linear(counts, self.weight, WIDE_GAIN * self.bias)
        return (worths * counts).sum(2) + self.noise * noise
