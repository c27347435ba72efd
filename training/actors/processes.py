"""Jobs in other processes of this machine, so that the learner has the GIL to itself.

Each worker is a plain subprocess, with a thread here that hands it pickled jobs. The libraries'
pools will not do: theirs run the user's script again or import from the current folder, and their
helper processes answer a signal, or a kill of ours, with tracebacks.
"""

import os
import pickle
import queue
import subprocess
import sys
import tempfile
import threading
from typing import Any

from c3d.support import stopping
from c3d.support.errors import C3DError
from c3d.training.actors.base import Task
from c3d.training.actors.threads import ThreadWorkers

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
            process_group=None if os.name == "nt" else 0,  # signals are for us, who then end it
        )

    def ask(self, job: Task | None) -> Any:
        """With no job, it answers once it is ready."""
        assert self.process.stdin and self.process.stdout
        try:
            self.process.stdin.write(pickle.dumps(job))
            self.process.stdin.flush()
            answer = pickle.load(self.process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            self._errors.seek(0)
            last_words = self._errors.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise C3DError(
                f"a worker process died ({last_words or 'perhaps for lack of memory'}). The last "
                "saved state is intact; resume with fewer workers"
            ) from None
        if isinstance(answer, BaseException):
            raise answer
        return answer

    def close(self) -> None:
        self.process.communicate()
        self._errors.close()


class ProcessWorkers(ThreadWorkers):
    def __init__(self, count: int) -> None:
        super().__init__(count, {})
        self._all: list[_Worker] = []
        self._idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()
        try:
            for _ in range(count):
                self._all.append(_Worker())
                self._idle.put(self._all[-1])
            # So that the run's clock finds them all ready.
            stopping.wait_for([self._pool.submit(worker.ask, None) for worker in self._all])
        except BaseException:
            self.close()
            raise

    def _run(self, job: Task, cancelled: threading.Event) -> Any:
        worker = self._idle.get()
        try:
            return worker.ask(job)
        finally:
            self._idle.put(worker)

    def close(self) -> None:
        for worker in self._all:
            worker.process.kill()
        super().close()
        for worker in self._all:
            worker.close()
