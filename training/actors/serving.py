"""The main program of an actor process, which `processes.py` starts.

It reads pickled tasks from standard input and writes their results to standard output, until the
input is closed.
"""

import logging
import os
import pickle
import queue
import signal
import sys
import threading
from typing import Any, NamedTuple

from c3d.nets.inference import Evaluator, Prediction
from c3d.utils.arrays import Array

_NICENESS = 10  # actors run at a lower priority, so that the learner never waits for a core
_messages: queue.SimpleQueue[Any] = queue.SimpleQueue()


class Leaves(NamedTuple):
    """An actor's request, in the middle of a task, for the trainer to evaluate these boards."""

    boards: Array
    noise: Array | None


class RemoteEvaluator(Evaluator):
    """A proxy in an actor's process, which sends requests to the trainer's `BatchedEvaluator`."""

    def __call__(self, boards: Array, noise: Array | None = None) -> Prediction:
        # The base class would replace None by an array of zeros, which is wasteful to send.
        return self._predict(boards, noise)

    def _predict(self, boards: Array, noise: Array | None) -> Prediction:
        _send(Leaves(boards, noise))
        predicted: Prediction = _messages.get()
        return predicted


def _send(message: Any) -> None:
    assert sys.__stdout__ is not None
    sys.__stdout__.buffer.write(pickle.dumps(message))
    sys.__stdout__.buffer.flush()


def _receive() -> None:
    """Queue the trainer's messages, and exit as soon as the input is closed, even in mid-task.

    The input is closed however the trainer ends, so no actor process outlives it.
    """
    try:
        while True:
            _messages.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Windows, Ctrl-C reaches child processes too
    logging.disable()  # the trainer has already logged the same messages
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    sys.stdout = sys.stderr  # so that printed text cannot corrupt the pickled results
    threading.Thread(target=_receive, daemon=True).start()
    while True:
        task = _messages.get()
        try:
            answer = task.run({})
        except Exception as error:
            answer = error
        _send(answer)
