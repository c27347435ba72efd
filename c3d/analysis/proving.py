"""Proving a position's result, and then its best moves and its whole line.

Alpha-beta goes first, since it also knows how soon a game is won. What is beyond it goes to the
proof-number search, which knows only who wins.
"""

import time
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from c3d.games.line_game import Game
from c3d.games.state import GameState
from c3d.nets.inference import Evaluator
from c3d.solvers.proof_number.oracles import has_oracle
from c3d.solvers.proof_number.search import ProofSearch
from c3d.solvers.running import Analysis
from c3d.solvers.solver import new_solver
from c3d.solvers.tie_breaks import preferred_moves, resistance
from c3d.solvers.utility import result_of
from c3d.utils import machine
from c3d.utils.arrays import Array

_ALPHA_BETA_SHARE = 0.1  # of the time for a quick proof
_STEP_MS = 2  # for alpha-beta at each move of a line that only the other search has proved
_STEP_SHARE = 0.25  # of the time left, at each move of a line that it has proved itself


class Proved(NamedTuple):
    result: int
    move: int


class Proofs:
    """`network` is called only once the proof-number search is needed."""

    def __init__(self, game: Game, network: Callable[[], Evaluator | None], seconds: float) -> None:
        self.game, self.solver = game, new_solver(game)
        self._network, self._seconds = network, seconds

    @cached_property
    def search(self) -> ProofSearch | None:
        if not has_oracle(self.game):
            return None
        return ProofSearch(self.game, self._network(), machine.core_count(), self._seconds)

    def is_lost(self, result: int) -> bool:
        """Whether it is the worst there is, so that every move keeps it."""
        return result < 0 and not self.game.counts_points

    def result_in(self, found: Analysis) -> int:
        return int(result_of(self.game, found.utility))

    def best_in(self, board: Array, found: Analysis) -> list[int]:
        """The moves that alpha-beta ranks highest, with the one to play first."""
        is_best = found.utilities == found.utility
        if found.exact and self.is_lost(self.result_in(found)):
            blocking = np.where(is_best, resistance(self.game, board), -1)
            is_best = blocking == blocking.max()
        is_preferred = preferred_moves(self.game, board[None], found.utilities[None])[0]
        return sorted(np.flatnonzero(is_best).tolist(), key=lambda cell: not is_preferred[cell])

    def quickly(self, state: GameState, ms: float) -> Proved | None:
        board, share = state.view, _ALPHA_BETA_SHARE if has_oracle(self.game) else 1
        if (found := self.solver.analyze(board, share * ms)).exact:
            return Proved(self.result_in(found), self.best_in(board, found)[0])
        if not (search := self.search):
            return None
        deadline = time.perf_counter() + (1 - share) * ms / 1000
        if (result := search.result(board, search.graph.guess(board), deadline)) is None:
            return None
        best = self.best_moves(state, result, deadline)
        return Proved(result, best[0]) if best else None

    def best_moves(
        self, state: GameState, result: int, deadline: float, is_shallow: bool = False
    ) -> list[int]:
        """Some that keep a result that is known, or none if time runs out.

        If the game is lost, they are those that hold out longest. `is_shallow` says that
        alpha-beta has proved an earlier position of the line, and so can prove this one.
        """
        board, ms_left = state.view, 1000 * (deadline - time.perf_counter())
        share = _STEP_SHARE * is_shallow
        if not has_oracle(self.game):  # alpha-beta is all there is, and a lost side needs no proof
            share = _STEP_SHARE if self.is_lost(result) else 1
        found = self.solver.analyze(board, max(share * ms_left, _STEP_MS))
        if found.exact:
            return self.best_in(board, found)
        if self.is_lost(result):
            plies = self.search.plies_to_refute(board, deadline) if self.search else {}
            blocking = resistance(self.game, board)

            def holds_out(cell: int) -> tuple[int, int, int]:
                return plies.get(cell, -1), found.utilities[cell], blocking[cell]

            return [max(np.flatnonzero(state.legal).tolist(), key=holds_out)]
        cell = self.search.keeping_move(board, result, deadline) if self.search else None
        return [] if cell is None else [cell]

    def line(
        self, state: GameState, cell: int, result: int, deadline: float, is_shallow: bool
    ) -> list[int]:
        """The move, which has this result, and best play after it to the end or the deadline."""
        line, result_for_x = [cell], result * state.turn
        longest = self.game.cells * (1 if self.game.has_lines else 2)  # positions may repeat
        while not (state := state.after(line[-1])).done and len(line) < longest:
            if time.perf_counter() > deadline:
                break
            if not (
                best := self.best_moves(state, result_for_x * state.turn, deadline, is_shallow)
            ):
                break
            line.append(best[0])
        return line
