"""The kernels as a function that torch can differentiate, with the work shared among threads.

A batch is cut into shards of a fixed size, and their gradients are added in a fixed order. So the
result does not depend on the number of threads.
"""

import threading
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from c3d.nets.fused.form import Form
from c3d.nets.fused.rows import aligned_zeros
from c3d.support import threads
from c3d.support.arrays import Array

_SHARD_BOARDS = 32


class FusedNetwork:
    """A network's `forward`, as a function of all its weights, end to end in the order of `names`.

    Python's part of a step cannot be shared among cores. To keep it short, torch sees one tensor
    of weights, and all memory is kept from step to step. So each call's backward pass must come
    before the next call.
    """

    def __init__(self, form: Form, names: Iterable[str]) -> None:
        self._form = form
        self._places = np.concatenate([form.places[name].ravel() for name in names])
        self._scales = form.scales[self._places]
        self._block, self._d_block = aligned_zeros(2, form.size)
        self._weights, self._d_weights = form.view(self._block), form.view(self._d_block)
        self._transposed = None
        self._d_shard_blocks = aligned_zeros(0, form.size)
        self._d_shard_weights: list[Any] = []
        self._of_thread = threading.local()

    def __call__(self, weights: Tensor, board: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        return _Differentiable.apply(self, weights, board, noise)  # type: ignore[no-untyped-call,no-any-return]

    def _working_memory(self) -> tuple[Any, Any]:
        if not hasattr(self._of_thread, "memory"):
            network = self._form.new_network(self._weights, keeps_rounds=True)
            self._of_thread.memory = network, self._form.new_gradients(network)
        memory: tuple[Any, Any] = self._of_thread.memory
        return memory

    def forward(self, weights: Array, boards: Array, noise: Array) -> tuple[Array, Array]:
        self._block[self._places] = weights * self._scales
        self._form.derive(self._weights)
        logits, values = np.empty(boards.shape, np.float32), np.empty(len(boards), np.float32)

        shards = threads.shards(len(boards), _SHARD_BOARDS)
        threads.share(
            self._forward_shard,
            [[x[rows] for x in (boards, noise, logits, values)] for rows in shards],
        )
        return logits, values

    def _forward_shard(self, arrays: list[Array]) -> None:
        self._form.kernels.forward(self._working_memory()[0], *arrays)

    def _backward_shard(self, shard: tuple[int, list[Array]]) -> None:
        (number, inputs), (network, d) = shard, self._working_memory()
        outputs = d, self._d_shard_blocks[number], self._d_shard_weights[number]
        self._form.kernels.backward(network, self._transposed, *inputs, *outputs)

    def backward(self, boards: Array, noise: Array, d_logits: Array, d_values: Array) -> Array:
        """The gradient by the weights. `d_values` is that by the values before their tanh."""
        shards = threads.shards(len(boards), _SHARD_BOARDS)
        if len(shards) != len(self._d_shard_blocks):
            self._d_shard_blocks = aligned_zeros(len(shards), self._form.size)
            self._d_shard_weights = list(map(self._form.view, self._d_shard_blocks))
        self._transposed = self._form.transposed(self._weights, self._transposed)

        inputs = [[x[rows] for x in (boards, noise, d_logits, d_values)] for rows in shards]
        threads.share(self._backward_shard, list(enumerate(inputs)))
        self._d_shard_blocks.sum(axis=0, out=self._d_block)
        self._form.underive(self._weights, self._d_weights)
        return np.asarray(self._d_block.take(self._places) * self._scales)


class _Differentiable(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, network: FusedNetwork, weights: Tensor, board: Tensor, noise: Tensor
    ) -> tuple[Tensor, Tensor]:
        boards, draws = board.numpy().astype(np.int8), np.ascontiguousarray(noise.numpy())
        logits, values = network.forward(weights.numpy(), boards, draws)
        context.saved = network, boards, draws, 1 - values**2
        return torch.from_numpy(logits), torch.from_numpy(values)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[None, Tensor, None, None]:
        network, boards, draws, tanh_slopes = context.saved
        d_logits, d_values = (np.ascontiguousarray(x.numpy()) for x in gradients)
        d_weights = network.backward(boards, draws, d_logits, d_values * tanh_slopes)
        return None, torch.from_numpy(d_weights), None, None
