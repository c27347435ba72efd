"""The graph that the line network passes messages over: empty cells and open lines.

`DenseGraph` is the plain form, with a vector for every cell and line and masks for the rest.
`PackedGraph` holds only those in play, which makes learning on a CPU several times faster.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from c3d.game.lines import line_table
from c3d.game.rules import Game
from c3d.support.arrays import Array


class DenseGraph:
    """Vectors are `[B, cells, width]` and `[B, lines, width]`."""

    def __init__(self, game: Game, incidence: Tensor, empty: Tensor, is_open: Tensor) -> None:
        self.drop, self.incidence = game.drop, incidence
        self.empty, self.is_open = empty[..., None].float(), is_open[..., None].float()

    def of_cells(self, per_cell: Tensor) -> Tensor:
        return per_cell

    def of_lines(self, per_line: Tensor) -> Tensor:
        return per_line

    def to_board(self, per_cell: Tensor) -> Tensor:
        return per_cell

    def lines_to_cells(self, lines: Tensor) -> Tensor:
        return self.incidence.T @ (lines * self.is_open)

    def cells_to_lines(self, cells: Tensor) -> Tensor:
        return self.incidence @ (cells * self.empty)

    def from_above(self, cells: Tensor) -> Tensor:
        return torch.cat([torch.zeros_like(cells[:, : self.drop]), cells[:, : -self.drop]], 1)

    def sum_cells(self, cells: Tensor) -> Tensor:
        return (cells * self.empty).sum(1)

    def sum_lines(self, lines: Tensor) -> Tensor:
        return (lines * self.is_open).sum(1)

    def to_cells(self, per_board: Tensor) -> Tensor:
        return per_board[:, None]


class _Links:
    """Edges between the rows of two tensors, for summing rows either way."""

    def __init__(self, left: Array, right: Array, left_rows: int, right_rows: int) -> None:
        self.to_right = self._bags(left, right, right_rows)
        self.to_left = self._bags(right, left, left_rows)

    @staticmethod
    def _bags(source: Array, target: Array, rows: int) -> tuple[Tensor, Tensor]:
        sizes = np.bincount(target, minlength=rows)
        members = source[np.argsort(target, kind="stable")]
        return torch.from_numpy(members), torch.from_numpy(sizes.cumsum() - sizes)

    def rightward(self, rows: Tensor) -> Tensor:
        return _Sum.apply(rows, self.to_right, self.to_left)  # type: ignore[no-any-return, no-untyped-call]

    def leftward(self, rows: Tensor) -> Tensor:
        return _Sum.apply(rows, self.to_left, self.to_right)  # type: ignore[no-any-return, no-untyped-call]


class _Sum(torch.autograd.Function):
    """The gradient of a sum along edges is the same sum the other way, which beats torch's own."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, bags: tuple[Tensor, Tensor], back: Any) -> Tensor:
        ctx.back = back
        return functional.embedding_bag(bags[0], rows.detach(), bags[1], mode="sum")

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        members, starts = ctx.back
        return (
            functional.embedding_bag(members, gradients[0].contiguous(), starts, mode="sum"),
            None,
            None,
        )


class PackedGraph:
    """Vectors are `[empty cells of all boards, width]` and `[open lines of all boards, width]`."""

    def __init__(self, game: Game, empty: Tensor, is_open: Tensor) -> None:
        self.empty, self.is_open = empty, is_open
        cell_board, cell = np.nonzero(empty.numpy())
        line_board, line = np.nonzero(is_open.numpy())
        boards, cells, lines = len(empty), len(cell), len(line)
        row = np.full(empty.shape, -1)
        row[cell_board, cell] = np.arange(cells)
        members = row[line_board[:, None], line_table(game).lines[line]]
        self._cell_line = _Links(members[members >= 0], np.nonzero(members >= 0)[0], cells, lines)
        self._cell_board = _Links(np.arange(cells), cell_board, cells, boards)
        self._line_board = _Links(np.arange(lines), line_board, lines, boards)
        if game.gravity:
            lower = np.flatnonzero(cell >= game.drop)
            upper = row[cell_board[lower], cell[lower] - game.drop]
            self._upper_lower = _Links(upper, lower, cells, cells)

    def of_cells(self, per_cell: Tensor) -> Tensor:
        return per_cell[self.empty]

    def of_lines(self, per_line: Tensor) -> Tensor:
        return per_line[self.is_open]

    def to_board(self, per_cell: Tensor) -> Tensor:
        return per_cell.new_zeros(self.empty.shape).masked_scatter(self.empty, per_cell)

    def lines_to_cells(self, lines: Tensor) -> Tensor:
        return self._cell_line.leftward(lines)

    def cells_to_lines(self, cells: Tensor) -> Tensor:
        return self._cell_line.rightward(cells)

    def from_above(self, cells: Tensor) -> Tensor:
        return self._upper_lower.rightward(cells)

    def sum_cells(self, cells: Tensor) -> Tensor:
        return self._cell_board.rightward(cells)

    def sum_lines(self, lines: Tensor) -> Tensor:
        return self._line_board.rightward(lines)

    def to_cells(self, per_board: Tensor) -> Tensor:
        return self._cell_board.leftward(per_board)
