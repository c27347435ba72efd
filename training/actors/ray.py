"""Actors as Ray tasks. A job carries its weights, so any node can play it or retry it."""

import logging
import math
import os
from collections.abc import Mapping
from typing import Any

import ray

from c3d.agents.base import Agent
from c3d.training.actors.threads import Task, ThreadActors
from c3d.utils import machine, stopping
from c3d.utils.errors import C3DError, ExternalAgentError

log = logging.getLogger("c3d")
_RETRIES = 5  # how often a task is retried after its worker or node has died


def run_task(task: Task, external_agents: Mapping[str, Agent]) -> tuple[str, Any]:
    """Run a task on a Ray worker, and return the node's name and the result.

    Ray sets OMP_NUM_THREADS to the task's one core, so torch uses one thread, as in the trainer.
    """
    node = f"{ray.util.get_node_ip_address()} ({ray.get_runtime_context().get_node_id()[:8]})"
    return node, task.run(external_agents)


class RayActors(ThreadActors):
    def __init__(self, address: str, workers: int, external_agents: Mapping[str, Agent]) -> None:
        """If `workers` is 0, there is an actor for each core that the cluster has now."""
        self._owns_ray = not ray.is_initialized()
        if self._owns_ray:
            _connect(address, workers)
        self.count = workers or max(int(ray.cluster_resources().get("CPU", 0)), 1)
        super().__init__(self.count, external_agents)
        # Without SPREAD, Ray would fill the learner's own machine first.
        options = {"num_cpus": 1, "max_retries": _RETRIES, "scheduling_strategy": "SPREAD"}
        self._remote: Any = ray.remote(**options)(run_task)  # type: ignore[call-overload]
        self._shared_agents = ray.put(external_agents)
        self._first_tasks: dict[str, Task] = {}  # each node's first task, to log the node only once

    def _run(self, task: Task) -> Any:
        running = self._remote.remote(task, self._shared_agents)
        try:
            while ray.wait([running], timeout=stopping.WATCH_SECONDS)[1]:
                stopping.check()
            node, result = ray.get(running)
        except stopping.Stopped:
            # Cancelling a task as it starts can crash Ray. So it is done only if Ray was started by
            # someone else; otherwise `close` shuts Ray down, which ends the tasks.
            if not self._owns_ray:
                ray.cancel(running, force=True)
            raise
        except ray.exceptions.RayError as error:
            cause = getattr(error, "cause", None) or error
            kind = ExternalAgentError if isinstance(cause, ExternalAgentError) else C3DError
            raise kind(f"a Ray worker failed: {cause}") from None
        if self._first_tasks.setdefault(node, task) is task:
            log.info("Games are being played on the Ray node %s", node)
        return result

    def close(self) -> None:
        super().close()
        if self._owns_ray:
            ray.shutdown()


def _connect(address: str, workers: int) -> None:
    """Join the cluster, or with the address "local" start one with a core for each worker."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    cores = min(workers or math.inf, machine.core_count())
    local: dict[str, Any] = {"num_cpus": cores, "include_dashboard": False}
    try:
        ray.init(address, logging_level=logging.ERROR, **(local if address == "local" else {}))
    except ray.exceptions.AuthenticationError:
        raise C3DError(
            f"Ray at {address} wants its token: copy ~/.ray/auth_token from the head node"
        ) from None
    except (ConnectionError, ValueError) as error:
        raise C3DError(f"cannot reach Ray at {address}: {error}") from None
