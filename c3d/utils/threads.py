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
    """Threads that wait for work. Handing it out takes far less of the GIL than an executor's."""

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
    """Call this first in a new thread. OpenMP counts threads for each by itself, and torch hands
    on the number that was set only when it is asked for it."""
    if torch := sys.modules.get("torch"):
        torch.get_num_threads()


def pool(count: int) -> ThreadPoolExecutor:
    """For threads that may call a network."""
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
    """`share`, for tasks that are too short to be worth a thread."""
    return [function(task) for task in tasks]


def share(function: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
    """`function` of each task, in order.

    Each thread takes the next task that is left, this one too. So it never waits for a helper
    that has not been given a core.
    """
    if not (helpers := _helpers.get()) or not helpers.count or len(tasks) < 2:
        return in_turn(function, tasks)
    results: dict[int, Result] = {}
    errors: list[BaseException] = []
    left, ended, all_ended = iter(range(len(tasks))), itertools.count(1), threading.Event()

    def work() -> None:
        for index in left:
            try:
                if not errors:  # after one, no other task is begun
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
