"""The leading moves of an analysis, each with its value and its line.

A value is a result, as the position's is: 1, 0 or -1, or in a points game the margin in lines.
"""

import time
from typing import Any

import numpy as np

from c3d.analysis.proving import Proofs
from c3d.games.line_game import Game
from c3d.games.state import GameState
from c3d.games.values import value_margin, value_result
from c3d.mcts.choosing import Variation
from c3d.solvers.running import Analysis
from c3d.solvers.tie_breaks import preferred_moves
from c3d.solvers.utility import POINT, UNKNOWN, result_of, utility_value

Entry = dict[str, Any]
SHOWN_MOVES = 5
# For trying to solve every move, since a proof of the position says little of its worse ones.
_NODES_PER_MS, _MOST_NODES = 20, 100_000


def _entry(line: list[int], value: float, exact: bool) -> Entry:
    shown = round(value) if exact else round(value, 3)
    return {"move": line[0], "value": shown, "exact": exact, "line": line}


def searched_moves(game: Game, variations: list[Variation]) -> list[Entry]:
    """As the tree search has them."""

    def result(x: Variation) -> float:
        is_margin = x.exact and game.counts_points
        return value_margin(x.value) if is_margin else value_result(game, x.value)

    return [_entry(x.line, result(x), x.exact) for x in variations]


def solved_moves(proofs: Proofs, state: GameState, found: Analysis, deadline: float) -> list[Entry]:
    """Of a position that alpha-beta has proved: the best, and the next best if they are quick."""
    best = proofs.best_in(state.view, found)
    utilities = np.where(found.utilities == found.utility, found.utility, UNKNOWN)

    def entry(cell: int) -> Entry:
        result = int(result_of(proofs.game, utilities[cell]))
        return _entry(proofs.line(state, cell, result, deadline, is_shallow=True), result, True)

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
    """Of a position that a deeper search has proved: a best move, and the tree search's others."""
    is_lost = proofs.is_lost(result)
    known = [x["move"] for x in searched if x["exact"] and x["value"] == result and not is_lost]
    if not (best := known or proofs.best_moves(state, result, deadline)):
        return []
    line = proofs.line(state, best[0], result, deadline, is_shallow=False)
    others = [
        x | {"value": min(x["value"], result), "exact": x["exact"] or is_lost}
        for x in searched
        if x["move"] != best[0]
    ]
    return [_entry(line, result, True), *others[: SHOWN_MOVES - 1]]


def estimated_moves(
    proofs: Proofs, state: GameState, found: Analysis, deadline: float
) -> list[Entry]:
    """The best of an alpha-beta search that proved nothing, with lines as deep as it went."""
    game, entries = proofs.game, []
    estimate = found.utility / POINT if game.counts_points else utility_value(found.utility)
    for cell in proofs.best_in(state.view, found)[:SHOWN_MOVES]:
        line, now = [cell], state.after(cell)
        while len(line) < found.depth and not now.done:
            if (ms_left := 1000 * (deadline - time.perf_counter())) < 1:
                break
            step = proofs.solver.analyze(now.view, ms_left / 2, most_depth=found.depth - len(line))
            line.append(int(preferred_moves(game, now.view[None], step.utilities[None]).argmax()))
            now = now.after(line[-1])
        entries.append(_entry(line, estimate, False))
    return entries
