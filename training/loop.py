"""The algorithm: play, store, learn, evaluate. Imitation and self-play differ only in the teacher.

Playing takes longest, so it goes on in the background, through the whole of a round. What a round
stores is therefore learnt from in the next one.
"""

from contextlib import suppress
from dataclasses import dataclass, replace

from c3d.support import stopping
from c3d.support.errors import GuestError
from c3d.training.actors.pipeline import Pipeline
from c3d.training.callbacks import Audience, StopEarly
from c3d.training.evaluation import Judge
from c3d.training.lessons import Lessons
from c3d.training.runs.state import RunState
from c3d.training.schedule import Clock, Round
from c3d.training.sources import Source


@dataclass
class Loop:
    state: RunState  # replaced only between rounds, so one that is cut short leaves no trace
    clock: Clock
    sources: dict[int, Source]  # by stage
    pipeline: Pipeline
    lessons: Lessons
    judge: Judge
    audience: Audience

    def round(self, plan: Round) -> RunState:
        state, progress = self.state, self.state.progress

        # Play: the teacher labels each position of some games. In self-play it is the network
        # with tree search.
        playing = self.pipeline.play(plan, progress, state.learner.weights)

        # Learn: meanwhile, the network takes gradient steps on samples of the replay buffer.
        lesson = self.lessons.take(plan, progress)
        self.pipeline.queue_next_round(progress, lesson.learnt.weights)

        # Evaluate: now and then it plays fixed opponents, and the best network so far.
        unjudged = state.unjudged
        if self.judge.is_due(plan):
            lesson = self.lessons.validated(lesson, progress)
            unjudged += (self.judge.submit(lesson.checkpoint(), plan.is_last),)

        # Store: the labelled positions go into the buffer, and push the oldest out.
        games, positions = self.sources[plan.stage].store(plan, progress, list(playing.results()))

        progress = state.budget.after(progress, plan, games, positions, self.clock())
        self.audience.learnt(lesson, progress)
        return replace(state, progress=progress, learner=lesson.learnt, unjudged=unjudged)

    def run(self) -> None:
        try:
            with suppress(StopEarly):
                while plan := self.state.budget.next_round(self.state.progress):
                    self.audience.round_begins(self.state, plan)
                    self.state = self.round(plan)
                    self._hear_verdicts(wait=self.audience.can_stop)
                self._hear_verdicts(wait=True)
        except (stopping.Stopped, GuestError):
            self.audience.interrupted(self.state)
            raise
        self.audience.ended(self.state)

    def _hear_verdicts(self, wait: bool) -> None:
        for verdict in self.judge.verdicts(wait):
            self.state = self.state.after(verdict)
            self.audience.judged(self.state, verdict)
