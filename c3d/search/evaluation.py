"""What a quiet position is worth, and the scale of search scores."""

import numpy as np

from c3d.game.values import margin_value
from c3d.jit import inline
from c3d.search.position import FAR, Position, lead

POINT = 256  # one complete line
# A won first-line game, plus the cells then empty. So quick wins score higher, and a score
# does not depend on where the search began, which lets the table keep it as it is.
WIN = 1 << 24

# The worth of an open line by the stones it lacks. One that lacks two is a forcing move in
# hand, so it is worth more to the side that can play it first.
_TO_MOVE = np.array([POINT, 110, 56, 20, 6])
_WAITING = np.array([POINT, 90, 44, 18, 6])


@inline
def evaluate(pos: Position, side: int) -> int:
    """The expected final margin for `side`, which is to move. Threats are left to the search."""
    score = POINT * lead(pos, side)
    for lacking in range(1, FAR + 1):
        score += _TO_MOVE[lacking] * pos.totals[side, lacking]
        score -= _WAITING[lacking] * pos.totals[1 - side, lacking]
    return score


@inline
def gain(pos: Position, side: int, cell: int) -> int:
    """Roughly what playing the cell adds to the side's evaluation, to order moves by."""
    total = 0
    for lacking in range(1, FAR + 1):
        total += (_WAITING[lacking - 1] - _WAITING[lacking]) * pos.open[side, lacking, cell]
        total += _TO_MOVE[lacking] * pos.open[1 - side, lacking, cell]
    return total


@inline
def score_value(score: int) -> float:
    """A search score on the scale of values."""
    if abs(score) >= WIN:
        return 1.0 if score > 0 else -1.0
    return float(margin_value(score / POINT))
