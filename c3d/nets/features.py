"""The input features that networks compute from a position, such as the state of each line.

They are written in plain torch, so that an exported network includes them. `encoding.py` defines
the terms.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from c3d.games.base import Game
from c3d.games.lines import incidence
from c3d.nets.encoding import (
    CLOSED,
    IN_PLAY_STONES,
    LINE_KINDS,
    MOST_DEPTH,
    MOST_LACKING,
    MOST_OUT_OF_PLAY,
    MOST_OVERLAPPING,
    OVERLAPS,
    WIDE_GAIN,
    Values,
    encoding_of,
)


class Features(nn.Module):
    incidence: Tensor  # [lines, cells] 1 where a line holds a cell
    beneath: Tensor  # [cells, cells] 1 where the first cell must be filled before the second

    def __init__(self, game: Game) -> None:
        super().__init__()
        self.game, self.encoding, rules = game, encoding_of(game), game.line_rules
        # A game without lines gets an empty table of lines, so that the same code works for it.
        self.connect, self.drop = (rules.connect, rules.drop) if rules else (0, 0)
        lines = incidence(rules) if rules else np.zeros((0, game.cells), np.float32)
        beneath = np.zeros((game.cells, game.cells), np.float32)
        for distance in range(self.drop, game.cells, self.drop) if self.drop else ():
            beneath += np.eye(game.cells, k=-distance, dtype=np.float32)
        self.register_buffer("incidence", torch.tensor(lines), persistent=False)
        self.register_buffer("beneath", torch.from_numpy(beneath), persistent=False)

    def planes(self, position: Tensor) -> Tensor:
        """`[B, planes, cells]` of positions `[B, position_size]`, as `encoding.py` describes."""
        cell_planes, board_planes = self.cell_planes(position), self.board_planes(position)
        return torch.cat([cell_planes, board_planes[..., None].expand(-1, -1, self.game.cells)], 1)

    def cell_planes(self, position: Tensor) -> Tensor:
        encoding, board = self.encoding, position[:, : self.game.cells]
        planes = _value_planes(board, encoding.kinds)[: 1 + encoding.has_counts]
        return torch.cat([*planes, self._chosen(position)[..., : self.game.cells]], 1)

    def board_planes(self, position: Tensor) -> Tensor:
        """`[B, board_planes]`: a board plane is the same on every cell, so it is one number."""
        encoding, layout = self.encoding, self.game.layout
        planes = [(position[:, layout.cells : layout.cells + encoding.shows_side] < 0).float()]
        for entry, values in enumerate(encoding.variables, layout.variables_start):
            planes += _value_planes(position[:, entry], values)
        buttons = self._chosen(position)[..., layout.cells : layout.end_of_move]
        return torch.cat([*planes, buttons.flatten(1)], 1)

    def _chosen(self, position: Tensor) -> Tensor:
        """`[B, parts - 1, actions]` 1 where an action has been chosen as that part of the move."""
        layout = self.game.layout
        if layout.parts == 1:
            return position.new_zeros((position.shape[0], 0, layout.actions))
        bits = position[:, layout.chosen_start :]
        return torch.stack([(bits / 2**part).floor() % 2 for part in range(layout.parts - 1)], 1)

    def depth(self, board: Tensor) -> Tensor:
        """`[B, cells]` the empty cells beneath each cell, capped; all 0 without gravity."""
        if not self.game.gravity:
            return torch.zeros_like(board, dtype=torch.long)
        return ((board == 0).float() @ self.beneath).clamp(max=MOST_DEPTH).long()

    def parity(self, board: Tensor) -> Tensor:
        """`[B, cells]` 1 where the mover would get the cell, if it is played as late as possible.

        Under gravity, that is when only the cells above it are still empty. This decides who wins
        by zugzwang, as in Connect Four's odd and even threats (Allis, 1988).
        """
        cells_above = torch.arange(self.game.cells, device=board.device) // self.drop
        return ((board == 0).sum(1, keepdim=True) - cells_above) % 2

    def in_play(self, board: Tensor, is_open: Tensor) -> tuple[Tensor, Tensor]:
        """Masks `[B, cells]` and `[B, lines]` of what a sparse network keeps vectors for.

        A line is in play if it is open and holds at least two stones. An empty cell is in play if
        it lies on such a line, or on at least `connect - 1` open lines with one stone, as a cell
        next to a lone stone does. If no cell qualifies, every empty cell is in play.
        """
        stones = (board.abs() @ self.incidence.T) * is_open
        lines = stones >= IN_PLAY_STONES
        nearness = torch.where(lines, self.connect, stones) @ self.incidence
        cells = (board == 0) & (nearness >= self.connect - 1)
        return cells | ((board == 0) & ~cells.any(1, keepdim=True)), lines

    def idle_senders(self, board: Tensor, cell_in_play: Tensor) -> list[Tensor]:
        """For each side, the mover first, a mask `[B, lines]` of idle lines that pass messages."""
        out_of_play = ((board == 0) & ~cell_in_play).float() @ self.incidence.T
        sends = (board.abs() @ self.incidence.T == 1) & (out_of_play <= MOST_OUT_OF_PLAY)
        stone = board @ self.incidence.T
        return [sends & (stone > 0), sends & (stone < 0)]

    def playable_cells(self, board: Tensor) -> Tensor:
        """`[B, cells]` true where a cell is empty and, under gravity, supported."""
        filled, drop = board.bool(), self.drop
        if not drop:
            return ~filled
        return ~filled & torch.cat([filled[:, drop:], torch.ones_like(filled[:, :drop])], 1)

    def lines(self, board: Tensor) -> tuple[Tensor, Tensor]:
        """Each line's kind, `[B, lines]`, and a summary of the position, `[B, SUMMARY_SIZE]`."""
        own = (board > 0).float() @ self.incidence.T
        other = (board < 0).float() @ self.incidence.T
        lacking = self.connect - own - other
        owner = (own == 0).float() + (own + other == 0).float()
        kind = owner * MOST_LACKING + lacking.clamp(max=MOST_LACKING) - 1
        kinds = kind.masked_fill((lacking == 0) | (own * other > 0), CLOSED).long()
        lead = ((own == self.connect).float() - (other == self.connect).float()).sum(1)
        empties = (board == 0).float().sum(1)
        return kinds, torch.stack([lead / 2, empties / self.game.cells, empties % 2], 1)

    def line_planes(self, kinds: Tensor) -> Tensor:
        """`[B, LINE_KINDS, cells]` the number of open lines of each kind through each cell."""
        return one_hot(kinds, LINE_KINDS) @ self.incidence


def _value_planes(numbers: Tensor, values: Values) -> list[Tensor]:
    """Encode numbers `[B, ...]` as one-hot, `[B, planes, ...]`, and as scaled, `[B, 1, ...]`."""
    kinds = (numbers - values.lowest).clamp(0, values.planes - 1)
    return [one_hot(kinds.long(), values.planes), numbers[:, None] * values.scale]


def count_overlaps(kinds: Tensor, lines_of_cells: Tensor) -> Tensor:
    """`[B, cells, OVERLAPS]` the number of directions in which each cell has each overlap.

    `lines_of_cells` is the table from `games.lines.parallel_lines`.
    """
    parallel = functional.pad(kinds, (0, 1), value=CLOSED)[:, lines_of_cells]
    overlaps = []
    for owner in range(2):
        # If this owner has no open line here, `fullest` is CLOSED. The overlap's number is then out
        # of range, so `one_hot` gives zeros for it.
        fullest = torch.where(parallel // MOST_LACKING == owner, parallel, CLOSED).amin(3)
        number = (parallel == fullest[..., None]).sum(3).clamp(1, MOST_OVERLAPPING)
        overlaps.append(fullest * MOST_OVERLAPPING + number - 1)
    return one_hot(torch.cat(overlaps, 2), OVERLAPS).sum(3).transpose(1, 2)


def one_hot(classes: Tensor, count: int) -> Tensor:
    """`[B, ...]` to `[B, count, ...]`; a class of `count` or more gives all zeros."""
    each = torch.arange(count, device=classes.device).reshape(count, *[1] * (classes.ndim - 1))
    return (classes[:, None] == each).float()


class Wide(nn.Module):
    """A term of each cell's logit that bypasses the hidden layers.

    It is linear in the number of open lines of each kind through the cell, and in the products of
    pairs of those numbers. It also has a term for the cell's noise, since noise that passed only
    through the hidden layers would be too weak to compete with the lines.
    """

    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(LINE_KINDS, LINE_KINDS))
        self.bias = nn.Parameter(torch.zeros(LINE_KINDS))
        self.noise = nn.Parameter(torch.zeros(1))

    def forward(self, planes: Tensor, noise: Tensor) -> Tensor:
        """`[B, cells]` from `Features.line_planes` and the noise."""
        counts = planes.mT
        cell_scores = functional.linear(counts, self.weight, WIDE_GAIN * self.bias)
        return (cell_scores * counts).sum(2) + self.noise * noise
