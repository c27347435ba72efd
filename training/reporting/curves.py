"""Writing a run's curves, pictures and settings for TensorBoard."""

import functools
import time
from collections.abc import Mapping
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.summary.writer.record_writer import RecordWriter
from torch.utils.tensorboard import summary

from c3d.support.arrays import Array
from c3d.support.run_layout import RunLayout
from c3d.training.config.file import to_toml
from c3d.training.reporting.metrics import agents_row, is_headline, read_curves
from c3d.training.runs.state import Row, RunState

_LEARNING_TAGS = {
    "policy": "loss/policy",
    "value": "loss/value",
    "agreement": "teacher_agreement/share",
    "entropy": "policy_entropy/nats",
}


def learning_tags(split: str, figures: Mapping[str, float], has_values: bool) -> Row:
    shown = [name for name in figures if has_values or name != "value"]
    return {f"{_LEARNING_TAGS[name]}_{split}": figures[name] for name in shown}


class Curves:
    """Each point is `at` a row's `step` or its `games`, whichever is the run's axis.

    It does without SummaryWriter, whose background thread meets a full disk with a traceback.
    """

    def __init__(self, run: RunLayout, state: RunState) -> None:
        self._run, self._axis, done = run, state.axis, state.progress
        if state.axis == "step":
            self._first_new = state.learner.steps + 1
        else:  # the last games that were played have no point until they are learnt from
            self._first_new = done.games + (done.games > 0 and not done.steps_due)
        run.events.mkdir(exist_ok=True)
        path = run.events / f"events.out.tfevents.{time.time_ns()}"
        self._writer = RecordWriter(path.open("wb"))
        self._write(0, file_version="brain.Event:2")
        # TensorBoard drops what an earlier, killed trainer wrote from here on.
        self._write(self._first_new, session_log=SessionLog(status=SessionLog.START))
        config_text = summary.text("config", f"```\n{to_toml(state.config)}```")
        self._write(self._first_new, summary=config_text)
        settings = {
            key: value if isinstance(value, int | float) else str(value)
            for key, value in state.config.flat().items()
            if value is not None
        }
        self._write(self._first_new, summary=hparams_pb(settings, trial_id=str(run.folder)))

    def _write(self, place: float, **content: Any) -> None:
        event = Event(wall_time=time.time(), step=int(place), **content)
        self._writer.write(event.SerializeToString())
        self._writer.flush()

    def add(self, at: Row, figures: Mapping[str, float]) -> None:
        """An evaluation that a kill kept out of the saved state may be here already."""
        place = at[self._axis]
        for tag, figure in figures.items():
            if place >= self._first_new or place not in self._shown.get(tag, ()):
                self._write(place, summary=summary.scalar(tag, figure))

    def add_picture(self, at: Row, picture: Array) -> None:
        self._write(at[self._axis], summary=summary.image("policy", picture, dataformats="HWC"))

    def add_final(self, state: RunState) -> None:
        """The figures of the run's agent. Their tags sort first among the HParams tab's columns."""
        row = agents_row(state)
        self.add(state.metrics[-1], {f"final/{tag}": row[tag] for tag in filter(is_headline, row)})

    @functools.cached_property
    def _shown(self) -> dict[str, dict[int, float]]:
        return read_curves(self._run)

    def close(self) -> None:
        self._writer.close()
