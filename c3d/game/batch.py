"""The engine: many games stepped at once."""

import numpy as np
from numpy.typing import ArrayLike

from c3d.arrays import Array
from c3d.errors import C3DError
from c3d.game.lines import Tables, legal_cells, line_counts, tables
from c3d.game.rules import Game, load_game
from c3d.game.values import final_values
from c3d.jit import kernel


class Batch:
    """`size` games in step. Read its arrays freely, but change them only through its methods.

    boards  `[B, cells]` 1 for X, -1 for O, 0 for empty
    turn    `[B]` 1 if X is to move, -1 if O is
    legal   `[B, cells]` where that side may play; nowhere in a finished game
    margin  `[B]` X's complete lines less O's
    done    `[B]` whether the game is over
    """

    def __init__(self, game: Game | str, size: int) -> None:
        self.game = load_game(game)
        self._tables = tables(self.game)
        self.boards = np.empty((size, self.game.cells), np.int8)
        self.turn = np.empty(size, np.int8)
        self.legal = np.empty((size, self.game.cells), bool)
        self.margin = np.empty(size, np.int32)
        self.done = np.empty(size, bool)
        self._choices = np.empty(size, np.int32)  # the number of legal cells
        self.reset()

    @classmethod
    def from_boards(cls, game: Game | str, boards: ArrayLike, turn: ArrayLike = 1) -> "Batch":
        """Games that go on from `boards`, which is `[B, cells]`."""
        given = np.asarray(boards)
        batch = cls(game, len(given))
        if given.shape != batch.boards.shape or not np.isin(given, (-1, 0, 1)).all():
            raise C3DError(f"boards must have the shape [B, {batch.game.cells}] and hold 1, -1, 0")
        if not np.isin(turn, (-1, 1)).all():
            raise C3DError("turn must be 1 for X or -1 for O")
        x, o = ((n == batch.game.connect).sum(axis=1) for n in line_counts(batch.game, given))
        batch.boards[:], batch.turn[:], batch.margin[:] = given, turn, x - o
        batch.done[:] = given.all(axis=1) | (batch.game.first_line_wins & (x + o > 0))
        batch.legal[:] = legal_cells(batch.game, given) & ~batch.done[:, None]
        batch._choices[:] = batch.legal.sum(axis=1)
        return batch

    def __len__(self) -> int:
        return len(self.boards)

    def reset(self, which: ArrayLike | None = None) -> None:
        """Start new games, X to move, in the slots that a mask or indices pick, or in all."""
        slots = np.arange(len(self))
        if which is not None:
            slots = slots[np.asarray(which)]
        _reset(self._tables.drop, *self._state(), slots)

    def step(self, moves: ArrayLike) -> None:
        """Play one cell in each game; finished games ignore theirs. A bad move changes nothing."""
        cells = np.asarray(moves)
        if cells.shape != self.done.shape or cells.dtype.kind not in "iu":
            raise C3DError(f"step takes {len(self)} whole numbers, a cell for each game")
        cells = np.ascontiguousarray(cells, np.int64)
        if (slot := _first_illegal(self.legal, self.done, cells)) >= 0:
            raise C3DError(f"cell {cells[slot]} is not a legal move in game {slot}")
        _step(self._tables, *self._state(), cells)

    def observe(self) -> Array:
        """`[B, cells]` as agents see boards: 1 for the side to move, -1 for the other."""
        views = np.empty_like(self.boards)
        _observe(self.boards, self.turn, views)
        return views

    def random_moves(self, rng: np.random.Generator) -> Array:
        """`[B]` a legal cell for each game, all equally likely."""
        moves = np.empty(len(self), np.int64)
        _pick(self.legal, self._choices, rng.random(len(self)), moves)
        return moves

    def values(self) -> Array:
        """`[B]` what each finished game is worth to X, from -1 to 1; 0 if it is unfinished."""
        return final_values(self.game, self.margin * self.done)

    def _state(self) -> tuple[Array, Array, Array, Array, Array, Array]:
        return self.boards, self.turn, self.legal, self._choices, self.margin, self.done


@kernel
def _reset(
    drop: int,
    boards: Array,
    turn: Array,
    legal: Array,
    choices: Array,
    margin: Array,
    done: Array,
    slots: Array,
) -> None:
    cells = boards.shape[1]
    floor = cells - drop if drop else 0
    for b in slots:
        for cell in range(cells):
            boards[b, cell] = 0
            legal[b, cell] = cell >= floor
        turn[b], choices[b], margin[b], done[b] = 1, cells - floor, 0, False


@kernel
def _first_illegal(legal: Array, done: Array, moves: Array) -> int:
    for b, cell in enumerate(moves):
        if not done[b] and not (0 <= cell < legal.shape[1] and legal[b, cell]):
            return b
    return -1


@kernel
def _step(
    rules: Tables,
    boards: Array,
    turn: Array,
    legal: Array,
    choices: Array,
    margin: Array,
    done: Array,
    moves: Array,
) -> None:
    connect = rules.lines.shape[1]
    for b, cell in enumerate(moves):
        if done[b]:
            continue
        board, side = boards[b], turn[b]
        board[cell] = side
        legal[b, cell] = False
        if 0 < rules.drop <= cell:
            legal[b, cell - rules.drop] = True
        else:
            choices[b] -= 1
        made = 0
        for k in range(rules.degree[cell]):
            line = rules.lines[rules.through[cell, k]]
            # Its two ends rule out nearly every line.
            if board[line[0]] + board[line[connect - 1]] == 2 * side:
                held = 0
                for other in line:
                    held += board[other]
                made += held == side * connect
        margin[b] += side * made
        turn[b] = -side
        if choices[b] == 0 or (made and rules.first_line_wins):
            done[b], choices[b] = True, 0
            legal[b] = False


@kernel
def _observe(boards: Array, turn: Array, views: Array) -> None:
    for b in range(len(boards)):
        board, view, side = boards[b], views[b], turn[b]
        for cell in range(len(board)):
            view[cell] = board[cell] * side


@kernel
def _pick(legal: Array, choices: Array, uniform: Array, moves: Array) -> None:
    for b in range(len(legal)):
        wanted, seen, cell = int(uniform[b] * choices[b]), 0, 0
        for flag in legal[b]:  # counts without branching, which is twice as fast as stopping
            seen += flag
            cell += seen <= wanted
        moves[b] = cell
