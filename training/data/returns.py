"""Value targets by TD(λ) (Sutton, 1988), so that what happened later corrects the teacher."""

import numpy as np

from c3d.support.arrays import Array


def lambda_returns(values: Array, traces: Array, discounts: Array, results: Array) -> Array:
    """A target is `trace` times the next position's target, and the rest the position's own value.

    That blend is then multiplied by the position's discount.
    `results` is `[games]`, and the others are `[plies, games]`. All values are for X.
    A position with a value of NaN gets the next target whole, and one that is followed by a target
    of NaN, as at the end of a game that was cut short, keeps its own value.
    """
    traces = np.where(np.isnan(values), 1, traces)
    own_parts = (1 - traces) * np.nan_to_num(values)
    targets, following = np.empty_like(values), results
    for ply in reversed(range(len(values))):
        blended = own_parts[ply] + traces[ply] * following
        blended = np.where(np.isnan(following), values[ply], blended)
        targets[ply] = following = discounts[ply] * blended
    return targets
