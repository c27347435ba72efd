"""Utility: what the solver maximises. It is an integer, for the player to move."""

from typing import Any

import numpy as np

from c3d.games.line_game import Game
from c3d.games.values import margin_value
from c3d.jit.compiler import inline

POINT = 256  # one complete line
# A won first-line game is worth this plus the cells then empty. So quicker wins are worth more,
# and a utility does not depend on where the search began, which lets a table keep it as it is.
WIN = 1 << 24
INFINITY = 1 << 28
UNKNOWN = -INFINITY  # for an illegal move, or one that is not proved


@inline
def utility_value(utility: int) -> float:
    """A utility on the scale of values."""
    if abs(utility) >= WIN:
        return 1.0 if utility > 0 else -1.0
    return float(margin_value(utility / POINT))


def result_of(game: Game, utilities: Any) -> Any:
    """Exact utilities as results: the final margin, or 1, 0 and -1 in any other game."""
    return utilities // POINT if game.counts_points else np.sign(utilities)
