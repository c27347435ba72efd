"""The leading moves of an analysis, each with its value and its line.

A value is a result, as the position's is: 1, 0 or -1, or in a points game the margin in lines.
"""

import time
from typing import Any

import numpy as np

from c3d.game.rules import Game
from c3d.game.state import GameState
from c3d.game.values import value_margin
from c3d.mcts.choosing import Variation
from c3d.solver.running import Analysis
from c3d.solver.solver import AnySolver
from c3d.solver.tie_breaks import preferred_moves
from c3d.solver.utility import POINT, UNKNOWN, result_of, utility_value

SHOWN_MOVES = 5
# For trying to solve every move, since a proof of the position says little of its worse ones.
_NODES_PER_MS, _MOST_NODES = 200, 100_000
_LARGEST_VALUE = 0.95  # of an estimate, since at 1 its margin would be infinite


def _entry(line: list[int], value: float, exact: bool) -> dict[str, Any]:
    shown = round(value) if exact else round(value, 3)
    return {"move": line[0], "value": shown, "exact": exact, "line": line}


def searched_moves(game: Game, variations: list[Variation]) -> list[dict[str, Any]]:
    def result(x: Variation) -> float:
        if not game.counts_points:
            return x.value
        return value_margin(
            x.value if x.exact else min(max(x.value, -_LARGEST_VALUE), _LARGEST_VALUE)
        )

    return [_entry(x.line, result(x), x.exact) for x in variations]


def solver_moves(
    solver: AnySolver, state: GameState, found: Analysis, ms: float
) -> list[dict[str, Any]]:
    """The best moves, and the next best if they are quick to prove. Their lines share `ms`."""
    game, deadline = solver.game, time.perf_counter() + ms / 1000
    utilities = np.where(found.utilities == found.utility, found.utility, UNKNOWN)
    preferred = preferred_moves(game, state.view[None], utilities[None])[0]
    nodes = min(int(ms * _NODES_PER_MS), _MOST_NODES)
    if found.exact and (every := solver.solve(state.view, nodes)) is not None:
        utilities = np.where(utilities == UNKNOWN, every, utilities)
    order = np.lexsort((-utilities, ~preferred))
    entries = []
    for cell in order[utilities[order] != UNKNOWN][:SHOWN_MOVES].tolist():
        utility = int(utilities[cell])
        estimate = utility / POINT if game.counts_points else utility_value(utility)
        line = _line(solver, state, cell, found, deadline)
        entries.append(
            _entry(line, result_of(game, utility) if found.exact else estimate, found.exact)
        )
    return entries


def _line(
    solver: AnySolver, state: GameState, cell: int, found: Analysis, deadline: float
) -> list[int]:
    """The move and best play after it, for as long as that is proved or the search was deep."""
    line = [cell]
    while True:
        state = state.after(line[-1])
        depth = solver.game.cells if found.exact else found.depth - len(line)
        ms_left = 1000 * (deadline - time.perf_counter())
        if (
            state.done
            or state.is_decided
            or depth < 1
            or ms_left < 1
            or len(line) > solver.game.cells
        ):
            return line
        step = solver.analyze(state.view, ms_left / 2, most_depth=depth)
        if found.exact and not step.exact:
            return line
        preferred = preferred_moves(solver.game, state.view[None], step.utilities[None])
        line.append(int(preferred.argmax()))
