"""Callbacks, through which the loop reports its progress.

The ones here call the user's function, save the run's folder and draw the progress bar. Two more
are in `curves.py` and `summary.py`.
"""

import sys
import time
from collections.abc import Callable

from tqdm import tqdm

from c3d.training.checkpoint import Row
from c3d.training.gatekeeper import EvaluationResult
from c3d.training.runs.folder import RunFolder
from c3d.training.runs.state import RunState


class StopEarly(Exception):
    """A callback raises this to end the run before its budget is spent."""


class Callback:
    # Whether this callback may raise StopEarly. If any may, the loop waits for each evaluation, so
    # that the run stops at the checkpoint that was evaluated.
    can_stop = False

    def on_progress(self, state: RunState) -> None:
        """Called at each iteration of the loop, before it stores a job or takes more steps."""

    def on_round(self, state: RunState, metrics: Row) -> None:
        """Called at the end of a round, which began at `state.progress.reported_at` games."""

    def on_evaluation(self, state: RunState, result: EvaluationResult) -> None: ...

    def on_interrupt(self, state: RunState) -> None: ...

    def on_end(self, state: RunState) -> None: ...


class OnEvaluation(Callback):
    """Calls the function that the user passed to `train` as `on_evaluation`."""

    can_stop = True

    def __init__(self, function: Callable[[Row], object]) -> None:
        self._function = function

    def on_evaluation(self, state: RunState, result: EvaluationResult) -> None:
        answer = self._function(dict(state.metrics[-1]))
        if answer is not None and not answer:  # not `is False`, which misses NumPy's False
            raise StopEarly


SAVE_SECONDS = 15.0


class Recorder(Callback):
    """Keeps the run's folder up to date: its metrics, its checkpoints and its saved state."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder, self._saved_at = folder, time.monotonic()
        self._has_changed = False  # whether the state has changed since the last save

    def on_progress(self, state: RunState) -> None:
        self._folder.check_still_ours()
        if self._has_changed and time.monotonic() - self._saved_at > SAVE_SECONDS:
            self._save(state)
        self._has_changed = True

    def on_evaluation(self, state: RunState, result: EvaluationResult) -> None:
        if result.checkpoint.record["games"]:  # the initial network has a file of its own
            file, spared = result.checkpoint.agent_file(state.config), state.progress.finished_at
            self._folder.add_checkpoint(file, state.config.evaluation.keep, spared)
        self._save(state)

    def _save(self, state: RunState) -> None:
        self._folder.save(state)
        self._saved_at, self._has_changed = time.monotonic(), False

    on_interrupt = on_end = _save


_LAYOUT = "{l_bar}{bar}| {n:,.0f}/{total:,.0f} {unit} [{elapsed}<{remaining}{postfix}]"
# Seconds between updates of the bar. Output to a file is rarer, since a file keeps every update.
_TERMINAL_SECONDS, _FILE_SECONDS = 0.1, 30


class ProgressBar(Callback):
    """Shows how much of the run's budget is spent, in games or in seconds."""

    def __init__(self, state: RunState, shown: bool) -> None:
        self._stage: int | None = None
        self._bar = tqdm(
            total=state.schedule.total,
            initial=state.schedule.spent(state.progress),
            unit=state.schedule.unit,
            bar_format=_LAYOUT,
            disable=not shown,
            dynamic_ncols=True,
            miniters=0,
            mininterval=_TERMINAL_SECONDS if shown and sys.stderr.isatty() else _FILE_SECONDS,
        )

    def on_progress(self, state: RunState) -> None:
        self._show(state)
        stage = state.progress.stage if state.progress.steps_left else state.pending[0].stage
        if stage != self._stage:
            self._stage = stage
            self._bar.set_description(state.config.stages[stage].title)

    def on_end(self, state: RunState) -> None:
        self._show(state)
        self.close()

    def close(self) -> None:
        self._bar.close()

    def _show(self, state: RunState) -> None:
        self._bar.set_postfix(state.agent.record["scores"], refresh=False)
        self._bar.update(state.schedule.spent(state.progress) - self._bar.n)
