"""Alpha-beta's static evaluation: an estimate of a quiet position's utility.

Each open line scores for its player, and scores more the fewer stones it lacks. The counts of open
lines are updated with each move, so evaluating is cheap. The provers need no evaluation and skip
these counts, which makes their moves several times cheaper.
"""

from typing import NamedTuple

import numpy as np

from c3d.games.lines import LineRules, line_table
from c3d.jit.compiler import helper, inline
from c3d.solvers.position import Position, move
from c3d.solvers.utility import POINT
from c3d.utils.arrays import Array

FAR = 4  # lines that lack this many stones or more are counted together


class OpenLines(NamedTuple):
    stones: Array  # [player, lines] stones in each line
    through: Array  # [player, lacking, cells] open lines through each cell, by the stones they lack
    totals: Array  # [player, lacking] open lines on the whole board; those lacking 0 are complete


def new_open_lines(rules: LineRules) -> OpenLines:
    return OpenLines(
        stones=np.zeros((2, len(line_table(rules).lines)), np.int16),
        through=np.zeros((2, FAR + 1, rules.cells), np.int16),
        totals=np.zeros((2, FAR + 1), np.int32),
    )


@inline
def _count(open_lines: OpenLines, player: int, cells: Array, stones: int, change: int) -> None:
    """Add the open line with these `cells` to the counts, or remove it, as `change` is 1 or -1."""
    lacking = min(len(cells) - stones, FAR)
    open_lines.totals[player, lacking] += change
    through = open_lines.through[player, lacking]
    for cell in cells:
        through[cell] += change


@helper
def recount(position: Position, open_lines: OpenLines) -> None:
    open_lines.through.fill(0)
    open_lines.totals.fill(0)
    for line in range(len(position.table.lines)):
        cells = position.table.lines[line]
        own = other = 0
        for cell in cells:
            own += position.board[cell] == 1
            other += position.board[cell] == -1
        open_lines.stones[0, line], open_lines.stones[1, line] = own, other
        if other == 0:
            _count(open_lines, 0, cells, own, 1)
        if own == 0:
            _count(open_lines, 1, cells, other, 1)


@inline
def move_and_count(
    position: Position, open_lines: OpenLines, player: int, cell: int, change: int
) -> None:
    """`position.move`, keeping the open lines up to date."""
    move(position, player, cell, change)
    for k in range(position.table.degree[cell]):
        line = position.table.through[cell, k]
        cells = position.table.lines[line]
        own = open_lines.stones[player, line] + min(change, 0)  # without this stone
        other = open_lines.stones[1 - player, line]
        open_lines.stones[player, line] += change
        if other == 0:
            _count(open_lines, player, cells, own, -change)
            _count(open_lines, player, cells, own + 1, change)
        if own == 0:
            _count(open_lines, 1 - player, cells, other, -change)


# The score of an open line, indexed by the stones that it lacks. A line that lacks two lets its
# player make a threat at any time.
_SCORE = np.array([POINT, 90, 40, 18, 0])
# The tempo bonus: the side to move gets this percentage of its best move's gain. Without it,
# variations that end on different players' turns could not be compared.
_TEMPO_PER_CENT = 52


@inline
def move_gain(open_lines: OpenLines, player: int, cell: int) -> int:
    """How much playing the cell raises the player's line scores, and lowers the opponent's."""
    gain = 0
    for lacking in range(1, FAR + 1):
        gain += (_SCORE[lacking - 1] - _SCORE[lacking]) * open_lines.through[player, lacking, cell]
        gain += _SCORE[lacking] * open_lines.through[1 - player, lacking, cell]
    return gain


@helper
def static_evaluation(board: Array, open_lines: OpenLines, player: int) -> int:
    """The expected final margin for `player`, who is to move. Threats are left to the search."""
    utility = best_gain = 0
    for lacking in range(FAR + 1):
        surplus = open_lines.totals[player, lacking] - open_lines.totals[1 - player, lacking]
        utility += _SCORE[lacking] * surplus
    for cell in range(len(board)):
        best_gain = max(best_gain, move_gain(open_lines, player, cell) * (board[cell] == 0))
    return utility + best_gain * _TEMPO_PER_CENT // 100
