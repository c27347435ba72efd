"""95% confidence intervals. The tests check by simulation that each has about that coverage."""

import math
import statistics
from collections.abc import Sequence

import numpy as np

from c3d.utils.arrays import Array

Z_95 = 1.96  # standard errors in half of a 95% interval
# Student's t for a 95% interval, by degrees of freedom. For more than 8, the approximation in
# `student_half_width` is accurate to 0.02.
_T_95 = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776, 5: 2.571, 6: 2.447, 7: 2.365, 8: 2.306}


def variance_of_mean(scores: Array) -> float:
    """The estimated variance of the mean of independent scores, each from 0 to 1.

    A few scores can be equal by chance, and winning every game would give a variance of zero. So
    one extra 0 and one extra 1 are included, as Agresti and Coull (1998) do for a proportion.
    """
    return float(np.var([*scores, 0, 1])) / len(scores)


def student_half_width(figures: Sequence[float]) -> float | None:
    """Half the width of Student's 95% interval for the mean, or None for a single figure."""
    if not (freedom := len(figures) - 1):
        return None
    t = _T_95.get(freedom, Z_95 + 2.6 / freedom)
    return t * statistics.stdev(figures) / math.sqrt(len(figures))


def capped(share: float, half_width: float) -> float:
    """Limit a half-width to the distance from the share to 0 or to 1, whichever is farther."""
    return min(half_width, max(share, 1 - share))


def format_share(share: float, half_width: float, digits: int) -> str:
    """A score or another share, with its interval cut off at 0 and 1."""
    low, high = max(share - half_width, 0), min(share + half_width, 1)
    return f"{share:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


def half_width_with_repeats(scores: Array, counts: Array) -> float:
    """For the mean score of games of which some are the same, move for move.

    `scores` has each different game's score, and `counts` how often it was played. A repeat tells
    nothing new, so the variance is divided by the effective sample size (Kish, 1965), which is 1
    if all the games are the same. One extra 0 and one extra 1 are added, as in `variance_of_mean`.
    """
    shares = counts / counts.sum()
    size = 1 / (shares @ shares)
    mean, mean_square = ((size * (shares @ x) + 1) / (size + 2) for x in (scores, scores**2))
    return capped(float(shares @ scores), Z_95 * math.sqrt((mean_square - mean**2) / size))
