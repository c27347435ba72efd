"""Train on a real local Ray and interfere. `test_ray.py` runs this in a network namespace."""

import contextlib
import fcntl
import itertools
import logging
import os
import signal
import socket
import struct
import subprocess
import sys
import time
from pathlib import Path

import psutil
import runs
from processes import survivors

from c3d.training.actors.ray import RayActors

SET_FLAGS, UP = 0x8914, 1


def enter_loopback_only():
    """Ray probes outside addresses as it starts, so make sure that there is no way out."""
    if any(stats.isup for stats in psutil.net_if_stats().values()):
        sys.exit("this is not a new network namespace")
    with socket.socket() as control:
        fcntl.ioctl(control, SET_FLAGS, struct.pack("16sH14x", b"lo", UP))


def after_each_job_starts(interfere):
    submit, jobs = RayActors.submit, itertools.count(1)

    def interfering(actors, job):
        result = submit(actors, job)
        interfere(next(jobs))
        return result

    RayActors.submit = interfering


def on_one_machine(folder):
    started = set()

    def interfere(number):
        started.update(psutil.Process().children(recursive=True))
        if number == 6:
            os.kill(os.getpid(), signal.SIGINT)

    after_each_job_starts(interfere)
    try:
        runs.train(folder, ray_address="local", workers=2)
    except KeyboardInterrupt:
        print("interrupted")
    print(f"left behind: {survivors(started)}")


def on_a_cluster(folder):
    """The recipe in docs/scaling.md, with one core on each node."""
    ray = [Path(sys.executable).with_name("ray")]
    subprocess.run([*ray, "get-auth-token", "--generate"], check=True, stdout=subprocess.DEVNULL)
    start = [*ray, "start", "--num-cpus", "1", "--block"]
    head = psutil.Popen([*start, "--head", "--port", "6379", "--include-dashboard", "false"])
    nodes = [head]

    def processes(node):
        return [node, *node.children(recursive=True)] if node.is_running() else []

    def kill(node):
        for process in processes(node):
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()

    def wait_for_raylet(node):
        while not any(p.name() == "raylet" for p in processes(node)):
            assert node.poll() is None
            time.sleep(0.2)

    def interfere(number):
        if number == 10:  # while jobs of self-play, which are the slowest, are pending
            print("killing the second node")
            kill(nodes[1])

    try:
        wait_for_raylet(head)
        # Ray lets no node join while the setting that keeps it to localhost is on. This one is
        # told its address instead, and it has only the namespace's loopback, like the rest.
        join = [*start, "--address", "127.0.0.1:6379", "--node-ip-address", "127.0.0.1"]
        nodes.append(
            psutil.Popen(join, env=os.environ | {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "1"})
        )
        wait_for_raylet(nodes[1])
        without_token = subprocess.run(
            [sys.executable, "-m", "c3d", "train", "tiny", "--set", "ray_address=127.0.0.1:6379"],
            cwd=folder,
            env=os.environ | {"HOME": str(folder / "stranger")},
            capture_output=True,
            text=True,
            check=False,
        )
        print(without_token.stderr)
        after_each_job_starts(interfere)
        logging.basicConfig(stream=sys.stdout, level=logging.INFO)
        runs.train(folder, ray_address="auto", workers=2)
    finally:
        for node in nodes:
            kill(node)


if __name__ == "__main__":
    enter_loopback_only()
    {"local": on_one_machine, "cluster": on_a_cluster}[sys.argv[2]](Path(sys.argv[1]))
