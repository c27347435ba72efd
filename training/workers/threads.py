"""Running jobs beside the learner: in threads of this process, in other processes, or on Ray."""

import multiprocessing
import threading
from collections.abc import Mapping
from typing import Any, Protocol

from c3d.agents.base import Agent
from c3d.support import machine, stopping, threads
from c3d.support.errors import C3DError
from c3d.training.config.keys import Config
from c3d.training.data.games import Job, Played, run_job
from c3d.training.workers.backlog import Backlog
from c3d.training.workers.processes import ProcessWorkers

# With more threads than this, they wait for the GIL so often that the learner is held back.
_MOST_THREADS = 3
# Fewer threads lose only a few percent, which in a run of this length pays for starting processes.
_LONG_RUN_MINUTES, _LONG_RUN_GAMES = 2, 5000


class Workers(Protocol):
    def start(self, jobs: list[Job]) -> Any:
        """Begin the jobs, and return a handle for `collect`."""

    def collect(self, handle: Any) -> list[Played]:
        """Wait for the results, which come in the order of the jobs."""

    def are_all_busy(self) -> bool:
        """Whether they are on this machine, and each is at work."""

    def close(self) -> None:
        """Give up any work in hand."""


class ThreadWorkers:
    """Kernels and torch release the GIL, so a few threads run side by side."""

    def __init__(self, count: int, guests: Mapping[str, Agent]) -> None:
        self._pool = threads.pool(count)
        self._guests = guests
        self._closing = threading.Event()
        self._backlog = Backlog(count)

    def _run(self, job: Job) -> Played:
        with stopping.stop_on(self._closing):
            return run_job(job, self._guests)

    def start(self, jobs: list[Job]) -> Any:
        return [self._backlog.added(self._pool.submit(self._run, job)) for job in jobs]

    def collect(self, handle: Any) -> list[Played]:
        stopping.wait_for(handle)
        return [future.result() for future in handle]

    def are_all_busy(self) -> bool:
        # A guest answers one call at a time, so the jobs that wait for it leave their cores idle.
        return self._backlog.occupies_all() and not self._guests

    def close(self) -> None:
        self._closing.set()
        self._pool.shutdown(cancel_futures=True)


def _gains_from_processes(config: Config, cores: int) -> bool:
    if config.minutes is None:
        is_long = config.total_games >= _LONG_RUN_GAMES
    else:
        is_long = config.minutes >= _LONG_RUN_MINUTES
    return cores > (1 if is_long else _MOST_THREADS)


def open_workers(config: Config, guests: Mapping[str, Agent], device: str) -> Workers:
    if config.ray_address is None:
        count = config.workers or machine.core_count()
        # Processes could not share the user's code or a GPU, and torch would take 250 MB in each.
        suits_processes = config.is_fused and device == "cpu" and not (guests or config.code)
        may_have_children = not multiprocessing.current_process().daemon  # as in a user's Pool
        cores = min(count, machine.core_count())
        if suits_processes and may_have_children and _gains_from_processes(config, cores):
            return ProcessWorkers(cores)
        return ThreadWorkers(count, guests)
    try:
        from c3d.training.workers.ray_tasks import RayWorkers
    except ImportError:
        raise C3DError("ray_address needs Ray: install c3d with the extra [ray]") from None
    return RayWorkers(config.ray_address, config.workers, guests)
