"""What the loop reports to: the run's folder, the terminal and the user's own function."""

import sys
import time
from collections.abc import Callable

from tqdm import tqdm

from c3d.training.checkpoint import Row
from c3d.training.gatekeeper import EvaluationResult
from c3d.training.runs.folder import RunFolder
from c3d.training.runs.state import RunState


class StopEarly(Exception):
    """A callback raises this to end the run where it stands."""


class Callback:
    # Whether it may raise StopEarly. The learner then waits for each evaluation.
    can_stop = False

    def on_progress(self, state: RunState) -> None:
        """Before the learner takes the next job, or its next steps."""

    def on_round(self, state: RunState, metrics: Row) -> None:
        """At the end of a round, which began at `state.progress.reported_at`."""

    def on_evaluation(self, state: RunState, result: EvaluationResult) -> None: ...

    def on_interrupt(self, state: RunState) -> None: ...

    def on_end(self, state: RunState) -> None: ...


class OnEvaluation(Callback):
    """The user's function of that name."""

    can_stop = True

    def __init__(self, function: Callable[[Row], object]) -> None:
        self._function = function

    def on_evaluation(self, state: RunState, result: EvaluationResult) -> None:
        answer = self._function(dict(state.metrics[-1]))
        if answer is not None and not answer:  # NumPy's False too
            raise StopEarly


SAVE_SECONDS = 15.0


class Recorder(Callback):
    """It keeps the run's folder up to date: its metrics, its checkpoints and its state."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder, self._saved_at = folder, time.monotonic()
        self._has_news = False  # since the last save

    def on_progress(self, state: RunState) -> None:
        self._folder.check_still_ours()
        if self._has_news and time.monotonic() - self._saved_at > SAVE_SECONDS:
            self._save(state)
        self._has_news = True

    def on_evaluation(self, state: RunState, result: EvaluationResult) -> None:
        if result.checkpoint.record["games"]:  # the start has a file of its own
            file, spared = result.checkpoint.agent_file(state.config), state.progress.finished_at
            self._folder.add_checkpoint(file, state.config.evaluation.keep, spared)
        self._save(state)

    def _save(self, state: RunState) -> None:
        self._folder.save(state)
        self._saved_at, self._has_news = time.monotonic(), False

    on_interrupt = on_end = _save


_LAYOUT = "{l_bar}{bar}| {n:,.0f}/{total:,.0f} {unit} [{elapsed}<{remaining}{postfix}]"
_TERMINAL_SECONDS, _FILE_SECONDS = 0.1, 30  # between updates; a file keeps every one


class ProgressBar(Callback):
    """In the unit of the run's budget."""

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
