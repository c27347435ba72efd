"""The line network: a vector for each empty cell and each open line, which inform each other.

It sees only which cells lie on which lines. So it is exactly equivariant under every symmetry
of the game, and its weights fit a board of any size.
"""

import torch
from torch import Tensor, nn

from c3d.game.rules import Game
from c3d.nets.base import Network, weights_of
from c3d.nets.encoding import CLOSED, MOST_DEPTH, SUMMARY_SIZE
from c3d.nets.evaluator import Evaluator
from c3d.nets.fused.forward import BOARD_SCALE, MESSAGE_SCALE, FusedLineNet
from c3d.nets.graph import DenseGraph, PackedGraph
from c3d.nets.spec import NetworkSpec


class LineNet(Network):
    def __init__(self, game: Game, spec: NetworkSpec) -> None:
        super().__init__(game)
        width, rounds = spec.width, spec.depth
        heard = width * (3 if game.gravity else 2)  # itself, its lines, and the cell above
        whole = 2 * width + SUMMARY_SIZE
        self.cell_start = nn.Parameter(torch.rand(MOST_DEPTH + 1, width) / 2)
        self.line_start = nn.Parameter(torch.randn(CLOSED + 1, width) / 2)
        # One more cell step than rounds: the last is the hidden layer of the policy head.
        self.cell_steps = nn.ModuleList(nn.Linear(heard, width, False) for _ in range(rounds + 1))
        self.contexts = nn.ModuleList(nn.Linear(whole, width) for _ in range(rounds + 1))
        self.line_steps = nn.ModuleList(nn.Linear(2 * width, width) for _ in range(rounds))
        self.noise = nn.Parameter(torch.randn(width) / 4)
        self.policy = nn.Linear(width, 1, bias=False)
        self.value_hidden = nn.Linear(whole, width)
        self.value = nn.Linear(width, 1)

    def heads(self, board: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        kinds, summary = self.features.lines(board)
        graph: DenseGraph | PackedGraph
        if self.training and board.device.type == "cpu":
            graph = PackedGraph(self.game, board == 0, kinds != CLOSED)
        else:
            graph = DenseGraph(self.game, self.features.incidence, board == 0, kinds != CLOSED)

        def listen(step: int) -> tuple[Tensor, Tensor]:
            """What each cell hears of its surroundings, and the view of the whole board."""
            sums = torch.cat([graph.sum_cells(cells), graph.sum_lines(lines)], -1)
            whole = torch.cat([sums * BOARD_SCALE, summary], -1)
            heard = [cells, graph.lines_to_cells(lines) * MESSAGE_SCALE]
            if self.game.gravity:
                heard.append(graph.from_above(cells))
            context = graph.to_cells(self.contexts[step](whole))
            return self.cell_steps[step](torch.cat(heard, -1)) + context, whole

        cells = _look_up(self.cell_start, graph.of_cells(self.features.depth(board)))
        lines = _look_up(self.line_start, graph.of_lines(kinds))
        for step, line_step in enumerate(self.line_steps):
            cells = cells + listen(step)[0].relu()
            told = graph.cells_to_lines(cells) * MESSAGE_SCALE
            lines = lines + line_step(torch.cat([lines, told], -1)).relu()
        hidden, whole = listen(-1)
        logits = self.policy((hidden + graph.of_cells(noise)[..., None] * self.noise).relu())
        return graph.to_board(logits[..., 0]), self.value(self.value_hidden(whole).relu())[:, 0]

    def evaluator(self) -> Evaluator:
        if self.noise.device.type != "cpu":
            return super().evaluator()
        return FusedLineNet(self.game, weights_of(self))


def _look_up(table: Tensor, rows: Tensor) -> Tensor:
    """`table[rows]` as a product, whose gradient is much faster to compute."""
    return (rows[..., None] == torch.arange(len(table), device=rows.device)).float() @ table
