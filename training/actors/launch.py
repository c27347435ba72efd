"""Choosing the workers: threads of this process, other processes, or Ray."""

from collections.abc import Mapping

from c3d.agents.base import Agent
from c3d.support import machine
from c3d.support.errors import C3DError
from c3d.training.actors.base import Workers
from c3d.training.actors.processes import ProcessWorkers
from c3d.training.actors.threads import ThreadWorkers
from c3d.training.schedule import Budget

# With more threads than this, they wait for the GIL so often that the learner is held back.
# Fewer lose only a few percent, which only a long run wins back from starting processes.
_MOST_THREADS = 3


def local_workers(
    count: int, guests: Mapping[str, Agent], can_leave: bool, is_long: bool = False
) -> Workers:
    """A `count` of 0 is one for each core. `can_leave` is whether jobs may go to processes."""
    count = count or machine.core_count()
    cores = min(count, machine.core_count())
    if can_leave and not guests and cores > (1 if is_long else _MOST_THREADS):
        return ProcessWorkers(cores)
    return ThreadWorkers(count, guests)


def open_workers(budget: Budget, guests: Mapping[str, Agent], device: str) -> Workers:
    config = budget.config
    if config.ray_address is None:
        # Processes could not share the user's code or a GPU, and torch would take 250 MB in each.
        can_leave = config.network_spec.is_fused_on(device) and not config.code
        return local_workers(config.workers, guests, can_leave, budget.is_long)
    try:
        from c3d.training.actors.ray import RayWorkers
    except ImportError:
        raise C3DError("ray_address needs Ray: install c3d with the extra [ray]") from None
    return RayWorkers(config.ray_address, config.workers, guests)
