"""The kernels as a function that torch can differentiate, with the work shared among threads.

A batch is cut into shards of a fixed size, and their gradients are added in a fixed order. So the
result does not depend on the number of threads.
"""

import threading
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch._utils import _flatten_dense_tensors, _unflatten_dense_tensors

from c3d.game.lines import LineTable
from c3d.nets.fused.backward import Gradients, backward, new_gradients, transposed, undo_look_ups
from c3d.nets.fused.forward import CompiledNetwork, fill_look_ups, forward, new_compiled_network
from c3d.nets.fused.rows import aligned_zeros
from c3d.nets.fused.weights import Layout, Weights
from c3d.support import threads

_SHARD_BOARDS = 32
_of_thread = threading.local()


def _working_memory(table: LineTable, weights: Weights) -> tuple[CompiledNetwork, Gradients]:
    """This thread's, which is kept from step to step."""
    kept = getattr(_of_thread, "network", None)
    if (
        not kept
        or kept.table is not table
        or kept.weights.cell_steps.shape != weights.cell_steps.shape
    ):
        _of_thread.network = kept = new_compiled_network(table, weights)
        _of_thread.gradients = new_gradients(kept)
    return CompiledNetwork(table, weights, kept.graph, kept.activations), _of_thread.gradients


class FusedLineNet(torch.autograd.Function):
    """`LineNet.forward`. The parameters come in the order of `layout.places`."""

    @staticmethod
    def forward(
        context: Any,
        table: LineTable,
        layout: Layout,
        board: Tensor,
        noise: Tensor,
        *parameters: Tensor,
    ) -> tuple[Tensor, Tensor]:
        weights = fill_look_ups(layout.pack(_flatten_dense_tensors(parameters).numpy()))
        boards, draws = board.numpy().astype(np.int8), np.ascontiguousarray(noise.numpy())
        logits, values = np.empty(boards.shape, np.float32), np.empty(len(boards), np.float32)

        def run(rows: slice) -> None:
            network, _ = _working_memory(table, weights)
            forward(network, boards[rows], draws[rows], logits[rows], values[rows])

        threads.share(run, threads.shards(len(boards), _SHARD_BOARDS))
        context.saved = table, layout, parameters, weights, boards, draws, 1 - values**2
        return torch.from_numpy(logits), torch.from_numpy(values)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        table, layout, parameters, weights, boards, draws, tanh_slopes = context.saved
        d_logits, d_values = (
            np.ascontiguousarray(gradients[0].numpy()),
            gradients[1].numpy() * tanh_slopes,
        )
        back, shards = transposed(weights), threads.shards(len(boards), _SHARD_BOARDS)
        blocks = aligned_zeros(len(shards), layout.size)

        def run(rows: slice) -> None:
            network, d = _working_memory(table, weights)
            d_weights = layout.view(blocks[rows.start // _SHARD_BOARDS])
            backward(
                network,
                back,
                boards[rows],
                draws[rows],
                d_logits[rows],
                d_values[rows],
                d,
                d_weights,
            )

        threads.share(run, shards)
        total = blocks.sum(axis=0)
        undo_look_ups(weights, layout.view(total))
        d_parameters = _unflatten_dense_tensors(
            torch.from_numpy(total.take(layout.order)), parameters
        )
        return None, None, None, None, *d_parameters
