"""What every network is: boards and noise in, a policy and a value out."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from c3d.game.rules import Game
from c3d.nets.features import Features
from c3d.support.arrays import Array

NOISE_LIMIT = 2.0  # noise is clipped to plus or minus this, so training covers all of its range
MASKED = -1e9  # the logit of an illegal cell

# Boards `[B, cells]` and noise `[B, noise_size]` to logits and values, all as NumPy arrays.
Evaluator = Callable[[Array, Array], tuple[Array, Array]]


class Network(nn.Module):
    """A policy and value network. A subclass builds its layers and defines `heads`."""

    def __init__(self, game: Game) -> None:
        super().__init__()
        self.game = game
        self.features = Features(game)
        self.noise_size = game.cells

    def heads(self, board: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Logits `[B, cells]` and a value `[B]`, neither yet masked nor squashed."""
        raise NotImplementedError(f"{type(self).__name__} must define heads(board, noise)")

    def forward(self, board: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """`board` is `[B, cells]`: 1 for the side to move, -1 for the other and 0 for empty."""
        logits, value = self.heads(board, noise.clamp(-NOISE_LIMIT, NOISE_LIMIT))
        return torch.where(self.features.legal(board), logits.float(), MASKED), value.float().tanh()

    def preference(self, noise: Tensor) -> Tensor:
        """`[B, cells]` which moves this noise asks for. Training tips the labels by it."""
        noise = noise.clamp(-NOISE_LIMIT, NOISE_LIMIT)
        if self.noise_size == self.game.cells:
            return noise
        # A single value points at a place in the row of cells, and favours those near it.
        places = torch.linspace(-NOISE_LIMIT, NOISE_LIMIT, self.game.cells, device=noise.device)
        return -(noise - places).abs()

    def evaluator(self) -> Evaluator:
        """The network as a function on arrays, for play."""
        device = self.features.incidence.device

        def evaluate(boards: Array, noise: Array) -> tuple[Array, Array]:
            inputs = (torch.from_numpy(x.astype(np.float32)).to(device) for x in (boards, noise))
            with torch.inference_mode(), mixed_precision(device):
                logits, values = self(*inputs)
            if device.type == "cpu":
                return logits.numpy(), values.numpy()
            both = torch.cat([logits, values[:, None]], 1).cpu().numpy()  # one transfer
            return both[:, :-1].copy(), both[:, -1].copy()

        return evaluate


def mixed_precision(device: torch.device) -> torch.autocast:
    """Compute in bfloat16 on a CUDA device that has it, and as usual elsewhere."""
    if device.type == "cuda" and torch.cuda.is_bf16_supported():
        return torch.autocast("cuda", torch.bfloat16)
    return torch.autocast("cpu", enabled=False)
