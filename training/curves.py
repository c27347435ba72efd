"""Writing a run's curves, pictures and settings for TensorBoard."""

import functools
import secrets
import time
from collections.abc import Mapping
from typing import Any

import numpy as np
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.summary.writer.record_writer import RecordWriter
from torch.utils.tensorboard import summary

from c3d.arena.openings import random_openings
from c3d.games.base import Game
from c3d.nets.inference import Evaluator
from c3d.training.callbacks import Callback
from c3d.training.checkpoint import Row, is_headline
from c3d.training.config.file import to_toml
from c3d.training.gatekeeper import EvaluationResult
from c3d.training.runs.migration import read_curves
from c3d.training.runs.state import RunState
from c3d.utils.arrays import Array
from c3d.utils.run_layout import RunLayout


class Curves(Callback):
    """Writes the run's TensorBoard event file.

    The horizontal axis is `state.axis`: the games played or, in a run of an old format, the steps.
    Torch's SummaryWriter is not used, since its thread prints a traceback when the disk is full.
    """

    def __init__(self, run: RunLayout, state: RunState) -> None:
        self._run, self._axis, done = run, state.axis, state.progress
        # `_first_new` is the first place on the axis that the saved state has not yet reported.
        if state.axis == "step":
            self._first_new = state.learner.steps + 1
        else:  # the last job's games get their point only once all its steps are taken
            self._first_new = done.games + (done.games > 0 and not done.steps_left)
        run.events.mkdir(exist_ok=True)
        path = run.events / f"events.out.tfevents.{time.time_ns()}"
        self._writer = RecordWriter(path.open("wb"))
        self._write(0, file_version="brain.Event:2")
        # This makes TensorBoard drop any points that a killed trainer wrote from here on.
        self._write(self._first_new, session_log=SessionLog(status=SessionLog.START))
        config_text = summary.text("config", f"```\n{to_toml(state.config)}```")
        self._write(self._first_new, summary=config_text)
        # The random suffix keeps TensorBoard from merging this run with an earlier one that was
        # trained in the same folder and then moved.
        trial = f"{run.folder} {secrets.token_hex(4)}"
        settings = {
            key: value if isinstance(value, int | float) else str(value)
            for key, value in state.config.flat().items()
            if value is not None
        }
        self._write(self._first_new, summary=hparams_pb(settings, trial_id=trial))

    def _write(self, place: float, **content: Any) -> None:
        event = Event(wall_time=time.time(), step=int(place), **content)
        self._writer.write(event.SerializeToString())
        self._writer.flush()

    def _add(self, at: Row, figures: Mapping[str, float]) -> None:
        """Write `figures` at the place of the row `at`, unless they are there already.

        They can be, if the trainer was killed after it wrote an evaluation but before it saved.
        """
        place = at[self._axis]
        for tag, figure in figures.items():
            if place >= self._first_new or place not in self._shown.get(tag, ()):
                self._write(place, summary=summary.scalar(tag, figure))

    def on_round(self, state: RunState, metrics: Row) -> None:
        place, done = state.place, state.progress
        games, seconds = done.games - done.reported_at, done.seconds - done.reported_at_seconds
        figures = metrics | {"progress/steps": place["step"], "progress/seconds": place["seconds"]}
        if games and seconds:
            figures["throughput/games_per_second"] = games / seconds
        self._add(place, figures)

    def on_evaluation(self, state: RunState, result: EvaluationResult) -> None:
        at, picture = result.checkpoint.row, policy_picture(result.network)
        self._add(at, result.figures)
        self._write(at[self._axis], summary=summary.image("policy", picture, dataformats="HWC"))

    def on_end(self, state: RunState) -> None:
        """Write the best checkpoint's results as `final/` tags, which sort first in HParams."""
        row = state.agents_row
        if state.is_complete:
            final = {f"final/{tag}": row[tag] for tag in filter(is_headline, row)}
            self._add(state.metrics[-1], final)

    @functools.cached_property
    def _shown(self) -> dict[str, dict[int, float]]:
        return read_curves(self._run)

    def close(self) -> None:
        self._writer.close()


_PIXELS = 24
_UNLIKELY, _LIKELY = np.array([235, 235, 235]), np.array([0, 140, 70])
_OWN, _OTHER = (215, 70, 40), (40, 100, 210)


def policy_picture(network: Evaluator) -> Array:
    """`[height, width, 3]` an image of the policy in the first position and two later ones."""
    game, rows = network.game, []
    for plies in (0, game.cells // 8, game.cells // 4):
        batch = random_openings(game, 1, plies, np.random.default_rng(0))
        board = batch.observe()
        logits = network(board).masked(batch.legal).logits[0]
        rows.append(
            _picture(game, board[0, : game.cells], np.exp(logits - logits.max())[: game.cells])
        )
    return np.concatenate(rows)


def _picture(game: Game, board: Array, likelihood: Array) -> Array:
    """The board's layers side by side, with cells shaded by the policy and stones as discs."""
    tiles = np.full((game.cells, _PIXELS, _PIXELS, 3), 255, np.uint8)
    tiles[:, 1:-1, 1:-1] = (_UNLIKELY + likelihood[:, None] * (_LIKELY - _UNLIKELY))[:, None, None]
    disc = np.hypot(*np.indices((_PIXELS, _PIXELS)) - (_PIXELS - 1) / 2) < _PIXELS * 0.35
    for cell in np.flatnonzero(board):
        tiles[cell, disc] = _OWN if board[cell] > 0 else _OTHER
    nx, ny, nz = game.shape
    layers, rows = (1, nz) if ny == 1 else (nz, ny)  # an upright board is one layer
    grid = tiles.reshape(layers, rows, nx, _PIXELS, _PIXELS, 3).transpose(1, 3, 0, 2, 4, 5)
    grid = grid.reshape(rows * _PIXELS, layers, nx * _PIXELS, 3)
    grid = np.pad(grid, ((6, 6), (0, 0), (6, 6), (0, 0)), constant_values=255)
    return grid.reshape(len(grid), -1, 3)
