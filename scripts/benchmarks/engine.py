"""Random games to the end, with legal moves and an observation at each step.

Every engine is credited only with the moves of unfinished games.
"""

import random
from typing import Any

import jax
import numpy as np
import pgx
import pyspiel

import c3d
from benchmarks.timing import Work, every_way, fastest, median_rates

GAMES = 4096


def _ours(game: str) -> Work:
    def work() -> float:
        batch, rng = c3d.Batch(game, GAMES), np.random.default_rng()
        while not batch.done.all():
            batch.observe()
            batch.step(batch.random_moves(rng))  # drawn from batch.legal, which step maintains
        return int(np.count_nonzero(batch.boards))

    return work


def _pgx(size: int) -> Work:
    env = pgx.make("connect_four")

    def step(carry: Any) -> Any:
        state, key, steps = carry
        key, now = jax.random.split(key)
        draws = jax.random.uniform(now, state.legal_action_mask.shape) + state.legal_action_mask
        return jax.vmap(env.step)(state, draws.argmax(1)), key, steps + (~state.terminated).sum()

    def play(key: Any) -> Any:
        start = jax.vmap(env.init)(jax.random.split(key, size)), key, 0
        return jax.lax.while_loop(lambda carry: ~carry[0].terminated.all(), step, start)

    compiled = jax.jit(play)
    keys = jax.random.split(jax.random.PRNGKey(0), GAMES // size)
    return lambda: sum(int(result[2]) for result in [compiled(key) for key in keys])


def _open_spiel() -> Work:
    game = pyspiel.load_game("connect_four")

    def work() -> float:
        steps = 0
        for _ in range(GAMES):
            state = game.new_initial_state()
            while not state.is_terminal():
                state.observation_tensor()
                state.apply_action(random.choice(state.legal_actions()))
                steps += 1
        return steps

    return work


def measure() -> dict[str, float]:
    rates = median_rates(
        {
            "engine_steps_per_s": fastest(every_way(_ours, "connect4")),
            "engine_one_thread_steps_per_s": _ours("connect4"),
            "engine_connect3d_steps_per_s": fastest(every_way(_ours, "connect3d")),
            "pgx_steps_per_s": fastest(
                work for size in (256, 1024, GAMES) for work in every_way(_pgx, size)
            ),
            "open_spiel_steps_per_s": fastest(every_way(_open_spiel)),
        }
    )
    return rates | {
        f"engine_vs_{peer}": rates["engine_steps_per_s"] / rates[f"{peer}_steps_per_s"]
        for peer in ("pgx", "open_spiel")
    }
