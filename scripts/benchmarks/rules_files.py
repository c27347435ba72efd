"""Self-play of Othello and Go from their rules files, beside pgx with mctx.

Both sides have the same pattern network, and each decides a move by 16 simulations.
"""

import functools
import threading
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import torch

import c3d
from benchmarks.mctx_play import mctx_self_play
from benchmarks.timing import Work, every_way, fastest, median_rates
from c3d.agents.mcts import SelfPlayTeacher
from c3d.nets.patternnet import PatternNet
from c3d.nets.spec import PatternNetSpec
from c3d.nets.windows import windows_of

SIMS, REACH = 16, 3  # a cell's neighbours lie within that many cells
GAMES = {"othello": ("othello.py", "othello"), "go": ("go.py:size=9", "go_9x9")}  # ours, and pgx's


def _network(name: str) -> PatternNet:
    torch.manual_seed(0)
    return PatternNet(c3d.load_game(GAMES[name][0]), PatternNetSpec()).eval()


def _ours(name: str, games: int) -> Work:
    """Each call decides one move of each game. Finished games restart, as they do in pgx."""
    network, rng = _network(name).evaluator(), np.random.default_rng()

    @functools.cache
    def games_of(thread: int) -> tuple[c3d.Batch, SelfPlayTeacher]:
        batch, cells = c3d.Batch(network.game, games), network.game.cells
        for _ in range(cells):  # or only openings would be timed, which the cache knows
            batch.step(batch.random_moves(rng))
            batch.reset(batch.done | (rng.random(games) < 1 / cells))
        return batch, SelfPlayTeacher(network, SIMS)

    def work() -> float:
        batch, agent = games_of(threading.get_ident())
        batch.step(agent.pick_actions(batch.positions(), rng))
        batch.reset(batch.done)
        return games

    return work


def in_jax(network: PatternNet) -> Callable[[Any, Any], tuple[Any, Any]]:
    """The network with no noise, as a function of the board and the planes.

    It aggregates neighbours by shifted grids, which XLA fuses into one loop.
    """
    given = dict(network.named_parameters()) | dict(network.named_buffers())
    w = {name: jnp.asarray(x.numpy(force=True)) for name, x in given.items()}
    windows, steps, side = windows_of(network.game), len(network.cell_steps), network.game.shape[0]
    encoding = network.features.encoding
    filters = w["filters"].reshape(steps, windows.offset_count, -1)
    filters = jnp.pad(filters, ((0, 0), (0, 1), (0, 0)))  # zeros, where there is no link
    offsets = network.offsets.numpy()
    shifts: dict[tuple[int, int], Any] = {}
    for r, s in np.argwhere(offsets < windows.offset_count):
        shift = s // side - r // side, s % side - r % side
        by_receiver = shifts.setdefault(shift, np.full((side, side), windows.offset_count))
        by_receiver[r // side, r % side] = offsets[r, s]
    filters_at = {shift: filters[:, by_receiver] for shift, by_receiver in shifts.items()}

    def heads(board: Any, planes: Any) -> tuple[Any, Any]:
        empties = (board == 0).sum(1)
        summary = jnp.stack([board.sum(1) / side, empties / side**2, empties % 2], 1)

        def context(name: str, cells: Any) -> Any:
            whole = jnp.concatenate([cells.mean(1), summary], 1)
            return whole @ w[f"{name}.weight"].T + w[f"{name}.bias"]

        def layer(step: int, cells: Any) -> Any:
            grid = cells.reshape(len(board), side, side, -1)
            grid = jnp.pad(grid, ((0, 0), (REACH, REACH), (REACH, REACH), (0, 0)))
            aggregated = jnp.zeros_like(grid[:, :side, :side])
            for (dy, dx), each in filters_at.items():
                aggregated += each[step] * grid[:, REACH + dy :, REACH + dx :][:, :side, :side]
            inputs = jnp.concatenate([cells, aggregated.reshape(cells.shape)], 2)
            sums = inputs @ w[f"cell_steps.{step}.weight"].T
            return sums + context(f"contexts.{step}", cells)[:, None]

        rows = ((board + 1) @ w["place_values"]).astype(int) + w["first_rows"]
        starts = w["cell_start"].reshape(2, side**2, -1)[empties % 2]
        if not encoding.is_plain:
            shared, own = jnp.split(w["planes"], [encoding.planes])
            own = own.reshape(side**2, encoding.cell_planes, -1)
            starts += planes.mT @ shared
            starts += jnp.einsum("bpc,cpw->bcw", planes[:, : encoding.cell_planes], own)
        cells = jax.nn.relu(starts.at[:, windows.cells].add(w["patterns"][rows]))
        for step in range(steps - 1):
            cells += jax.nn.relu(layer(step, cells))
        logits = jax.nn.relu(layer(steps - 1, cells)) @ w["policy.weight"][0]
        hidden = jax.nn.relu(context("value_hidden", cells))
        # In pgx a pass is always an action. Our Othello has none, since its passes are forced.
        passes = hidden @ w["buttons.weight"].T if "buttons.weight" in w else 0 * logits[:, :1]
        return jnp.hstack([logits, passes]), hidden @ w["value.weight"][0] + w["value.bias"]

    return heads


def _mctx(name: str, games: int) -> Work:
    network = _network(name)
    game, heads, kinds = network.game, in_jax(network), network.features.encoding.kinds
    position = torch.tensor(game.start()[None]).float()
    position[0, : game.cells] = torch.tensor(np.resize([1, 0, -1, 1, 0], game.cells))
    first_planes = network.features.planes(position).numpy()
    everywhere = torch.ones(1, game.actions, dtype=torch.bool)
    ours = network(position, torch.zeros(1, game.cells), everywhere)[0].numpy(force=True)
    theirs = heads(position[:, : game.cells].numpy(), first_planes)[0]
    np.testing.assert_allclose(theirs[:, : game.actions], ours, atol=1e-3)

    def evaluate(state: Any) -> tuple[Any, Any]:
        seen = state.observation.reshape(games, game.cells, -1).astype("float32")
        board = seen[..., 0] - seen[..., 1]
        # pgx does not show the ko or the passes, so those planes stay as they are at the start.
        stones = board[:, None] == kinds.lowest + jnp.arange(kinds.planes)[:, None]
        planes = jnp.repeat(first_planes, games, axis=0).at[:, : kinds.planes].set(stones)
        logits, value = heads(board, planes)
        return jnp.where(state.legal_action_mask, logits, -1e9), jnp.tanh(value)

    return mctx_self_play(GAMES[name][1], evaluate, games, SIMS)


def measure() -> dict[str, float]:
    def best(prepare: Callable[[str, int], Work], name: str) -> Work:
        return fastest(work for games in (16, 64) for work in every_way(prepare, name, games))

    figures: dict[str, float] = {}
    for name in GAMES:
        ours, theirs = f"{name}_moves_per_s", f"mctx_{name}_moves_per_s"
        figures |= median_rates({ours: best(_ours, name), theirs: best(_mctx, name)})
        figures[f"{name}_vs_mctx"] = figures[ours] / figures[theirs]
    return figures
