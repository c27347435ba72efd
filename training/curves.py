"""Writing a run's curves and pictures for TensorBoard."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.summary.writer.record_writer import RecordWriter
from torch.utils.tensorboard import summary

from c3d.arena.match import random_openings
from c3d.game.rules import Game
from c3d.nets.evaluator import Evaluator
from c3d.support.arrays import Array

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
    """The horizontal axis is the optimiser's step.

    It does without SummaryWriter, whose background thread meets a full disk with a traceback.
    """

    def __init__(self, folder: Path, resumed_at: int) -> None:
        folder.mkdir(exist_ok=True)
        self._writer = RecordWriter((folder / f"events.out.tfevents.{time.time_ns()}").open("wb"))
        self._write(0, file_version="brain.Event:2")
        # TensorBoard drops what an earlier, killed trainer wrote from this step on.
        self._write(resumed_at + 1, session_log=SessionLog(status=SessionLog.START))

    def _write(self, step: int, **content: Any) -> None:
        self._writer.write(Event(wall_time=time.time(), step=step, **content).SerializeToString())
        self._writer.flush()

    def add(self, step: int, figures: Mapping[str, float]) -> None:
        for tag, figure in figures.items():
            self._write(step, summary=summary.scalar(tag, figure))

    def add_learning(self, step: int, split: str, figures: Mapping[str, float]) -> None:
        self.add(step, {f"{_LEARNING_TAGS[name]}_{split}": x for name, x in figures.items()})

    def add_config(self, step: int, toml: str) -> None:
        self._write(step, summary=summary.text("config", f"```\n{toml}```"))

    def add_policy(self, step: int, evaluator: Evaluator) -> None:
        """One row for the empty board, and one for each of two fixed later positions."""
        game, rows = evaluator.game, []
        for plies in (0, game.cells // 8, game.cells // 4):
            board = random_openings(game, 1, plies, np.random.default_rng(0)).observe()
            logits = evaluator(board).logits[0]
            rows.append(_picture(game, board[0], np.exp(logits - logits.max())))
        self._write(step, summary=summary.image("policy", np.concatenate(rows), dataformats="HWC"))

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
