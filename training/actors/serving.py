"""An actor process's whole life: tasks in, results out, until its input ends."""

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

_NICENESS = 10  # the learner's threads get a core whenever they want one, and the actors the rest
_messages: queue.SimpleQueue[Any] = queue.SimpleQueue()


class Leaves(NamedTuple):
    """An actor's request, in the middle of a task, for the trainer to evaluate these boards."""

    boards: Array
    noise: Array | None


class RemoteEvaluator(Evaluator):
    """What the trainer's `BatchedEvaluator` becomes when a job takes it to an actor's process."""

    def __call__(self, boards: Array, noise: Array | None = None) -> Prediction:
        return self._predict(boards, noise)  # so that no zeros are sent in place of the noise

    def _predict(self, boards: Array, noise: Array | None) -> Prediction:
        _send(Leaves(boards, noise))
        predicted: Prediction = _messages.get()
        return predicted


def _send(message: Any) -> None:
    assert sys.__stdout__ is not None
    sys.__stdout__.buffer.write(pickle.dumps(message))
    sys.__stdout__.buffer.flush()


def _receive() -> None:
    """The input ends with the trainer, however that ends. We then go, even in mid-task."""
    try:
        while True:
            _messages.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Windows it reaches the whole console
    logging.disable()  # the trainer has said it all
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    sys.stdout = sys.stderr  # so that nothing printed gets among the results
    threading.Thread(target=_receive, daemon=True).start()
    while True:
        task = _messages.get()
        try:
            answer = task.run({})
        except Exception as error:
            answer = error
        _send(answer)
