"""Utility: the integer that the solvers maximise, from the view of the player to move.

This file defines its scale, converts it to values and results, and breaks ties between moves.
"""

from typing import Any

import numpy as np

from c3d.games.base import Game, margin_value
from c3d.games.lines import LineTable, incidence, legal_cells, line_counts, line_table
from c3d.jit.compiler import inline, kernel
from c3d.utils.arrays import Array

POINT = 256  # one complete line
# The utility of a won first-line game is this plus the number of cells that are empty at the end.
# So quicker wins score higher. Unlike a count of plies from the root, this does not depend on where
# the search began, so the transposition table can store it unchanged.
WIN = 1 << 24
INFINITY = 1 << 28
UNKNOWN = -INFINITY  # for an illegal move, or one that is not proved


@inline
def utility_value(utility: int) -> float:
    """Convert a utility to the network's scale of values, from -1 to 1."""
    if abs(utility) >= WIN:
        return 1.0 if utility > 0 else -1.0
    return float(margin_value(utility / POINT))


def result_of(game: Game, utilities: Any) -> Any:
    """Exact utilities as results: the final margin, or 1, 0 and -1 in any other game."""
    return utilities // POINT if game.counts_points else np.sign(utilities)


# Among moves of equal utility, choose as a person expects: complete a line, or else block one.
#
# Facing two threats, every move loses as soon as any other. But one that blocks neither looks like
# a bug, and gives up the chance that the opponent has not seen both.

_BLOCKS, _COMPLETES = 1, 2


def preferred_moves(game: Game, boards: Array, utilities: Array) -> Array:
    """`[B, cells]` a mask of the moves with the highest utility, after breaking ties as above.

    The utilities themselves already prefer the quickest win and the slowest loss.
    """
    urgency = np.zeros(utilities.shape, np.int8)
    if rules := game.line_rules:
        _find_urgency(line_table(rules), boards, urgency)
    ranks = utilities * (_COMPLETES + 1) + urgency
    return np.asarray((ranks == ranks.max(axis=1, keepdims=True)) & (utilities != UNKNOWN))


def resistance(game: Game, board: Array) -> Array:
    """`[cells]` how many of the opponent's most nearly complete open lines each move blocks.

    It chooses among the moves of a side that has lost anyway.
    """
    if not (rules := game.line_rules):
        return np.zeros(game.actions, int)
    own, other = line_counts(rules, board)
    can_be_blocked = (own == 0) & (incidence(rules) @ legal_cells(rules, board) > 0)
    fullest = can_be_blocked & (other == other[can_be_blocked].max(initial=0))
    return np.asarray(fullest @ incidence(rules), int)


@kernel
def _find_urgency(table: LineTable, boards: Array, urgency: Array) -> None:
    connect = table.lines.shape[1]
    for b in range(len(boards)):
        for line in range(len(table.lines)):
            balance = gap = 0
            for k in range(connect):
                cell = table.lines[line, k]
                balance += boards[b, cell]
                gap += cell * (boards[b, cell] == 0)
            if abs(balance) == connect - 1:
                urgency[b, gap] = max(urgency[b, gap], _COMPLETES if balance > 0 else _BLOCKS)
