"""What a quiet position is worth, and the scale of search scores."""

import numpy as np

from c3d.game.values import margin_value
from c3d.solver.open_lines import FAR, Tally
from c3d.solver.position import Position
from c3d.support.jit import helper, inline

POINT = 256  # one complete line
# A won first-line game, plus the cells then empty. So quick wins score higher, and a score
# does not depend on where the search began, which lets the table keep it as it is.
WIN = 1 << 24

# The worth of an open line by the stones it lacks. One that lacks two is a forcing move in hand.
_WORTH = np.array([POINT, 90, 40, 18, 0])
_TEMPO = 52  # per cent


@inline
def gain(tally: Tally, side: int, cell: int) -> int:
    """What playing the cell adds to the worth of the side's lines, and takes from the other's."""
    total = 0
    for lacking in range(1, FAR + 1):
        total += (_WORTH[lacking - 1] - _WORTH[lacking]) * tally.open[side, lacking, cell]
        total += _WORTH[lacking] * tally.open[1 - side, lacking, cell]
    return total


@helper
def evaluate(pos: Position, tally: Tally, side: int) -> int:
    """The expected final margin for `side`, which is to move. Threats are left to the search."""
    score = best = 0
    for lacking in range(FAR + 1):
        score += _WORTH[lacking] * (tally.totals[side, lacking] - tally.totals[1 - side, lacking])
    for cell, stone in enumerate(pos.board):
        best = max(best, gain(tally, side, cell) * (stone == 0))
    # Having the move is worth part of the best one. Without this, lines of play that end on
    # different sides' turns could not be compared.
    return score + best * _TEMPO // 100


@inline
def score_value(score: int) -> float:
    """A search score on the scale of values."""
    if abs(score) >= WIN:
        return 1.0 if score > 0 else -1.0
    return float(margin_value(score / POINT))
