"""The static evaluation: the utility of a quiet position, from its open lines."""

import numpy as np

from c3d.jit.compiler import helper, inline
from c3d.solvers.open_lines import FAR, OpenLines
from c3d.solvers.utility import POINT
from c3d.utils.arrays import Array

# The worth of an open line by the stones it lacks. One that lacks two is a forcing move in hand.
_WORTH = np.array([POINT, 90, 40, 18, 0])
# The tempo bonus: having the move is worth this much of the best move's gain. Without it, lines
# of play that end on different players' turns could not be compared.
_TEMPO_PER_CENT = 52


@inline
def move_gain(open_lines: OpenLines, player: int, cell: int) -> int:
    """What playing the cell adds to the worth of the player's lines, and takes from the other's."""
    gain = 0
    for lacking in range(1, FAR + 1):
        gain += (_WORTH[lacking - 1] - _WORTH[lacking]) * open_lines.through[player, lacking, cell]
        gain += _WORTH[lacking] * open_lines.through[1 - player, lacking, cell]
    return gain


@helper
def static_evaluation(board: Array, open_lines: OpenLines, player: int) -> int:
    """The expected final margin for `player`, who is to move. Threats are left to the search."""
    utility = best_gain = 0
    for lacking in range(FAR + 1):
        surplus = open_lines.totals[player, lacking] - open_lines.totals[1 - player, lacking]
        utility += _WORTH[lacking] * surplus
    for cell in range(len(board)):
        best_gain = max(best_gain, move_gain(open_lines, player, cell) * (board[cell] == 0))
    return utility + best_gain * _TEMPO_PER_CENT // 100
