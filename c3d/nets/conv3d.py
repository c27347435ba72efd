"""A residual 3D convolutional network, the kind that is closest to AlphaZero's.

A linear layer turns each cell's input planes into a vector, and residual blocks refine those. The
mean of all the vectors then gives the value, and is also an input to each cell's logit.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from c3d.games.base import Game
from c3d.nets.base import Network, normal_weights
from c3d.nets.encoding import CLOSED, DEPTHS, LINE_KINDS, POOLING_SCALE, SUMMARY_SIZE
from c3d.nets.features import Wide, one_hot
from c3d.nets.spec import Conv3DSpec


class Lines(NamedTuple):
    incidence: Tensor  # [lines, cells]
    kinds: Tensor  # [B, lines]
    is_empty: Tensor  # [B, cells]


class LinePooling(nn.Module):
    """Sums the vectors of each open line's empty cells, and sends the result back to its cells.

    A convolution 3 cells wide cannot see both ends of a line, which it must in order to find forks.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.kinds = nn.Linear(LINE_KINDS, width, bias=False)
        self.sums = nn.Linear(width, width, bias=False)
        self.kinds.weight = normal_weights(width, LINE_KINDS, std=0.5)

    def forward(self, cells: Tensor, lines: Lines) -> Tensor:
        sums = lines.incidence @ (cells * lines.is_empty[..., None]) * POOLING_SCALE
        kinds, is_open = one_hot(lines.kinds, LINE_KINDS).mT, (lines.kinds != CLOSED)[..., None]
        pooled: Tensor = (self.sums(sums) + self.kinds(kinds)).relu() * is_open
        return lines.incidence.T @ pooled * POOLING_SCALE


class Block(nn.Module):
    """A 3x3x3 convolution, then a 1x1x1 one, since a second full one costs too much on a CPU."""

    def __init__(self, game: Game, spec: Conv3DSpec) -> None:
        super().__init__()
        self.game, width = game, spec.width
        self.wraps = bool(game.line_rules and game.line_rules.wrap)
        # Tensors are laid out z, y, x. The filter has size 1 along an axis that has only one cell.
        self.reach = [min(size - 1, 1) for size in reversed(game.shape)]
        z, y, x = (2 * reach + 1 for reach in self.reach)
        self.spread = nn.Conv3d(
            width, width, (z, y, x), padding=0 if self.wraps else (z // 2, y // 2, x // 2)
        )
        self.mix = nn.Linear(width, width)
        self.pooling = LinePooling(width) if spec.line_pooling else None

    def _wrap(self, grid: Tensor) -> Tensor:
        """Pad each axis with the cells of the opposite edge, but not the axis of gravity."""
        for axis, reach in enumerate(self.reach, start=2):
            if reach:
                last, first = grid.narrow(axis, -1, 1), grid.narrow(axis, 0, 1)
                if axis == 2 and self.game.gravity:
                    last = first = torch.zeros_like(first)
                grid = torch.cat([last, grid, first], axis)
        return grid

    def forward(self, cells: Tensor, lines: Lines) -> Tensor:
        """`[B, cells, width]` in and out."""
        grid = cells.unflatten(1, self.game.shape[::-1]).permute(0, 4, 1, 2, 3)
        grid, spread = self._wrap(grid) if self.wraps else grid, self.spread
        if self.training and grid.is_cpu:
            grid = Convolution.apply(grid, spread.weight, spread.bias, spread.padding)  # type: ignore[no-untyped-call]
        else:
            grid = spread(grid)
        hidden = grid.permute(0, 2, 3, 4, 1).flatten(1, 3)
        if self.pooling:
            hidden = hidden + self.pooling(cells, lines)
        return torch.relu(cells + self.mix(hidden.relu()))


class Conv3D(Network):
    _least_shard = 32

    def __init__(self, game: Game, spec: Conv3DSpec) -> None:
        super().__init__(game)
        width = spec.width
        self.stem = nn.Linear(self.plane_count + LINE_KINDS + DEPTHS * game.gravity, width)
        self.blocks = nn.ModuleList(Block(game, spec) for _ in range(spec.depth))
        self.whole = nn.Linear(width + SUMMARY_SIZE, 2 * width)
        self.context = nn.Linear(2 * width, width)
        self.policy_hidden = nn.Linear(width + 1, width)
        self.policy = nn.Linear(width, 1)
        self.value = nn.Linear(2 * width, 1)
        self.wide = Wide() if spec.wide else None
        buttons = game.actions - game.cells
        self.buttons = nn.Linear(2 * width, buttons) if buttons else None

    def _heads_of(self, position: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        board = position[:, : self.game.cells]
        kinds, summary = self.features.lines(board)
        is_empty = (board == 0).float()
        # Line counts are set to 0 on filled cells, so that the mean over the cells measures what
        # can still be played.
        line_planes = self.features.line_planes(kinds) * is_empty[:, None]
        planes = [self.features.planes(position), line_planes]
        if self.game.gravity:
            planes.append(one_hot(self.features.depth(board), DEPTHS))
        cells = self.stem(torch.cat(planes, 1).mT).relu()
        lines = Lines(self.features.incidence, kinds, is_empty)
        for block in self.blocks:
            cells = block(cells, lines)
        whole = self.whole(torch.cat([cells.mean(1), summary], 1)).relu()
        hidden = self.policy_hidden(torch.cat([cells, noise[..., None]], 2))
        logits = self.policy((hidden + self.context(whole)[:, None]).relu())[..., 0]
        if self.wide:
            logits = logits + self.wide(line_planes, noise)
        if self.buttons:
            logits = torch.cat([logits, self.buttons(whole)], 1)
        return logits, self.value(whole)[:, 0]


class Convolution(torch.autograd.Function):
    """`functional.conv3d` with a stride of 1, and a faster backward pass.

    With so few channels, torch's own backward pass on a CPU takes five times as long as its forward
    pass. So both gradients are computed here as forward convolutions.
    """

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
