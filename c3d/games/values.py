"""The one scale of values: from -1 to 1, for the side to move, and 0 for a draw."""

from typing import Any

import numpy as np

from c3d.games.line_game import Game
from c3d.jit.compiler import inline
from c3d.utils.arrays import Array

_LARGEST_ESTIMATE = 0.95  # since at 1 a margin would be infinite


@inline
def margin_value(margin: Any) -> Any:
    """A points game won by 1, 2 or 3 is worth 1/2, 2/3 or 3/4: winning counts most, but not all."""
    return margin / (abs(margin) + 1)


def value_margin(value: float) -> float:
    """The inverse of `margin_value`."""
    return value / (1 - abs(value))


def value_result(game: Game, value: float) -> float:
    """An estimate as a result: the value itself, or in a points game a margin."""
    if not game.counts_points:
        return value
    return value_margin(min(max(value, -_LARGEST_ESTIMATE), _LARGEST_ESTIMATE))


def final_values(game: Game, margins: Array) -> Array:
    """The values of finished games, from their point margins."""
    return np.asarray(margin_value(margins) if game.counts_points else np.sign(margins), np.float32)
