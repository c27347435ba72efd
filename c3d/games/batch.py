"""`Batch`: many games that are stepped at once, like a vectorised environment in RL."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from c3d.games.base import Game, Positions
from c3d.games.specs import load_game
from c3d.jit.compiler import kernel
from c3d.utils import arguments, limits
from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError


class Batch:
    """`size` games that advance together. Read its arrays, but change them only by its methods.

        boards  `[B, cells]` as X sees them: 1 for X, -1 for O, 0 for empty
        turn    `[B]` 1 if X is to move, -1 if O is
        legal   `[B, actions]` the legal actions of the side to move; none in a finished game
        margin  `[B]` X's complete lines minus O's; for a rules file, X's result once it is over
        done    `[B]` whether the game is over

    If a move has several parts, each step plays one part.
    """

    def __init__(self, game: Game | str, size: int) -> None:
        self.game = load_game(game)
        size = arguments.whole("a batch's size", size, 0, limits.BATCH_CELLS // self.game.cells)
        self._engine = engine = self.game.new_engine(size)
        self.boards, self.turn, self.legal = engine.boards, engine.turn, engine.legal
        self.margin, self.done = engine.margin, engine.done

    @classmethod
    def from_boards(cls, game: Game | str, boards: ArrayLike, turn: ArrayLike = 1) -> "Batch":
        """A batch whose games start from `boards`, which are given as X sees them.

        `boards` holds either whole positions or only the cells, `[B, cells]`. With only the cells,
        a rules file's variables get their initial values.
        """
        game, given = load_game(game), arguments.array("boards", boards)
        layout, sides = game.layout, arguments.array("turn", turn)
        if sides.shape not in ((), (1,), given.shape[:1]) or not (np.abs(sides) == 1).all():
            raise C3DError("turn must be 1 for X or -1 for O: one for all boards, or one for each")
        if given.shape[1:] == (layout.cells,):
            rest = layout.positions(np.zeros(given.shape, np.int8), sides)[:, layout.cells :]
            given = np.hstack([given, rest])
        given = game.checked(given)
        sides = np.broadcast_to(sides, len(given)).astype(np.int8)
        if layout.has_side and (layout.sides(given) != sides).any():
            raise C3DError("turn must be the side to move that each position holds")
        return cls.at(game, given, sides)

    @classmethod
    def at(cls, game: Game, boards: Array, turn: Array) -> "Batch":
        """Like `from_boards` but with no checks, for int8 positions that arose in play."""
        batch = cls(game, len(boards))
        batch._engine.place(boards, turn)
        return batch

    def __len__(self) -> int:
        return len(self.boards)

    def __reduce__(self) -> tuple[Any, ...]:
        # A plain copy would separate `boards` from the engine's array that it is a view of.
        return Batch.at, (self.game, self.seen_by_x(), self.turn)

    def reset(self, which: ArrayLike | None = None) -> None:
        """Restart the games that `which` selects, as a mask or as indices. The default is all."""
        slots = np.arange(len(self))
        try:
            picked = slots if which is None else slots[which]  # type: ignore[index]
        except (IndexError, ValueError, TypeError, OverflowError):
            wanted = f"a mask of {len(self)} games, or their numbers from 0"
            raise arguments.wrong("the games to reset", wanted, which) from None
        self._engine.restart(np.ravel(picked))

    def step(self, moves: ArrayLike) -> None:
        """Take one action in each unfinished game. If any of them is illegal, no game changes."""
        actions = arguments.array("moves", moves)
        if actions.shape != self.done.shape or actions.dtype.kind not in "iu":
            raise C3DError(f"step takes {len(self)} whole numbers, an action for each game")
        actions = np.ascontiguousarray(actions, np.int64)
        if (b := _find_illegal(self.legal, self._engine.live, actions)) >= 0:
            raise C3DError(f"cell {actions[b]} is not a legal move in game {b}")
        self._engine.play(actions)

    def observe(self) -> Array:
        """`[B, position_size]` the positions as agents take them: seen by the side to move."""
        return self._engine.observe()

    def seen_by_x(self) -> Array:
        """`[B, position_size]` the positions as `from_boards` takes them."""
        return self.game.layout.seen_by(self.observe(), self.turn)

    def positions(self, which: Array | slice = slice(None)) -> Positions:
        """A copy of these games' positions, which must be unfinished, with their legal actions."""
        return Positions(self.observe()[which], self.legal[which].copy())

    def random_moves(self, rng: np.random.Generator) -> Array:
        """`[B]` a legal action for each unfinished game, all equally likely."""
        return self._engine.random_actions(arguments.generator(rng))

    def values(self) -> Array:
        """`[B]` what each finished game is worth to X, from -1 to 1; 0 if it is unfinished."""
        return self.game.values(self.margin * self.done)


@kernel
def _find_illegal(legal: Array, live: Array, moves: Array) -> int:
    """The first live game whose move is illegal, or -1."""
    for b in live:
        cell = np.uint64(moves[b])  # a negative move becomes huge
        if cell >= np.uint64(legal.shape[1]) or not legal[b, cell]:
            return int(b)
    return -1
