"""The forward pass, in floats or in integers, as its weights are."""

import math
from typing import NamedTuple

import numpy as np

from c3d.games.lines import LineRules, LineTable, line_table
from c3d.jit import linking
from c3d.jit.compiler import helper, inline, kernel
from c3d.nets.encoding import DEPTHS, OUT_OF_PLAY, SUMMARY_SIZE
from c3d.nets.kernels.heads import POLICY, VALUE, VALUE_BIAS, clipped, head
from c3d.nets.kernels.line_graph import BoardGraph, Sizes, build_graph, new_graph
from c3d.nets.kernels.line_weights import (
    ABOVE,
    BENEATH,
    CELLS,
    CONTEXT,
    LINES,
    MESSAGES,
    OWN,
    SUMMARY,
    Weights,
)
from c3d.nets.kernels.quantise import is_precise, make_room
from c3d.nets.kernels.rows import (
    add_broadcast,
    add_product,
    add_rows,
    aligned_zeros,
    broadcast,
    clear,
    gather,
    pool,
    pool_all,
    rectified_residual,
    residual,
    send,
    send_copies,
)
from c3d.nets.spec import LineNetSpec
from c3d.utils.arrays import Array


class Activations(NamedTuple):
    """All that a pass works out for one board.

    The backward pass reads every round's. Without one, each round writes over the last, and so
    they all stay in the processor's first cache.
    """

    cells: Array  # [round, parts, rows, width] the inputs of each layer, by part
    lines: Array  # [round, OWN and MESSAGES, rows, width]
    cell_sums: Array  # [round, rows, width] its outputs, before the relu
    line_sums: Array  # [round, rows, width]
    from_lines: Array  # [round, rows, width] each line's message to its cells
    # The rest are floats in any case.
    unit: Array  # [1] what stands for 1 in the latest round; 0 if integers were not precise
    wholes: Array  # [round, CELLS to CONTEXT, 1, width] the view of the whole board
    value_hidden: Array  # [1, width] the value head's hidden layer


class CompiledNetwork(NamedTuple):
    """A network as kernels take it. One thread at a time, since it includes working memory."""

    table: LineTable
    weights: Weights
    graph: BoardGraph
    activations: Activations


class QuantisedNetwork(NamedTuple):
    integers: CompiledNetwork
    floats: linking.Closure  # the kernel `forward`, with the same network in floats


def new_compiled_network(
    rules: LineRules, spec: LineNetSpec, weights: Weights, keeps_layers: bool = False
) -> CompiledNetwork:
    table = line_table(rules)
    steps, parts, _, width = weights.cell_steps.shape
    cells, lines, dtype = len(table.degree), len(table.lines), weights.cell_start.dtype
    layers = steps if keeps_layers else 1
    activations = Activations(
        cells=aligned_zeros(layers, parts, cells, width, dtype=dtype),
        lines=aligned_zeros(layers, 2, lines, width, dtype=dtype),
        cell_sums=aligned_zeros(layers, cells, width, dtype=dtype),
        line_sums=aligned_zeros(layers, lines, width, dtype=dtype),
        from_lines=aligned_zeros(layers, lines, width, dtype=dtype),
        unit=np.ones(1, np.float32),
        wholes=aligned_zeros(layers, 4, 1, width),
        value_hidden=aligned_zeros(1, width),
    )
    return CompiledNetwork(table, weights, new_graph(rules, spec), activations)


@helper
def _context(weights: Weights, step: int, whole: Array, out: Array) -> None:
    clear(out, 1)
    add_product(whole[CELLS], 1, weights.contexts[step, CELLS], out)
    add_product(whole[LINES], 1, weights.contexts[step, LINES], out)
    add_product(whole[SUMMARY], 1, weights.summaries[step], out)


@inline
def slot_of(kept: Activations, step: int) -> int:
    """Where this round's activations are."""
    return min(step, len(kept.cells) - 1)


@inline
def _view_whole_board(
    weights: Weights, kept: Activations, sizes: Sizes, step: int, board_cells: int
) -> None:
    slot = slot_of(kept, step)
    whole = kept.wholes[slot]
    pool_all(weights.is_version_2, kept.cells[slot, OWN], sizes.cells, whole[CELLS])
    pool_all(weights.is_version_2, kept.lines[slot, OWN], sizes.lines, whole[LINES])
    summary, empties, unit = whole[SUMMARY, 0], sizes.empties, kept.unit[0]
    for i, fact in enumerate((sizes.lead / 2, empties / board_cells, float(empties % 2))):
        summary[i] = unit * fact
    summary[SUMMARY_SIZE] = unit  # for the bias


@inline
def _cell_layer(
    weights: Weights, graph: BoardGraph, kept: Activations, sizes: Sizes, step: int
) -> None:
    slot = slot_of(kept, step)
    inputs, matrices, sums = kept.cells[slot], weights.cell_steps[step], kept.cell_sums[slot]
    context, limit = kept.wholes[slot, CONTEXT], kept.unit[0] * weights.context_limit
    _context(weights, step, kept.wholes[slot], context)
    for i in range(context.shape[1]):
        context[0, i] = min(max(context[0, i], -limit), limit)
    if step == 0:
        gather(weights.first_cells, graph.cell_kinds, sizes.cells, sums)
        add_broadcast(context, sizes.cells, 1.0, sums)
        messages, links = weights.first_messages, sizes.first_links
        send_copies(messages, graph.link_kinds, graph.link_copies, links, sums, graph.link_cells)
    else:
        broadcast(context, sizes.cells, 1.0, sums)
        add_product(inputs[OWN], sizes.cells, matrices[OWN], sums)
        # The product comes first, since there are seldom more lines in play than cells.
        messages, aggregated = kept.from_lines[slot], inputs[MESSAGES]
        clear(messages, sizes.lines)
        add_product(kept.lines[slot, OWN], sizes.lines, matrices[MESSAGES], messages)
        if weights.is_version_2:
            clear(aggregated, sizes.cells)
            to_cells = graph.link_lines, sizes.links, aggregated, graph.link_cells
            pool(weights.is_version_2, messages, *to_cells)
            add_rows(aggregated, sizes.cells, sums)
        else:  # with no maxima to take, they can go straight into the sums
            send(messages, graph.link_lines, sizes.links, sums, graph.link_cells)
    if len(matrices) > ABOVE:
        clear(inputs[ABOVE], sizes.cells)
        send(inputs[OWN], graph.uppers, sizes.stacked, inputs[ABOVE], graph.lowers)
        add_product(inputs[ABOVE], sizes.cells, matrices[ABOVE], sums)
    if len(matrices) > BENEATH:
        clear(inputs[BENEATH], sizes.cells)
        send(inputs[OWN], graph.lowers, sizes.stacked, inputs[BENEATH], graph.uppers)
        add_product(inputs[BENEATH], sizes.cells, matrices[BENEATH], sums)


@inline
def _line_layer(
    weights: Weights, graph: BoardGraph, kept: Activations, sizes: Sizes, step: int
) -> None:
    slot = slot_of(kept, step)
    inputs, matrices, sums = kept.lines[slot], weights.line_steps[step], kept.line_sums[slot]
    if step == 0:
        gather(weights.first_lines, graph.line_kinds, sizes.lines, sums)
        add_broadcast(weights.line_biases[step], sizes.lines, kept.unit[0], sums)
    else:
        broadcast(weights.line_biases[step], sizes.lines, kept.unit[0], sums)
        add_product(inputs[OWN], sizes.lines, matrices[OWN], sums)
    cells, aggregated = kept.cells[slot_of(kept, step + 1), OWN], inputs[MESSAGES]
    clear(aggregated, sizes.lines)
    pool(weights.is_version_2, cells, graph.link_cells, sizes.links, aggregated, graph.link_lines)
    add_product(aggregated, sizes.lines, matrices[MESSAGES], sums)


@inline
def _update(weights: Weights, before: Array, sums: Array, count: int, out: Array) -> None:
    if weights.is_version_2:
        rectified_residual(before, sums, count, out)
    else:
        residual(before, sums, count, out)


@helper
def pass_messages(network: CompiledNetwork, board: Array) -> Sizes:
    """Fill in the activations, up to the hidden layers of both heads."""
    table, weights, graph, kept = network
    sizes, layers = build_graph(table, board, graph), len(weights.line_steps)
    cells, lines = kept.cells, kept.lines
    kept.unit[0] = weights.first_unit
    gather(weights.cell_start, graph.cell_kinds, sizes.cells, cells[0, OWN])
    gather(weights.line_start, graph.line_kinds, sizes.lines, lines[0, OWN])
    for step in range(layers + 1):
        _view_whole_board(weights, kept, sizes, step, len(board))
        _cell_layer(weights, graph, kept, sizes, step)
        now, then = slot_of(kept, step), slot_of(kept, step + 1)
        # An overflow in any sums but the last shows in the vectors that they are added to.
        unchecked = sizes.cells if step == layers else 0
        if not is_precise(weights, kept.unit[0], kept.wholes[now], kept.cell_sums[now], unchecked):
            kept.unit[0] = 0
            return sizes
        if step < layers:
            _update(weights, cells[now, OWN], kept.cell_sums[now], sizes.cells, cells[then, OWN])
            _line_layer(weights, graph, kept, sizes, step)
            _update(weights, lines[now, OWN], kept.line_sums[now], sizes.lines, lines[then, OWN])
            rows = cells[then, OWN], sizes.cells, lines[then, OWN], sizes.lines
            kept.unit[0] *= make_room(weights, *rows)
    _context(weights, layers + 1, kept.wholes[-1], kept.value_hidden)
    return sizes


@inline
def apply_heads(network: CompiledNetwork, sizes: Sizes, noise: Array, logits: Array) -> float:
    """After `pass_messages`, fill in the board's `logits`, and return its value."""
    heads, graph, kept = network.weights.heads, network.graph, network.activations
    hidden, unit = kept.cell_sums[-1], kept.unit[0]
    for cell in range(len(logits)):
        logits[cell] = OUT_OF_PLAY
    for row in range(sizes.cells):
        cell = graph.row_cells[row]
        if graph.cell_kinds[row] % DEPTHS == 0:  # a cell above an empty one needs no logit
            logits[cell] = head(heads, POLICY, hidden, row, unit * clipped(noise[cell])) / unit
    return math.tanh(head(heads, VALUE, kept.value_hidden, 0, 0.0) / unit + heads[VALUE_BIAS, 0])


@kernel
def forward(
    network: CompiledNetwork, boards: Array, noise: Array, logits: Array, values: Array
) -> None:
    for b in range(len(boards)):
        sizes = pass_messages(network, boards[b])
        values[b] = apply_heads(network, sizes, noise[b], logits[b])


@kernel
def forward_quantised(
    network: QuantisedNetwork, boards: Array, noise: Array, logits: Array, values: Array
) -> None:
    for b in range(len(boards)):
        sizes = pass_messages(network.integers, boards[b])
        if network.integers.activations.unit[0]:
            values[b] = apply_heads(network.integers, sizes, noise[b], logits[b])
        else:
            one = boards[b : b + 1], noise[b : b + 1], logits[b : b + 1], values[b : b + 1]
            linking.call_closure(network.floats, one)
