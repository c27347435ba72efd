"""The line network: a vector for each empty cell and each open line, which inform each other.

It sees only which cells lie on which lines. So it is exactly equivariant under every symmetry
of the game, and its weights fit a board of any size.
"""

import torch
from torch import Tensor, nn

from c3d.game.rules import Game
from c3d.nets.base import FusibleNetwork
from c3d.nets.encoding import CLOSED, DEPTHS, OUT_OF_PLAY, SUMMARY_SIZE
from c3d.nets.fused.weights import BOARD_SCALE, CONTEXT_LIMIT, MESSAGE_SCALE, cell_input_parts
from c3d.nets.spec import LineNetSpec

_STABLE_ROUNDS = 4


class LineNet(FusibleNetwork):
    spec: LineNetSpec

    def __init__(self, game: Game, spec: LineNetSpec) -> None:
        super().__init__(game, spec)
        width, rounds = spec.width, spec.depth
        cell_inputs = width * cell_input_parts(game, spec)
        whole = 2 * width + SUMMARY_SIZE
        self.cell_start = nn.Parameter(torch.rand(2 * DEPTHS if spec.parity else DEPTHS, width) / 2)
        self.line_start = nn.Parameter(torch.randn(CLOSED + 1, width) / 2)
        # One more cell step than rounds: the last is the hidden layer of the policy head.
        self.cell_steps = nn.ModuleList(
            nn.Linear(cell_inputs, width, False) for _ in range(rounds + 1)
        )
        self.contexts = nn.ModuleList(nn.Linear(whole, width) for _ in range(rounds + 1))
        self.line_steps = nn.ModuleList(nn.Linear(2 * width, width) for _ in range(rounds))
        self.noise = nn.Parameter(torch.randn(width) / 4)
        self.policy = nn.Linear(width, 1, bias=False)
        self.value_hidden = nn.Linear(whole, width)
        self.value = nn.Linear(width, 1)
        # Each round adds a multiple of what came before, so the vectors grow exponentially with
        # the depth. Unchecked, ten rounds start with the value's tanh saturated, and it is stuck.
        with torch.no_grad():
            for layer in (*self.cell_steps[:-1], *self.contexts[:-1], *self.line_steps):
                for weights in layer.parameters():
                    weights *= min(1, _STABLE_ROUNDS / rounds)

    def heads(self, board: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """The plain form, with a vector for every cell and line, masked if not in play."""
        line_kinds, summary = self.features.lines(board)
        incidence, drop = self.features.incidence, self.game.drop
        is_open = line_kinds != CLOSED
        masks = self.features.in_play(board, is_open) if self.spec.sparse else (board == 0, is_open)
        cell_in_play, line_in_play = (mask[..., None] for mask in masks)

        def whole_board(cells: Tensor, lines: Tensor) -> Tensor:
            sums = torch.cat([(cells * cell_in_play).sum(1), (lines * line_in_play).sum(1)], -1)
            return torch.cat([sums * BOARD_SCALE, summary], -1)

        def cell_layer(step: int, cells: Tensor, lines: Tensor) -> Tensor:
            is_heard = is_open[..., None] if step == 0 else line_in_play
            inputs = [cells, incidence.T @ (lines * is_heard) * MESSAGE_SCALE]
            past_the_end = torch.zeros_like(cells[:, :drop])
            if drop:  # the cell above
                inputs.append(torch.cat([past_the_end, cells[:, :-drop]], 1))
            if self.spec.beneath:
                inputs.append(torch.cat([(cells * cell_in_play)[:, drop:], past_the_end], 1))
            context = self.contexts[step](whole_board(cells, lines))
            if self.spec.clipped:
                context = context.clamp(-CONTEXT_LIMIT, CONTEXT_LIMIT)
            sums: Tensor = self.cell_steps[step](torch.cat(inputs, -1)) + context[:, None]
            return sums

        cell_kinds = self.features.depth(board)
        if self.spec.parity:
            cell_kinds = cell_kinds + DEPTHS * self.features.parity(board)
        cells, lines = _look_up(self.cell_start, cell_kinds), _look_up(self.line_start, line_kinds)
        for step, line_step in enumerate(self.line_steps):
            cells = cells + cell_layer(step, cells, lines).relu()
            messages = incidence @ (cells * cell_in_play) * MESSAGE_SCALE
            lines = lines + line_step(torch.cat([lines, messages], -1)).relu()
        policy_hidden = cell_layer(-1, cells, lines) + noise[..., None] * self.noise
        logits = torch.where(cell_in_play, self.policy(policy_hidden.relu()), OUT_OF_PLAY)
        value_hidden = self.value_hidden(whole_board(cells, lines))
        return logits[..., 0], self.value(value_hidden.relu())[:, 0]


def _look_up(table: Tensor, rows: Tensor) -> Tensor:
    """`table[rows]` as a product, whose gradient is much faster to compute."""
    return (rows[..., None] == torch.arange(len(table), device=rows.device)).float() @ table
