"""Writing a run's curves and pictures for TensorBoard."""

import functools
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.summary.writer.record_writer import RecordWriter
from torch.utils.tensorboard import summary

from c3d.support.arrays import Array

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
        self._folder, self._resumed_at = folder, resumed_at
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

    def add_evaluation(self, step: int, figures: Mapping[str, float], picture: Array) -> None:
        """An evaluation that a kill kept out of the saved state may be here already."""
        shown = self._shown if step <= self._resumed_at else set()
        self.add(step, {tag: x for tag, x in figures.items() if (tag, step) not in shown})
        self._write(step, summary=summary.image("policy", picture, dataformats="HWC"))

    @functools.cached_property
    def _shown(self) -> set[tuple[str, int]]:
        events = EventAccumulator(str(self._folder), {"scalars": 0}).Reload()
        return {(tag, x.step) for tag in events.Tags()["scalars"] for x in events.Scalars(tag)}

    def close(self) -> None:
        self._writer.close()
