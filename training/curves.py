"""Writing a run's curves and pictures for TensorBoard."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from torch.utils.tensorboard import SummaryWriter

from c3d.agents.neural import NeuralAgent
from c3d.arena.match import random_openings
from c3d.arrays import Array
from c3d.game.rules import Game
from c3d.nets.base import Network

_PIXELS = 24
_PAPER, _LIKELY = np.array([235, 235, 235]), np.array([0, 140, 70])
_OWN, _OTHER = (215, 70, 40), (40, 100, 210)
_LEARNING_TAGS = {
    "policy": "loss/policy",
    "value": "loss/value",
    "agreement": "teacher_agreement/share",
    "entropy": "policy_entropy/nats",
}


class Curves:
    """The horizontal axis is the optimiser's step."""

    def __init__(self, folder: Path, resumed_at: int) -> None:
        # TensorBoard drops what an earlier, killed trainer wrote from this step on.
        self._writer = SummaryWriter(str(folder), purge_step=resumed_at + 1 if resumed_at else 0)

    def add(self, step: int, figures: Mapping[str, float]) -> None:
        for tag, figure in figures.items():
            self._writer.add_scalar(tag, figure, step)

    def add_learning(self, step: int, split: str, figures: Mapping[str, float]) -> None:
        self.add(step, {f"{_LEARNING_TAGS[name]}_{split}": x for name, x in figures.items()})

    def add_config(self, step: int, toml: str) -> None:
        self._writer.add_text("config", f"```\n{toml}```", step)

    def add_policy(self, step: int, network: Network) -> None:
        """One row for the empty board, and one for each of two fixed later positions."""
        game, rows = network.game, []
        for plies in (0, game.cells // 8, game.cells // 4):
            board = random_openings(game, 1, plies, np.random.default_rng(0)).observe()
            logits = NeuralAgent(network).evaluate(board)[0][0]
            rows.append(_picture(game, board[0], np.exp(logits - logits.max())))
        self._writer.add_image("policy", np.concatenate(rows), step, dataformats="HWC")

    def flush(self) -> None:
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()


def _picture(game: Game, board: Array, likelihood: Array) -> Array:
    """The layers side by side: squares shaded by the policy, and stones as discs."""
    tiles = np.full((game.cells, _PIXELS, _PIXELS, 3), 255, np.uint8)
    tiles[:, 1:-1, 1:-1] = (_PAPER + likelihood[:, None] * (_LIKELY - _PAPER))[:, None, None]
    disc = np.hypot(*np.indices((_PIXELS, _PIXELS)) - (_PIXELS - 1) / 2) < _PIXELS * 0.35
    for cell in np.flatnonzero(board):
        tiles[cell, disc] = _OWN if board[cell] > 0 else _OTHER
    nx, ny, nz = game.shape
    layers, rows = (1, nz) if ny == 1 else (nz, ny)  # an upright board is one layer
    grid = tiles.reshape(layers, rows, nx, _PIXELS, _PIXELS, 3).transpose(1, 3, 0, 2, 4, 5)
    grid = grid.reshape(rows * _PIXELS, layers, nx * _PIXELS, 3)
    grid = np.pad(grid, ((6, 6), (0, 0), (6, 6), (0, 0)), constant_values=255)
    return grid.reshape(len(grid), -1, 3)
