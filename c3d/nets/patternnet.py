"""The pattern network, for a game without lines.

The board is covered by small overlapping windows of cells (see `windows.py`). The pattern of stones
in each window selects learned vectors from a table, as in an n-tuple network (Lucas, 2008), and
each cell starts with the sum of the vectors from the windows that hold it.

In each layer, a cell then aggregates the vectors of its neighbours, which are the cells that share
a window with it. There is a weight for each channel and each offset to a neighbour, so this is a
depthwise separable convolution whose shape comes from the game. The cell also receives the
*context*, a linear function of the mean of all the cells' vectors and of the position's summary.

A pattern records only the sign of each cell. If a position holds more, such as kinds of piece, each
of its planes also adds a vector to each cell's starting vector.
"""

import numpy as np
import torch
from torch import Tensor, nn

from c3d.games.base import Game
from c3d.nets.base import KernelNetwork, normal_weights
from c3d.nets.encoding import SUMMARY_SIZE
from c3d.nets.spec import PatternNetSpec
from c3d.nets.windows import windows_of


class PatternNet(KernelNetwork):
    # `Windows` as dense matrices. An entry is one cell of one window, and reads a row of
    # `patterns`.
    place_values: Tensor  # [cells, entries] what each cell's base-3 digit adds to that row's index
    first_rows: Tensor  # [entries] the row when the other side holds the whole window
    holders: Tensor  # [cells, entries] 1 at each entry's own cell
    offsets: Tensor  # [cells, cells] the offset's number, or `offset_count` if not neighbours

    def __init__(self, game: Game, spec: PatternNetSpec) -> None:
        super().__init__(game, spec)
        windows, width, steps = windows_of(game), spec.width, spec.depth + 1
        for name, table in _as_matrices(game).items():
            self.register_buffer(name, torch.tensor(table), persistent=False)
        entries, links = len(windows.cells) / game.cells, len(windows.senders) / game.cells
        self.patterns = normal_weights(windows.rows, width, std=entries**-0.5 / 2)
        # Each cell has two starting vectors, and the parity of the number of empty cells chooses
        # between them. In most games that parity says whose turn it is.
        self.cell_start = normal_weights(2 * game.cells, width, std=1 / 8)
        filters = steps * windows.offset_count
        self.filters = normal_weights(filters, width, std=max(links, 1) ** -0.5)
        # There is one more step than layers: the last is the hidden layer of the policy head.
        self.cell_steps = nn.ModuleList(nn.Linear(2 * width, width, False) for _ in range(steps))
        self.contexts = nn.ModuleList(nn.Linear(width + SUMMARY_SIZE, width) for _ in range(steps))
        self.noise = normal_weights(width, std=1 / 4)
        self.policy = nn.Linear(width, 1, bias=False)
        self.value_hidden = nn.Linear(width + SUMMARY_SIZE, width)
        self.value = nn.Linear(width, 1)
        if not (encoding := self.features.encoding).is_plain:
            # First a vector for each plane, which all cells share. Then each cell's own vector for
            # each cell plane.
            vectors = torch.zeros(encoding.planes + game.cells * encoding.cell_planes, width)
            vectors[: encoding.planes] = normal_weights(encoding.planes, width, std=1 / 4).data
            self.planes = nn.Parameter(vectors)
        if game.actions > game.cells:  # their logits come from the value head's hidden layer
            self.buttons = nn.Linear(width, game.actions - game.cells, bias=False)

    def _heads_of(self, position: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        board = position[:, : self.game.cells].sign()
        count, empties = self.game.cells, (board == 0).float().sum(1)
        summary = torch.stack([board.sum(1) / count**0.5, empties / count, empties % 2], 1)
        filters = self.filters.unflatten(0, (len(self.cell_steps), -1))
        filters = nn.functional.pad(filters, (0, 0, 0, 1))

        def whole_board(cells: Tensor) -> Tensor:
            return torch.cat([cells.mean(1), summary], 1)

        def layer(step: int, cells: Tensor) -> Tensor:
            aggregated = torch.einsum("rsw,bsw->brw", filters[step][self.offsets], cells)
            context = self.contexts[step](whole_board(cells))
            sums: Tensor = (
                self.cell_steps[step](torch.cat([cells, aggregated], 2)) + context[:, None]
            )
            return sums

        with torch.autocast(board.device.type, enabled=False):  # bfloat16 would round indices
            rows = ((board + 1) @ self.place_values).long() + self.first_rows
        starts = self.cell_start.unflatten(0, (2, count))[(empties % 2).long()]
        if not self.features.encoding.is_plain:
            starts = starts + self._from_planes(position)
        cells = (starts + self.holders @ self.patterns[rows]).relu()
        for step in range(len(self.cell_steps) - 1):
            cells = cells + layer(step, cells).relu()
        policy_hidden = layer(-1, cells) + noise[..., None] * self.noise
        logits = self.policy(policy_hidden.relu())[..., 0]
        value_hidden = self.value_hidden(whole_board(cells)).relu()
        if self.game.actions > count:
            logits = torch.cat([logits, self.buttons(value_hidden)], 1)
        return logits, self.value(value_hidden)[:, 0]

    def _from_planes(self, position: Tensor) -> Tensor:
        """`[B, cells, width]` what the position's planes add to each cell's starting vector."""
        encoding, planes = self.features.encoding, self.features.planes(position)
        shared, own = self.planes[: encoding.planes], self.planes[encoding.planes :]
        own = own.unflatten(0, (self.game.cells, encoding.cell_planes))
        return planes.mT @ shared + torch.einsum(
            "bpc,cpw->bcw", planes[:, : encoding.cell_planes], own
        )


def _as_matrices(game: Game) -> dict[str, np.ndarray]:
    windows = windows_of(game)
    place_values = np.zeros((game.cells, len(windows.cells)), np.float32)
    first_rows = np.zeros(len(windows.cells), np.int64)
    for table, start, end in zip(windows.tables, windows.starts, windows.starts[1:], strict=False):
        size = int(end - start)
        place_values[windows.cells[start:end], start:end] = size * 3 ** np.arange(size)[::-1, None]
        first_rows[start:end] = table + np.arange(size)
    offsets = np.full((game.cells, game.cells), windows.offset_count)
    receivers = np.repeat(np.arange(game.cells), np.diff(windows.link_starts))
    offsets[receivers, windows.senders] = windows.offsets
    holders = (windows.cells == np.arange(game.cells)[:, None]).astype(np.float32)
    return {
        "place_values": place_values,
        "first_rows": first_rows,
        "holders": holders,
        "offsets": offsets,
    }
