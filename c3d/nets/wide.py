"""The wide part of "wide and deep" (Cheng et al., 2016), which goes past the hidden layers."""

from torch import Tensor, nn
from torch.nn import functional

from c3d.nets.encoding import LINE_KINDS, WIDE_GAIN


class Wide(nn.Linear):
    """A logit that is linear in the numbers of lines through a cell, and in their products."""

    def __init__(self) -> None:
        super().__init__(LINE_KINDS, LINE_KINDS)
        nn.init.zeros_(self.weight)
        nn.init.zeros_(self.bias)

    def forward(self, planes: Tensor) -> Tensor:
        """`[B, cells]` from `Features.planes`."""
        counts = planes.mT
        worths = functional.linear(counts, self.weight, WIDE_GAIN * self.bias)
        return (worths * counts).sum(2)
