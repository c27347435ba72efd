"""A `LineNet`'s weights as the kernels want them: square matrices, padded, in one block."""

import functools
import math
from typing import NamedTuple

import numpy as np

from c3d.nets.encoding import CLOSED, MOST_DEPTH, SUMMARY_SIZE
from c3d.nets.fused.rows import TILE, aligned_zeros
from c3d.nets.fused.simd import LANES
from c3d.support.arrays import Array

# These keep sums over neighbours, and over the board, near the size of one vector.
MESSAGE_SCALE = 0.25
BOARD_SCALE = 1 / 32

DEPTHS, KINDS = MOST_DEPTH + 1, CLOSED + 1
OWN, MESSAGES, ABOVE = range(3)  # the parts of a cell's or a line's input
CELLS, LINES, SUMMARY = range(3)  # the parts of the view of the whole board
NOISE, POLICY, VALUE, VALUE_BIAS = range(4)  # the rows of `heads`


class Weights(NamedTuple):
    """Each matrix is `[inputs, width]`. A layer has one for each part of its input."""

    cell_start: Array  # [DEPTHS, width]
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


class Layout:
    """Where each weight of a `LineNet` of one size goes in the block."""

    def __init__(self, width: int, rounds: int, gravity: bool) -> None:
        assert SUMMARY_SIZE + 1 == TILE
        self._width, self._rounds, self._parts = width, rounds, 3 if gravity else 2
        padded = math.ceil(width / LANES) * LANES
        self._shapes = [
            (DEPTHS, padded),
            (KINDS, padded),
            (rounds + 1, self._parts, padded, padded),
            (rounds, 2, padded, padded),
            (rounds, 1, padded),
            (rounds + 2, 2, padded, padded),
            (rounds + 2, SUMMARY_SIZE + 1, padded),
            (4, padded),
            (DEPTHS, padded),
            (KINDS, padded),
            (KINDS, padded),
        ]
        self._ends = np.cumsum([math.prod(shape) for shape in self._shapes]).tolist()
        self.size = self._ends[-1]
        self.places = self._find_places(self.view(np.arange(self.size)))
        self.order = np.concatenate([places.ravel() for places in self.places.values()])
        self._sources = np.full(self.size, len(self.order))  # padding comes from past the end
        self._sources[self.order] = np.arange(len(self.order))

    def view(self, block: Array) -> Weights:
        spans = zip([0, *self._ends], self._ends, self._shapes, strict=False)
        return Weights(*[block[start:end].reshape(shape) for start, end, shape in spans])

    def pack(self, flat: Array) -> Weights:
        """From the module's weights, end to end in the order of `places`. Look-ups stay 0."""
        block = aligned_zeros(self.size)
        np.append(flat, np.float32(0)).take(self._sources, out=block, mode="clip")
        return self.view(block)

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


layout = functools.lru_cache(8)(Layout)
