"""Writing a run's curves, pictures and settings for TensorBoard."""

import functools
import secrets
import time
from collections.abc import Mapping
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.summary.writer.record_writer import RecordWriter
from torch.utils.tensorboard import summary

from c3d.support.run_layout import RunLayout
from c3d.training.budget import Progress
from c3d.training.config.file import to_toml
from c3d.training.evaluation.checkpoint import Row, is_headline
from c3d.training.evaluation.judge import Verdict
from c3d.training.learning.lessons import Lesson
from c3d.training.reporting.listener import Listener
from c3d.training.reporting.policy_picture import policy_picture
from c3d.training.runs.migration import read_curves
from c3d.training.runs.state import RunState


class Curves(Listener):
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
        # The folder alone would merge this run with any that was once there, and has been moved.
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
        """An evaluation that a kill kept out of the saved state may be here already."""
        place = at[self._axis]
        for tag, figure in figures.items():
            if place >= self._first_new or place not in self._shown.get(tag, ()):
                self._write(place, summary=summary.scalar(tag, figure))

    def learnt(self, lesson: Lesson, progress: Progress) -> None:
        figures, games = lesson.figures | lesson.pace, progress.games - lesson.place["games"]
        if lesson.pace and games and progress.round_seconds:
            figures["throughput/games_per_second"] = games / progress.round_seconds
        self._add(lesson.place, figures)

    def judged(self, state: RunState, verdict: Verdict) -> None:
        at, picture = verdict.checkpoint.row, policy_picture(verdict.network)
        self._add(at, verdict.figures)
        self._write(at[self._axis], summary=summary.image("policy", picture, dataformats="HWC"))

    def ended(self, state: RunState) -> None:
        """The figures of the run's agent. Their tags sort first among the HParams tab's columns."""
        row = state.agents_row
        if state.is_complete:
            final = {f"final/{tag}": row[tag] for tag in filter(is_headline, row)}
            self._add(state.metrics[-1], final)

    @functools.cached_property
    def _shown(self) -> dict[str, dict[int, float]]:
        return read_curves(self._run)

    def close(self) -> None:
        self._writer.close()
