"""The engine: many games stepped at once."""

import functools
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from c3d.games import stepping
from c3d.games.line_game import Game, load_game
from c3d.games.packing import packing
from c3d.games.validation import checked_boards
from c3d.games.values import final_values
from c3d.utils import arguments, limits
from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError


class Batch:
    """`size` games in step. Read its arrays freely, but change them only through its methods.

    boards  `[B, cells]` 1 for X, -1 for O, 0 for empty
    turn    `[B]` 1 if X is to move, -1 if O is
    legal   `[B, cells]` where that side may play; nowhere in a finished game
    margin  `[B]` X's complete lines less O's
    done    `[B]` whether the game is over
    """

    def __new__(cls, game: Game | str, size: int) -> "Batch":
        if load_game(game).has_lines:
            return super().__new__(cls)
        from c3d.games.rules_file.batch import RulesBatch

        return super().__new__(RulesBatch)

    def __init__(self, game: Game | str, size: int) -> None:
        self.game = load_game(game)
        size = arguments.whole("a batch's size", size, 0, limits.BATCH_CELLS // self.game.cells)
        self._allocate(size)

    def _allocate(self, size: int) -> None:
        self._stones = np.zeros(size * self.game.cells + stepping.STRIDE, np.int8)
        boards = self._stones[: -stepping.STRIDE].reshape(size, self.game.cells)
        rest = (array.repeat(size, axis=0) for array in _new_game(self.game)[1:])
        self._state = stepping.BatchState(boards, *rest)
        self.boards, self.turn, self.legal, self.margin, self.done = self._state[:5]
        self._packing = packing(self.game)
        self._column_of = np.arange(self.game.cells, dtype=np.uint16) % self.game.columns
        self._live = np.arange(size, dtype=np.uint32)

    @classmethod
    def from_boards(cls, game: Game | str, boards: ArrayLike, turn: ArrayLike = 1) -> "Batch":
        """Games that go on from `boards`, which is `[B, cells]`."""
        given, sides = checked_boards(load_game(game), boards), arguments.array("turn", turn)
        if sides.shape not in ((), (1,), (len(given),)) or not (np.abs(sides) == 1).all():
            raise C3DError("turn must be 1 for X or -1 for O: one for all boards, or one for each")
        batch = cls(game, len(given))
        batch._place(slice(None), given, np.broadcast_to(sides, len(given)).astype(np.int8))
        return batch

    def __len__(self) -> int:
        return len(self.boards)

    def __reduce__(self) -> tuple[Any, ...]:
        # A plain copy would part `boards` from the array that it is a view of.
        return Batch.from_boards, (self.game, self.boards, self.turn)

    def reset(self, which: ArrayLike | None = None) -> None:
        """Start new games, X to move, in the slots that a mask or indices pick, or in all."""
        slots = np.arange(len(self))
        try:
            picked = slots if which is None else slots[which]  # type: ignore[index]
        except (IndexError, ValueError, TypeError, OverflowError):
            wanted = f"a mask of {len(self)} games, or their numbers from 0"
            raise arguments.wrong("the games to reset", wanted, which) from None
        self._begin(np.ravel(picked))

    def _begin(self, which: Array | slice) -> None:
        self._set(which, _new_game(self.game))

    def _place(self, which: Array | slice, boards: Array, turn: Array) -> None:
        self._set(which, stepping.describe(self.game, boards, turn))

    def _set(self, which: Array | slice, state: stepping.BatchState) -> None:
        for array, new in zip(self._state, state, strict=True):
            array[which] = new
        self._live = np.flatnonzero(~self.done).astype(np.uint32)

    def step(self, moves: ArrayLike) -> None:
        """Play one cell in each game; finished games ignore theirs. A bad move changes nothing."""
        cells = arguments.array("moves", moves)
        if cells.shape != self.done.shape or cells.dtype.kind not in "iu":
            raise C3DError(f"step takes {len(self)} whole numbers, a cell for each game")
        cells = np.ascontiguousarray(cells, np.int64)
        if (b := stepping.find_illegal(self.legal, self._live, cells)) >= 0:
            raise C3DError(f"cell {cells[b]} is not a legal move in game {b}")
        self._play(cells)

    def _play(self, cells: Array) -> None:
        boards, turn, legal, margin, done, counters, move_list, move_count, move_index = self._state
        increments, tops, live = self._packing.increments, self._packing.tops, self._live
        stepping.count_stones(increments, tops, counters, turn, done, live, cells)
        stepping.place_stones(self.game.drop, boards, turn, legal, live, cells)
        stepping.update_move_lists(self._column_of, move_list, move_count, move_index, live, cells)
        going = stepping.end_games(
            tops, self.game.first_line_wins, counters, move_count, legal, margin, done, live
        )
        self._live = live[:going]

    def observe(self) -> Array:
        """`[B, cells]` as agents see boards: 1 for the side to move, -1 for the other."""
        views = np.empty_like(self._stones)
        stepping.observe(self._stones, self.turn, self.boards.shape[1], views)
        return views[: -stepping.STRIDE].reshape(self.boards.shape)

    def random_moves(self, rng: np.random.Generator) -> Array:
        """`[B]` a legal cell for each unfinished game, all equally likely."""
        return self._random_moves(arguments.generator(rng))

    def _random_moves(self, rng: np.random.Generator) -> Array:
        moves = np.zeros(len(self), np.int64)
        seed = int(rng.random() * 2**53)
        stepping.pick_random_moves(
            self._state.move_list, self._state.move_count, self._live, seed, moves
        )
        return moves

    def values(self) -> Array:
        """`[B]` what each finished game is worth to X, from -1 to 1; 0 if it is unfinished."""
        return final_values(self.game, self.margin * self.done)


@functools.cache
def _new_game(game: Game) -> stepping.BatchState:
    return stepping.describe(game, np.zeros((1, game.cells), np.int8), np.ones(1, np.int8))
