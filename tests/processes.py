"""Helpers for tests that start and end processes."""

import contextlib
import os
import time

import psutil
import pytest

posix_only = pytest.mark.skipif(os.name != "posix", reason="it needs POSIX scripts or signals")


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def survivors(processes):
    deadline = time.monotonic() + 30
    while (left := list(filter(is_alive, processes))) and time.monotonic() < deadline:
        time.sleep(0.05)
    return left
