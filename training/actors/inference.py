"""Batched inference: one copy of the network on the GPU evaluates the leaves of all searches."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from c3d.nets.base import Network, mixed_precision, no_mask
from c3d.nets.inference import Evaluator, Prediction
from c3d.training import cuda_graph
from c3d.training.actors.serving import RemoteEvaluator
from c3d.utils import threads
from c3d.utils.arrays import Array

# A batch is padded to a power of two, so that only a few CUDA graphs are needed. The smallest has
# `_LEAST_BOARDS` boards, and the largest at most `_MOST_CELLS` cells in all.
_LEAST_BOARDS, _MOST_CELLS = 32, 2**18


class _Request(NamedTuple):
    boards: Array
    noise: Array
    answer: Future[Array]


class BatchedEvaluator(Evaluator):
    """An evaluator that combines the requests of many threads into batches.

    Requests queue up while one batch is on the device. The next thread to get the lock evaluates
    all of them as one batch. It always uses the weights that were loaded last, so these can change
    in the middle of a job.
    """

    def __init__(self, network: Network, device: torch.device) -> None:
        super().__init__(network.game, network.noise_size)
        self._network, self._device = network.to(device).eval(), device
        self._weights: dict[str, Array] | None = None
        self._waiting: deque[_Request] = deque()
        self._lock = threading.Lock()
        # With its own CUDA stream, inference does not wait for the learner's queued steps.
        self._stream = torch.cuda.Stream() if device.type == "cuda" else None
        self._forward_by_size: dict[int, Callable[..., Sequence[Tensor]]] = {}
        size = _LEAST_BOARDS
        while size * self.game.cells <= _MOST_CELLS:
            self._forward_by_size[size], size = self._prepared(size), 2 * size
        if self._stream:
            self._stream.wait_stream(torch.cuda.current_stream())

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as a proxy, which sends an actor process's requests back to this evaluator."""
        return RemoteEvaluator, (self.game, self.noise_size)

    def load(self, weights: dict[str, Array]) -> None:
        if weights is not self._weights:
            with self._lock, self._on_own_stream():
                self._network.load_state_dict({k: torch.tensor(x) for k, x in weights.items()})
            self._weights = weights

    def _on_own_stream(self) -> AbstractContextManager[object]:
        return torch.cuda.stream(self._stream) if self._stream else nullcontext()

    def _forward(self, boards: Tensor, noise: Tensor) -> Sequence[Tensor]:
        """The logits and values, joined so that they reach the CPU in one transfer."""
        with torch.no_grad(), mixed_precision(self._device):
            logits, values = self._network(boards.float(), noise, no_mask(boards))
        return [torch.cat([logits, values[:, None]], 1)]

    def _prepared(self, size: int) -> Callable[..., Sequence[Tensor]]:
        if not cuda_graph.has_graphs(self._device):
            return self._forward
        boards = np.tile(self.game.start(), (size, 1))
        noise = np.zeros((size, self.noise_size), np.float32)
        return cuda_graph.CudaGraph(
            self._forward, [self._on_device(x, size) for x in (boards, noise)]
        )

    def _on_device(self, rows: Array, size: int) -> Tensor:
        padded = np.pad(rows, ((0, size - len(rows)), (0, 0)))
        return torch.from_numpy(padded).to(self._device)

    def _predict(self, boards: Array, noise: Array) -> Prediction:
        self._waiting.append(request := _Request(boards, noise, Future()))
        with self._lock:
            if not request.answer.done():  # otherwise another thread's batch included this request
                self._answer([self._waiting.popleft() for _ in range(len(self._waiting))])
        both = request.answer.result()
        return Prediction(both[:, :-1].copy(), both[:, -1].copy())

    def _answer(self, requests: list[_Request]) -> None:
        boards, noise, answers = zip(*requests, strict=True)
        try:
            outputs = self._evaluate(np.concatenate(boards), np.concatenate(noise))
        except BaseException as error:
            for answer in answers:
                answer.set_exception(error)
            return
        ends = np.cumsum([len(x) for x in boards])
        for answer, rows in zip(answers, np.split(outputs, ends[:-1]), strict=True):
            answer.set_result(rows)

    def _evaluate(self, boards: Array, noise: Array) -> Array:
        outputs = np.empty((len(boards), self.game.actions + 1), np.float32)
        with self._on_own_stream():
            for rows in threads.shards(len(boards), max(self._forward_by_size)):
                count = len(boards[rows])
                size = min(size for size in self._forward_by_size if size >= count)
                inputs = (self._on_device(x[rows], size) for x in (boards, noise))
                outputs[rows] = self._forward_by_size[size](*inputs)[0][:count].numpy(force=True)
        return outputs
