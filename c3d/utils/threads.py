"""Sharing a list of short tasks among threads, where the tasks release the GIL."""

import functools
import itertools
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from contextvars import ContextVar, copy_context
from queue import SimpleQueue
from typing import TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")


class _Helpers:
    """A minimal thread pool. Handing out work holds the GIL far less than an executor does."""

    def __init__(self, count: int) -> None:
        self.count, self._threads = count, list[threading.Thread]()
        self._work: SimpleQueue[Callable[[], None] | None] = SimpleQueue()

    def call(self, work: Callable[[], None], times: int) -> None:
        while len(self._threads) < times:
            self._threads.append(threading.Thread(target=self._serve, daemon=True))
            self._threads[-1].start()
        for _ in range(times):
            self._work.put(functools.partial(copy_context().run, work))

    def _serve(self) -> None:
        keep_to_torchs_thread_count()
        while work := self._work.get():
            work()

    def close(self) -> None:
        for _ in self._threads:
            self._work.put(None)
        for thread in self._threads:
            thread.join()


_helpers: ContextVar[_Helpers | None] = ContextVar("helpers", default=None)


def keep_to_torchs_thread_count() -> None:
    """Make a new thread obey `torch.set_num_threads`. Call this first in the thread.

    OpenMP keeps a separate thread count for each thread, and torch passes its setting on to a new
    thread only when that thread asks for the count.
    """
    if torch := sys.modules.get("torch"):
        torch.get_num_threads()


def pool(count: int) -> ThreadPoolExecutor:
    """A thread pool whose threads may call a PyTorch network."""
    return ThreadPoolExecutor(count, initializer=keep_to_torchs_thread_count)


@contextmanager
def sharing_among(count: int) -> Iterator[None]:
    """Within this block, `share` uses this thread and up to `count - 1` more."""
    with closing(_Helpers(count - 1)) as helpers:
        token = _helpers.set(helpers)
        try:
            yield
        finally:
            _helpers.reset(token)


def shards(count: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, count, size)]


def in_turn(function: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
    """Like `share`, but all in this thread, for tasks that are too short to gain from threads."""
    return [function(task) for task in tasks]


def share(function: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
    """Apply `function` to each task in parallel, and return the results in the tasks' order.

    Every thread, including this one, repeatedly takes the next task that has not been started. So
    the call never waits for a helper thread that the system has not scheduled yet.
    """
    if not (helpers := _helpers.get()) or not helpers.count or len(tasks) < 2:
        return in_turn(function, tasks)
    results: dict[int, Result] = {}
    errors: list[BaseException] = []
    left, ended, all_ended = iter(range(len(tasks))), itertools.count(1), threading.Event()

    def work() -> None:
        for index in left:
            try:
                if not errors:  # after an error, no more tasks are started
                    results[index] = function(tasks[index])
            except BaseException as error:
                errors.append(error)
            if next(ended) == len(tasks):
                all_ended.set()

    helpers.call(work, times=min(helpers.count, len(tasks) - 1))
    work()
    all_ended.wait()
    if errors:
        raise errors[0]
    return [results[index] for index in range(len(tasks))]
