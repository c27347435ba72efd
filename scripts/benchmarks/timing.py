"""Fair timing: warmed up, in turns, and by the median."""

import functools
import multiprocessing
import statistics
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from typing import Any

from c3d.utils.machine import core_count

Work = Callable[[], float]  # does some work, and returns how many units that was


def _repeat(work: Work, seconds: float) -> float:
    start, units = time.perf_counter(), work()
    while time.perf_counter() - start < seconds:
        units += work()
    return units


def rate(work: Work) -> float:
    start = time.perf_counter()
    return _repeat(work, 0.3) / (time.perf_counter() - start)


def fastest(variants: Iterable[Work]) -> Work:
    """The best of several ways to do the work, such as batch sizes. This also warms them up."""
    return max(variants, key=lambda work: work() and rate(work))


def median_rates(rivals: dict[str, Work], turns: int = 5) -> dict[str, float]:
    """Units a second. The rivals take turns, so a slow spell of the machine hits them all."""
    for work in rivals.values():
        work()
    rates = [[rate(work) for work in rivals.values()] for _ in range(turns)]
    return dict(zip(rivals, map(statistics.median, zip(*rates, strict=True)), strict=True))


def in_threads(work: Work) -> Work:
    """The work, once for each core."""
    cores = core_count()
    pool = ThreadPoolExecutor(cores)
    return lambda: sum(future.result() for future in [pool.submit(work) for _ in range(cores)])


@functools.cache
def _processes() -> list[ProcessPoolExecutor]:
    spawn = multiprocessing.get_context("spawn")
    return [ProcessPoolExecutor(1, spawn) for _ in range(core_count())]


@functools.cache
def _prepared(prepare: Callable[..., Work], *arguments: Any) -> Work:
    return prepare(*arguments)


def _work_a_while(prepare: Callable[..., Work], *arguments: Any) -> float:
    return _repeat(_prepared(prepare, *arguments), 0.1)


def every_way(prepare: Callable[..., Work], *arguments: Any) -> list[Work]:
    """`prepare(*arguments)` alone, in a thread for each core, and in a process for each core."""

    def in_processes() -> float:
        running = [pool.submit(_work_a_while, prepare, *arguments) for pool in _processes()]
        return sum(future.result() for future in running)

    work = prepare(*arguments)
    return [work, in_threads(work), in_processes]
