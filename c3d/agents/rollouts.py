"""Random playouts in place of a network, as in the first Monte Carlo tree searches.

A playout estimates a position's value by playing random moves to the end of the game. It needs no
training and no knowledge of the game, so it gives every game an opponent.
"""

import math
import threading
from typing import NamedTuple

import numpy as np

from c3d.games.base import CompiledRules, Game, exact_value, list_actions, play, position_key
from c3d.jit.compiler import kernel
from c3d.jit.hashing import next_draw
from c3d.jit.linking import Bound
from c3d.nets.inference import Evaluator, Prediction, bind_network
from c3d.solvers.solver import new_solver
from c3d.utils import limits
from c3d.utils.arrays import Array

_TIE_BREAK = 1e-3  # the size of the random logits, which make the search try moves in random order


class _Playouts(NamedTuple):
    rules: CompiledRules
    board: Array
    actions: Array
    seed: Array  # [1]
    parts: int  # the most actions in a move


@kernel
def _play_out(
    playouts: _Playouts, boards: Array, noise: Array, logits: Array, values: Array
) -> None:
    """Play one random game from each board, and write its result as the board's value.

    The random numbers come from the position's hash and the seed, so threads share no generator.
    """
    rules, board, actions, seed, _ = playouts
    for b in range(len(boards)):
        state, sign = np.uint64(position_key(rules, boards[b]) ^ seed[0]), 1
        for entry in range(len(board)):
            board[entry] = boards[b, entry]
        for action in range(len(actions)):
            state, draw = next_draw(state, 1000)
            logits[b, action] = _TIE_BREAK * draw / 1000
        values[b] = 0
        for _ in range(limits.GAME_MOVES * playouts.parts):
            result = exact_value(rules, board, 0)
            if not math.isnan(result):
                values[b] = sign * result
                break
            state, draw = next_draw(state, list_actions(rules, board, actions))
            sign = sign if play(rules, board, actions[draw]) else -sign


class Rollouts(Evaluator):
    """An evaluator whose policy is nearly uniform, and whose value is one random game's result.

    Its one noise value seeds those games.
    """

    def __init__(self, game: Game) -> None:
        super().__init__(game, noise_size=1)
        self._seed, self._of_thread = np.zeros(1, np.int64), threading.local()

    @property
    def compiled(self) -> Bound:
        if not hasattr(self._of_thread, "compiled"):
            game = self.game
            # Where the first line wins, a solver's rules make playouts take wins and block threats.
            rules = (
                new_solver(game, 0).search_rules if game.first_line_wins else game.compiled_rules()
            )
            board, actions = np.zeros(game.position_size, np.int8), np.zeros(game.actions, np.int16)
            playouts = _Playouts(rules, board, actions, self._seed, game.layout.parts)
            self._of_thread.compiled = bind_network(_play_out, playouts)
        compiled: Bound = self._of_thread.compiled
        return compiled

    def _predict(self, boards: Array, noise: Array) -> Prediction:
        self._seed[0] = hash(tuple(noise.ravel().tolist()))
        found = self.blank_prediction(len(boards))
        # Not through the closure, which would hide the error that a rules file's mistake raises.
        _play_out(self.compiled.record, boards, noise, *found)
        return found
