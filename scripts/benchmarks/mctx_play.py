"""Self-play by pgx and mctx, with the Gumbel search that c3d has too."""

from collections.abc import Callable
from typing import Any

import jax
import mctx
import pgx.experimental

from benchmarks.timing import Work

Evaluate = Callable[[Any], tuple[Any, Any]]  # from pgx's states to masked logits and values


def mctx_self_play(name: str, evaluate: Evaluate, games: int, sims: int) -> Work:
    """Each call decides one move of each game."""
    env = pgx.make(name)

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
            None, search, root, expand, sims, ~state.legal_action_mask
        )
        # Finished games restart at once, so that none of its batch is wasted.
        step = jax.vmap(pgx.experimental.auto_reset(env.step, env.init))
        return step(state, found.action, jax.random.split(restart, games)), key

    compiled, key = jax.jit(move), jax.random.PRNGKey(0)
    carry = [jax.vmap(env.init)(jax.random.split(key, games)), key]

    def work() -> float:
        carry[:] = jax.block_until_ready(compiled(*carry))
        return games

    return work
