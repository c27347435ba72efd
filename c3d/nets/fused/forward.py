"""The forward pass."""

import math
from typing import NamedTuple

import numpy as np

from c3d.game.lines import LineTable, is_legal
from c3d.nets.encoding import MASKED, NOISE_LIMIT, OUT_OF_PLAY, SUMMARY_SIZE
from c3d.nets.fused.graph import Graph, Sizes, build_graph, new_graph
from c3d.nets.fused.rows import (
    add_broadcast,
    add_product,
    add_sum,
    aligned_zeros,
    broadcast,
    clear,
    gather,
    residual,
    send,
)
from c3d.nets.fused.simd import LANES, add_scaled, dot, read, relu
from c3d.nets.fused.weights import (
    ABOVE,
    BENEATH,
    BOARD_SCALE,
    CELLS,
    LINES,
    MESSAGE_SCALE,
    MESSAGES,
    NOISE,
    OWN,
    POLICY,
    SUMMARY,
    VALUE,
    VALUE_BIAS,
    Layout,
    Weights,
)
from c3d.support.arrays import Array
from c3d.support.jit import helper, inline, kernel


class Activations(NamedTuple):
    """All that a pass works out for one board, which the backward pass then reads."""

    cells: Array  # [round, parts, rows, width] the inputs of each layer: OWN, MESSAGES and so on
    lines: Array  # [round, OWN and MESSAGES, rows, width]
    cell_sums: Array  # [round, rows, width] its outputs, before the relu
    line_sums: Array  # [round, rows, width]
    wholes: Array  # [round, CELLS and LINES and SUMMARY, 1, width] the view of the whole board
    context: Array  # [1, width] in the end, the value head's hidden layer


class CompiledNetwork(NamedTuple):
    """A network as kernels take it. One thread at a time, since it includes working memory."""

    table: LineTable
    weights: Weights
    graph: Graph
    activations: Activations


def new_activations(table: LineTable, weights: Weights) -> Activations:
    steps, parts, _, width = weights.cell_steps.shape
    cells, lines = len(table.degree), len(table.lines)
    return Activations(
        cells=aligned_zeros(steps, parts, cells, width),
        lines=aligned_zeros(steps, 2, lines, width),
        cell_sums=aligned_zeros(steps, cells, width),
        line_sums=aligned_zeros(steps, lines, width),
        wholes=aligned_zeros(steps, 3, 1, width),
        context=aligned_zeros(1, width),
    )


def new_compiled_network(table: LineTable, layout: Layout, weights: Weights) -> CompiledNetwork:
    graph = new_graph(table, layout.parity, layout.sparse)
    return CompiledNetwork(table, weights, graph, new_activations(table, weights))


def fill_look_ups(weights: Weights) -> Weights:
    np.matmul(weights.cell_start, weights.cell_steps[0, OWN], out=weights.first_cells)
    np.matmul(weights.line_start, weights.cell_steps[0, MESSAGES], out=weights.first_messages)
    np.matmul(weights.line_start, weights.line_steps[0, OWN], out=weights.first_lines)
    return weights


@helper
def _context(weights: Weights, step: int, whole: Array, out: Array) -> None:
    clear(out, 1)
    add_product(whole[CELLS], 1, weights.contexts[step, CELLS], out)
    add_product(whole[LINES], 1, weights.contexts[step, LINES], out)
    add_product(whole[SUMMARY], 1, weights.summaries[step], out)


@inline
def _view_whole_board(kept: Activations, sizes: Sizes, step: int, board_cells: int) -> None:
    whole = kept.wholes[step]
    clear(whole[CELLS], 1)
    clear(whole[LINES], 1)
    add_sum(kept.cells[step, OWN], sizes.cells, BOARD_SCALE, whole[CELLS])
    add_sum(kept.lines[step, OWN], sizes.lines, BOARD_SCALE, whole[LINES])
    summary, empties = whole[SUMMARY, 0], sizes.empties
    summary[0], summary[1], summary[2] = sizes.lead / 2, empties / board_cells, empties % 2
    summary[SUMMARY_SIZE] = 1  # for the bias


@inline
def _cell_layer(weights: Weights, graph: Graph, kept: Activations, sizes: Sizes, step: int) -> None:
    inputs, matrices, sums = kept.cells[step], weights.cell_steps[step], kept.cell_sums[step]
    _context(weights, step, kept.wholes[step], kept.context)
    if step == 0:
        gather(weights.first_cells, graph.cell_kinds, sizes.cells, sums)
        add_broadcast(kept.context, sizes.cells, 1.0, sums)
        messages, links = weights.first_messages, sizes.first_links
        send(messages, graph.link_kinds, links, MESSAGE_SCALE, sums, graph.link_cells)
    else:
        lines = kept.lines[step, OWN]
        clear(inputs[MESSAGES], sizes.cells)
        send(
            lines, graph.link_lines, sizes.links, MESSAGE_SCALE, inputs[MESSAGES], graph.link_cells
        )
        broadcast(kept.context, sizes.cells, sums)
        add_product(inputs[OWN], sizes.cells, matrices[OWN], sums)
        add_product(inputs[MESSAGES], sizes.cells, matrices[MESSAGES], sums)
    if len(matrices) > ABOVE:
        clear(inputs[ABOVE], sizes.cells)
        send(inputs[OWN], graph.uppers, sizes.stacked, 1.0, inputs[ABOVE], graph.lowers)
        add_product(inputs[ABOVE], sizes.cells, matrices[ABOVE], sums)
    if len(matrices) > BENEATH:
        clear(inputs[BENEATH], sizes.cells)
        send(inputs[OWN], graph.lowers, sizes.stacked, 1.0, inputs[BENEATH], graph.uppers)
        add_product(inputs[BENEATH], sizes.cells, matrices[BENEATH], sums)


@inline
def _line_layer(weights: Weights, graph: Graph, kept: Activations, sizes: Sizes, step: int) -> None:
    inputs, matrices, sums = kept.lines[step], weights.line_steps[step], kept.line_sums[step]
    if step == 0:
        gather(weights.first_lines, graph.line_kinds, sizes.lines, sums)
        add_broadcast(weights.line_biases[step], sizes.lines, 1.0, sums)
    else:
        broadcast(weights.line_biases[step], sizes.lines, sums)
        add_product(inputs[OWN], sizes.lines, matrices[OWN], sums)
    cells = kept.cells[step + 1, OWN]
    clear(inputs[MESSAGES], sizes.lines)
    send(cells, graph.link_cells, sizes.links, MESSAGE_SCALE, inputs[MESSAGES], graph.link_lines)
    add_product(inputs[MESSAGES], sizes.lines, matrices[MESSAGES], sums)


@helper
def pass_messages(network: CompiledNetwork, board: Array) -> Sizes:
    """Fill in the activations, up to the hidden layers of both heads."""
    table, weights, graph, kept = network
    sizes, rounds = build_graph(table, board, graph), len(weights.line_steps)
    gather(weights.cell_start, graph.cell_kinds, sizes.cells, kept.cells[0, OWN])
    gather(weights.line_start, graph.line_kinds, sizes.lines, kept.lines[0, OWN])
    for step in range(rounds + 1):
        _view_whole_board(kept, sizes, step, len(board))
        _cell_layer(weights, graph, kept, sizes, step)
        if step < rounds:
            cells, lines = kept.cells[step, OWN], kept.lines[step, OWN]
            residual(cells, kept.cell_sums[step], sizes.cells, kept.cells[step + 1, OWN])
            _line_layer(weights, graph, kept, sizes, step)
            residual(lines, kept.line_sums[step], sizes.lines, kept.lines[step + 1, OWN])
    _context(weights, rounds + 1, kept.wholes[rounds], kept.context)
    return sizes


@inline
def clipped(noise: float) -> float:
    return min(max(noise, -NOISE_LIMIT), NOISE_LIMIT)


@inline
def _head(heads: Array, head: int, hidden: Array, row: int, noise: float) -> float:
    """`relu(hidden[row] + noise * heads[NOISE]) @ heads[head]`"""
    total = 0.0
    for j in range(0, hidden.shape[1], LANES):
        active = relu(add_scaled(read(hidden, row, j), noise, read(heads, NOISE, j)))
        total += dot(active, read(heads, head, j))
    return total


@helper
def predict(network: CompiledNetwork, board: Array, noise: Array, logits: Array) -> float:
    """Fill in one board's `logits`, and return its value."""
    pass_messages(network, board)
    heads, graph, kept = network.weights.heads, network.graph, network.activations
    hidden = kept.cell_sums[-1]
    for cell in range(len(board)):
        if not is_legal(board, network.table.drop, cell):
            logits[cell] = MASKED
        elif graph.in_play[cell]:
            logits[cell] = _head(heads, POLICY, hidden, graph.row_of[cell], clipped(noise[cell]))
        else:
            logits[cell] = OUT_OF_PLAY
    return math.tanh(_head(heads, VALUE, kept.context, 0, 0.0) + heads[VALUE_BIAS, 0])


@kernel
def forward(
    network: CompiledNetwork, boards: Array, noise: Array, logits: Array, values: Array
) -> None:
    for b in range(len(boards)):
        values[b] = predict(network, boards[b], noise[b], logits[b])
