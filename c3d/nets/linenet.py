"""The line network: a graph network whose nodes are the empty cells and the open lines.

Each node has a vector, which starts as a learned embedding of its kind (see `encoding.py`). Each
layer then passes messages in two steps:

    1. Each cell is updated from the lines through it, and from the *context*, which is a linear
       function of all the vectors, pooled over the board, and of the position's summary. Under
       gravity a cell also receives the vector of the cell above it, and optionally the one beneath.
    2. Each line is updated from its empty cells.

A sparse network keeps no vector for an idle line, which has a single stone. But an attack often
runs along one: a forcing move on one of its cells prepares a threat on another. So in the first
`idle_layers` layers, such a line pools its cells and sends the result straight back to them.

The policy head is one more cell step, with the noise added, and gives a logit for each cell. The
value head reads the vectors pooled over the board.

The network sees only which cells lie on which lines. So it is exactly equivariant under every
symmetry of the game, and its weights fit a board of any size.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from c3d.games.base import Game
from c3d.games.lines import line_table, parallel_lines
from c3d.nets.base import KernelNetwork, normal_weights
from c3d.nets.encoding import CLOSED, DEPTHS, OUT_OF_PLAY, OVERLAPS, SUMMARY_SIZE
from c3d.nets.features import count_overlaps
from c3d.nets.kernels.line_weights import (
    CONTEXT_LIMIT,
    MESSAGE_SCALE,
    board_scales,
    cell_input_parts,
    is_maximum,
)
from c3d.nets.spec import LineNetSpec

_STABLE_LAYERS = 4  # a deeper network than this starts with smaller weights


class LineNet(KernelNetwork):
    spec: LineNetSpec
    cells_of_lines: Tensor  # [lines, connect]
    lines_of_cells: Tensor  # [cells, directions, most] see `parallel_lines`
    board_scales: Tensor  # [width]
    is_maximum: Tensor  # [width]

    def __init__(self, game: Game, spec: LineNetSpec) -> None:
        super().__init__(game, spec)
        rules = game.require_lines()
        width, layers = spec.width, spec.depth
        cell_inputs = width * cell_input_parts(game, spec)
        whole = 2 * width + SUMMARY_SIZE
        cell_kinds = 2 * DEPTHS if spec.parity else DEPTHS
        self.cell_start = nn.Parameter(torch.empty(cell_kinds, width).uniform_(0, 0.5))
        self.line_start = normal_weights(CLOSED + 1, width, std=1 / 2)
        # There is one more cell step than layers: the last is the hidden layer of the policy head.
        self.cell_steps = nn.ModuleList(
            nn.Linear(cell_inputs, width, False) for _ in range(layers + 1)
        )
        self.contexts = nn.ModuleList(nn.Linear(whole, width) for _ in range(layers + 1))
        self.line_steps = nn.ModuleList(nn.Linear(2 * width, width) for _ in range(layers))
        # Each has a matrix for the mover's idle lines and one for the other side's, side by side.
        self.idle_steps = nn.ModuleList(
            nn.Linear(2 * width, width, False) for _ in range(spec.idle_layers)
        )
        self.noise = normal_weights(width, std=1 / 4)
        self.policy = nn.Linear(width, 1, bias=False)
        self.value_hidden = nn.Linear(whole, width)
        self.value = nn.Linear(width, 1)
        if spec.version == 2:
            self.overlaps = normal_weights(OVERLAPS, width, std=1 / 8)
        for name, table in {
            "cells_of_lines": torch.tensor(line_table(rules).lines.astype(int)),
            "lines_of_cells": torch.tensor(parallel_lines(rules)),
            "board_scales": torch.tensor(board_scales(spec, width)),
            "is_maximum": torch.tensor(is_maximum(spec, width)),
        }.items():
            self.register_buffer(name, table, persistent=False)
        # Each layer adds a multiple of its input, so the vectors grow exponentially with the depth.
        # Without this scaling, a network of ten layers would start with the value's tanh saturated,
        # and the value would get no gradient to learn from.
        with torch.no_grad():
            for layer in (*self.cell_steps[:-1], *self.contexts[:-1], *self.line_steps):
                for weights in layer.parameters():
                    weights *= min(1, _STABLE_LAYERS / layers)

    def heads(self, board: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Compute a vector for every cell and line, and mask those that are not in play.

        The kernels compute the same function, but skip the masked cells and lines.
        """
        line_kinds, summary = self.features.lines(board)
        incidence, drop = self.features.incidence, self.features.drop
        is_open = line_kinds != CLOSED
        masks = self.features.in_play(board, is_open) if self.spec.sparse else (board == 0, is_open)
        cell_in_play, line_in_play = (mask[..., None] for mask in masks)
        idle_senders = self.features.idle_senders(board, masks[0]) if self.idle_steps else []

        def whole_board(cells: Tensor, lines: Tensor) -> Tensor:
            both = cells * cell_in_play, lines * line_in_play
            return torch.cat([*(self._pool_all(x) * self.board_scales for x in both), summary], -1)

        def from_idle_lines(layer: nn.Module, cells: Tensor) -> Tensor:
            pooled = self._pool(cells * cell_in_play, incidence, self.cells_of_lines)
            by_owner = [pooled * x[..., None] for x in idle_senders]
            messages: Tensor = layer(torch.cat(by_owner, -1) * MESSAGE_SCALE)
            return messages * MESSAGE_SCALE

        def cell_layer(step: int, cells: Tensor, lines: Tensor) -> Tensor:
            weights = self.get_parameter(f"cell_steps.{step}.weight")
            own, from_lines, *column = torch.split(weights.T, self.spec.width)
            context = self.contexts[step](whole_board(cells, lines))
            if self.spec.clipped:
                context = context.clamp(-CONTEXT_LIMIT, CONTEXT_LIMIT)
            sums: Tensor = cells @ own + context[:, None]
            messages = lines @ from_lines * MESSAGE_SCALE
            if step:
                messages = messages * line_in_play
                if step <= len(self.idle_steps):
                    messages = messages + from_idle_lines(self.idle_steps[step - 1], cells)
                sums = sums + self._pool(messages, incidence.T, self.lines_of_cells.flatten(1))
            else:  # in the first layer, every open line sends a message, in play or not
                sums = sums + incidence.T @ (messages * is_open[..., None])
                if self.spec.version == 2:
                    sums = sums + count_overlaps(line_kinds, self.lines_of_cells) @ self.overlaps
            past_the_end = torch.zeros_like(cells[:, :drop])
            if drop:  # the cell above
                sums = sums + torch.cat([past_the_end, cells[:, :-drop]], 1) @ column[0]
            if self.spec.beneath:
                beneath = torch.cat([(cells * cell_in_play)[:, drop:], past_the_end], 1)
                sums = sums + beneath @ column[1]
            return sums

        cell_kinds = self.features.depth(board)
        if self.spec.parity:
            cell_kinds = cell_kinds + DEPTHS * self.features.parity(board)
        cells, lines = _look_up(self.cell_start, cell_kinds), _look_up(self.line_start, line_kinds)
        for step, line_step in enumerate(self.line_steps):
            cells = self._update(cells, cell_layer(step, cells, lines))
            aggregated = self._pool(cells * cell_in_play, incidence, self.cells_of_lines)
            lines = self._update(
                lines, line_step(torch.cat([lines, aggregated * MESSAGE_SCALE], -1))
            )
        policy_hidden = cell_layer(self.spec.depth, cells, lines) + noise[..., None] * self.noise
        logits = torch.where(cell_in_play, self.policy(policy_hidden.relu()), OUT_OF_PLAY)
        value_hidden = self.value_hidden(whole_board(cells, lines))
        return logits[..., 0], self.value(value_hidden.relu())[:, 0]

    def _update(self, vectors: Tensor, sums: Tensor) -> Tensor:
        """The residual update. Version 1 can only add to a vector, and version 2 can subtract."""
        return (vectors + sums).relu() if self.spec.version == 2 else vectors + sums.relu()

    def _pool(self, vectors: Tensor, incidence: Tensor, members: Tensor) -> Tensor:
        """For each row of `incidence`, pool the vectors that it selects.

        Version 1 sums every channel. Version 2 takes the maximum in every second channel, for which
        it needs `members`: the same selection as lists of indices.
        """
        sums = incidence @ vectors
        if self.spec.version == 1:
            return sums
        padded = functional.pad(vectors, (0, 0, 0, 1))
        return torch.where(self.is_maximum, padded[:, members].amax(2).relu(), sums)

    def _pool_all(self, vectors: Tensor) -> Tensor:
        if self.spec.version == 1:
            return vectors.sum(1)
        return torch.where(self.is_maximum, vectors.amax(1).relu(), vectors.sum(1))


def _look_up(table: Tensor, rows: Tensor) -> Tensor:
    """`table[rows]` as a matrix product, whose gradient is much faster than that of indexing."""
    return (rows[..., None] == torch.arange(len(table), device=rows.device)).float() @ table
