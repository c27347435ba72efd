"""The interface of a pool of actors, and its simplest implementation: threads of this process."""

import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Any, Protocol

from c3d.agents.base import Agent
from c3d.utils import stopping, threads


class Task(Protocol):
    """Work for an actor, such as a job or an evaluation. It must be picklable.

    `run` is given the external agents, which are the user's own players, by their names.
    """

    @property
    def players(self) -> tuple[str, ...]:
        """The specs of all the agents that play in this task."""

    def run(self, external_agents: Mapping[str, Agent]) -> Any: ...


class Actors(Protocol):
    def submit(self, task: Task) -> Future[Any]:
        """Tasks begin in the order in which they are submitted, each on the next free actor."""

    def close(self) -> None:
        """Stop the actors, and abandon any tasks that are running or waiting."""


class StoppableThreads:
    """A thread pool. Closing it makes `stopping.check` raise in the work that is running."""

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
    """Actors that run tasks in threads of this process.

    Subclasses override `_run`, so that each thread sends its task elsewhere and waits for it.
    """

    def __init__(self, count: int, external_agents: Mapping[str, Agent]) -> None:
        self._external_agents, self._threads = external_agents, StoppableThreads(count)

    def submit(self, task: Task) -> Future[Any]:
        return self._threads.start(self._run, task)

    def _run(self, task: Task) -> Any:
        return task.run(self._external_agents)

    def close(self) -> None:
        self._threads.close()
