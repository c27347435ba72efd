"""The line network: a vector for each empty cell and each open line, which inform each other.

It sees only which cells lie on which lines. So it is exactly equivariant under every symmetry
of the game, and its weights fit a board of any size.
"""

import functools

import torch
from torch import Tensor, nn

from c3d.game.lines import line_table
from c3d.game.rules import Game
from c3d.nets.base import Network, weights_of
from c3d.nets.encoding import CLOSED, MOST_DEPTH, SUMMARY_SIZE
from c3d.nets.evaluator import Evaluator
from c3d.nets.fused.autograd import FusedLineNet
from c3d.nets.fused.evaluator import FusedEvaluator
from c3d.nets.fused.weights import BOARD_SCALE, MESSAGE_SCALE, Layout, layout
from c3d.nets.spec import NetworkSpec


class LineNet(Network):
    def __init__(self, game: Game, spec: NetworkSpec) -> None:
        super().__init__(game)
        width, rounds = spec.width, spec.depth
        cell_inputs = width * (3 if game.gravity else 2)  # itself, its lines, and the cell above
        whole = 2 * width + SUMMARY_SIZE
        self.cell_start = nn.Parameter(torch.rand(MOST_DEPTH + 1, width) / 2)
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

    def heads(self, board: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """The plain form, with a vector for every cell and line, masked if not in play."""
        kinds, summary = self.features.lines(board)
        incidence, drop = self.features.incidence, self.game.drop
        is_empty, is_open = (board == 0)[..., None].float(), (kinds != CLOSED)[..., None].float()

        def whole_board(cells: Tensor, lines: Tensor) -> Tensor:
            sums = torch.cat([(cells * is_empty).sum(1), (lines * is_open).sum(1)], -1)
            return torch.cat([sums * BOARD_SCALE, summary], -1)

        def cell_layer(step: int, cells: Tensor, lines: Tensor) -> Tensor:
            inputs = [cells, incidence.T @ (lines * is_open) * MESSAGE_SCALE]
            if drop:  # the cell above
                inputs.append(torch.cat([torch.zeros_like(cells[:, :drop]), cells[:, :-drop]], 1))
            context = self.contexts[step](whole_board(cells, lines))
            sums: Tensor = self.cell_steps[step](torch.cat(inputs, -1)) + context[:, None]
            return sums

        cells = _look_up(self.cell_start, self.features.depth(board))
        lines = _look_up(self.line_start, kinds)
        for step, line_step in enumerate(self.line_steps):
            cells = cells + cell_layer(step, cells, lines).relu()
            messages = incidence @ (cells * is_empty) * MESSAGE_SCALE
            lines = lines + line_step(torch.cat([lines, messages], -1)).relu()
        policy_hidden = cell_layer(-1, cells, lines) + noise[..., None] * self.noise
        value_hidden = self.value_hidden(whole_board(cells, lines))
        return self.policy(policy_hidden.relu())[..., 0], self.value(value_hidden.relu())[:, 0]

    def forward(self, board: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        if not (self.training and board.is_cpu):
            return super().forward(board, noise)
        outputs: tuple[Tensor, Tensor] = FusedLineNet.apply(  # type: ignore[no-untyped-call]
            line_table(self.game), self._layout, board, noise, *self._in_layout_order
        )
        return outputs

    def evaluator(self) -> Evaluator:
        if not self.noise.is_cpu:
            return super().evaluator()
        return FusedEvaluator(self.game, self._layout, weights_of(self))

    @functools.cached_property
    def _in_layout_order(self) -> list[Tensor]:
        return [self.get_parameter(name) for name in self._layout.places]

    @property
    def _layout(self) -> Layout:
        return layout(len(self.noise), len(self.line_steps), self.game.gravity)


def _look_up(table: Tensor, rows: Tensor) -> Tensor:
    """`table[rows]` as a product, whose gradient is much faster to compute."""
    return (rows[..., None] == torch.arange(len(table), device=rows.device)).float() @ table
