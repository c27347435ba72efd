"""`Batch`, for a rules file."""

import numpy as np

from c3d.games.batch import Batch
from c3d.games.rules_file.game import RulesGame
from c3d.utils import limits
from c3d.utils.arrays import Array


class RulesBatch(Batch):
    """A finished game's `margin` is X's result. One that reaches the limit of moves is a draw."""

    game: RulesGame

    def _allocate(self, size: int) -> None:
        self.boards = np.zeros((size, self.game.cells), np.int8)
        self.legal, self.done = np.zeros(self.boards.shape, bool), np.zeros(size, bool)
        self.turn, self.margin = np.ones(size, np.int8), np.zeros(size, np.int32)
        self._moves_made = np.zeros(size, int)
        self._begin(slice(None))

    def _begin(self, which: Array | slice) -> None:
        self._place(which, self.game.first_board()[None], np.ones(1, np.int8))

    def _place(
        self, which: Array | slice, boards: Array, turn: Array, moves: int | Array = 0
    ) -> None:
        legal, results = self.game.engine.survey(boards * turn[:, None])
        goes_on = np.isnan(results) & (moves < limits.GAME_MOVES)
        self.boards[which], self.turn[which], self._moves_made[which] = boards, turn, moves
        self.legal[which], self.done[which] = legal & goes_on[:, None], ~goes_on
        self.margin[which] = np.nan_to_num(results) * turn
        self._live = np.flatnonzero(~self.done).astype(np.uint32)

    def _play(self, cells: Array) -> None:
        live = self._live
        views, moves_again = self.game.engine.after(self.observe()[live], cells[live])
        turn = np.where(moves_again, self.turn[live], -self.turn[live])
        self._place(live, views * turn[:, None], turn, self._moves_made[live] + 1)

    def observe(self) -> Array:
        return np.asarray(self.boards * self.turn[:, None])

    def _random_moves(self, rng: np.random.Generator) -> Array:
        return np.asarray(
            (self.legal + rng.random(self.legal.shape, np.float32) / 2).argmax(axis=1)
        )
