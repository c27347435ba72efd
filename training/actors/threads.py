"""Actors as threads of this process. Kernels and torch release the GIL, so a few run at once."""

import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Any

from c3d.agents.base import Agent
from c3d.training.actors.base import Task
from c3d.utils import stopping, threads


class StoppableThreads:
    """A pool whose work is asked to stop when it is closed."""

    def __init__(self, count: int) -> None:
        self._pool, self._closing = threads.pool(count), threading.Event()

    def start(self, work: Callable[..., Any], *arguments: Any) -> Future[Any]:
        def run_until_closed() -> Any:
            with stopping.stop_on(self._closing):
                return work(*arguments)

        return self._pool.submit(run_until_closed)

    def close(self) -> None:
        self._closing.set()
        self._pool.shutdown(cancel_futures=True)


class ThreadActors:
    """A subclass has each thread hand its tasks to an actor elsewhere, and wait for the result."""

    def __init__(self, count: int, guests: Mapping[str, Agent]) -> None:
        self._guests, self._threads = guests, StoppableThreads(count)

    def submit(self, task: Task) -> Future[Any]:
        return self._threads.start(self._run, task)

    def _run(self, task: Task) -> Any:
        return task.run(self._guests)

    def close(self) -> None:
        self._threads.close()
