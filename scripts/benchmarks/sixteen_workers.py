"""What the schedule of 16 workers would do on 16 cores, from any machine.

The `connect3d` preset is trained with `workers=16`, and the CPU time of each job, evaluation and
call of the learner is noted. Then the real loop runs again, with waits of those lengths in their
place, on 16 imagined cores. That shows where the schedule leaves cores idle. It cannot show what
real cores lose by sharing their caches and memory.
"""

import os
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from unittest import mock

import c3d
from c3d.agents.base import Agent
from c3d.training.actors.processes import ProcessActors
from c3d.training.actors.threads import Task, ThreadActors
from c3d.training.gatekeeper import EvaluationTask
from c3d.training.learner import Learner
from c3d.training.self_play import Job
from c3d.utils import threads

CORES = 16
_TICK_SECONDS = 0.005


class _Timed(NamedTuple):
    task: Task

    @property
    def players(self) -> tuple[str, ...]:
        return self.task.players

    def run(self, external_agents: Mapping[str, Agent]) -> tuple[float, Any]:
        start = time.process_time()
        result = self.task.run(external_agents)
        return time.process_time() - start, result


def _key(task: Task) -> tuple[str, int]:
    if isinstance(task, Job):
        return "games", task.games.start
    assert isinstance(task, EvaluationTask)
    return "evaluation", task.network.training["step"]


class _Steps(NamedTuple):
    """One call of `Learner.train_steps`."""

    cpu_seconds: float
    seconds: float  # with a core for each of its tasks


@dataclass
class _Recording:
    tasks: dict[tuple[str, int], tuple[float, Any]] = field(default_factory=dict)
    steps: deque[_Steps] = field(default_factory=deque)
    shareable: list[float] = field(default_factory=list)  # seconds, in the learner's process
    unshareable_seconds: float = 0.0
    cpu_seconds: float = 0.0


def _timed(function: Callable[..., Any], seconds: list[float]) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        start = time.thread_time()
        result = function(*arguments)
        seconds.append(time.thread_time() - start)
        return result

    return call


def _seconds_to_hand_out_a_task() -> float:
    """Waking a thread, and passing it the GIL. That is done for one thread at a time."""
    with threads.sharing_among(CORES):
        start = time.process_time()
        for _ in range(200):
            threads.share(time.sleep, [1e-3] * CORES)
        return (time.process_time() - start) / (200 * CORES)


def _record(folder: str) -> _Recording:
    found, hand_out = _Recording(), _seconds_to_hand_out_a_task()
    run_task, train_steps, share = ProcessActors._run, Learner.train_steps, threads.share
    overheads: list[float] = []
    savings: list[float] = []

    def recording_task(actors: ProcessActors, task: Task) -> Any:
        found.tasks[_key(task)] = run_task(actors, _Timed(task))
        return found.tasks[_key(task)][1]

    def share_in_theory(function: Callable[[Any], Any], tasks: Sequence[Any]) -> list[Any]:
        if threading.current_thread() is not threading.main_thread():
            return share(function, tasks)
        seconds: list[float] = []
        results = threads.in_turn(_timed(function, seconds), tasks)
        found.shareable.append(sum(seconds))
        overheads.append(hand_out * (min(len(tasks), CORES) - 1))
        savings.append(sum(seconds) - max(*seconds, sum(seconds) / CORES))
        return results

    def recording_steps(*arguments: Any, **named: Any) -> None:
        start, first = time.thread_time(), len(savings)
        train_steps(*arguments, **named)
        cpu_seconds = time.thread_time() - start + sum(overheads[first:])
        found.steps.append(_Steps(cpu_seconds, cpu_seconds - sum(savings[first:])))

    with ExitStack() as patches:
        patches.enter_context(mock.patch.object(ProcessActors, "_run", recording_task))
        patches.enter_context(mock.patch.object(Learner, "train_steps", recording_steps))
        patches.enter_context(mock.patch.object(threads, "share", share_in_theory))
        own_before, all_before = time.process_time(), sum(os.times()[:4])
        _train(folder)
    own_seconds = time.process_time() - own_before + sum(overheads)
    found.unshareable_seconds = own_seconds - sum(found.shareable)
    found.cpu_seconds = sum(os.times()[:4]) - all_before + sum(overheads)
    return found


def _train(folder: str) -> c3d.Run:
    return c3d.train("connect3d", folder, {"workers": CORES, "device": "cpu"}, progress=False)


class _Cores:
    """The learner takes those that it needs, and the actors, being nice, share the rest."""

    def __init__(self) -> None:
        self.work: list[tuple[float, float]] = []  # CPU seconds, with the time at which they ended
        self.learnt_at = 0.0
        self._learner, self._actors = 0.0, set[int]()

    def play(self, cpu_seconds: float) -> None:
        self._actors.add(threading.get_ident())
        now = time.perf_counter()
        while cpu_seconds > 0:
            time.sleep(min(cpu_seconds, _TICK_SECONDS))
            before, now = now, time.perf_counter()
            speed = min((CORES - self._learner) / len(self._actors), 1)
            self.work.append((min((now - before) * speed, cpu_seconds), now))
            cpu_seconds -= self.work[-1][0]
        self._actors.remove(threading.get_ident())

    def learn(self, steps: _Steps) -> None:
        self._learner = steps.cpu_seconds / steps.seconds
        time.sleep(steps.seconds)
        self._learner, self.learnt_at = 0, time.perf_counter()
        self.work.append((steps.cpu_seconds, self.learnt_at))


def _simulate(recording: _Recording, folder: str) -> dict[str, float]:
    """A run's seconds end with its last step, and its last evaluation comes after them."""
    cores = _Cores()

    def waiting_task(task: Task, external_agents: Mapping[str, Agent]) -> Any:
        cpu_seconds, result = recording.tasks[_key(task)]
        cores.play(cpu_seconds)
        return result

    def waiting_steps(learner: Learner, buffer: Any, steps: int, *_: Any, **__: Any) -> None:
        cores.learn(recording.steps.popleft())
        learner.steps += steps

    with (
        mock.patch("c3d.training.train.start_actors", lambda *_: ThreadActors(CORES, {})),
        mock.patch.object(Job, "run", waiting_task),
        mock.patch.object(EvaluationTask, "run", waiting_task),
        mock.patch.object(Learner, "train_steps", waiting_steps),
        mock.patch.object(Learner, "training_metrics", lambda _: {}),
    ):
        seconds = _train(folder).seconds
    start, end = cores.learnt_at - 0.9 * seconds, cores.learnt_at
    after_first_tenth = sum(x for x, ended in cores.work if start < ended <= end)
    return {
        "sixteen_workers_simulated_seconds": seconds,
        "sixteen_workers_simulated_busy": after_first_tenth / ((end - start) * CORES),
        "sixteen_workers_last_evaluation_seconds": max(ended for _, ended in cores.work) - end,
    }


def measure() -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        c3d.train(
            "tiny", f"{folder}/warm-up", {"stages.0.teacher": "minimax:depth=2"}, progress=False
        )
        recording = _record(f"{folder}/recorded")
        simulated = _simulate(recording, f"{folder}/simulated")
    return {
        "sixteen_workers_cpu_seconds": recording.cpu_seconds,
        "sixteen_workers_unshareable": recording.unshareable_seconds / recording.cpu_seconds,
    } | simulated
