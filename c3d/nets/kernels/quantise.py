"""The line network in 16-bit integers, for searches.

They take half the memory, and most processors multiply twice as many at once. A network of relus
can be scaled as a whole: with every starting vector and bias multiplied by a *unit*, so is every
activation. Activations grow with each round, and on some boards far more than on others. So the
unit is halved as often as each board needs, which is called block floating point.

On a few boards that is not precise enough: a sum overflows, the unit gets too coarse, or the
vectors that are pooled over the whole board are so large that the contexts magnify their rounding.
Those boards are evaluated again in floats.
"""

from typing import Any

import numpy as np

from c3d.jit.compiler import implements, inline, interface
from c3d.nets.kernels.heads import NOISE, POLICY
from c3d.nets.kernels.line_weights import CELLS, LINES, Weights
from c3d.nets.kernels.rows import aligned_zeros, halve, peak
from c3d.nets.kernels.simd import SHORT_LIMIT, WEIGHT_BITS
from c3d.utils.arrays import Array

# The largest activation that a round starts with. The rest of the range is room for its sums, of
# which a clipped network needs less.
_LAYER_PEAK, _LAYER_PEAK_IF_CLIPPED = SHORT_LIMIT // 6, SHORT_LIMIT // 4
_START_SHARE = 3 / 8  # of that, for the first round, which grows most
_HEAD_SCALE = 0.25  # of the policy's hidden layer, which can be far larger than its inputs
# A sum this large may have saturated on the way, before its negative terms were added.
_OVERFLOW = SHORT_LIMIT * 3 // 4
# The largest channel of the whole board's pooled vectors that leaves the value precise. A clipped
# network's contexts have a much higher gain, since clipping keeps them in range as it learns.
_MOST_POOLED, _MOST_POOLED_IF_CLIPPED = 900, 200
_LEAST_UNIT = 12  # below this, the rounding of a single activation shows in the value


class QuantisedWeights(Weights):
    """Those of the cells and lines are integers. The heads and the contexts stay floats."""


@inline
def _is_clipped(weights: Weights) -> bool:
    return weights.context_limit < np.inf


@inline
def _layer_peak(weights: Weights) -> int:
    return _LAYER_PEAK_IF_CLIPPED if _is_clipped(weights) else _LAYER_PEAK


def _shorts(values: Array) -> Array:
    shorts = aligned_zeros(*values.shape, dtype=np.int16)
    shorts[:] = np.rint(values)
    return shorts


def _paired(matrices: Array) -> Array:
    """`[..., inputs / 2, width]` words, each of which holds the weights of two inputs."""
    *layers, inputs, width = matrices.shape
    pairs = matrices.reshape(*layers, inputs // 2, 2, width).swapaxes(-1, -2)
    return _shorts(pairs * 2**WEIGHT_BITS).view(np.int32).reshape(*layers, inputs // 2, width)


def _with_smaller_head(weights: Weights) -> Weights:
    """The same function, with the policy's hidden layer scaled down and its output scaled up."""
    head = len(weights.line_steps)
    # Small weights need no more room, and would lose precision. A clip would have to be scaled too.
    if abs(weights.cell_steps[head]).max() < 1 or _is_clipped(weights):
        return weights
    copies = {}
    for name in ("cell_steps", "contexts", "summaries", "heads"):
        copies[name] = aligned_zeros(*getattr(weights, name).shape)
        copies[name][:] = getattr(weights, name)
    w = weights._replace(**copies)  # type: ignore[arg-type]
    for inputs in (w.cell_steps[head], w.contexts[head], w.summaries[head], w.heads[NOISE]):
        inputs *= _HEAD_SCALE
    w.heads[POLICY] /= _HEAD_SCALE
    return w


def quantised(weights: Weights) -> QuantisedWeights | None:
    """None if some weights are too large for 16 bits."""
    w = _with_smaller_head(weights)
    start_peak = _START_SHARE * _layer_peak(weights)
    unit = start_peak / max(abs(w.cell_start).max(), abs(w.line_start).max(), 1)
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
def make_room(
    weights: Weights, cells: Array, cell_rows: int, lines: Array, line_rows: int
) -> float:
    """Halve the activations until the next round has room for its sums.

    Return what they were multiplied by, or 0 if some may have overflowed already.
    """
    raise NotImplementedError


@implements(make_room, Weights)
@inline
def _floats_have_room(
    _: Weights, cells: Array, cell_rows: int, lines: Array, line_rows: int
) -> float:
    return 1.0


@implements(make_room, QuantisedWeights)
@inline
def _halve_to_fit(
    weights: Weights, cells: Array, cell_rows: int, lines: Array, line_rows: int
) -> float:
    largest, halvings = max(peak(cells, cell_rows), peak(lines, line_rows)), 0
    while largest >> halvings > _layer_peak(weights):
        halvings += 1
    if halvings:
        halve(cells, cell_rows, halvings)
        halve(lines, line_rows, halvings)
    return (largest < _OVERFLOW) / (1 << halvings)


@interface
def is_precise(weights: Weights, unit: float, whole: Array, sums: Array, rows: int) -> bool:
    """Whether to go on from a round's view of the `whole` board, and these `rows` of its sums."""
    raise NotImplementedError


@implements(is_precise, Weights)
@inline
def _floats_are_precise(_: Weights, unit: float, whole: Array, sums: Array, rows: int) -> bool:
    return True


@implements(is_precise, QuantisedWeights)
@inline
def _is_in_range(weights: Weights, unit: float, whole: Array, sums: Array, rows: int) -> bool:
    most = unit * (_MOST_POOLED_IF_CLIPPED if _is_clipped(weights) else _MOST_POOLED)
    too_large = 0
    for i in range(whole.shape[2]):
        too_large += max(whole[CELLS, 0, i], whole[LINES, 0, i]) >= most
    return not too_large and unit >= _LEAST_UNIT and peak(sums, rows) < _OVERFLOW
