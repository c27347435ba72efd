"""The line network's backward pass, which follows `line_forward.py` in reverse.

`d_x` is the gradient of the loss with respect to `x`. A function here that has the same name as one
in `line_forward.py` is its backward pass.

Each board goes through the forward pass, the loss and the backward pass before the next begins, so
that its activations are still in the cache.
"""

from typing import NamedTuple

import numpy as np

from c3d.jit.compiler import helper, inline, kernel
from c3d.nets.encoding import MOVER, OTHER
from c3d.nets.kernels.heads import (
    POLICY,
    VALUE,
    VALUE_BIAS,
    LossWeights,
    Shard,
    clipped,
    head_backward,
    loss_backward,
)
from c3d.nets.kernels.line_forward import CompiledNetwork, apply_heads, pass_messages, slot_of
from c3d.nets.kernels.line_graph import Sizes
from c3d.nets.kernels.line_weights import (
    ABOVE,
    BENEATH,
    CELLS,
    CONTEXT,
    KINDS,
    LINES,
    MESSAGES,
    OWN,
    SUMMARY,
    Weights,
)
from c3d.nets.kernels.rows import (
    add_sum,
    add_transposed_product,
    aligned_zeros,
    clear,
    linear_backward,
    pool_backward,
    send,
    send_copies,
    through_relu,
)
from c3d.utils.arrays import Array


class Transposed(NamedTuple):
    """The transposes of the matrices of the same names in `Weights`."""

    cell_steps: Array
    line_steps: Array
    idle_steps: Array
    contexts: Array


class Gradients(NamedTuple):
    """The gradients of one board's activations at the current layer, each `[rows, width]`."""

    cells: Array
    lines: Array
    sums: Array
    inputs: Array
    idle_sums: Array
    context: Array
    logits: Array  # [cells]


def new_transposed(weights: Weights) -> Transposed:
    return Transposed(*(aligned_zeros(*getattr(weights, x).shape) for x in Transposed._fields))


def transpose(weights: Weights, back: Transposed) -> None:
    for name, copy in zip(back._fields, back, strict=True):
        copy[:] = getattr(weights, name).swapaxes(2, 3)


def new_gradients(network: CompiledNetwork) -> Gradients:
    cells, width = len(network.table.degree), network.weights.heads.shape[1]
    rows = max(cells, len(network.table.lines))
    return Gradients._make([*aligned_zeros(6, rows, width), aligned_zeros(cells)])


def undo_look_ups(weights: Weights, d_weights: Weights) -> None:
    """The backward pass of `fill_look_ups`: pass each table's gradient on to its two factors."""
    w, d = weights, d_weights
    for start, d_start, matrix, d_matrix, d_product in (
        (w.cell_start, d.cell_start, w.cell_steps[0, OWN], d.cell_steps[0, OWN], d.first_cells),
        (
            w.line_start,
            d.line_start,
            w.cell_steps[0, MESSAGES],
            d.cell_steps[0, MESSAGES],
            d.first_messages[:KINDS],
        ),
        (w.line_start, d.line_start, w.line_steps[0, OWN], d.line_steps[0, OWN], d.first_lines),
    ):
        d_start += d_product @ matrix.T
        d_matrix += start.T @ d_product


@helper
def _context(
    network: CompiledNetwork,
    back: Transposed,
    sizes: Sizes,
    step: int,
    d: Gradients,
    d_weights: Weights,
) -> None:
    """Pass `d.context` back through the pooling over the board, to every cell and line."""
    graph, kept, with_maxima = network.graph, network.activations, network.weights.is_version_2
    slot = slot_of(kept, step)  # the value head reads the same pooled vectors as the last step
    whole, matrices, d_matrices = kept.wholes[slot], back.contexts[step], d_weights.contexts[step]
    add_transposed_product(whole[SUMMARY], 1, d.context, d_weights.summaries[step])
    for part, vectors, count, d_vectors in (  # the casts give both entries one type
        (np.int64(CELLS), kept.cells[slot, OWN], sizes.cells, d.cells),
        (np.int64(LINES), kept.lines[slot, OWN], sizes.lines, d.lines),
    ):
        clear(d.inputs, 1)
        linear_backward(whole[part], 1, matrices[part], d.context, d_matrices[part], d.inputs)
        pool_backward(
            with_maxima, vectors, graph.rows, count, whole[part], graph.zeros, d.inputs, d_vectors
        )


@inline
def _update(
    weights: Weights, sums: Array, after: Array, count: int, d: Array, d_sums: Array
) -> None:
    """Turn `d` from the gradient after the update into the one before it, and fill in `d_sums`."""
    if weights.is_version_2:
        through_relu(after, d, count, d)
    through_relu(after if weights.is_version_2 else sums, d, count, d_sums)


@inline
def _idle_layer(
    network: CompiledNetwork,
    back: Transposed,
    sizes: Sizes,
    step: int,
    d: Gradients,
    d_weights: Weights,
) -> None:
    graph, kept, with_maxima = network.graph, network.activations, network.weights.is_version_2
    inputs, pooled, links = kept.cells[step], kept.idle_sums[step], sizes.idle_links
    matrices, d_matrices = back.idle_steps[step - 1], d_weights.idle_steps[step - 1]
    clear(d.inputs, sizes.idle)
    to_cells = kept.from_idle[step], graph.idle_lines, links, inputs[MESSAGES], graph.idle_cells
    pool_backward(with_maxima, *to_cells, d.sums, d.inputs)
    clear(d.idle_sums, sizes.idle)
    for owner in (np.int64(MOVER), np.int64(OTHER)):
        first = 0 if owner == MOVER else sizes.movers_idle
        count = sizes.movers_idle if owner == MOVER else sizes.idle - first
        d_messages, d_pooled = d.inputs[first:], d.idle_sums[first:]
        linear_backward(
            pooled[first:], count, matrices[owner], d_messages, d_matrices[owner], d_pooled
        )
    from_cells = inputs[OWN], graph.idle_cells, links, pooled, graph.idle_lines
    pool_backward(with_maxima, *from_cells, d.idle_sums, d.cells)


@inline
def _cell_layer(
    network: CompiledNetwork,
    back: Transposed,
    sizes: Sizes,
    step: int,
    d: Gradients,
    d_weights: Weights,
) -> None:
    """Pass `d.sums` back through a cell step, to its weights and to its inputs.

    The messages from lines come last, since `pool_backward` overwrites `d.sums`.
    """
    graph, inputs, count = network.graph, network.activations.cells[step], sizes.cells
    matrices, d_matrices = back.cell_steps[step], d_weights.cell_steps[step]
    if len(matrices) > ABOVE:
        clear(d.inputs, count)
        linear_backward(inputs[ABOVE], count, matrices[ABOVE], d.sums, d_matrices[ABOVE], d.inputs)
        send(d.inputs, graph.lowers, sizes.stacked, d.cells, graph.uppers)
    if len(matrices) > BENEATH:
        clear(d.inputs, count)
        linear_backward(
            inputs[BENEATH], count, matrices[BENEATH], d.sums, d_matrices[BENEATH], d.inputs
        )
        send(d.inputs, graph.uppers, sizes.stacked, d.cells, graph.lowers)
    clear(d.context, 1)
    add_sum(d.sums, count, d.context)
    whole = network.activations.wholes[step]
    for i in range(d.context.shape[1]):
        d.context[0, i] *= abs(whole[CONTEXT, 0, i]) < network.weights.context_limit
    _context(network, back, sizes, step, d, d_weights)
    if step == 0:
        send(d.sums, graph.rows, count, d_weights.first_cells, graph.cell_kinds)
        d_messages, links = d_weights.first_messages, sizes.first_links
        send_copies(
            d.sums, graph.link_cells, graph.link_copies, links, d_messages, graph.link_kinds
        )
        return
    linear_backward(inputs[OWN], count, matrices[OWN], d.sums, d_matrices[OWN], d.cells)
    lines, messages = network.activations.lines[step, OWN], network.activations.from_lines[step]
    clear(d.inputs, sizes.lines)
    pooled = messages, graph.link_lines, sizes.links, inputs[MESSAGES], graph.link_cells
    pool_backward(network.weights.is_version_2, *pooled, d.sums, d.inputs)
    linear_backward(lines, sizes.lines, matrices[MESSAGES], d.inputs, d_matrices[MESSAGES], d.lines)
    if step <= len(back.idle_steps):
        _idle_layer(network, back, sizes, step, d, d_weights)


@inline
def _line_layer(
    network: CompiledNetwork,
    back: Transposed,
    sizes: Sizes,
    step: int,
    d: Gradients,
    d_weights: Weights,
) -> None:
    graph, inputs, count = network.graph, network.activations.lines[step], sizes.lines
    matrices, d_matrices = back.line_steps[step], d_weights.line_steps[step]
    add_sum(d.sums, count, d_weights.line_biases[step])
    if step == 0:
        send(d.sums, graph.rows, count, d_weights.first_lines, graph.line_kinds)
    else:
        linear_backward(inputs[OWN], count, matrices[OWN], d.sums, d_matrices[OWN], d.lines)
    clear(d.inputs, count)
    linear_backward(
        inputs[MESSAGES], count, matrices[MESSAGES], d.sums, d_matrices[MESSAGES], d.inputs
    )
    cells = network.activations.cells[step + 1, OWN]
    pooled = cells, graph.link_cells, sizes.links, inputs[MESSAGES], graph.link_lines
    pool_backward(network.weights.is_version_2, *pooled, d.inputs, d.cells)


@kernel
def gradient(
    network: CompiledNetwork,
    back: Transposed,
    shard: Shard,
    loss: LossWeights,
    d: Gradients,
    d_block: Array,
    d_weights: Weights,
) -> None:
    """Set `d_weights`, which is a view of `d_block`, to the sum of the shard's gradients."""
    d_block.fill(0)
    heads, graph, kept = network.weights.heads, network.graph, network.activations
    layers = len(network.weights.line_steps)
    for b in range(len(shard.boards)):
        board, noise = shard.boards[b], shard.noise[b]
        sizes = pass_messages(network, board)
        shard.values[b] = apply_heads(network, sizes, noise, shard.logits[b])
        d_value = loss_backward(shard, b, loss, d.logits)
        clear(d.cells, sizes.cells)
        clear(d.lines, sizes.lines)

        d_weights.heads[VALUE_BIAS, 0] += d_value
        head_backward(heads, VALUE, kept.value_hidden, 0, 0.0, d_value, d_weights.heads, d.context)
        _context(network, back, sizes, layers + 1, d, d_weights)
        clear(d.sums, sizes.cells)
        for row in range(sizes.cells):
            cell = graph.row_cells[row]
            if shard.legal[b, cell]:
                hidden, draw = kept.cell_sums[layers], clipped(noise[cell])
                head_backward(
                    heads, POLICY, hidden, row, draw, d.logits[cell], d_weights.heads, d.sums
                )

        for step in range(layers, -1, -1):
            if step < layers:
                cells, lines = kept.cells[step + 1, OWN], kept.lines[step + 1, OWN]
                _update(network.weights, kept.line_sums[step], lines, sizes.lines, d.lines, d.sums)
                _line_layer(network, back, sizes, step, d, d_weights)
                _update(network.weights, kept.cell_sums[step], cells, sizes.cells, d.cells, d.sums)
            _cell_layer(network, back, sizes, step, d, d_weights)
        send(d.cells, graph.rows, sizes.cells, d_weights.cell_start, graph.cell_kinds)
        send(d.lines, graph.rows, sizes.lines, d_weights.line_start, graph.line_kinds)
