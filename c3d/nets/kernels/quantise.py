"""The line network in 16-bit integers, for searches.

Such integers take half the memory of floats, and most processors multiply twice as many at once.
Eight bits would be faster still, but give values that are off by 0.03 on average.

A network of relus can be scaled as a whole: if every starting vector and bias is multiplied by the
same number, so is every activation. That number is the *unit*, since it is what stands for 1.
Activations grow with each layer, and on some boards far more than on others. So between layers the
activations and the unit are halved together, as often as the board needs. This is known as block
floating point.

On a few boards that is not precise enough: a sum overflows, the unit gets too small, or the vectors
pooled over the whole board are so large that the contexts magnify their rounding errors. Those
boards are evaluated again in floats.
"""

from typing import Any

import numpy as np

from c3d.jit.compiler import implements, inline, interface
from c3d.nets.kernels.heads import NOISE, POLICY
from c3d.nets.kernels.line_weights import CELLS, LINES, Weights
from c3d.nets.kernels.rows import aligned_copy, halve, peak
from c3d.nets.kernels.simd import SHORT_LIMIT, WEIGHT_BITS
from c3d.utils.arrays import Array

# The largest activation that a layer may start with. The rest of the 16-bit range is headroom for
# the layer's sums, of which a clipped network needs less.
_LAYER_PEAK, _LAYER_PEAK_IF_CLIPPED = SHORT_LIMIT // 6, SHORT_LIMIT // 4
# The first layer grows the most, so it starts with only this share of the peak.
_START_SHARE = 3 / 8
_HEAD_SCALE = 0.25  # shrinks the policy's hidden layer, which can be far larger than its inputs
# A sum this large may have saturated on the way, before its negative terms were added.
_OVERFLOW = SHORT_LIMIT * 3 // 4
# The value stays precise while each channel of the vectors pooled over the board is below this many
# units. A clipped network's limit is lower, because the clip lets it learn much larger context
# weights, which magnify rounding errors more.
_MOST_POOLED, _MOST_POOLED_IF_CLIPPED = 900, 90
_LEAST_UNIT = 12  # below this, the rounding of a single activation shows in the value


class QuantisedWeights(Weights):
    """Weights whose cell and line steps are integers. The heads and the contexts stay floats."""


@inline
def _is_clipped(weights: Weights) -> bool:
    return weights.context_limit < np.inf


@inline
def _layer_peak(weights: Weights) -> int:
    return _LAYER_PEAK_IF_CLIPPED if _is_clipped(weights) else _LAYER_PEAK


def _shorts(values: Array) -> Array:
    return aligned_copy(np.rint(values), np.int16)


def _paired(matrices: Array) -> Array:
    """Quantise matrices to int32 `[..., inputs / 2, width]`, as `simd.add_term` takes them.

    Each entry holds the 16-bit weights of two consecutive inputs.
    """
    *layers, inputs, width = matrices.shape
    pairs = matrices.reshape(*layers, inputs // 2, 2, width).swapaxes(-1, -2)
    return _shorts(pairs * 2**WEIGHT_BITS).view(np.int32).reshape(*layers, inputs // 2, width)


def _with_smaller_head(weights: Weights) -> Weights:
    """The same function, with the policy's hidden layer scaled down and its output scaled up."""
    head = len(weights.line_steps)
    # Small weights are unlikely to overflow, and would lose precision if they were scaled down. A
    # clipped network is left alone, since its context limit would have to be scaled too.
    if abs(weights.cell_steps[head]).max() < 1 or _is_clipped(weights):
        return weights
    changed = "cell_steps", "contexts", "summaries", "heads"
    copies: dict[str, Any] = {name: aligned_copy(getattr(weights, name)) for name in changed}
    w = weights._replace(**copies)
    for inputs in (w.cell_steps[head], w.contexts[head], w.summaries[head], w.heads[NOISE]):
        inputs *= _HEAD_SCALE
    w.heads[POLICY] /= _HEAD_SCALE
    return w


def quantised(weights: Weights) -> QuantisedWeights | None:
    """The weights in 16-bit integers, or None if some of them are too large for that."""
    w = _with_smaller_head(weights)
    start_peak = _START_SHARE * _layer_peak(weights)
    unit = start_peak / max(abs(w.cell_start).max(), abs(w.line_start).max(), 1)
    look_ups = {
        name: unit * getattr(w, name)
        for name in ("cell_start", "line_start", "first_cells", "first_lines")
    }
    # These stay floats. A cell takes one row for all of its empty lines, which would multiply a
    # rounding error by their number, and every cell would get that same error.
    first_messages = aligned_copy(unit * w.first_messages)
    steps = (x * 2**WEIGHT_BITS for x in (w.cell_steps, w.line_steps, w.idle_steps))
    if not all((abs(x) <= SHORT_LIMIT).all() for x in (*look_ups.values(), first_messages, *steps)):
        return None
    shorts: dict[str, Any] = {name: _shorts(values) for name, values in look_ups.items()}
    return QuantisedWeights(*w)._replace(
        **shorts,
        first_messages=first_messages,
        cell_steps=_paired(w.cell_steps),
        line_steps=_paired(w.line_steps),
        idle_steps=_paired(w.idle_steps),
        first_unit=float(unit),
    )


@interface
def make_room(
    weights: Weights, cells: Array, cell_rows: int, lines: Array, line_rows: int
) -> float:
    """Halve the activations until the next layer's sums have room not to overflow.

    Return the factor that they were multiplied by, or 0 if some may have overflowed already.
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
    """Whether the forward pass is still precise enough to go on.

    It checks the `unit`, the layer's pooled vectors in `whole`, and the first `rows` of its `sums`.
    """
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
