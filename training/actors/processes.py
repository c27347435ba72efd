"""Actors in other processes of this machine, so that the learner has the GIL to itself.

Each actor is a plain subprocess that runs `serving.py`. A thread of the trainer sends it pickled
tasks and waits for the results. Library process pools are not used, because they run the user's
script again or import from the current folder, and their helper processes print tracebacks when
they get a signal or the trainer is killed.
"""

import os
import pickle
import queue
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from typing import Any

from c3d.agents.base import Agent
from c3d.nets.inference import Evaluator
from c3d.training.actors.serving import Leaves
from c3d.training.actors.threads import Task, ThreadActors
from c3d.utils import stopping
from c3d.utils.errors import C3DError

_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
_START = f"import sys; sys.path[:] = sys.argv[1:]; import {__package__}.serving as it; it.serve()"


class _Worker:
    def __init__(self) -> None:
        # The current folder comes last, so that none of the user's files hides a library.
        path = sorted(sys.path, key=lambda entry: os.path.abspath(entry) == os.getcwd())
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 - it lasts as long as the worker
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", _START, *path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            env=os.environ | _ONE_THREAD,
            # In its own process group it does not get Ctrl-C. The trainer does, and then ends it.
            process_group=None if os.name == "nt" else 0,
        )

    def ask(self, message: Any) -> Any:
        assert self.process.stdin and self.process.stdout
        try:
            self.process.stdin.write(pickle.dumps(message))
            self.process.stdin.flush()
            answer = pickle.load(self.process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            self._errors.seek(0)
            last_line = self._errors.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise C3DError(
                f"a worker process died ({last_line or 'perhaps for lack of memory'}). The last "
                "saved state is intact; resume with fewer workers"
            ) from None
        if isinstance(answer, BaseException):
            raise answer
        return answer

    def close(self) -> None:
        self.process.communicate()
        self._errors.close()


class ProcessActors(ThreadActors):
    """A pool of actor processes.

    If the jobs' network is a shared `evaluator`, the processes send their leaves back to it.
    """

    def __init__(
        self, count: int, external_agents: Mapping[str, Agent], evaluator: Evaluator | None = None
    ) -> None:
        super().__init__(count, external_agents)
        self._evaluator = evaluator
        self._all: list[_Worker] = []
        self._idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()
        try:
            for _ in range(count):
                self._all.append(_Worker())
                self._idle.put(self._all[-1])
        except BaseException:
            self.close()
            raise

    def run_on_each(self, task: Task) -> list[Any]:
        """Run the task once in every process. Call this only before any task is submitted."""
        answers = [self._threads.start(self._run_on, worker, task) for worker in self._all]
        stopping.wait_for(answers)
        return [answer.result() for answer in answers]

    def _run(self, task: Task) -> Any:
        if (
            self._external_agents.keys() & task.players
        ):  # external agents exist only in this process
            return super()._run(task)
        worker = self._idle.get()
        try:
            return self._run_on(worker, task)
        finally:
            self._idle.put(worker)

    def _run_on(self, worker: _Worker, task: Task) -> Any:
        answer = worker.ask(task)
        while isinstance(answer, Leaves):
            assert self._evaluator is not None
            answer = worker.ask(self._evaluator(*answer))
        return answer

    def close(self) -> None:
        for worker in self._all:
            worker.process.kill()
        super().close()
        for worker in self._all:
            worker.close()
