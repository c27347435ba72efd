"""Solving a position on a small budget, for the quick proofs of `prover.py`.

Under gravity most games are decided by zugzwang, which a search for a VCF cannot see. The bitboard
search does see it, and with its pairing strategies a few thousand nodes often reach 25 empty cells.
It finds who wins, but not how soon.
"""

import math
from typing import NamedTuple

import numpy as np

from c3d.games.lines import LineRules
from c3d.jit import linking
from c3d.jit.compiler import closure_kernel, inline
from c3d.solvers.gravity.bitboards import Grid, Stones, new_grid, stones_of
from c3d.solvers.gravity.search import reaches_without_guide
from c3d.solvers.memory import NODES_LEFT, exhausted
from c3d.solvers.shared_table import NO, OPEN, YES
from c3d.solvers.utility import UNKNOWN, WIN
from c3d.utils.arrays import Array

# The most empty cells of a position that is tried. It rises with each doubling of the budget. With
# more empty cells, hardly one position in ten is solved.
_FREE_EMPTIES, _EMPTIES_PER_DOUBLING = 14, 1.5
_SLICE_NODES = 2000  # under a millisecond


class _Workspace(NamedTuple):
    grids: Array  # [1]
    table: Array


@inline
def _reaches(grid: Grid, table: Array, budget: Array, stones: Stones, target: int) -> int:
    """Search in slices, so that a halt is noticed. The table keeps what each slice has found."""
    answer = OPEN
    while answer == OPEN and not exhausted(budget):
        before, nodes = grid.nodes, min(budget[NODES_LEFT], _SLICE_NODES)
        answer = reaches_without_guide(grid, table, stones, target, nodes)
        budget[NODES_LEFT] -= grid.nodes - before
    return answer


@closure_kernel
def _solve(workspace: _Workspace, board: Array, player: int, budget: Array, utility: Array) -> None:
    """Write the utility for `player`, to move, or UNKNOWN. That player has no immediate win.

    A win is given the utility of the slowest one.
    """
    grid, table = workspace.grids[0], workspace.table
    utility[0], empties = UNKNOWN, 0
    for stone in board:
        empties += stone == 0
    if empties > _FREE_EMPTIES + _EMPTIES_PER_DOUBLING * math.log2(max(budget[NODES_LEFT], 1)):
        return
    stones = stones_of(grid, board, 1 - 2 * player)
    wins = _reaches(grid, table, budget, stones, 1)
    if wins == YES:
        utility[0] = WIN
    elif wins == NO:
        draws = _reaches(grid, table, budget, stones, 0)
        if draws != OPEN:
            utility[0] = 0 if draws == YES else -WIN


def bind_endgame_solver(rules: LineRules, table: Array) -> linking.Bound:
    """The solver as a closure, which is called with `(board, player, budget, utility)`.

    Through a closure it is compiled only for the games that use it, while all first-line games
    still share one compiled tree search.
    """
    numbers = np.zeros(1, np.int64)
    workspace = _Workspace(np.array([new_grid(rules)]), table)
    return linking.bind(_solve, workspace, np.zeros(1, np.int8), 0, numbers, numbers)
