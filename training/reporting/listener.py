"""What the loop tells the world. It knows no more of curves, files or terminals than this."""

from collections.abc import Callable, Sequence

from c3d.training.budget import Progress, Round
from c3d.training.evaluation.checkpoint import Row
from c3d.training.evaluation.judge import Verdict
from c3d.training.learning.lessons import Lesson
from c3d.training.runs.state import RunState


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
