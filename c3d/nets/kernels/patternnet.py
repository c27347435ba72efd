"""The pattern network's forward and backward passes. Read `../patternnet.py` first.

`d_x` is the gradient of the loss with respect to `x`. As for the line network, each board goes
through the forward pass, the loss and the backward pass before the next begins.
"""

import math
from typing import NamedTuple

import numpy as np

from c3d.games.base import Game
from c3d.jit.compiler import closure_kernel, helper, inline, kernel
from c3d.nets.encoding import SUMMARY_SIZE, encoding_of
from c3d.nets.kernels.heads import (
    BUTTONS,
    POLICY,
    VALUE,
    VALUE_BIAS,
    LossWeights,
    Shard,
    clipped,
    head,
    head_backward,
    loss_backward,
)
from c3d.nets.kernels.rows import (
    add_broadcast,
    add_product,
    add_rows,
    add_sum,
    add_transposed_product,
    broadcast,
    clear,
    gather,
    linear_backward,
    residual,
    send,
    send_copies,
    through_relu,
)
from c3d.nets.kernels.simd import LANES, add, multiply, read, write, zeros
from c3d.nets.windows import Windows
from c3d.utils.arrays import Array

OWN, AGGREGATED = range(2)  # the parts of a cell's input
CELLS, SUMMARY = range(2)  # the inputs of the context: the sum of all cells, and the summary


class PatternWeights(NamedTuple):
    """Each matrix is `[inputs, width]`. The last of the contexts is the value's hidden layer."""

    patterns: Array  # [rows, width]
    cell_start: Array  # [2 * cells, width]
    filters: Array  # [layers + 1, offsets, width]
    cell_steps: Array  # [layers + 1, OWN and AGGREGATED, width, width]
    contexts: Array  # [layers + 2, 1, width, width] divided by `cells`, to turn a sum into a mean
    summaries: Array  # [layers + 2, SUMMARY_SIZE + 1, width] the last row is the bias
    heads: Array  # [4 + buttons, width]
    planes: Array  # [planes + cells * cell planes, width] empty for a game of plain stones


class Inputs(NamedTuple):
    """One position as the network sees it, and how to read it from the game's array."""

    cell_orders: Array  # [2, cells] for X and for O, the position's cell that is shown at each cell
    values: Array  # [1 + variables, 3] the fields of `Values`, for the cells and for each variable
    has_counts: bool  # these four are as in `Encoding`
    shows_side: bool
    parts: int
    buttons: int
    has_side: bool  # as in `Layout`
    board: Array  # [cells] the sign of each cell shown
    # The nonzero entries of the planes. Entry i adds `amounts[i] * weights.planes[rows[i]]` to the
    # starting vector of `cells[i]`.
    rows: Array
    cells: Array
    amounts: Array
    used: Array  # [1] the number of those entries


def new_inputs(game: Game) -> Inputs:
    encoding, cells = encoding_of(game), np.arange(game.cells, dtype=np.uint32)
    most = game.cells * (5 + 2 * len(encoding.variables) + encoding.parts) + 2 * encoding.parts
    return Inputs(
        np.array([cells, game.observation.mirror or cells], np.uint32),
        np.array([encoding.kinds, *encoding.variables], np.float64),
        encoding.has_counts,
        encoding.shows_side,
        encoding.parts,
        encoding.buttons,
        game.layout.has_side,
        board=np.zeros(game.cells, np.int8),
        rows=np.zeros(most, np.uint32),
        cells=np.zeros(most, np.uint32),
        amounts=np.zeros(most, np.float32),
        used=np.zeros(1, np.int64),
    )


@inline
def _side_index(seen: Inputs, position: Array) -> int:
    """0 for X, and 1 for O."""
    return int(seen.has_side and position[len(seen.board)] < 0)


@helper
def _add_entry(seen: Inputs, row: int, cell: int, amount: float) -> None:
    entry = seen.used[0]
    seen.rows[entry], seen.cells[entry], seen.amounts[entry] = row, cell, amount
    seen.used[0] += amount != 0


@helper
def _add_board_plane(seen: Inputs, plane: int, amount: float) -> None:
    for cell in range(len(seen.board) if amount else 0):
        _add_entry(seen, plane, cell, amount)


@inline
def _plane_of(values: Array, value: int) -> int:
    return int(min(max(value - values[0], 0), values[1] - 1))


@helper
def _list_planes(seen: Inputs, position: Array, weight_rows: int) -> None:
    """`Features.planes`, as a list of the entries that are not 0."""
    count, order, kinds = (
        len(seen.board),
        seen.cell_orders[_side_index(seen, position)],
        seen.values[0],
    )
    first_part = int(kinds[1]) + seen.has_counts
    cell_planes, chosen = first_part + seen.parts, count + seen.has_side + len(seen.values) - 1
    for cell in range(count):
        value, own = position[order[cell]], weight_rows - (count - cell) * cell_planes
        for first_row in (0, own):  # the vectors that all cells share, and then this cell's own
            _add_entry(seen, first_row + _plane_of(kinds, value), cell, 1.0)
            if seen.has_counts:
                _add_entry(seen, first_row + first_part - 1, cell, value * kinds[2])
            for part in range(seen.parts):
                if position[chosen + order[cell]] >> part & 1:
                    _add_entry(seen, first_row + first_part + part, cell, 1.0)
    if seen.shows_side:
        _add_board_plane(seen, cell_planes, float(_side_index(seen, position)))
    plane = cell_planes + seen.shows_side
    for variable in range(1, len(seen.values)):
        values, value = seen.values[variable], position[count + variable]
        _add_board_plane(seen, plane + _plane_of(values, value), 1.0)
        _add_board_plane(seen, plane + int(values[1]), value * values[2])
        plane += int(values[1]) + 1
    for part in range(seen.parts):
        for button in range(seen.buttons):
            _add_board_plane(seen, plane, float(position[chosen + count + button] >> part & 1))
            plane += 1


class PatternNetwork(NamedTuple):
    """A network's weights, with the working memory of a forward pass over one board.

    For inference the layer axis has length 1, and each layer overwrites the one before.
    """

    windows: Windows
    weights: PatternWeights
    seen: Inputs
    cell_numbers: Array  # 0, 1, 2 and so on
    start_rows: Array  # [cells] the row of `cell_start` that each cell reads
    pattern_rows: Array  # [entries] the row of `patterns` that each entry of a window reads
    inputs: Array  # [layers, OWN and AGGREGATED, cells, width]
    sums: Array  # [layers, cells, width] before the relu
    wholes: Array  # [layers, CELLS and SUMMARY, 1, width]
    context: Array  # [1, width] the current context, and finally the value head's hidden layer


class PatternGradients(NamedTuple):
    """The gradients of one board's activations at the current layer, each `[cells, width]`."""

    cells: Array
    sums: Array
    inputs: Array
    context: Array
    logits: Array  # [actions]


@helper
def _look_up(network: PatternNetwork, board: Array, empties: int) -> None:
    """Compute each cell's starting vector from its own embedding, its patterns and the planes."""
    windows, weights, cells = network.windows, network.weights, network.inputs[0, OWN]
    for window in range(len(windows.tables)):
        start, end, pattern = windows.starts[window], windows.starts[window + 1], 0
        for entry in range(start, end):
            pattern = 3 * pattern + board[windows.cells[entry]] + 1
        row = windows.tables[window] + pattern * int(end - start)
        for entry in range(start, end):
            network.pattern_rows[entry] = row + entry - start
    for cell in range(len(board)):
        network.start_rows[cell] = empties % 2 * len(board) + cell
    gather(weights.cell_start, network.start_rows, len(board), cells)
    send(weights.patterns, network.pattern_rows, len(windows.cells), cells, windows.cells)
    seen = network.seen
    send_copies(weights.planes, seen.rows, seen.amounts, seen.used[0], cells, seen.cells)
    through_relu(cells, cells, len(board), cells)


@helper
def _aggregate(windows: Windows, filters: Array, cells: Array, aggregated: Array) -> None:
    """The depthwise convolution: sum each cell's neighbours, each times its offset's filter."""
    for j in range(0, cells.shape[1], LANES):
        for cell in range(len(cells)):
            total = zeros(cells)
            for link in range(windows.link_starts[cell], windows.link_starts[cell + 1]):
                weight = read(filters, windows.offsets[link], j)
                total = add(total, multiply(weight, read(cells, windows.senders[link], j)))
            write(aggregated, cell, j, total)


@helper
def _context(weights: PatternWeights, step: int, whole: Array, out: Array) -> None:
    clear(out, 1)
    add_product(whole[CELLS], 1, weights.contexts[step, 0], out)
    add_product(whole[SUMMARY], 1, weights.summaries[step], out)


@helper
def _pass_messages(network: PatternNetwork, board: Array) -> None:
    """Fill in the activations, up to the hidden layers of both heads."""
    weights, count, lead, empties = network.weights, len(board), 0, 0
    for stone in board:
        lead, empties = lead + stone, empties + (stone == 0)
    _look_up(network, board, empties)
    steps, last_slot = len(weights.cell_steps), len(network.inputs) - 1
    for step in range(steps):
        slot = min(step, last_slot)
        inputs, sums, whole = network.inputs[slot], network.sums[slot], network.wholes[slot]
        clear(whole[CELLS], 1)
        add_sum(inputs[OWN], count, whole[CELLS])
        for i, fact in enumerate((lead / math.sqrt(count), empties / count, float(empties % 2))):
            whole[SUMMARY, 0, i] = fact
        whole[SUMMARY, 0, SUMMARY_SIZE] = 1  # for the bias
        _context(weights, step, whole, network.context)
        _aggregate(network.windows, weights.filters[step], inputs[OWN], inputs[AGGREGATED])
        broadcast(network.context, count, 1.0, sums)
        for part in (OWN, AGGREGATED):
            add_product(inputs[part], count, weights.cell_steps[step, part], sums)
        if step + 1 < steps:
            residual(inputs[OWN], sums, count, network.inputs[min(step + 1, last_slot), OWN])
    _context(weights, steps, network.wholes[-1], network.context)


@inline
def _predict(network: PatternNetwork, position: Array, noise: Array, logits: Array) -> float:
    """Fill in one position's `logits`, for illegal actions too, and return its value."""
    heads, seen = network.weights.heads, network.seen
    order, seen.used[0] = seen.cell_orders[_side_index(seen, position)], 0
    for cell, shown in enumerate(order):
        seen.board[cell] = min(max(position[shown], -1), 1)
    if len(network.weights.planes):
        _list_planes(seen, position, len(network.weights.planes))
    _pass_messages(network, seen.board)
    for cell, action in enumerate(order):
        logits[action] = head(heads, POLICY, network.sums[-1], cell, clipped(noise[action]))
    for button in range(len(heads) - BUTTONS):
        logits[len(order) + button] = head(heads, BUTTONS + button, network.context, 0, 0.0)
    return math.tanh(head(heads, VALUE, network.context, 0, 0.0) + heads[VALUE_BIAS, 0])


@closure_kernel
def forward(
    network: PatternNetwork, boards: Array, noise: Array, logits: Array, values: Array
) -> None:
    for b in range(len(boards)):
        values[b] = _predict(network, boards[b], noise[b], logits[b])


@helper
def _aggregate_backward(
    windows: Windows,
    filters: Array,
    cells: Array,
    d_aggregated: Array,
    d_filters: Array,
    d_cells: Array,
) -> None:
    for j in range(0, cells.shape[1], LANES):
        for cell in range(len(cells)):
            d_total = read(d_aggregated, cell, j)
            for link in range(windows.link_starts[cell], windows.link_starts[cell + 1]):
                offset, sender = windows.offsets[link], windows.senders[link]
                by_weight = multiply(d_total, read(cells, sender, j))
                by_sender = multiply(d_total, read(filters, offset, j))
                write(d_filters, offset, j, add(read(d_filters, offset, j), by_weight))
                write(d_cells, sender, j, add(read(d_cells, sender, j), by_sender))


@helper
def _context_backward(
    whole: Array, back: PatternWeights, step: int, d: PatternGradients, d_weights: PatternWeights
) -> None:
    add_transposed_product(whole[SUMMARY], 1, d.context, d_weights.summaries[step])
    clear(d.inputs, 1)
    matrix, d_matrix = back.contexts[step, 0], d_weights.contexts[step, 0]
    linear_backward(whole[CELLS], 1, matrix, d.context, d_matrix, d.inputs)
    add_broadcast(d.inputs, len(d.cells), 1.0, d.cells)


@inline
def _layer_backward(
    network: PatternNetwork,
    back: PatternWeights,
    step: int,
    d: PatternGradients,
    d_weights: PatternWeights,
) -> None:
    inputs, filters, count = network.inputs[step], network.weights.filters[step], len(d.cells)
    matrices, d_matrices = back.cell_steps[step], d_weights.cell_steps[step]
    linear_backward(inputs[OWN], count, matrices[OWN], d.sums, d_matrices[OWN], d.cells)
    clear(d.inputs, count)
    linear_backward(
        inputs[AGGREGATED], count, matrices[AGGREGATED], d.sums, d_matrices[AGGREGATED], d.inputs
    )
    _aggregate_backward(
        network.windows, filters, inputs[OWN], d.inputs, d_weights.filters[step], d.cells
    )
    clear(d.context, 1)
    add_sum(d.sums, count, d.context)
    _context_backward(network.wholes[step], back, step, d, d_weights)


@kernel
def gradient(
    network: PatternNetwork,
    back: PatternWeights,
    shard: Shard,
    loss: LossWeights,
    d: PatternGradients,
    d_block: Array,
    d_weights: PatternWeights,
) -> None:
    """Set `d_weights`, which is a view of `d_block`, to the sum of the shard's gradients."""
    d_block.fill(0)
    heads, d_heads, entries = network.weights.heads, d_weights.heads, network.windows.cells
    layers, count = len(network.weights.cell_steps) - 1, len(network.cell_numbers)
    seen = network.seen
    for b in range(len(shard.boards)):
        shard.values[b] = _predict(network, shard.boards[b], shard.noise[b], shard.logits[b])
        d_value = loss_backward(shard, b, loss, d.logits)
        clear(d.cells, count)
        d_heads[VALUE_BIAS, 0] += d_value
        head_backward(heads, VALUE, network.context, 0, 0.0, d_value, d_heads, d.context)
        for button in range(len(heads) - BUTTONS):
            d_logit = d.logits[count + button]
            head_backward(
                heads, BUTTONS + button, network.context, 0, 0.0, d_logit, d_heads, d.inputs
            )
            add_rows(d.inputs, 1, d.context)
        _context_backward(network.wholes[layers], back, layers + 1, d, d_weights)
        for cell, action in enumerate(seen.cell_orders[_side_index(seen, shard.boards[b])]):
            hidden, draw = network.sums[layers], clipped(shard.noise[b, action])
            head_backward(heads, POLICY, hidden, cell, draw, d.logits[action], d_heads, d.sums)
        for step in range(layers, -1, -1):
            if step < layers:
                through_relu(network.sums[step], d.cells, count, d.sums)
            _layer_backward(network, back, step, d, d_weights)
        through_relu(network.inputs[0, OWN], d.cells, count, d.sums)
        send(d.sums, network.cell_numbers, count, d_weights.cell_start, network.start_rows)
        send(d.sums, entries, len(entries), d_weights.patterns, network.pattern_rows)
        send_copies(d.sums, seen.cells, seen.amounts, seen.used[0], d_weights.planes, seen.rows)
