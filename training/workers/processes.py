"""Jobs in other processes of this machine, so that the learner has the GIL to itself.

Loky starts them, since the standard library would run the user's main script again in each.
"""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import loky
import psutil

from c3d.support import stopping
from c3d.support.errors import C3DError
from c3d.training.data.games import Job, Played, run_job
from c3d.training.workers.backlog import Backlog

_NICENESS = 10  # the learner's short steps go first, since every game to come waits for them
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def _end_with(trainer: psutil.Process) -> None:
    with suppress(psutil.Error):
        while trainer.is_running() and trainer.status() != psutil.STATUS_ZOMBIE:
            time.sleep(1)
    os._exit(0)


def _start_worker(trainer_id: int) -> None:
    """Signals are for the trainer, which then ends us. If it is killed, we end ourselves."""
    for number in stopping.end_signals():
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=(psutil.Process(trainer_id),), daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(_NICENESS)


def _answer_roll() -> int:
    time.sleep(stopping.WATCH_SECONDS)  # which leaves the other calls to the other workers
    return os.getpid()


@contextmanager
def _explaining_a_death() -> Iterator[None]:
    try:
        yield
    except loky.BrokenProcessPool:
        raise C3DError(
            "a worker process died, perhaps for lack of memory. The last saved state is intact; "
            "resume with fewer workers"
        ) from None


class ProcessWorkers:
    def __init__(self, count: int) -> None:
        self._pool = loky.ProcessPoolExecutor(
            count, initializer=_start_worker, initargs=(os.getpid(),), env=_ONE_THREAD
        )
        self._backlog = Backlog(count)
        # The first call starts them all. They inherit this deafness, which lasts through their
        # imports, where Ctrl-C would otherwise print a traceback for each.
        with stopping.handling_end_signals(signal.SIG_IGN):
            self._pool.submit(_answer_roll)
        try:
            self._wait_until_started(count)
        except BaseException:
            self.close()
            raise

    def _wait_until_started(self, count: int) -> None:
        """So that the run's clock finds them all ready."""
        ready: set[int] = set()
        while len(ready) < count:
            ready |= {x.result() for x in [self._pool.submit(_answer_roll) for _ in range(count)]}

    def start(self, jobs: list[Job]) -> Any:
        with _explaining_a_death():
            return [self._backlog.added(self._pool.submit(run_job, job, {})) for job in jobs]

    def collect(self, handle: Any) -> list[Played]:
        with _explaining_a_death():
            stopping.wait_for(handle)
        return [future.result() for future in handle]

    def are_all_busy(self) -> bool:
        return self._backlog.occupies_all()

    def close(self) -> None:
        self._pool.shutdown(kill_workers=True)
