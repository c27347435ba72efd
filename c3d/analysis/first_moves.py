"""The value of each first move of a game: proved where that is quick, and otherwise estimated."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from c3d.analysis.proofs import Proofs
from c3d.analysis.self_matches import AgentPerThread
from c3d.games.base import Game
from c3d.games.layout import Move
from c3d.games.state import GameState
from c3d.nets.inference import Evaluator
from c3d.utils import threads

# A proof may take this share of the time. Once one has failed, the others share much less.
_PROOF_SHARE, _SHARE_AFTER_FAILURE = 0.5, 0.2


def classes_of_first_moves(game: Game) -> list[list[Move]]:
    """The legal first moves, in groups that the game's symmetries turn into each other."""
    start, classes = GameState.start(game), dict[tuple[int, int], list[Move]]()
    for move in start.legal_moves():
        after = start.after(move)
        classes.setdefault((int(game.fingerprints(after.view[None])[0]), after.turn), []).append(
            move
        )
    return list(classes.values())


def value_first_moves(
    game: Game,
    classes: list[list[Move]],
    player: AgentPerThread,
    network: Callable[[], Evaluator | None],
    proof_seconds: float,
    rng: np.random.Generator,
) -> list[dict[str, Any]]:
    """Each first move, with its value for X.

    `classes` is from `classes_of_first_moves`. `player` estimates, and `network` guides proofs.
    """
    start = GameState.start(game)
    states, generators = [start.after(moves[0]) for moves in classes], rng.spawn(len(classes))

    def estimate(index: int) -> float:
        if (state := states[index]).done:
            return state.value
        values = player.agent.label_positions(state.positions, generators[index]).values
        assert values is not None
        return state.turn * float(values[0])

    estimates = threads.share(estimate, range(len(states)))
    proved = _prove(Proofs(game, network, proof_seconds), states, estimates, proof_seconds)
    found = [
        {
            "move": move,
            "value": round(proved.get(index, estimates[index]), 3) + 0.0,
            "exact": index in proved,
            "like": moves[0],
        }
        for index, moves in enumerate(classes)
        for move in moves
    ]
    return sorted(found, key=lambda x: x["move"])


def _prove(
    proofs: Proofs, states: list[GameState], estimates: list[float], seconds: float
) -> dict[int, float]:
    """The values for X that can be proved in time, by their indices in `states`."""
    proved = {index: state.value for index, state in enumerate(states) if state.done}
    # The further an estimate is from level, the shorter its proof is likely to be.
    waiting = sorted(set(range(len(states))) - proved.keys(), key=lambda x: -abs(estimates[x]))
    proofs.quickly(GameState.start(proofs.game), ms=0)  # to compile the solver off the clock
    spent, allowance = 0.0, _PROOF_SHARE * seconds
    for index in waiting:
        state, started = states[index], time.perf_counter()
        if found := proofs.quickly(state, 1000 * max(min(allowance, seconds - spent), 0)):
            proved[index] = state.turn * float(state.game.values(np.array(found.result)))
        else:
            allowance = _SHARE_AFTER_FAILURE * seconds / len(states)
        spent += time.perf_counter() - started
    return proved
