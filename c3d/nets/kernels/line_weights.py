"""A `LineNet`'s weights as the kernels want them: square matrices, padded, in one block."""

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
# The context is added to every cell, and the cells' sum makes the next context. On a board with
# unusually many cells in play, that loop multiplies the vectors by 30 or so in each round. A few
# such boards then swamp a deep network's gradient. A `clipped` network cuts the loop at this.
CONTEXT_LIMIT = 8.0

KINDS = CLOSED + 1
OWN, MESSAGES, ABOVE, BENEATH = range(4)  # the parts of a cell's or a line's input
CELLS, LINES, SUMMARY, CONTEXT = range(4)  # the parts of the whole board's view, and its outcome


class Weights(NamedTuple):
    """Each matrix is `[inputs, width]`. A layer has one for each part of its input.

    MESSAGE_SCALE and `board_scales` are folded into the matrices, so kernels take plain sums.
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
    first_messages: Array  # line_start @ cell_steps[0, MESSAGES], and then a row for each overlap
    first_lines: Array  # line_start @ line_steps[0, OWN]
    first_unit: float  # what stands for 1 in the starts and the look-ups; see `quantise.py`
    context_limit: float  # infinite unless the network is clipped
    is_version_2: bool


def fill_look_ups(weights: Weights) -> Weights:
    np.matmul(weights.cell_start, weights.cell_steps[0, OWN], out=weights.first_cells)
    of_kinds = weights.first_messages[:KINDS]
    np.matmul(weights.line_start, weights.cell_steps[0, MESSAGES], out=of_kinds)
    np.matmul(weights.line_start, weights.line_steps[0, OWN], out=weights.first_lines)
    return weights


def is_maximum(spec: LineNetSpec, width: int) -> Array:
    """`[width]` which channels are pooled by their maximum; see `pooling.py`."""
    return np.asarray((np.arange(width) % 2 == 1) & (spec.version == 2))


def board_scales(spec: LineNetSpec, width: int) -> Array:
    """`[width]` what each channel is multiplied by, once it is pooled over the whole board."""
    return np.where(is_maximum(spec, width), BOARD_MAXIMUM_SCALE, BOARD_SCALE).astype(np.float32)


def cell_input_parts(game: Game, spec: LineNetSpec) -> int:
    """A cell hears itself and its lines, and under gravity its neighbours in the column."""
    return 2 + game.gravity + spec.beneath
