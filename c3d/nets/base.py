"""The base class of every network: positions and noise in, policy logits and a value out.

As in AlphaZero, the logits say how promising each action is, and the value estimates the result for
the side to move, from -1 to 1. The noise input is what makes a network's play varied. Training adds
the same noise to the policy target, so that the network learns to use it.
"""

import inspect
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from c3d.games.base import Game
from c3d.games.specs import load_game
from c3d.nets.encoding import MASKED, NOISE_LIMIT
from c3d.nets.features import Features
from c3d.nets.inference import Evaluator, KernelEvaluator, Prediction
from c3d.nets.kernels.layout import KernelLayout, layout_of
from c3d.nets.spec import NetworkSpec
from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError


class Network(nn.Module):
    """A policy and value network. A subclass builds its layers and defines `heads`."""

    # The fewest boards that are worth a thread of their own, when the learner splits a batch.
    _least_shard = 64

    # The constructor's arguments, which `save_agent` stores so that the network can be rebuilt.
    _constructed_with: tuple[tuple[Any, ...], dict[str, Any]]

    def __new__(cls, *positional: Any, **named: Any) -> Self:
        network = super().__new__(cls)
        vars(network)["_constructed_with"] = positional, named
        return network

    def __init__(self, game: Game) -> None:
        super().__init__()
        self.game = load_game(game)
        self.features = Features(self.game)
        self.noise_size, self.plane_count = self.game.cells, self.features.encoding.planes
        self._takes_planes = "planes" in inspect.signature(self.heads).parameters
        layout, mirror = self.game.layout, self.game.observation.mirror
        if mirror is not None:  # see `_heads_through_mirror`
            orders = layout.entry_orders(np.array(mirror)), layout.action_orders(np.argsort(mirror))
            for name, order in zip(("_mirror", "_mirror_back"), orders, strict=True):
                self.register_buffer(name, torch.tensor(order).long(), persistent=False)

    def heads(self, board: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Return logits `[B, actions]` and a value `[B]`, before the mask and the tanh are applied.

        `board` and `noise` are `[B, cells]`. If a subclass adds the parameter `planes`, it is also
        given the whole position, as `[B, plane_count, cells]`.
        """
        raise NotImplementedError(f"{type(self).__name__} must define heads(board, noise)")

    def forward(
        self, board: Tensor, noise: Tensor, legal: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Return logits `[B, actions]`, with illegal actions masked, and a value `[B]`.

        `board` is `[B, position_size]`, as the side to move sees it. `legal` is the mask of legal
        actions. c3d itself always passes one. A user's own training loop may leave it out, and it
        is then worked out from the rules.
        """
        position, noise = (
            board[:, : self.game.position_size],
            noise.clamp(-NOISE_LIMIT, NOISE_LIMIT),
        )
        if self.game.observation.mirror is None:
            logits, value = self._heads_of(position, noise)
        else:
            logits, value = self._heads_through_mirror(position, noise)
        mask = self._legal(position) if legal is None else legal
        return torch.where(mask, logits.float(), MASKED), value.float().tanh()

    def _heads_of(self, position: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        layout = self.game.layout
        more = {"planes": self.features.planes(position)} if self._takes_planes else {}
        logits, value = self.heads(position[:, : layout.cells], noise, **more)
        if logits.shape[1] == layout.end_of_move < layout.actions:
            logits = functional.pad(logits, (0, 1))  # a subclass may omit `end_of_move`'s logit
        if logits.shape[1] != layout.actions:
            raise C3DError(
                f"{type(self).__name__}.heads must give {layout.actions} logits in {self.game}, "
                f"which is game.actions, and not {logits.shape[1]}"
            )
        return logits, value

    def _heads_through_mirror(self, position: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Evaluate a game in which O's side is the mirror image of X's, such as Breakthrough.

        A position with O to move is rearranged into the equivalent one with X to move, so that the
        network has only one side to learn. Its logits are then put back in the original order.
        """
        cells, mirror, back = (
            self.game.cells,
            self.get_buffer("_mirror"),
            self.get_buffer("_mirror_back"),
        )
        is_o = position[:, cells, None] < 0
        if self.noise_size == cells:
            noise = torch.where(is_o, noise[:, mirror[:cells]], noise)
        logits, value = self._heads_of(torch.where(is_o, position[:, mirror], position), noise)
        return torch.where(is_o, logits[:, back], logits), value

    def _legal(self, board: Tensor) -> Tensor:
        if self.game.takes_empty_cells:
            return self.features.playable_cells(board[:, : self.game.cells])
        # Any other game needs its rules file to find the legal actions. An exported graph cannot
        # run that file, and nor can a network that was loaded without it.
        if torch.compiler.is_exporting() or not self.game.is_playable:
            return no_mask(board)
        legal = self.game.legal(board.numpy(force=True).astype(np.int8))
        return torch.tensor(legal, device=board.device)

    def preference(self, noise: Tensor) -> Tensor:
        """`[B, actions]` how much this noise favours each action.

        Training adds a multiple of this to the target logits, which gives the noise its meaning.
        """
        noise = noise.clamp(-NOISE_LIMIT, NOISE_LIMIT)
        if self.noise_size == self.game.cells:
            return functional.pad(noise, (0, self.game.actions - self.game.cells))
        # With a single noise value, the actions are spread evenly over the range of the noise, and
        # those nearest to the value are favoured.
        places = torch.linspace(-NOISE_LIMIT, NOISE_LIMIT, self.game.actions, device=noise.device)
        return -(noise - places).abs()

    def evaluator(self) -> Evaluator:
        """The network as a function on arrays, for play."""
        return TorchEvaluator(self)


def normal_weights(*shape: int, std: float) -> nn.Parameter:
    """Normally distributed weights, with a mean of 0.

    `build_network` first sizes a network on torch's meta device. There `torch.randn` and most
    arithmetic would import torch's compiler, which takes over a second.
    """
    return nn.Parameter(torch.normal(0.0, std, shape))


class KernelNetwork(Network):
    """A network that is also implemented as compiled CPU kernels, in `kernels/`.

    On a CPU, play and training use the kernels. The torch module holds the weights, runs on other
    devices, and is the reference that the kernels are tested against.
    """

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
        both = torch.cat([logits, values[:, None]], 1).cpu().numpy()  # one copy from the device
        return Prediction(both[:, :-1].copy(), both[:, -1].copy())


def no_mask(board: Tensor) -> Tensor:
    """A mask that allows every action, for a caller that ignores illegal ones by itself."""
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
        # Autocast would cache its bfloat16 copies of the weights. But the weights change between
        # replays of a CUDA graph, so each replay must convert them again.
        return torch.autocast("cuda", torch.bfloat16, cache_enabled=False)
    return nullcontext()
