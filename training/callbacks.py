"""What the loop reports to: the run's folder, the terminal and the user's own function."""

import sys
import time
from collections.abc import Callable, Sequence

from tqdm import tqdm

from c3d.training.checkpoint import Row
from c3d.training.evaluation import Verdict
from c3d.training.lessons import Lesson
from c3d.training.runs.folder import RunFolder
from c3d.training.runs.state import RunState
from c3d.training.schedule import Progress, Round


class StopEarly(Exception):
    """A listener raises this to end the run where it stands."""


class Listener:
    # Whether it may raise StopEarly. Each round then waits for its verdict.
    can_stop = False

    def round_begins(self, state: RunState, plan: Round) -> None: ...

    def learnt(self, lesson: Lesson, progress: Progress) -> None:
        """`progress` is that at the end of the lesson's round."""

    def judged(self, state: RunState, verdict: Verdict) -> None: ...

    def interrupted(self, state: RunState) -> None: ...

    def ended(self, state: RunState) -> None: ...


class Audience(Listener):
    """Tells several listeners, in order."""

    def __init__(self, listeners: Sequence[Listener]) -> None:
        self.can_stop = any(listener.can_stop for listener in listeners)
        for event in ("round_begins", "learnt", "judged", "interrupted", "ended"):
            methods = [getattr(listener, event) for listener in listeners]
            setattr(self, event, lambda *news, methods=methods: [tell(*news) for tell in methods])


class OnEvaluation(Listener):
    """The user's function of that name."""

    can_stop = True

    def __init__(self, function: Callable[[Row], object]) -> None:
        self._function = function

    def judged(self, state: RunState, verdict: Verdict) -> None:
        answer = self._function(dict(state.metrics[-1]))
        if answer is not None and not answer:  # NumPy's False too
            raise StopEarly


SAVE_SECONDS = 15.0


class Recorder(Listener):
    def __init__(self, folder: RunFolder) -> None:
        self._folder, self._saved_at = folder, time.monotonic()
        self._has_news = False  # since the last save

    def round_begins(self, state: RunState, plan: Round) -> None:
        self._folder.check_still_ours()
        if self._has_news and time.monotonic() - self._saved_at > SAVE_SECONDS:
            self._save(state)
        self._has_news = True

    def judged(self, state: RunState, verdict: Verdict) -> None:
        if verdict.checkpoint.record["games"]:  # the start has a file of its own
            file, spared = verdict.checkpoint.agent_file(state.config), state.progress.finished_at
            self._folder.add_checkpoint(file, state.config.evaluation.keep, spared)
        self._save(state)

    def _save(self, state: RunState) -> None:
        self._folder.save(state)
        self._saved_at, self._has_news = time.monotonic(), False

    interrupted = ended = _save


_LAYOUT = "{l_bar}{bar}| {n:,.0f}/{total:,.0f} {unit} [{elapsed}<{remaining}{postfix}]"
_TERMINAL_SECONDS, _FILE_SECONDS = 0.1, 30  # between updates; a file keeps every one


class ProgressBar(Listener):
    def __init__(self, state: RunState, shown: bool) -> None:
        self._stage: int | None = None
        self._bar = tqdm(
            total=state.budget.total,
            initial=state.budget.spent(state.progress),
            unit=state.budget.unit,
            bar_format=_LAYOUT,
            disable=not shown,
            dynamic_ncols=True,
            miniters=0,
            mininterval=_TERMINAL_SECONDS if shown and sys.stderr.isatty() else _FILE_SECONDS,
        )

    def round_begins(self, state: RunState, plan: Round) -> None:
        self._show(state)
        if plan.stage != self._stage:
            self._stage = plan.stage
            self._bar.set_description(state.config.stages[plan.stage].title)

    def ended(self, state: RunState) -> None:
        self._show(state)
        self.close()

    def close(self) -> None:
        self._bar.close()

    def _show(self, state: RunState) -> None:
        self._bar.set_postfix(state.agent.record["scores"], refresh=False)
        self._bar.update(state.budget.spent(state.progress) - self._bar.n)
