"""Connect Four self-play by Gumbel search, with the same 84-256-256-8 network on both sides.

Each move that is decided counts as 32 simulations, however the search gets there.
"""

from typing import Any

import jax
import mctx
import numpy as np
import pgx.experimental
import torch
from torch import Tensor, nn

import c3d
from benchmarks.self_play import self_play
from benchmarks.timing import Work, fastest, median_rates, on_every_core

SIMS = 32


class PlainMLP(c3d.Network):
    """Two planes of stones in, as pgx observes them; seven columns and a value out."""

    def __init__(self) -> None:
        super().__init__(c3d.load_game("connect4"))
        self.layers = nn.Sequential(
            nn.Linear(84, 256), nn.ReLU(), nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, 8)
        )

    def heads(self, board: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        outputs = self.layers(torch.stack([board > 0, board < 0], 2).flatten(1).float())
        return outputs[:, :7].repeat(1, 6), outputs[:, 7]


def _ours(network: c3d.Network, games: int) -> Work:
    return on_every_core(lambda: SIMS * int(np.count_nonzero(self_play(network, games, SIMS))))


def _mctx(network: PlainMLP, games: int) -> Work:
    env = pgx.make("connect_four")
    weights = [jax.numpy.asarray(x.detach().numpy().T) for x in network.layers.parameters()]

    def evaluate(state: Any) -> tuple[Any, Any]:
        x = state.observation.reshape(games, 84).astype("float32")
        for layer in (0, 2):
            x = jax.nn.relu(x @ weights[layer] + weights[layer + 1])
        x = x @ weights[4] + weights[5]
        return jax.numpy.where(state.legal_action_mask, x[:, :7], -1e9), jax.numpy.tanh(x[:, 7])

    def expand(_: Any, key: Any, action: Any, state: Any) -> Any:
        mover, state = state.current_player, jax.vmap(env.step)(state, action)
        logits, value = evaluate(state)
        going = 1.0 - state.terminated
        reward = state.rewards[jax.numpy.arange(games), mover]
        output = mctx.RecurrentFnOutput(
            reward=reward, discount=-going, prior_logits=logits, value=value * going
        )
        return output, state

    def move(state: Any, key: Any) -> Any:
        logits, value = evaluate(state)
        root = mctx.RootFnOutput(prior_logits=logits, value=value, embedding=state)
        key, search, restart = jax.random.split(key, 3)
        found = mctx.gumbel_muzero_policy(
            None, search, root, expand, SIMS, ~state.legal_action_mask
        )
        # Finished games restart at once, so that none of its batch is wasted.
        step = jax.vmap(pgx.experimental.auto_reset(env.step, env.init))
        return step(state, found.action, jax.random.split(restart, games)), key

    compiled, key = jax.jit(move), jax.random.PRNGKey(0)
    carry = [jax.vmap(env.init)(jax.random.split(key, games)), key]

    def work() -> float:
        carry[:] = jax.block_until_ready(compiled(*carry))
        return SIMS * games

    return work


def measure() -> dict[str, float]:
    torch.manual_seed(0)
    network = PlainMLP().eval()
    peers = [_mctx(network, games) for games in (64, 256, 1024)]
    rates = median_rates(
        {
            "search_sims_per_s": fastest(_ours(network, games) for games in (128, 512)),
            "mctx_sims_per_s": fastest([*peers, *map(on_every_core, peers)]),
        }
    )
    return rates | {"search_vs_mctx": rates["search_sims_per_s"] / rates["mctx_sims_per_s"]}
