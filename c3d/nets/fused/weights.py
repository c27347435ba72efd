"""A `LineNet`'s weights as the kernels want them: square matrices, padded, in one block."""

import functools
import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from c3d.game.rules import Game
from c3d.nets.encoding import CLOSED, DEPTHS, SUMMARY_SIZE
from c3d.nets.fused.rows import TILE, aligned_zeros
from c3d.nets.fused.simd import LANES
from c3d.nets.spec import LineNetSpec
from c3d.support.arrays import Array

# These keep sums over neighbours, and over the board, near the size of one vector.
MESSAGE_SCALE = 0.25
BOARD_SCALE = 1 / 32

KINDS = CLOSED + 1
OWN, MESSAGES, ABOVE, BENEATH = range(4)  # the parts of a cell's or a line's input
CELLS, LINES, SUMMARY = range(3)  # the parts of the view of the whole board
NOISE, POLICY, VALUE, VALUE_BIAS = range(4)  # the rows of `heads`


class Weights(NamedTuple):
    """Each matrix is `[inputs, width]`. A layer has one for each part of its input.

    MESSAGE_SCALE and BOARD_SCALE are folded into the matrices, so kernels take plain sums.
    """

    cell_start: Array  # [kinds of cell, width]
    line_start: Array  # [KINDS, width]
    cell_steps: Array  # [rounds + 1, parts, width, width]
    line_steps: Array  # [rounds, parts, width, width]
    line_biases: Array  # [rounds, 1, width]
    # The last of the contexts is the value head's hidden layer.
    contexts: Array  # [rounds + 2, CELLS and LINES, width, width]
    summaries: Array  # [rounds + 2, SUMMARY_SIZE + 1, width] the last row is the bias
    heads: Array  # [4, width]
    # In the first round there are only a few different vectors, so their products are looked up.
    first_cells: Array  # cell_start @ cell_steps[0, OWN]
    first_messages: Array  # line_start @ cell_steps[0, MESSAGES]
    first_lines: Array  # line_start @ line_steps[0, OWN]
    first_unit: float  # what stands for 1 in the starts and the look-ups; see `quantise.py`


def fill_look_ups(weights: Weights) -> Weights:
    np.matmul(weights.cell_start, weights.cell_steps[0, OWN], out=weights.first_cells)
    np.matmul(weights.line_start, weights.cell_steps[0, MESSAGES], out=weights.first_messages)
    np.matmul(weights.line_start, weights.line_steps[0, OWN], out=weights.first_lines)
    return weights


class Layout:
    """Where each weight of a `LineNet` of one size goes in the block."""

    def __init__(self, width: int, rounds: int, parts: int, parity: bool, sparse: bool) -> None:
        assert SUMMARY_SIZE + 1 == TILE
        self._width, self._rounds, self._parts = width, rounds, parts
        self.parity, self.sparse = parity, sparse
        cell_kinds = 2 * DEPTHS if parity else DEPTHS
        padded = math.ceil(width / LANES) * LANES
        self._shapes = [
            (cell_kinds, padded),
            (KINDS, padded),
            (rounds + 1, self._parts, padded, padded),
            (rounds, 2, padded, padded),
            (rounds, 1, padded),
            (rounds + 2, 2, padded, padded),
            (rounds + 2, SUMMARY_SIZE + 1, padded),
            (4, padded),
            (cell_kinds, padded),
            (KINDS, padded),
            (KINDS, padded),
        ]
        self._ends = np.cumsum([math.prod(shape) for shape in self._shapes]).tolist()
        self.size = self._ends[-1]
        self.places = self._find_places(self.view(np.arange(self.size)))
        self.scales = np.ones(self.size, np.float32)  # what `pack` multiplies each weight by
        scales = self.view(self.scales)
        scales.cell_steps[:, MESSAGES] = scales.line_steps[:, MESSAGES] = MESSAGE_SCALE
        scales.contexts[:] = BOARD_SCALE

    def view(self, block: Array) -> Weights:
        spans = zip([0, *self._ends], self._ends, self._shapes, strict=False)
        return Weights._make(
            [*(block[start:end].reshape(shape) for start, end, shape in spans), 1.0]
        )

    def pack(self, named: Mapping[str, Array]) -> Weights:
        """From the module's weights. Padding stays 0."""
        block = aligned_zeros(self.size)
        for name, places in self.places.items():
            block[places] = named[name]
        block *= self.scales
        return fill_look_ups(self.view(block))

    def _find_places(self, at: Weights) -> dict[str, Array]:
        """For each of the module's weights, by name and in its shape, the places in the block."""
        width = self._width

        def linear(squares: Array) -> Array:
            """As torch holds a layer: `[outputs, inputs]`."""
            return squares[:, :width, :width].reshape(-1, width).T

        places = {
            "cell_start": at.cell_start[:, :width],
            "line_start": at.line_start[:, :width],
            "noise": at.heads[NOISE, :width],
            "policy.weight": at.heads[None, POLICY, :width],
            "value.weight": at.heads[None, VALUE, :width],
            "value.bias": at.heads[VALUE_BIAS, :1],
        }
        for step in range(self._rounds + 1):
            places[f"cell_steps.{step}.weight"] = linear(at.cell_steps[step])
        for step in range(self._rounds):
            places[f"line_steps.{step}.weight"] = linear(at.line_steps[step])
            places[f"line_steps.{step}.bias"] = at.line_biases[step, 0, :width]
        for step in range(self._rounds + 2):
            name = f"contexts.{step}" if step <= self._rounds else "value_hidden"
            summary = at.summaries[step, :SUMMARY_SIZE, :width].T
            places[f"{name}.weight"] = np.hstack([linear(at.contexts[step]), summary])
            places[f"{name}.bias"] = at.summaries[step, SUMMARY_SIZE, :width]
        return places


_cached_layout = functools.lru_cache(8)(Layout)


def cell_input_parts(game: Game, spec: LineNetSpec) -> int:
    """A cell hears itself and its lines, and under gravity its neighbours in the column."""
    return 2 + game.gravity + spec.beneath


def layout(game: Game, spec: LineNetSpec) -> Layout:
    spec.check_suits(game)
    parts = cell_input_parts(game, spec)
    return _cached_layout(spec.width, spec.depth, parts, spec.parity, spec.sparse)
