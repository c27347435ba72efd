"""Jobs in threads of this process. Kernels and torch release the GIL, so a few run side by side."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple

from c3d.agents.base import Agent
from c3d.support import stopping, threads
from c3d.training.actors.base import Task


class _Futures(NamedTuple):
    futures: list[Future[Any]]
    cancelled: threading.Event

    def results(self) -> Iterator[Any]:
        for future in self.futures:
            stopping.wait_for([future])
            yield future.result()

    def cancel(self) -> None:
        self.cancelled.set()
        for future in self.futures:
            future.cancel()


class ThreadWorkers:
    def __init__(self, count: int, guests: Mapping[str, Agent]) -> None:
        self._count, self._guests, self._pool = count, guests, threads.pool(count)
        self._unfinished: dict[Future[Any], threading.Event] = {}  # each with what cancels it

    def _run(self, job: Task, cancelled: threading.Event) -> Any:
        with stopping.stop_on(cancelled):
            return job.run(self._guests)

    def start(self, jobs: Sequence[Task]) -> _Futures:
        cancelled = threading.Event()
        futures = [self._pool.submit(self._run, job, cancelled) for job in jobs]
        for future in futures:
            self._unfinished[future] = cancelled
            future.add_done_callback(self._unfinished.pop)
        return _Futures(futures, cancelled)

    def are_all_busy(self) -> bool:
        # A guest answers one call at a time, so the jobs that wait for it leave their cores idle.
        return len(self._unfinished) >= self._count and not self._guests

    def close(self) -> None:
        for cancelled in self._unfinished.copy().values():
            cancelled.set()
        self._pool.shutdown(cancel_futures=True)
