"""A 3D convolution whose gradients are forward convolutions too.

With so few channels, torch's own backward pass on a CPU takes five times its forward one.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


class Convolution(torch.autograd.Function):
    """`functional.conv3d`, with a stride of 1."""

    @staticmethod
    def forward(
        context: Any, grid: Tensor, kernel: Tensor, bias: Tensor, padding: list[int]
    ) -> Tensor:
        context.save_for_backward(grid, kernel)
        context.padding = padding
        return functional.conv3d(grid, kernel, bias, padding=padding)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        (grid, kernel), padding, d_out = (
            context.saved_tensors,
            context.padding,
            _channels_last(gradients[0]),
        )
        rest = [size - 1 - pad for size, pad in zip(kernel.shape[2:], padding, strict=True)]
        d_grid = functional.conv3d(d_out, kernel.flip(2, 3, 4).transpose(0, 1), padding=rest)
        # With the batch and the channels swapped, `d_out` slides over the input as a kernel.
        swapped_grid, swapped_d_out = (_channels_last(x.transpose(0, 1)) for x in (grid, d_out))
        d_kernel = functional.conv3d(swapped_grid, swapped_d_out, padding=padding).transpose(0, 1)
        return d_grid, d_kernel, d_out.sum((0, 2, 3, 4)), None


def _channels_last(grid: Tensor) -> Tensor:
    return grid.contiguous(memory_format=torch.channels_last_3d)
