"""The gradient of a minibatch's loss by the kernels, with its shards shared among threads.

The shards' gradients are added in a fixed order, so the result does not depend on the threads.
"""

import threading
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from c3d.nets.kernels.form import Form
from c3d.nets.kernels.loss import LossWeights, Shard
from c3d.nets.kernels.rows import aligned_zeros
from c3d.utils import threads
from c3d.utils.arrays import Array


class FusedGradient:
    """It takes all the weights as one vector, end to end in the order of `names`.

    Python's part of a step cannot be shared among cores. To keep it short, a shard takes one call
    of one kernel, and all memory is kept from step to step.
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

    def __call__(self, weights: Array, shards: Sequence[Shard], loss: LossWeights) -> Array:
        """It also fills in the shards' logits and values."""
        form = self._form
        self._block[self._places] = weights * self._scales
        form.derive(self._weights)
        self._transposed = form.transposed(self._weights, self._transposed)
        if len(shards) != len(self._d_shard_blocks):
            self._d_shard_blocks = aligned_zeros(len(shards), form.size)
            self._d_shard_weights = list(map(form.view, self._d_shard_blocks))

        def run_kernel(number: int) -> None:
            network, d = self._working_memory()
            outputs = self._d_shard_blocks[number], self._d_shard_weights[number]
            form.kernels.gradient(network, self._transposed, shards[number], loss, d, *outputs)

        threads.share(run_kernel, range(len(shards)))
        self._d_shard_blocks.sum(axis=0, out=self._d_block)
        form.underive(self._weights, self._d_weights)
        return np.asarray(self._d_block.take(self._places) * self._scales)

    def _working_memory(self) -> tuple[Any, Any]:
        if not hasattr(self._of_thread, "memory"):
            network = self._form.new_network(self._weights, keeps_rounds=True)
            self._of_thread.memory = network, self._form.new_gradients(network)
        memory: tuple[Any, Any] = self._of_thread.memory
        return memory
