"""A worker process's whole life: jobs in, results out, until its input ends."""

import importlib
import logging
import os
import pickle
import queue
import signal
import sys
import threading
from typing import Any

_NICENESS = 10  # the learner's short steps go first, since every game to come waits for them


def _receive(jobs: queue.SimpleQueue[Any]) -> None:
    """The input ends with the trainer, however that ends. We then go, even in mid-job."""
    try:
        while True:
            jobs.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Windows it reaches the whole console
    logging.disable()  # the trainer has said it all
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    results, sys.stdout = sys.stdout.buffer, sys.stderr
    jobs: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_receive, args=(jobs,), daemon=True).start()
    importlib.import_module("c3d.training.self_play")  # which is most of the time to start
    while True:
        job = jobs.get()
        try:
            answer = job and job.run({})
        except Exception as error:
            answer = error
        pickle.dump(answer, results)
        results.flush()
