"""Testing a rules file in random games, before anything relies on it.

The games reveal the file's mistakes, the range of each value in a position, and the symmetries of
the game.
"""

import functools
import math
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import cached_property
from typing import Any

import numpy as np

from c3d.games.base import RulesFault
from c3d.games.layout import STONES
from c3d.games.notation import format_view
from c3d.games.rules_file.engine import RulesKernel, Survey
from c3d.games.rules_file.interpreter import Interpreter
from c3d.games.rules_file.source import RulesSource
from c3d.utils import limits
from c3d.utils.arrays import Array
from c3d.utils.errors import warn_once

_GAMES = 300
_TIMEOUT_SECONDS = 60  # for one move of all those games
_KEPT_POSITIONS = 3000  # unfinished positions kept for the checks; all final ones are kept too
# The calls and loop iterations that the comparison with plain Python may use. They take a fraction
# of a second.
_PYTHON_WORK = 300_000
_MOST_SEARCHED_POSITIONS = 20_000  # when searching for an ending, if no random game has ended


class Trial:
    """Plays random games with the compiled rules, and keeps a sample of their positions.

    The kernel raises an error for any invalid answer. A game that reaches the limit of moves is
    abandoned.
    """

    def __init__(self, python: Interpreter, kernel: RulesKernel) -> None:
        self._python, self._kernel, self._layout = python, kernel, python.layout
        self._source = python.file.source
        rng, boards = np.random.default_rng(0), np.tile(python.start, (_GAMES, 1))
        played: list[tuple[Array, Array]] = []
        endings = []
        self._is_ever_legal = np.zeros(self._layout.actions, bool)

        def step(boards: Array) -> Array:
            legal, results = kernel.survey(boards)
            goes_on, actions = np.isnan(results), (legal + rng.random(legal.shape)).argmax(axis=1)
            self._is_ever_legal |= legal.any(axis=0)
            endings.append(boards[~goes_on])
            played.append((boards[goes_on], actions[goes_on]))
            return kernel.after(*played[-1])[0]

        step(boards[:0])  # so that our kernels are compiled before the timeout begins
        for _ in range(limits.GAME_MOVES * self._layout.parts + 1):
            if not len(boards := _with_timeout(self._source, functools.partial(step, boards))):
                break
        middles, actions = map(np.concatenate, zip(*played, strict=True))
        kept = rng.permutation(len(actions))[:_KEPT_POSITIONS]
        self._boards, self._actions = middles[kept], actions[kept]
        self._endings = np.concatenate(endings)
        everything = np.concatenate([middles, self._endings])
        self._lowest, self._highest = everything.min(axis=0), everything.max(axis=0)

    @property
    def kinds(self) -> tuple[int, int]:
        """The range of the cells' values."""
        cells = self._layout.cells
        low, high = int(self._lowest[:cells].min()), int(self._highest[:cells].max())
        if self._layout.swap_signs:
            low, high = min(low, -high), max(high, -low)
        return STONES if low >= -1 and high <= 1 else (low, high)

    @property
    def variable_ranges(self) -> list[tuple[int, int]]:
        entries = slice(self._layout.variables_start, self._layout.chosen_start)
        return list(
            zip(self._lowest[entries].tolist(), self._highest[entries].tolist(), strict=True)
        )

    @property
    def unused_cells(self) -> frozenset[int]:
        """The cells that were always empty, and never part of a legal move."""
        cells = self._layout.cells
        is_used = self._is_ever_legal[:cells] | ((self._lowest | self._highest)[:cells] != 0)
        return frozenset(np.flatnonzero(~is_used).tolist())

    def compare_with_python(self) -> None:
        """Check that the compiled rules agree with plain Python, until `_PYTHON_WORK` is spent."""
        python, lister = self._python, self._python.file.lister

        def refuse_unless(agrees: Any, name: str, board: Array) -> None:
            if not agrees:
                raise python.file.error_at(
                    name,
                    f"{name} answers otherwise once compiled than as Python{python.place(board)}. "
                    "Numbers from the board are int8 in Python, so try int() on them",
                )

        endings = np.random.default_rng(0).permutation(np.unique(self._endings, axis=0))
        legal, results = self._kernel.survey(np.concatenate([self._boards, endings]))
        afters, agains = self._kernel.after(self._boards, self._actions)
        most_work = python.work + _PYTHON_WORK
        for row, board in enumerate(self._boards):
            refuse_unless(np.isnan(python.result(board)), "result", board)
            refuse_unless((python.legal(board) == legal[row]).all(), lister, board)
            after, again = python.after(board, int(self._actions[row]))
            refuse_unless(again == agains[row] and (after == afters[row]).all(), "play", board)
            python.score(board)
            if row < len(endings):
                result = results[len(self._boards) + row]
                refuse_unless(
                    math.isclose(python.result(endings[row]), result), "result", endings[row]
                )
            if python.work > most_work:
                break

    def check_it_can_end(self) -> None:
        """If no random game has ended, search breadth first for a finished position.

        The game is refused if the search lists every position and finds none. If there are too many
        positions to list, the user only gets a warning.
        """
        if len(self._endings):
            return
        seen, boards = {self._python.start.tobytes()}, self._python.start[None]
        while len(boards) and len(seen) < _MOST_SEARCHED_POSITIONS:
            legal, results = self._kernel.survey(boards)
            if not np.isnan(results).all():
                return
            rows, actions = (x[:_MOST_SEARCHED_POSITIONS] for x in legal.nonzero())
            if len(actions) == _MOST_SEARCHED_POSITIONS:
                break
            new = {x.tobytes(): x for x in self._kernel.after(boards[rows], actions)[0]}
            boards = np.array([board for key, board in new.items() if key not in seen])
            seen.update(new)
        if not len(boards):
            message = "the game never ends: result is None in every position that it reaches"
            raise self._source.error(message)
        warn_once(
            f"{self._source.name}: no random game has ended within {limits.GAME_MOVES:,} moves, at "
            "which a game is a draw. Is result right?"
        )

    def asymmetry(self, cell_order: Array, swaps_sides: bool = False) -> str | None:
        """Test whether a permutation of the cells is a symmetry, on the sampled positions.

        Return None if it is, and otherwise a description of a counterexample. With `swaps_sides`,
        the side to move is changed too, which tests whether the permutation turns O's game into
        X's.
        """
        layout, kernel = self._layout, self._kernel
        entries, actions = layout.entry_orders(cell_order), layout.action_orders(cell_order)

        def transformed(boards: Array) -> Array:
            moved = boards[:, entries]
            if swaps_sides:
                moved[:, layout.cells] *= -1
            return moved

        def first(boards: Array, differs: Array) -> str:
            return format_view(layout, boards[differs.argmax()])

        boards = np.concatenate([self._boards, self._endings])
        try:
            plain, moved = self._survey, kernel.survey(transformed(boards))
            if (differ := ~np.isclose(plain.results, moved.results, equal_nan=True)).any():
                return f"it changes the result of {first(boards, differ)}"
            if (differ := (plain.legal[:, actions] != moved.legal).any(axis=1)).any():
                return f"it changes the legal moves of {first(boards, differ)}"
            after, again = kernel.after(self._boards, self._actions)
            moved_after, moved_again = kernel.after(
                transformed(self._boards), actions.argsort()[self._actions]
            )
        except RulesFault as fault:
            return f"on an image, {fault}"
        if (
            differ := (transformed(after) != moved_after).any(axis=1) | (again != moved_again)
        ).any():
            action = self._actions[differ.argmax()]
            return f"it changes what cell {action} does in {first(self._boards, differ)}"
        return None

    @cached_property
    def _survey(self) -> Survey:
        return self._kernel.survey(np.concatenate([self._boards, self._endings]))


def _with_timeout(source: RulesSource, work: Callable[[], Array]) -> Array:
    """Run `work`, and raise an error if it takes over `_TIMEOUT_SECONDS`.

    A recursion of limited depth can still take far too long, and compiled code cannot be
    interrupted. So the work runs in a daemon thread, which can be abandoned.
    """
    answer: Future[Array] = Future()

    def run() -> None:
        try:
            answer.set_result(work())
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    try:
        return answer.result(_TIMEOUT_SECONDS)
    except TimeoutError:
        raise source.error("one of its functions does not return within a minute") from None
