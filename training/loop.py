"""The training algorithm: play, store, learn, evaluate.

    1. Play      Actors play jobs, and the stage's teacher labels every position.
    2. Store     The oldest job's examples go into the replay buffer, and a new job is started.
    3. Learn     The learner takes gradient steps on samples of the buffer, in proportion to the
                 number of new examples.
    4. Evaluate  From time to time the gatekeeper measures a checkpoint, and keeps the best one.

Imitation and self-play differ only in the teacher: a fixed agent, or the network with tree search.
The actors and the gatekeeper work in the background, while the learner runs in the loop's thread.
"""

import time
from collections import deque
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field, replace

from c3d.nets.agent_file import AgentFile
from c3d.training.actors.inference import BatchedEvaluator
from c3d.training.actors.threads import Actors
from c3d.training.callbacks import Callback, StopEarly
from c3d.training.checkpoint import Checkpoint, Row
from c3d.training.gatekeeper import Gatekeeper
from c3d.training.learner import Learner
from c3d.training.runs.state import RunState
from c3d.training.schedule import Clock, PendingJob
from c3d.training.self_play import Job, Outcomes, Played, Unfinished
from c3d.training.sources import ExampleSource
from c3d.utils import stopping
from c3d.utils.errors import ExternalAgentError


@dataclass
class Loop:
    # `state` is replaced only when a piece of work is complete, so that an interrupted run is saved
    # in a state from which it can resume.
    state: RunState
    clock: Clock
    actors: Actors
    sources: Mapping[int, ExampleSource]  # by stage
    learner: Learner
    gatekeeper: Gatekeeper
    callbacks: Sequence[Callback]
    shared_evaluator: BatchedEvaluator | None = None  # if the actors' network is on the GPU
    # The future result of each job in `state.pending`, or None for a job that plays no games.
    _results: deque[Future[Played] | None] = field(default_factory=deque)

    def run(self) -> None:
        try:
            with suppress(StopEarly):
                self._train()
        except (stopping.Stopped, ExternalAgentError):
            for callback in self.callbacks:
                callback.on_interrupt(self.state)
            raise
        for callback in self.callbacks:
            callback.on_end(self.state)

    def _train(self) -> None:
        self._results.extend(map(self._submit, self.state.pending))
        while not self.state.is_trained:
            self._start_jobs()
            for callback in self.callbacks:
                callback.on_progress(self.state)
            if not self.state.progress.steps_left:
                self._store_oldest_job()
            self._learn()
            self._record_evaluations(wait=any(x.can_stop for x in self.callbacks))
        self._record_evaluations(wait=True)

    def _start_jobs(self, unfinished: Unfinished | None = None) -> None:
        """Play: start jobs until enough are pending that no actor has to wait.

        The first new job continues the `unfinished` games of the job that was just stored.
        """
        state, schedule = self.state, self.state.schedule
        weights = state.learner.weights
        while job := schedule.next_job(state.progress, state.pending, weights, unfinished):
            self._results.append(self._submit(job))
            progress, unfinished = schedule.after_starting(state.progress, job), None
            self.state = state = replace(state, progress=progress, pending=(*state.pending, job))

    def _submit(self, job: PendingJob) -> Future[Played] | None:
        """Send a job to the actors. A job of a stage that plays no games needs no actor."""
        config = self.state.config
        if not config.stages[job.stage].plays_games:
            return None
        variant = config.variant_of_job(job.stage, job.games)
        shared_evaluator = self.shared_evaluator if variant == config.rules else None
        if shared_evaluator:
            shared_evaluator.load(job.weights)
        start_by, end_by, most_seconds = self.state.schedule.deadlines(job.stage)
        # Actors do not have the run's clock, so the deadlines are converted to `time.time()`.
        to_time_of_day = time.time() - self.clock()
        return self.actors.submit(
            Job(
                shared_evaluator or AgentFile(variant, config.network_spec, job.weights, {}),
                config.stages[job.stage],
                config.learning.td_lambda,
                job.games,
                seed=(config.seed, job.games.start),
                unfinished=job.unfinished,
                hands_over=job.hands_over,
                without_held_out=self.gatekeeper.held_out_filter(wait=False),
                start_by=start_by + to_time_of_day,
                end_by=end_by + to_time_of_day,
                most_seconds=most_seconds,
            )
        )

    def _store_oldest_job(self) -> None:
        """Store: wait for the oldest pending job, and add its examples to the replay buffer."""
        state, job, played = self.state, self.state.pending[0], None
        if result := self._results.popleft():
            stopping.wait_for([result])
            played = result.result()
            if not played.is_filtered and (without_held_out := self.gatekeeper.held_out_filter()):
                played = played._replace(training=without_held_out(played.training, played.variant))
        stored = self.sources[job.stage].store(len(job.games), played, state.progress.games)
        progress = state.schedule.after_storing(state.progress, job.stage, *stored, self.clock())
        if played:
            progress = replace(progress, outcomes=played.outcomes.plus(progress.outcomes))
        self.state = replace(state, progress=progress, pending=state.pending[1:])
        self._start_jobs(played.unfinished if played else None)

    def _learn(self) -> None:
        """Learn: take the gradient steps that are due for the last job, on samples of the buffer.

        If very many are due, it takes only some of them, and the loop calls it again.
        """
        state, schedule, learner = self.state, self.state.schedule, self.learner
        progress, source, started = state.progress, self.sources[state.progress.stage], self.clock()
        rate, learner.settings = (
            schedule.learning_rate(progress),
            source.learning_at(progress.games),
        )
        if progress.steps_left:
            with stopping.within(schedule.seconds_to_learn(progress, started)):
                learner.train_steps(
                    list(source.training.values()),
                    schedule.next_steps(progress),
                    rate,
                    state.config.seed,
                )
        steps = learner.steps - state.learner.steps
        progress = schedule.after_learning(progress, steps, self.clock())
        pending = () if schedule.is_out_of_time(progress) else state.pending
        state = replace(state, progress=progress, learner=learner.snapshot(), pending=pending)

        evaluates = state.is_trained or (
            steps > 0 and schedule.evaluation_is_due(progress) and self.gatekeeper.has_time()
        )
        if evaluates or (steps and schedule.round_is_over(progress)):
            samples_per_second = steps * learner.settings.batch / max(self.clock() - started, 1e-6)
            pace = {
                "schedule/learning_rate": rate,
                "throughput/samples_per_second": samples_per_second,
            }
            state = self._end_round(state, pace if steps else {}, evaluates)
        self.state = state

    def _end_round(self, state: RunState, pace: Row, evaluates: bool) -> RunState:
        """Report the learner's metrics and, if `evaluates`, send a checkpoint to the gatekeeper.

        `pace` has the learning rate and the throughput. It is empty if no step was just taken.
        """
        source, learner = self.sources[state.progress.stage], self.learner
        metrics = source.tagged("training", learner.training_metrics()) if pace else {}
        metrics |= Outcomes(*state.progress.outcomes).means()
        if evaluates:  # the network plays fixed opponents, and the best checkpoint so far
            if (examples := source.latest_validation()).size:
                metrics |= source.tagged(
                    "validation", learner.validate(examples, state.config.seed)
                )
            checkpoint = Checkpoint.at(state.place | metrics, state.learner.weights)
            self.gatekeeper.submit(checkpoint, is_last=state.is_trained)
            state = replace(state, unevaluated=(*state.unevaluated, checkpoint))
        for callback in self.callbacks:
            callback.on_round(state, metrics | pace)
        return replace(state, progress=state.schedule.after_round(state.progress, evaluates))

    def _record_evaluations(self, wait: bool) -> None:
        for result in self.gatekeeper.results(wait):
            self.state = self.state.after(result)
            for callback in self.callbacks:
                callback.on_evaluation(self.state, result)
