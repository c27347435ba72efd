"""Fair timing: warmed up, in turns, and by the median."""

import statistics
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

from training.workers import core_count

Work = Callable[[], float]  # does some work, and returns how many units that was


def rate(work: Work, seconds: float = 0.3) -> float:
    start, units = time.perf_counter(), work()
    while time.perf_counter() - start < seconds:
        units += work()
    return units / (time.perf_counter() - start)


def fastest(variants: Iterable[Work]) -> Work:
    """The best of several ways to do the work, such as batch sizes. This also warms them up."""
    return max(variants, key=lambda work: work() and rate(work))


def median_rates(rivals: dict[str, Work], turns: int = 5) -> dict[str, float]:
    """Units a second. The rivals take turns, so a slow spell of the machine hits them all."""
    for work in rivals.values():
        work()
    rates = [[rate(work) for work in rivals.values()] for _ in range(turns)]
    return dict(zip(rivals, map(statistics.median, zip(*rates, strict=True)), strict=True))


def on_every_core(work: Work) -> Work:
    cores = core_count()
    pool = ThreadPoolExecutor(cores)
    return lambda: sum(future.result() for future in [pool.submit(work) for _ in range(cores)])
