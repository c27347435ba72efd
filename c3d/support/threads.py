"""Sharing a list of short tasks among threads, where the tasks release the GIL."""

import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import NamedTuple, TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")


class _Helpers(NamedTuple):
    pool: ThreadPoolExecutor
    number: int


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
    with pool(count) as helpers:
        token = _helpers.set(_Helpers(helpers, count - 1))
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
    results: dict[int, Result] = {}
    left = iter(list(enumerate(tasks)))

    def work() -> None:
        try:
            for index, task in left:
                results[index] = function(task)
        finally:
            list(left)  # after an error, leave the others nothing to begin

    helping = []
    if helpers := _helpers.get():
        wanted = min(helpers.number, len(tasks) - 1)
        helping = [helpers.pool.submit(copy_context().run, work) for _ in range(wanted)]
    work()
    for helper in helping:
        if not helper.cancel():
            helper.result()
    return [results[index] for index in range(len(tasks))]
