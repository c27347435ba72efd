"""The line network's forward pass as one kernel, for play on a CPU. Read `linenet.py` first.

It takes one board at a time and only its empty cells and open lines, so all stays in the cache.
"""

import math
from typing import NamedTuple

import numpy as np

from c3d.game.lines import LineTable, line_table
from c3d.game.rules import Game
from c3d.nets.encoding import CLOSED, MASKED, MOST_DEPTH, MOST_LACKING, NOISE_LIMIT, SUMMARY_SIZE
from c3d.nets.evaluator import Evaluator, Prediction
from c3d.nets.fused.simd import LANES, add_scaled, dot, read, relu, write, zeros
from c3d.nets.spec import NetworkSpec
from c3d.support.arrays import Array
from c3d.support.jit import inline, kernel

# These keep sums over neighbours, and over the board, near the size of one vector.
MESSAGE_SCALE = 0.25
BOARD_SCALE = 1 / 32


class Weights(NamedTuple):
    """Matrices are `[inputs, width]`, with zeros up to a whole number of vectors."""

    cell_start: Array
    line_start: Array
    cell_steps: Array
    line_steps: Array
    line_biases: Array
    contexts: Array  # the last one is the value head's hidden layer
    context_biases: Array
    heads: Array  # rows: noise, policy, value
    value_bias: float


class Scratch(NamedTuple):
    """A row of `cells` or `lines` is a node's own vector and then what it hears."""

    cells: Array
    lines: Array
    whole: Array  # [1, sum of cells + sum of lines + summary]
    context: Array
    out: Array
    row_of: Array  # [cells] each empty cell's row
    depth: Array  # [cells]
    links: Array  # [links, 2] the row of a cell and of a line that holds it


def _aligned(*shape: int) -> Array:
    """Zeros that start on a cache line, as vectors that straddle two are slow to load."""
    size = math.prod(shape)
    spare = np.zeros(size + 16, np.float32)
    start = -spare.ctypes.data % 64 // 4
    return spare[start : start + size].reshape(shape)


def weight_shapes(game: Game, spec: NetworkSpec) -> dict[str, tuple[int, ...]]:
    """What a `LineNet`'s file must hold."""
    width, whole = spec.width, 2 * spec.width + SUMMARY_SIZE
    shapes: dict[str, tuple[int, ...]] = {
        "cell_start": (MOST_DEPTH + 1, width),
        "line_start": (CLOSED + 1, width),
        "noise": (width,),
        "policy.weight": (1, width),
    }
    biased = {"value_hidden": (width, whole), "value": (1, width)}
    for step in range(spec.depth + 1):
        shapes[f"cell_steps.{step}.weight"] = (width, width * (3 if game.gravity else 2))
        biased[f"contexts.{step}"] = (width, whole)
    biased |= {f"line_steps.{step}": (width, 2 * width) for step in range(spec.depth)}
    for layer, shape in biased.items():
        shapes |= {f"{layer}.weight": shape, f"{layer}.bias": shape[:1]}
    return shapes


class FusedLineNet(Evaluator):
    def __init__(self, game: Game, weights: dict[str, Array]) -> None:
        super().__init__(game, game.cells)
        self._weights, self._scratch = _lay_out(game, weights)

    def _predict(self, boards: Array, noise: Array) -> Prediction:
        found = Prediction(np.empty(boards.shape, np.float32), np.empty(len(boards), np.float32))
        _forward(line_table(self.game), self._weights, self._scratch, boards, noise, *found)
        return found


def _lay_out(game: Game, state: dict[str, Array]) -> tuple[Weights, Scratch]:
    width = len(state["noise"])
    padded = -(-width // LANES) * LANES
    parts = 3 if game.gravity else 2

    def stack(names: list[str], vectors: int = 0) -> Array:
        """Pad and stack weights. With `vectors`, they are layers that take that many as input."""
        given = np.stack(
            [state[name].T if vectors else np.atleast_2d(state[name]) for name in names]
        )
        gaps = np.repeat(np.arange(1, vectors + 1) * width, padded - width)
        given = np.insert(given, gaps, 0, axis=1)
        stacked = _aligned(*given.shape[:2], padded)
        stacked[..., :width] = given
        return stacked

    def every_step(prefix: str, suffix: str) -> list[str]:
        steps = sum(name.startswith(prefix) and name.endswith(suffix) for name in state)
        return [f"{prefix}.{step}.{suffix}" for step in range(steps)]

    weights = Weights(
        cell_start=stack(["cell_start"])[0],
        line_start=stack(["line_start"])[0],
        cell_steps=stack(every_step("cell_steps", "weight"), parts),
        line_steps=stack(every_step("line_steps", "weight"), 2),
        line_biases=stack(every_step("line_steps", "bias")),
        contexts=stack([*every_step("contexts", "weight"), "value_hidden.weight"], 2),
        context_biases=stack([*every_step("contexts", "bias"), "value_hidden.bias"]),
        heads=stack(["noise", "policy.weight", "value.weight"]).reshape(3, padded),
        value_bias=float(state["value.bias"][0]),
    )
    table = line_table(game)
    rows = max(game.cells, len(table.lines)) + 4  # `_layer` takes rows four at a time
    scratch = Scratch(
        cells=_aligned(rows, parts * padded),
        lines=_aligned(rows, 2 * padded),
        whole=_aligned(1, 2 * padded + SUMMARY_SIZE),
        context=_aligned(1, padded),
        out=_aligned(rows, padded),
        row_of=np.zeros(game.cells, np.uint16),
        depth=np.zeros(game.cells, np.uint16),
        links=np.zeros((table.lines.size + 1, 2), np.uint16),
    )
    return weights, scratch


@inline
def _layer(inputs: Array, rows: int, matrix: Array, bias: Array, out: Array) -> None:
    """`out = inputs @ matrix + bias`. Four rows share each load of the matrix."""
    for j in range(0, matrix.shape[1], LANES):
        for i in range(0, rows, 4):
            a = b = c = d = read(bias, 0, j)
            row_a, row_b, row_c, row_d = inputs[i], inputs[i + 1], inputs[i + 2], inputs[i + 3]
            for k in range(len(matrix)):
                weights = read(matrix, k, j)
                a, b = add_scaled(a, row_a[k], weights), add_scaled(b, row_b[k], weights)
                c, d = add_scaled(c, row_c[k], weights), add_scaled(d, row_d[k], weights)
            write(out, i, j, a)
            write(out, i + 1, j, b)
            write(out, i + 2, j, c)
            write(out, i + 3, j, d)


@inline
def _context(w: Weights, s: Scratch, step: int) -> None:
    matrix, whole = w.contexts[step], s.whole[0]
    for j in range(0, matrix.shape[1], LANES):
        total = read(w.context_biases[step], 0, j)
        for k in range(len(matrix)):
            total = add_scaled(total, whole[k], read(matrix, k, j))
        write(s.context, 0, j, total)


@inline
def _copy(source: Array, row: int, target: Array, to_row: int, column: int, width: int) -> None:
    for j in range(0, width, LANES):
        write(target, to_row, column + j, read(source, row, j))


@inline
def _pool(s: Scratch, nodes: Array, rows: int, column: int) -> None:
    for j in range(0, s.out.shape[1], LANES):
        total = zeros()
        for i in range(rows):
            total = add_scaled(total, BOARD_SCALE, read(nodes, i, j))
        write(s.whole, 0, column + j, total)


@inline
def _send(
    source: Array, senders: Array, target: Array, hearers: Array, rows: int, width: int
) -> None:
    """Sum the senders' own vectors into the second part of their hearers' rows."""
    for j in range(0, width, LANES):
        for i in range(rows):
            write(target, i, width + j, zeros())
        for link, hearer in enumerate(hearers):
            heard = read(target, hearer, width + j)
            said = read(source, senders[link], j)
            write(target, hearer, width + j, add_scaled(heard, MESSAGE_SCALE, said))


@inline
def _add_relu(out: Array, nodes: Array, rows: int) -> None:
    for j in range(0, out.shape[1], LANES):
        for i in range(rows):
            write(nodes, i, j, add_scaled(read(nodes, i, j), 1, relu(read(out, i, j))))


@inline
def _head(w: Weights, hidden: Array, row: int, noise: float, head: int) -> float:
    """`relu(hidden[row] + noise * noise weights) @ heads[head]`"""
    total = 0.0
    for j in range(0, hidden.shape[1], LANES):
        active = relu(add_scaled(read(hidden, row, j), noise, read(w.heads, 0, j)))
        total += dot(active, read(w.heads, head, j))
    return total


@inline
def _start(table: LineTable, w: Weights, s: Scratch, board: Array) -> tuple[int, int, int]:
    """Fill in the features; return the numbers of empty cells, open lines and links."""
    width, connect = s.out.shape[1], table.lines.shape[1]
    cells = lines = links = lead = 0
    for cell in range(len(board) - 1, -1, -1):
        if board[cell] == 0:
            below = cell + table.drop
            floating = cell < below < len(board) and board[below] == 0
            s.depth[cell] = min(s.depth[below] + 1, MOST_DEPTH) if floating else 0
            s.row_of[cell] = cells
            _copy(w.cell_start, s.depth[cell], s.cells, cells, 0, width)
            cells += 1
    for line in range(len(table.lines)):
        own = other = 0
        for cell in table.lines[line]:
            own, other = own + (board[cell] > 0), other + (board[cell] < 0)
        lead += (own == connect) - (other == connect)
        if own * other == 0 and own + other < connect:
            owner = (own == 0) + (own + other == 0)
            kind = owner * MOST_LACKING + min(connect - own - other, MOST_LACKING) - 1
            _copy(w.line_start, kind, s.lines, lines, 0, width)
            for cell in table.lines[line]:
                s.links[links, 0], s.links[links, 1] = s.row_of[cell], lines
                links += board[cell] == 0
            lines += 1
    summary = s.whole[0, 2 * width :]
    summary[0], summary[1], summary[2] = lead / 2, cells / len(board), cells % 2
    return cells, lines, links


@inline
def _hear_from_above(s: Scratch, board: Array, drop: int) -> None:
    width = s.out.shape[1]
    for cell, stone in enumerate(board):
        if stone == 0:
            for j in range(0, width, LANES):
                above = read(s.cells, s.row_of[cell - drop], j) if cell >= drop else zeros()
                write(s.cells, s.row_of[cell], 2 * width + j, above)


@kernel
def _forward(
    table: LineTable,
    w: Weights,
    s: Scratch,
    boards: Array,
    noise: Array,
    logits: Array,
    values: Array,
) -> None:
    width, rounds = s.out.shape[1], len(w.line_steps)
    for b in range(len(boards)):
        board = boards[b]
        cells, lines, links = _start(table, w, s, board)
        cell_rows, line_rows = s.links[:links, 0], s.links[:links, 1]
        for step in range(rounds + 1):
            _pool(s, s.cells, cells, 0)
            _pool(s, s.lines, lines, width)
            _context(w, s, step)
            _send(s.lines, line_rows, s.cells, cell_rows, cells, width)
            if table.drop:
                _hear_from_above(s, board, table.drop)
            _layer(s.cells, cells, w.cell_steps[step], s.context, s.out)
            if step < rounds:
                _add_relu(s.out, s.cells, cells)
                _send(s.cells, cell_rows, s.lines, line_rows, lines, width)
                _layer(s.lines, lines, w.line_steps[step], w.line_biases[step], s.out)
                _add_relu(s.out, s.lines, lines)
        for cell, stone in enumerate(board):
            logits[b, cell] = MASKED
            if stone == 0 and s.depth[cell] == 0:
                clipped = min(max(noise[b, cell], -NOISE_LIMIT), NOISE_LIMIT)
                logits[b, cell] = _head(w, s.out, s.row_of[cell], clipped, 1)
        _context(w, s, rounds + 1)
        values[b] = math.tanh(_head(w, s.context, 0, 0, 2) + w.value_bias)
