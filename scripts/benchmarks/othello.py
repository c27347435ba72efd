"""Othello self-play from a rules file, beside pgx with mctx. Both have the same pattern network."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import torch

import c3d
from benchmarks.mctx_play import mctx_self_play
from benchmarks.self_play import self_play
from benchmarks.timing import Work, every_way, fastest, median_rates
from c3d.nets.patternnet import PatternNet
from c3d.nets.spec import PatternNetSpec
from c3d.nets.windows import windows_of

SIMS, SIDE, REACH = 16, 8, 3  # a cell's neighbours lie within that many cells


def _network() -> PatternNet:
    torch.manual_seed(0)
    return PatternNet(c3d.load_game("othello.py"), PatternNetSpec()).eval()


def _ours(games: int) -> Work:
    network = _network().evaluator()
    return lambda: int(np.count_nonzero(self_play(network, games, SIMS))) - 4 * games


def in_jax(network: PatternNet) -> Callable[[Any], tuple[Any, Any]]:
    """`network.heads` with no noise. It hears by shifted grids, which XLA fuses into one loop."""
    given = dict(network.named_parameters()) | dict(network.named_buffers())
    w = {name: jnp.asarray(x.numpy(force=True)) for name, x in given.items()}
    windows, steps = windows_of(network.game), len(network.cell_steps)
    filters = w["filters"].reshape(steps, windows.offset_count, -1)
    filters = jnp.pad(filters, ((0, 0), (0, 1), (0, 0)))  # zeros, where there is no link
    offsets = network.offsets.numpy()
    shifts: dict[tuple[int, int], Any] = {}
    for r, s in np.argwhere(offsets < windows.offset_count):
        shift = s // SIDE - r // SIDE, s % SIDE - r % SIDE
        by_receiver = shifts.setdefault(shift, np.full((SIDE, SIDE), windows.offset_count))
        by_receiver[r // SIDE, r % SIDE] = offsets[r, s]
    filters_at = {shift: filters[:, by_receiver] for shift, by_receiver in shifts.items()}

    def heads(board: Any) -> tuple[Any, Any]:
        empties = (board == 0).sum(1)
        summary = jnp.stack([board.sum(1) / SIDE, empties / SIDE**2, empties % 2], 1)

        def context(name: str, cells: Any) -> Any:
            whole = jnp.concatenate([cells.mean(1), summary], 1)
            return whole @ w[f"{name}.weight"].T + w[f"{name}.bias"]

        def layer(step: int, cells: Any) -> Any:
            grid = cells.reshape(len(board), SIDE, SIDE, -1)
            grid = jnp.pad(grid, ((0, 0), (REACH, REACH), (REACH, REACH), (0, 0)))
            aggregated = jnp.zeros_like(grid[:, :SIDE, :SIDE])
            for (dy, dx), each in filters_at.items():
                aggregated += each[step] * grid[:, REACH + dy :, REACH + dx :][:, :SIDE, :SIDE]
            inputs = jnp.concatenate([cells, aggregated.reshape(cells.shape)], 2)
            sums = inputs @ w[f"cell_steps.{step}.weight"].T
            return sums + context(f"contexts.{step}", cells)[:, None]

        rows = ((board + 1) @ w["place_values"]).astype(int) + w["first_rows"]
        starts = w["cell_start"].reshape(2, SIDE**2, -1)[empties % 2]
        cells = jax.nn.relu(starts.at[:, windows.cells].add(w["patterns"][rows]))
        for step in range(steps - 1):
            cells += jax.nn.relu(layer(step, cells))
        logits = jax.nn.relu(layer(steps - 1, cells)) @ w["policy.weight"][0]
        hidden = jax.nn.relu(context("value_hidden", cells))
        return logits, hidden @ w["value.weight"][0] + w["value.bias"]

    return heads


def _mctx(games: int) -> Work:
    network = _network()
    heads, board = in_jax(network), np.resize(np.array([1, 0, -1, 1, 0], np.float32), (1, SIDE**2))
    ours = network.heads(torch.tensor(board), torch.zeros(board.shape))[0].numpy(force=True)
    np.testing.assert_allclose(heads(board)[0], ours, atol=1e-3)

    def evaluate(state: Any) -> tuple[Any, Any]:
        planes = state.observation.reshape(games, SIDE**2, 2).astype("float32")
        logits, value = heads(planes[..., 0] - planes[..., 1])
        logits = jnp.pad(logits, ((0, 0), (0, 1)))  # for the pass
        return jnp.where(state.legal_action_mask, logits, -1e9), jnp.tanh(value)

    return mctx_self_play("othello", evaluate, games, SIMS)


def measure() -> dict[str, float]:
    def best(prepare: Callable[[int], Work]) -> Work:
        return fastest(work for games in (16, 64) for work in every_way(prepare, games))

    rates = median_rates(
        {"othello_moves_per_s": best(_ours), "mctx_othello_moves_per_s": best(_mctx)}
    )
    return rates | {
        "othello_vs_mctx": rates["othello_moves_per_s"] / rates["mctx_othello_moves_per_s"]
    }
