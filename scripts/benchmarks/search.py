"""Connect Four self-play by Gumbel search, with the same 84-256-256-8 network on both sides.

Each move that is decided counts as 32 simulations, however the search gets there.
"""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import torch
from torch import Tensor, nn

import c3d
from benchmarks.mctx_play import mctx_self_play
from benchmarks.self_play import self_play
from benchmarks.timing import Work, every_way, fastest, median_rates

SIMS = 32


class PlainMLP(c3d.Network):
    """Two planes of stones in; seven columns and a value out."""

    def __init__(self) -> None:
        super().__init__(c3d.load_game("connect4"))
        self.layers = nn.Sequential(
            nn.Linear(84, 256), nn.ReLU(True), nn.Linear(256, 256), nn.ReLU(True), nn.Linear(256, 8)
        )

    def heads(self, board: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        outputs = self.layers(torch.cat([board, -board], 1).relu_())
        return torch.cat([outputs[:, :7]] * 6, 1), outputs[:, 7]


def _network() -> PlainMLP:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    return PlainMLP().eval()


def _ours(games: int) -> Work:
    network = _network().evaluator()
    return lambda: SIMS * int(np.count_nonzero(self_play(network, games, SIMS)))


def _network_calls_per_simulation() -> float:
    """mctx asks its network once for each simulation. We ask less, for the cache and the proofs."""
    network, asked = _network(), []
    network.register_forward_pre_hook(lambda _, inputs: asked.append(len(inputs[0])))
    moves = int(np.count_nonzero(self_play(network.evaluator(), 256, SIMS)))
    return sum(asked) / (SIMS * moves)


def _mctx(games: int) -> Work:
    weights = [jax.numpy.asarray(x.detach().numpy().T) for x in _network().layers.parameters()]
    # pgx's observation has the two planes interleaved.
    weights[0] = weights[0].reshape(2, 42, 256).swapaxes(0, 1).reshape(84, 256)

    def evaluate(state: Any) -> tuple[Any, Any]:
        x = state.observation.reshape(games, 84).astype("float32")
        for layer in (0, 2):
            x = jax.nn.relu(x @ weights[layer] + weights[layer + 1])
        x = x @ weights[4] + weights[5]
        return jax.numpy.where(state.legal_action_mask, x[:, :7], -1e9), jax.numpy.tanh(x[:, 7])

    work = mctx_self_play("connect_four", evaluate, games, SIMS)
    return lambda: SIMS * work()


def measure() -> dict[str, float]:
    def best(prepare: Callable[[int], Work]) -> Work:
        return fastest(work for games in (64, 256, 512, 1024) for work in every_way(prepare, games))

    rates = median_rates({"search_sims_per_s": best(_ours), "mctx_sims_per_s": best(_mctx)})
    return rates | {
        "search_vs_mctx": rates["search_sims_per_s"] / rates["mctx_sims_per_s"],
        "search_network_calls_per_s": rates["search_sims_per_s"] * _network_calls_per_simulation(),
        "mctx_network_calls_per_s": rates["mctx_sims_per_s"] * (SIMS + 1) / SIMS,  # and the root
    }
