"""The line network's forward pass, which computes the same function as `LineNet.heads`.

For each board it builds the graph of the cells and lines in play (`line_graph.py`), passes messages
along it layer by layer, and applies the two heads. The same source is compiled for floats and for
16-bit integers (`quantise.py`), according to the type of the weights.
"""

import math
from typing import NamedTuple

import numpy as np

from c3d.games.lines import LineRules, LineTable, line_table
from c3d.jit import linking
from c3d.jit.compiler import closure_kernel, helper, inline
from c3d.nets.encoding import DEPTHS, MOVER, OTHER, OUT_OF_PLAY, SUMMARY_SIZE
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
    """The intermediate results of a forward pass over one board.

    The backward pass needs those of every layer. For inference the layer axis has length 1, and
    each layer overwrites the one before, so that everything stays in the processor's L1 cache.
    """

    cells: Array  # [layers, parts, rows, width] the inputs of each layer, by part
    lines: Array  # [layers, OWN and MESSAGES, rows, width]
    cell_sums: Array  # [layers, rows, width] the outputs of each layer, before the relu
    line_sums: Array  # [layers, rows, width]
    from_lines: Array  # [layers, rows, width] each line's message to its cells
    idle_sums: Array  # [layers, rows, width] each idle line's cells, pooled
    from_idle: Array  # [layers, rows, width] each idle line's message to its cells
    # The remaining arrays hold floats even in a quantised network.
    unit: Array  # [1] the current scale (see `quantise.py`), or 0 if integers were too imprecise
    wholes: Array  # [layers, 4, 1, width] pooled CELLS and LINES, the SUMMARY and the CONTEXT
    value_hidden: Array  # [1, width] the value head's hidden layer


class CompiledNetwork(NamedTuple):
    """A network as the kernels take it. It includes working memory, so each thread needs one."""

    table: LineTable
    weights: Weights
    graph: BoardGraph
    activations: Activations


class QuantisedNetwork(NamedTuple):
    integers: CompiledNetwork
    floats: linking.Closure  # the fallback: `forward`, bound to the same network in floats


def new_compiled_network(
    rules: LineRules, spec: LineNetSpec, weights: Weights, keeps_layers: bool = False
) -> CompiledNetwork:
    table = line_table(rules)
    steps, parts, _, width = weights.cell_steps.shape
    cells, lines, dtype = len(table.degree), len(table.lines), weights.cell_start.dtype
    layers = steps if keeps_layers else 1
    idle_layers = min(layers, spec.idle_layers + 1)
    activations = Activations(
        cells=aligned_zeros(layers, parts, cells, width, dtype=dtype),
        lines=aligned_zeros(layers, 2, lines, width, dtype=dtype),
        cell_sums=aligned_zeros(layers, cells, width, dtype=dtype),
        line_sums=aligned_zeros(layers, lines, width, dtype=dtype),
        from_lines=aligned_zeros(layers, lines, width, dtype=dtype),
        idle_sums=aligned_zeros(idle_layers, lines, width, dtype=dtype),
        from_idle=aligned_zeros(idle_layers, lines, width, dtype=dtype),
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
    """The index of this step's activations, which is always 0 unless every layer's are kept."""
    return min(step, len(kept.cells) - 1)


@inline
def _view_whole_board(
    weights: Weights, kept: Activations, sizes: Sizes, step: int, board_cells: int
) -> None:
    """Pool all the cells and all the lines, and write the summary: the inputs of the context."""
    slot = slot_of(kept, step)
    whole = kept.wholes[slot]
    pool_all(weights.is_version_2, kept.cells[slot, OWN], sizes.cells, whole[CELLS])
    pool_all(weights.is_version_2, kept.lines[slot, OWN], sizes.lines, whole[LINES])
    summary, empties, unit = whole[SUMMARY, 0], sizes.empties, kept.unit[0]
    for i, fact in enumerate((sizes.lead / 2, empties / board_cells, float(empties % 2))):
        summary[i] = unit * fact
    summary[SUMMARY_SIZE] = unit  # for the bias


@inline
def _idle_layer(
    weights: Weights, graph: BoardGraph, kept: Activations, sizes: Sizes, step: int
) -> None:
    """Pool each idle line's cells, and pool its message into theirs from the lines in play."""
    slot, movers, links = slot_of(kept, step), sizes.movers_idle, sizes.idle_links
    inputs, matrices = kept.cells[slot], weights.idle_steps[step - 1]
    pooled, messages = kept.idle_sums[slot], kept.from_idle[slot]
    clear(pooled, sizes.idle)
    pool(weights.is_version_2, inputs[OWN], graph.idle_cells, links, pooled, graph.idle_lines)
    clear(messages, sizes.idle)
    add_product(pooled, movers, matrices[MOVER], messages)
    add_product(pooled[movers:], sizes.idle - movers, matrices[OTHER], messages[movers:])
    pool(
        weights.is_version_2, messages, graph.idle_lines, links, inputs[MESSAGES], graph.idle_cells
    )


@inline
def _cell_layer(
    weights: Weights, graph: BoardGraph, kept: Activations, sizes: Sizes, step: int
) -> None:
    """Compute each cell's sums from itself, its lines, its column neighbours and the context."""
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
        # Multiply before pooling, since there are seldom more lines in play than cells.
        messages, aggregated = kept.from_lines[slot], inputs[MESSAGES]
        clear(messages, sizes.lines)
        add_product(kept.lines[slot, OWN], sizes.lines, matrices[MESSAGES], messages)
        if weights.is_version_2:
            clear(aggregated, sizes.cells)
            to_cells = graph.link_lines, sizes.links, aggregated, graph.link_cells
            pool(weights.is_version_2, messages, *to_cells)
            if step <= len(weights.idle_steps):
                _idle_layer(weights, graph, kept, sizes, step)
            add_rows(aggregated, sizes.cells, sums)
        else:  # version 1 only sums, so the messages can be added straight to `sums`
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
    """Compute each line's sums from itself and its cells, which have already been updated."""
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
        # `make_room` finds an overflow in a layer's sums once they are added to the vectors. The
        # last step's sums are not added to anything, so they have to be checked here.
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
        if graph.cell_kinds[row] % DEPTHS == 0:  # a cell above an empty one is not playable
            logits[cell] = head(heads, POLICY, hidden, row, unit * clipped(noise[cell])) / unit
    return math.tanh(head(heads, VALUE, kept.value_hidden, 0, 0.0) / unit + heads[VALUE_BIAS, 0])


@closure_kernel
def forward(
    network: CompiledNetwork, boards: Array, noise: Array, logits: Array, values: Array
) -> None:
    for b in range(len(boards)):
        sizes = pass_messages(network, boards[b])
        values[b] = apply_heads(network, sizes, noise[b], logits[b])


@closure_kernel
def forward_quantised(
    network: QuantisedNetwork, boards: Array, noise: Array, logits: Array, values: Array
) -> None:
    """Evaluate each board in integers, and again in floats if those were not precise enough."""
    for b in range(len(boards)):
        sizes = pass_messages(network.integers, boards[b])
        if network.integers.activations.unit[0]:
            values[b] = apply_heads(network.integers, sizes, noise[b], logits[b])
        else:
            one = boards[b : b + 1], noise[b : b + 1], logits[b : b + 1], values[b : b + 1]
            linking.call_closure(network.floats, one)
