"""Jobs on Ray actors. Each job carries the round's weights, so an actor keeps nothing."""

import logging
import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import ray
import torch

from c3d.agents.base import Agent
from c3d.support import stopping
from c3d.support.errors import C3DError
from c3d.training.generate import Job, Played, run_job


class GamePlayer:
    def __init__(self, own_agents: Mapping[str, Agent]) -> None:
        torch.set_num_threads(1)
        self._own_agents = own_agents

    def run(self, job: Job) -> Played:
        return run_job(replace(job, device="cpu"), self._own_agents)


class RayWorkers:
    def __init__(self, address: str, count: int, own_agents: Mapping[str, Agent]) -> None:
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        self._started_here = not ray.is_initialized()
        if self._started_here:
            local: dict[str, Any] = {"num_cpus": count, "include_dashboard": False}
            try:
                ray.init(
                    address, logging_level=logging.ERROR, **(local if address == "local" else {})
                )
            except (ConnectionError, ValueError) as error:
                raise C3DError(f"cannot reach Ray at {address}: {error}") from None
        # An actor that dies is restarted and its job run again, to the very same result.
        player = ray.remote(num_cpus=1, max_restarts=-1, max_task_retries=5)(GamePlayer)
        self._actors: list[Any] = [player.remote(own_agents) for _ in range(count)]
        if count > (cores := int(ray.cluster_resources().get("CPU", 0))):
            self.close()
            raise C3DError(f"workers = {count}, but the Ray cluster has only {cores} cores")

    def start(self, jobs: list[Job]) -> Any:
        return [self._actors[i % len(self._actors)].run.remote(job) for i, job in enumerate(jobs)]

    def collect(self, handle: Any) -> list[Played]:
        while ray.wait(handle, num_returns=len(handle), timeout=0.1)[1]:
            stopping.check()
        try:
            return list(ray.get(handle))
        except ray.exceptions.RayError as error:
            cause = getattr(error, "cause", None) or error
            raise C3DError(f"a Ray worker failed: {cause}") from None

    def close(self) -> None:
        for actor in self._actors:
            ray.kill(actor)
        if self._started_here:
            ray.shutdown()
