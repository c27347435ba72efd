"""Proving a position's result, and then finding its best moves and a line of best play.

Alpha-beta is tried first, since it also finds how soon a game is won. Positions that are too hard
for it go to the proof-number search, which finds only the result. The second half of the file turns
the output of each kind of search into the list of moves that an analysis reports.
"""

import functools
import time
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from c3d.games.base import Game, value_margin
from c3d.games.layout import Move
from c3d.games.state import GameState
from c3d.mcts.best_move import Variation
from c3d.nets.inference import Evaluator
from c3d.solvers.proof_number.oracles import has_oracle
from c3d.solvers.proof_number.search import ProofSearch
from c3d.solvers.running import Analysis
from c3d.solvers.solver import new_solver
from c3d.solvers.utility import (
    POINT,
    UNKNOWN,
    preferred_moves,
    resistance,
    result_of,
    utility_value,
)
from c3d.utils import limits, machine
from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError

_ALPHA_BETA_SHARE = 0.1  # alpha-beta's share of the time in `Proofs.quickly`
_STEP_MS = 2  # alpha-beta's time for each move of a line, if another search proved the result
# The time limit for each later part of a proved move. It takes far less, since the proof is already
# in the solver's table.
_LATER_PART_SECONDS = 60
_STEP_SHARE = 0.25  # alpha-beta's share of the time left for each move, if it proved the result
_LONGEST_LINE = limits.CELLS  # in actions. A drawn line of a rules file may never end.


class Proved(NamedTuple):
    result: int
    move: Move


class Proofs:
    """Finds exact results and best moves, by alpha-beta and the proof-number search.

    `network` is a function, so that no network is loaded until the proof-number search needs one.
    """

    def __init__(self, game: Game, network: Callable[[], Evaluator | None], seconds: float) -> None:
        self.game, self.solver = game, new_solver(game)
        self._network, self._seconds = network, seconds
        self._has_oracle = bool(game.line_rules and has_oracle(game.line_rules))

    @cached_property
    def search(self) -> ProofSearch | None:
        if not self._has_oracle:
            return None
        return ProofSearch(self.game, self._network(), machine.core_count(), self._seconds)

    def is_lost(self, result: int) -> bool:
        """Whether this is the worst possible result, so that every move leads to it."""
        return result < 0 and not self.game.counts_points

    def result_in(self, found: Analysis) -> int:
        return int(result_of(self.game, found.utility))

    def best_in(self, board: Array, found: Analysis) -> list[int]:
        """The actions that alpha-beta ranks highest, starting with the one to play."""
        is_best = found.utilities == found.utility
        if found.exact and self.is_lost(self.result_in(found)):
            blocking = np.where(is_best, resistance(self.game, board), -1)
            is_best = blocking == blocking.max()
        is_preferred = preferred_moves(self.game, board[None], found.utilities[None])[0]
        return sorted(np.flatnonzero(is_best).tolist(), key=lambda cell: not is_preferred[cell])

    def quickly(self, state: GameState, ms: float) -> Proved | None:
        """The exact result and a best move, or None if they cannot be proved within `ms`."""
        board, share = state.view, _ALPHA_BETA_SHARE if self._has_oracle else 1
        if (found := self.solver.analyze(board, share * ms)).exact:
            result = self.result_in(found)
            actions = self.whole_move(state, self.best_in(board, found)[0], result)
            return Proved(result, state.whole_moves(actions)[0])
        if not (search := self.search):
            return None
        deadline = time.perf_counter() + (1 - share) * ms / 1000
        if (proved := search.result(board, search.graph.guess(board), deadline)) is None:
            return None
        best = self.best_moves(state, proved, deadline)
        return Proved(proved, best[0]) if best else None

    def best_moves(
        self, state: GameState, result: int, deadline: float, is_shallow: bool = False
    ) -> list[int]:
        """One or more actions that keep the position's known result, or none if time runs out.

        If the game is lost, they are the actions that delay the loss longest. `is_shallow` says
        that alpha-beta has proved an earlier position of the line, and so can prove this one too.
        """
        board, ms_left = state.view, 1000 * (deadline - time.perf_counter())
        share = _STEP_SHARE * is_shallow
        if not self._has_oracle:  # alpha-beta gets all the time, unless every move loses anyway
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

    def best_whole_moves(self, state: GameState, found: Analysis) -> list[Move]:
        """A whole move for each action that alpha-beta ranks highest.

        If moves have several parts, only a proof can supply the later ones. So the list is then
        empty unless `found` is exact.
        """
        actions = sorted(self.best_in(state.view, found))
        if self.game.layout.parts == 1:
            return list(actions)
        result, proved = self.result_in(found), actions if found.exact else []
        return [state.whole_moves(self.whole_move(state, x, result))[0] for x in proved]

    def whole_move(self, state: GameState, action: int, result: int) -> list[int]:
        """The actions of a whole move that begins with `action` and keeps the proved result."""
        actions = [action]
        while (state := state.take(actions[-1])).is_mid_move:
            deadline = time.perf_counter() + _LATER_PART_SECONDS
            if not (best := self.best_moves(state, result, deadline, is_shallow=True)):
                raise C3DError("the rest of a proved move could not be found again in time")
            actions.append(best[0])
        return actions

    def line(
        self, state: GameState, cell: int, result: int, deadline: float, is_shallow: bool
    ) -> list[int]:
        """A line of best play, as a list of actions, that begins with the action `cell`.

        `result` is that action's proved result. The line goes to the end of the game, or as far as
        the deadline allows.
        """
        line, result_for_x = self.whole_move(state, cell, result), result * state.turn
        state = functools.reduce(GameState.take, line[:-1], state)
        while not (state := state.take(line[-1])).done and len(line) < _LONGEST_LINE:
            if time.perf_counter() > deadline:
                break
            if not (
                best := self.best_moves(state, result_for_x * state.turn, deadline, is_shallow)
            ):
                break
            line.append(best[0])
        return line


# -- The leading moves of an analysis, each with its value and its line
#
# Here a value is in the units of a result: from -1 to 1, or in a points game the margin in lines.

Entry = dict[str, Any]
SHOWN_MOVES = 5
# The budget for solving every move, since a position's proof says little about its worse moves.
_NODES_PER_MS, _MOST_NODES = 20, 100_000


def _entry(state: GameState, actions: list[int], value: float, exact: bool) -> Entry:
    shown, line = round(value) if exact else round(value, 3), state.whole_moves(actions)
    return {"move": line[0], "value": shown, "exact": exact, "line": line}


def searched_moves(state: GameState, variations: list[Variation]) -> list[Entry]:
    """The leading moves according to the tree search."""
    game = state.game

    def result(x: Variation) -> float:
        is_margin = x.exact and game.counts_points
        return value_margin(x.value) if is_margin else game.expected_result(x.value)

    return [_entry(state, x.line, result(x), x.exact) for x in variations]


def solved_moves(proofs: Proofs, state: GameState, found: Analysis, deadline: float) -> list[Entry]:
    """The leading moves of a position that alpha-beta has proved.

    The best moves come first. The next best follow, if they can be solved quickly.
    """
    best = proofs.best_in(state.view, found)
    utilities = np.where(found.utilities == found.utility, found.utility, UNKNOWN)

    def entry(cell: int) -> Entry:
        result = int(result_of(proofs.game, utilities[cell]))
        return _entry(
            state, proofs.line(state, cell, result, deadline, is_shallow=True), result, True
        )

    first = entry(best[0])  # before the others can use up the time
    nodes = min(int(1000 * (deadline - time.perf_counter()) * _NODES_PER_MS), _MOST_NODES)
    if (every := proofs.solver.solve(state.view, max(nodes, 1))) is not None:
        utilities = np.where(utilities == UNKNOWN, every, utilities)
    by_utility = np.argsort(-utilities, kind="stable")[: (utilities != UNKNOWN).sum()]
    order = list(dict.fromkeys([*best, *by_utility.tolist()]))
    return [first, *map(entry, order[1:SHOWN_MOVES])]


def proved_moves(
    proofs: Proofs, state: GameState, result: int, searched: list[Entry], deadline: float
) -> list[Entry]:
    """The leading moves of a position that the tree search or the proof-number search has proved.

    A proved best move comes first, and then the tree search's other moves. The list is empty if no
    best move is found before the deadline.
    """
    is_lost = proofs.is_lost(result)
    known = [x["move"] for x in searched if x["exact"] and x["value"] == result and not is_lost]
    if not (best := known or proofs.best_moves(state, result, deadline)):
        return []
    *first_parts, last_part = state.actions_of(known[0]) if known else best[:1]
    before_last = functools.reduce(GameState.take, first_parts, state)
    line = first_parts + proofs.line(before_last, last_part, result, deadline, is_shallow=False)
    first = _entry(state, line, result, True)
    others = [
        x | {"value": min(x["value"], result), "exact": x["exact"] or is_lost}
        for x in searched
        if x["move"] != first["move"]
    ]
    return [first, *others[: SHOWN_MOVES - 1]]


def estimated_moves(
    proofs: Proofs, state: GameState, found: Analysis, deadline: float
) -> list[Entry]:
    """The best moves of an alpha-beta search that proved nothing, with lines to its depth."""
    game, entries = proofs.game, []
    estimate = found.utility / POINT if game.counts_points else utility_value(found.utility)
    for cell in [x for x in proofs.best_in(state.view, found) if state.legal[x]][:SHOWN_MOVES]:
        line, now = [cell], state.take(cell)
        while now.is_mid_move:  # the later parts have no estimates, so any legal ones will do
            line.append(int(now.legal.argmax()))
            now = now.take(line[-1])
        while game.line_rules and len(line) < found.depth and not now.done:
            if (ms_left := 1000 * (deadline - time.perf_counter())) < 1:
                break
            step = proofs.solver.analyze(now.view, ms_left / 2, most_depth=found.depth - len(line))
            line.append(int(preferred_moves(game, now.view[None], step.utilities[None]).argmax()))
            now = now.take(line[-1])
        entries.append(_entry(state, line, estimate, False))
    return entries


def as_json(item: Any) -> Any:
    """Convert every tuple, such as a move of several parts, to a list, as JSON would."""
    if isinstance(item, dict):
        return {key: as_json(value) for key, value in item.items()}
    return list(map(as_json, item)) if isinstance(item, list | tuple) else item
