"""Random playouts in place of a network, as in the first Monte Carlo tree searches."""

import math
import threading
from typing import NamedTuple

import numpy as np

from c3d.games.interface import Rules, exact_value, list_moves, play, position_key
from c3d.games.line_game import Game
from c3d.games.lines import legal_cells
from c3d.jit.compiler import kernel
from c3d.jit.hashing import next_draw
from c3d.jit.linking import Bound
from c3d.nets.encoding import MASKED
from c3d.nets.inference import Evaluator, Prediction, bind_network
from c3d.solvers.solver import new_solver
from c3d.utils import limits
from c3d.utils.arrays import Array

_TIE_BREAK = 1e-3  # logits, so that moves are tried in a random order


class _Playouts(NamedTuple):
    rules: Rules
    board: Array
    moves: Array
    seed: Array  # [1]


@kernel
def _play_out(
    playouts: _Playouts, boards: Array, noise: Array, logits: Array, values: Array
) -> None:
    """A position's draws follow from its hash and the seed, so threads need share no state."""
    rules, board, moves, seed = playouts
    for b in range(len(boards)):
        state, sign = np.uint64(position_key(rules, boards[b]) ^ seed[0]), 1
        for cell in range(len(board)):
            state, draw = next_draw(state, 1000)
            board[cell], logits[b, cell] = boards[b, cell], _TIE_BREAK * draw / 1000
        values[b] = 0
        for _ in range(limits.GAME_MOVES):
            result = exact_value(rules, board, 0)
            if not math.isnan(result):
                values[b] = sign * result
                break
            state, draw = next_draw(state, list_moves(rules, board, moves))
            sign = sign if play(rules, board, moves[draw]) else -sign


class Rollouts(Evaluator):
    """Even priors, and the result of one random game. Its one noise value seeds those games."""

    def __init__(self, game: Game) -> None:
        super().__init__(game, noise_size=1)
        self._seed, self._of_thread = np.zeros(1, np.int64), threading.local()

    @property
    def compiled(self) -> Bound:
        if not hasattr(self._of_thread, "compiled"):
            board, moves = np.zeros(self.game.cells, np.int8), np.zeros(self.game.cells, np.int16)
            playouts = _Playouts(new_solver(self.game, 0).prover, board, moves, self._seed)
            self._of_thread.compiled = bind_network(_play_out, playouts)
        compiled: Bound = self._of_thread.compiled
        return compiled

    def _predict(self, boards: Array, noise: Array) -> Prediction:
        self._seed[0] = hash(tuple(noise.ravel().tolist()))
        logits, values = np.empty(boards.shape, np.float32), np.empty(len(boards), np.float32)
        _play_out(self.compiled.record, boards, noise, logits, values)
        return Prediction(np.where(legal_cells(self.game, boards), logits, MASKED), values)
