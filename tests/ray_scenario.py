"""Train on a real local Ray and interfere. `test_ray.py` runs this in a network namespace."""

import fcntl
import os
import signal
import socket
import struct
import sys
import time
from pathlib import Path

import psutil
import runs

from c3d.training.ray_workers import RayWorkers

SET_FLAGS, UP = 0x8914, 1


def enter_loopback_only():
    """Ray probes outside addresses as it starts, so make sure that there is no way out."""
    if any(stats.isup for stats in psutil.net_if_stats().values()):
        sys.exit("this is not a new network namespace")
    with socket.socket() as control:
        fcntl.ioctl(control, SET_FLAGS, struct.pack("16sH14x", b"lo", UP))


def main(folder, trouble):
    start, rounds, started = RayWorkers.start, [], set()

    def interfering(workers, jobs):
        handle = start(workers, jobs)
        rounds.append(jobs)
        started.update(psutil.Process().children(recursive=True))
        if len(rounds) == 3 and trouble == "interrupt":
            os.kill(os.getpid(), signal.SIGINT)
        elif len(rounds) == 5:  # the first round of self-play, which is the slowest
            next(
                p for p in started if p.is_running() and "GamePlayer" in "".join(p.cmdline())
            ).kill()
            print("killed a worker")
        return handle

    RayWorkers.start = interfering
    try:
        runs.train(folder, ray_address="local", workers=2)
    except KeyboardInterrupt:
        print("interrupted")

    def survivors():
        return [p for p in started if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]

    deadline = time.monotonic() + 30
    while survivors() and time.monotonic() < deadline:
        time.sleep(0.1)
    print(f"left behind: {survivors()}")


if __name__ == "__main__":
    enter_loopback_only()
    main(Path(sys.argv[1]), sys.argv[2])
