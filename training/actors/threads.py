"""Actors as threads of this process. Kernels and torch release the GIL, so a few run at once."""

import threading
from collections.abc import Mapping
from concurrent.futures import Future
from typing import Any

from c3d.agents.base import Agent
from c3d.support import stopping, threads
from c3d.training.actors.base import Task


class ThreadActors:
    """A subclass has each thread hand its tasks to an actor elsewhere, and wait for the result."""

    def __init__(self, count: int, guests: Mapping[str, Agent]) -> None:
        self._guests, self._pool, self._closing = guests, threads.pool(count), threading.Event()

    def submit(self, task: Task) -> Future[Any]:
        def run_until_closed() -> Any:
            with stopping.stop_on(self._closing):
                return self._run(task)

        return self._pool.submit(run_until_closed)

    def _run(self, task: Task) -> Any:
        return task.run(self._guests)

    def close(self) -> None:
        self._closing.set()
        self._pool.shutdown(cancel_futures=True)
