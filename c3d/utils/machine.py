"""The cores and the memory that this process may use, which in a container are not the host's.

Linux sets a container's limits through control groups (cgroups), of version 1 or 2. Each group is a
folder, and the limits of its parent folders apply to it as well.
"""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

_MEMBERSHIPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# For cgroups v1 and v2: the file with the limit, the file with the usage, and the key in
# `memory.stat` for the part of the usage that is only reclaimable file cache.
_MEMORY_FILES = (
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
    ("memory.max", "memory.current", "inactive_file"),
)
_QUOTA_FILES = (("cpu.cfs_quota_us", "cpu.cfs_period_us"), ("cpu.max",))
_NO_LIMIT = suppress(OSError, ValueError, KeyError)  # the file is missing, or says "max"


def _groups(resource: str) -> Iterator[Path]:
    with _NO_LIMIT:
        for line in _MEMBERSHIPS.read_text().splitlines():
            _, resources, path = line.split(":", 2)
            if not resources or resource in resources.split(","):
                group = Path(path.lstrip("/"))
                yield from (_GROUPS / resources / each for each in (group, *group.parents))


def core_count() -> int:
    has_affinity = hasattr(os, "sched_getaffinity")
    cores = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
    for group in _groups("cpu"):
        for names in _QUOTA_FILES:
            with _NO_LIMIT:
                quota, period = (
                    int(x) for name in names for x in (group / name).read_text().split()
                )
                if quota > 0:
                    cores = min(cores, math.ceil(quota / period))
    return cores


def free_memory() -> int:
    """The bytes that this process can still allocate."""
    free = psutil.virtual_memory().available
    for group in _groups("memory"):
        for limit_file, use_file, cache_key in _MEMORY_FILES:
            with _NO_LIMIT:
                limit, use = (int((group / name).read_text()) for name in (limit_file, use_file))
                details = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
                free = min(free, limit - use + int(details[cache_key]))
    return max(free, 0)
