"""What every network is: boards and noise in, a policy and a value out."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from c3d.games.base import Game
from c3d.games.specs import load_game
from c3d.nets.encoding import MASKED, NOISE_LIMIT
from c3d.nets.features import Features
from c3d.nets.inference import Evaluator, KernelEvaluator, Prediction
from c3d.nets.kernels.layout import KernelLayout, layout_of
from c3d.nets.spec import NetworkSpec
from c3d.utils.arrays import Array


class Network(nn.Module):
    """A policy and value network. A subclass builds its layers and defines `heads`."""

    # The fewest boards that are worth a thread of their own, when the learner splits a batch.
    _least_shard = 64

    _constructed_with: tuple[tuple[Any, ...], dict[str, Any]]  # for `save_agent`

    def __new__(cls, *positional: Any, **named: Any) -> Self:
        network = super().__new__(cls)
        vars(network)["_constructed_with"] = positional, named
        return network

    def __init__(self, game: Game) -> None:
        super().__init__()
        self.game = load_game(game)
        self.features = Features(self.game)
        self.noise_size = self.game.actions

    def heads(self, board: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Logits `[B, actions]` and a value `[B]`, neither yet masked nor squashed."""
        raise NotImplementedError(f"{type(self).__name__} must define heads(board, noise)")

    def forward(
        self, board: Tensor, noise: Tensor, legal: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Logits `[B, actions]`, in which illegal actions are masked, and a value `[B]`.

        `board` is `[B, position_size]`, as the side to move sees it. c3d itself always passes the
        mask that came with the positions. A user's own training loop may leave it out.
        """
        logits, value = self.heads(board, noise.clamp(-NOISE_LIMIT, NOISE_LIMIT))
        mask = self._legal(board) if legal is None else legal
        return torch.where(mask, logits.float(), MASKED), value.float().tanh()

    def _legal(self, board: Tensor) -> Tensor:
        if self.game.takes_empty_cells:
            return self.features.playable_cells(board)
        # Neither an exported graph nor a network that was loaded without its rules can run those.
        if torch.compiler.is_exporting() or not self.game.is_playable:
            return no_mask(board)
        legal = self.game.legal(board.numpy(force=True).astype(np.int8))
        return torch.tensor(legal, device=board.device)

    def preference(self, noise: Tensor) -> Tensor:
        """`[B, actions]` which actions this noise asks for. Training perturbs the labels by it."""
        noise = noise.clamp(-NOISE_LIMIT, NOISE_LIMIT)
        if self.noise_size == self.game.actions:
            return noise
        # A single value points at a place in the row of cells, and favours those near it.
        places = torch.linspace(-NOISE_LIMIT, NOISE_LIMIT, self.game.actions, device=noise.device)
        return -(noise - places).abs()

    def evaluator(self) -> Evaluator:
        """The network as a function on arrays, for play."""
        return TorchEvaluator(self)


class KernelNetwork(Network):
    """One that also exists as kernels, in `kernels/`. Its module is then only the plain form."""

    _least_shard = 32

    def __init__(self, game: Game, spec: NetworkSpec) -> None:
        super().__init__(game)
        spec.check_suits(game)
        self.spec = spec

    @property
    def layout(self) -> KernelLayout:
        return layout_of(self.game, self.spec)

    @property
    def uses_kernels(self) -> bool:
        return self.spec.uses_kernels_on(self.features.incidence.device.type)

    def evaluator(self) -> Evaluator:
        if not self.uses_kernels:
            return super().evaluator()
        return KernelEvaluator(self.game, self.layout, self.layout.pack(weights_of(self)))


class TorchEvaluator(Evaluator):
    def __init__(self, network: Network) -> None:
        super().__init__(network.game, network.noise_size)
        self._network, self._device = network, network.features.incidence.device

    def _predict(self, boards: Array, noise: Array) -> Prediction:
        board, draws = (
            torch.from_numpy(x.astype(np.float32)).to(self._device) for x in (boards, noise)
        )
        with torch.inference_mode(), mixed_precision(self._device):
            logits, values = self._network(board, draws, no_mask(board))
        if self._device.type == "cpu":
            return Prediction(logits.numpy(), values.numpy())
        both = torch.cat([logits, values[:, None]], 1).cpu().numpy()  # one transfer
        return Prediction(both[:, :-1].copy(), both[:, -1].copy())


def no_mask(board: Tensor) -> Tensor:
    """In place of the legal actions, for a caller that reads only the logits that it needs."""
    return torch.ones_like(board[:, :1], dtype=torch.bool)


def weights_of(network: Network) -> dict[str, Array]:
    """A copy of the network's weights, as an agent file holds them."""
    return {
        name: (x.float() if x.is_floating_point() else x).numpy(force=True).copy()
        for name, x in network.state_dict().items()
    }


def mixed_precision(device: torch.device) -> AbstractContextManager[object]:
    """Compute in bfloat16 on a CUDA device that has it, and as usual elsewhere."""
    if device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False):
        # A CUDA graph must convert the weights anew at each replay, so nothing may be cached.
        return torch.autocast("cuda", torch.bfloat16, cache_enabled=False)
    return nullcontext()
