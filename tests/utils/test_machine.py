"""A container's limits, and keeping torch to one thread."""

import os
import subprocess
import sys

import pytest

from c3d.utils import machine

GB = 2**30
VERSION_1 = {
    "self": "4:memory:/job/step\n1:cpu,cpuacct:/job\n0::/",
    "cpu,cpuacct/cpu.cfs_quota_us": -1,
    "cpu,cpuacct/cpu.cfs_period_us": 100_000,
    "cpu,cpuacct/job/cpu.cfs_quota_us": 250_000,
    "cpu,cpuacct/job/cpu.cfs_period_us": 100_000,
    "memory/job/memory.limit_in_bytes": GB,
    "memory/job/memory.usage_in_bytes": GB - 1000,
    "memory/job/memory.stat": "cache 900\ntotal_inactive_file 500",
}
VERSION_2 = {
    "self": "0::/job/step",
    "job/step/cpu.max": "max 100000",
    "job/step/memory.max": "max",
    "cpu.max": "250000 100000",
    "job/memory.max": GB,
    "job/memory.current": GB - 1000,
    "job/memory.stat": "anon 5\ninactive_file 500",
}


@pytest.mark.parametrize("files", [VERSION_1, VERSION_2, {}])
def test_a_containers_limits_count(files, tmp_path, monkeypatch):
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(machine, "_MEMBERSHIPS", tmp_path / "self")
    monkeypatch.setattr(machine, "_GROUPS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert machine.core_count() == (3 if files else 64)
    assert (machine.free_memory() == 1500) == bool(files)


@pytest.mark.skipif(sys.platform != "linux", reason="it asks GNU's OpenMP")
def test_a_background_thread_keeps_to_torchs_number_of_threads():
    code = """
import ctypes, threading, torch
from c3d.utils import threads
most = ctypes.CDLL("libgomp.so.1").omp_get_max_threads
torch.set_num_threads(1)
threading.Thread(target=lambda: print(most(), end=" "), daemon=False).start()
[thread.join() for thread in threading.enumerate()[1:]]
print(threads.pool(1).submit(most).result())
"""
    environment = os.environ | {"OMP_NUM_THREADS": "3"}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment) == b"3 1\n"
