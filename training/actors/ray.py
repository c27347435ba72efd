"""Jobs as Ray tasks. Each carries the weights, so any node can play it, or play it again."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import ray

from c3d.agents.base import Agent
from c3d.support import stopping
from c3d.support.errors import C3DError, GuestError
from c3d.training.actors.base import Task

log = logging.getLogger("c3d")
_RETRIES = 5  # of a task whose worker or node has died


def run_jobs(jobs: Sequence[Task], guests: Mapping[str, Agent]) -> tuple[str, list[Any]]:
    """Ray sets OMP_NUM_THREADS to the task's one core, so torch uses one thread here too."""
    node = f"{ray.util.get_node_ip_address()} ({ray.get_runtime_context().get_node_id()[:8]})"
    return node, [job.run(guests) for job in jobs]


class _Tasks(NamedTuple):
    tasks: list[Any]
    running: set[Any]  # of all rounds
    nodes: set[str]  # that have been named

    def results(self) -> Iterator[Any]:
        for task in self.tasks:
            while ray.wait([task], timeout=stopping.WATCH_SECONDS)[1]:
                stopping.check()
            try:
                node, results = ray.get(task)
            except ray.exceptions.RayError as error:
                cause = getattr(error, "cause", None) or error
                kind = GuestError if isinstance(cause, GuestError) else C3DError
                raise kind(f"a Ray worker failed: {cause}") from None
            self.running.discard(task)
            if node not in self.nodes:
                self.nodes.add(node)
                log.info("Games are being played on the Ray node %s", node)
            yield from results

    def cancel(self) -> None:
        for task in self.tasks:
            ray.cancel(task)
            self.running.discard(task)


class RayWorkers:
    def __init__(self, address: str, count: int, guests: Mapping[str, Agent]) -> None:
        """A `count` of 0 is one worker for each core that the cluster has at the time."""
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        self._started_here, self._count = not ray.is_initialized(), count
        self._running: set[Any] = set()
        if self._started_here:
            local: dict[str, Any] = {"num_cpus": count or None, "include_dashboard": False}
            try:
                ray.init(
                    address, logging_level=logging.ERROR, **(local if address == "local" else {})
                )
            except ray.exceptions.AuthenticationError:
                raise C3DError(
                    f"Ray at {address} wants its token: copy ~/.ray/auth_token from the head node"
                ) from None
            except (ConnectionError, ValueError) as error:
                raise C3DError(f"cannot reach Ray at {address}: {error}") from None
        if count > (cores := _cluster_cores()):
            self.close()
            raise C3DError(f"workers = {count}, but the Ray cluster has only {cores} cores")
        # Spread, or Ray would fill the learner's own machine first.
        options = {"num_cpus": 1, "max_retries": _RETRIES, "scheduling_strategy": "SPREAD"}
        self._task: Any = ray.remote(**options)(run_jobs)  # type: ignore[call-overload]
        self._guests = ray.put(guests)
        self._nodes: set[str] = set()

    def start(self, jobs: Sequence[Task]) -> _Tasks:
        tasks = min(self._count or max(_cluster_cores(), 1), len(jobs))
        shares = (jobs[i * len(jobs) // tasks : (i + 1) * len(jobs) // tasks] for i in range(tasks))
        started = [self._task.remote(share, self._guests) for share in shares]
        self._running.update(started)
        return _Tasks(started, self._running, self._nodes)

    def are_all_busy(self) -> bool:
        return False

    def close(self) -> None:
        if self._started_here:
            # This ends the tasks too. Cancelling one just as it starts can crash Ray.
            ray.shutdown()
        else:
            for task in self._running:
                ray.cancel(task, force=True)


def _cluster_cores() -> int:
    return int(ray.cluster_resources().get("CPU", 0))
