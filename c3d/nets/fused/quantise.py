"""The line network in 16-bit integers, for searches.

They take half the memory, and most processors multiply twice as many at once. A network of relus
can be scaled as a whole: with every starting vector and bias multiplied by a *unit*, so is every
activation. Activations grow with each round, and on some boards far more than on others. So the
unit is halved as often as each board needs, which is called block floating point.
"""

from typing import Any

import numpy as np

from c3d.nets.fused.rows import aligned_zeros, halve, peak
from c3d.nets.fused.simd import SHORT_LIMIT, WEIGHT_BITS
from c3d.nets.fused.weights import Weights
from c3d.support.arrays import Array
from c3d.support.jit import implements, inline, interface

# The largest activation that a round starts with. The rest of the range is room for its sums.
_ROUND_PEAK = SHORT_LIMIT // 12
_START_PEAK = SHORT_LIMIT // 32  # the first round grows most


class QuantisedWeights(Weights):
    """Those of the cells and lines are integers. The heads and the contexts stay floats."""


def _shorts(values: Array) -> Array:
    shorts = aligned_zeros(*values.shape, dtype=np.int16)
    shorts[:] = np.rint(values)
    return shorts


def _paired(matrices: Array) -> Array:
    """`[..., inputs / 2, width]` words, each of which holds the weights of two inputs."""
    *layers, inputs, width = matrices.shape
    pairs = matrices.reshape(*layers, inputs // 2, 2, width).swapaxes(-1, -2)
    return _shorts(pairs * 2**WEIGHT_BITS).view(np.int32).reshape(*layers, inputs // 2, width)


def quantised(weights: Weights) -> QuantisedWeights | None:
    """None if some weights are too large for 16 bits."""
    w = weights
    unit = _START_PEAK / max(abs(w.cell_start).max(), abs(w.line_start).max(), 1)
    look_ups = {
        name: unit * getattr(w, name)
        for name in ("cell_start", "line_start", "first_cells", "first_messages", "first_lines")
    }
    scaled = *look_ups.values(), w.cell_steps * 2**WEIGHT_BITS, w.line_steps * 2**WEIGHT_BITS
    if not all(abs(x).max() <= SHORT_LIMIT for x in scaled):
        return None
    shorts: dict[str, Any] = {name: _shorts(values) for name, values in look_ups.items()}
    return QuantisedWeights(*w)._replace(
        **shorts,
        cell_steps=_paired(w.cell_steps),
        line_steps=_paired(w.line_steps),
        first_unit=float(unit),
    )


@interface
def make_room(weights: Weights, cells: Array, cell_rows: int, lines: Array, line_rows: int) -> int:
    """Halve the activations until the next round has room for its sums. Return how many times."""
    raise NotImplementedError


@implements(make_room, Weights)
@inline
def _floats_have_room(
    _: Weights, cells: Array, cell_rows: int, lines: Array, line_rows: int
) -> int:
    return 0


@implements(make_room, QuantisedWeights)
@inline
def _halve_to_fit(_: Weights, cells: Array, cell_rows: int, lines: Array, line_rows: int) -> int:
    largest, halvings = max(peak(cells, cell_rows), peak(lines, line_rows)), 0
    while largest >> halvings > _ROUND_PEAK:
        halvings += 1
    if halvings:
        halve(cells, cell_rows, halvings)
        halve(lines, line_rows, halvings)
    return halvings
