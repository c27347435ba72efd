"""A `LineNet`'s weights as the kernels take them, and the constants shared with its module."""

from typing import NamedTuple

import numpy as np

from c3d.games.base import Game
from c3d.nets.encoding import CLOSED
from c3d.nets.spec import LineNetSpec
from c3d.utils.arrays import Array

# These keep sums over neighbours, and over the board, near the size of one vector.
MESSAGE_SCALE = 0.25
BOARD_SCALE = 1 / 32
BOARD_MAXIMUM_SCALE = 0.5
# The context is added to every cell, and the next layer's context is computed from the sum of the
# cells. On a board with unusually many cells in play, this feedback multiplies the vectors by about
# 30 in each layer, and a few such boards then dominate a deep network's gradient. To prevent that,
# a `clipped` network clamps each channel of the context to plus or minus this.
CONTEXT_LIMIT = 8.0

KINDS = CLOSED + 1
OWN, MESSAGES, ABOVE, BENEATH = range(4)  # the parts of a cell's or a line's input
CELLS, LINES, SUMMARY, CONTEXT = range(4)  # the three inputs of the context, and the context itself


class Weights(NamedTuple):
    """Each matrix is `[inputs, width]`. A layer has one for each part of its input.

    MESSAGE_SCALE and `board_scales` are folded into the matrices, so kernels take plain sums.
    """

    cell_start: Array  # [kinds of cell, width]
    line_start: Array  # [KINDS, width]
    cell_steps: Array  # [layers + 1, parts, width, width]
    line_steps: Array  # [layers, parts, width, width]
    idle_steps: Array  # [layers that have them, MOVER and OTHER, width, width]
    line_biases: Array  # [layers, 1, width]
    # The last of the contexts is the value head's hidden layer.
    contexts: Array  # [layers + 2, CELLS and LINES, width, width]
    summaries: Array  # [layers + 2, SUMMARY_SIZE + 1, width] the last row is the bias
    heads: Array  # [4, width]
    # The first layer's inputs depend only on each cell's or line's kind. So their products with its
    # matrices are precomputed for every kind, and the kernels look them up.
    first_cells: Array  # cell_start @ cell_steps[0, OWN]
    first_messages: Array  # line_start @ cell_steps[0, MESSAGES], and then a row for each overlap
    first_lines: Array  # line_start @ line_steps[0, OWN]
    first_unit: float  # the scale of the starting vectors and the look-ups; see `quantise.py`
    context_limit: float  # infinite unless the network is clipped
    is_version_2: bool


def fill_look_ups(weights: Weights) -> Weights:
    np.matmul(weights.cell_start, weights.cell_steps[0, OWN], out=weights.first_cells)
    of_kinds = weights.first_messages[:KINDS]
    np.matmul(weights.line_start, weights.cell_steps[0, MESSAGES], out=of_kinds)
    np.matmul(weights.line_start, weights.line_steps[0, OWN], out=weights.first_lines)
    return weights


def is_maximum(spec: LineNetSpec, width: int) -> Array:
    """`[width]` which channels are pooled by their maximum and not their sum; see `rows.pool`."""
    return np.asarray((np.arange(width) % 2 == 1) & (spec.version == 2))


def board_scales(spec: LineNetSpec, width: int) -> Array:
    """`[width]` what each channel is multiplied by, once it is pooled over the whole board."""
    return np.where(is_maximum(spec, width), BOARD_MAXIMUM_SCALE, BOARD_SCALE).astype(np.float32)


def cell_input_parts(game: Game, spec: LineNetSpec) -> int:
    """The number of vectors in the input of a cell step.

    They are the cell's own and the pooled messages of its lines. Under gravity there is also the
    vector of the cell above and, with `spec.beneath`, that of the cell beneath.
    """
    return 2 + game.gravity + spec.beneath
