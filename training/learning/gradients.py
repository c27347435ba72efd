"""The gradient of a minibatch's loss, by all the weights as one vector."""

import functools
from collections.abc import Callable, Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from c3d.nets.base import FusibleNetwork, Network, mixed_precision
from c3d.nets.encoding import MASKED
from c3d.nets.fused.autograd import FusedNetwork
from c3d.support import threads
from c3d.training.learning.objective import Minibatch, summed_loss


class Pass(NamedTuple):
    logits: Tensor
    values: Tensor
    gradient: Tensor


def differentiator(
    network: Network, parameters: Mapping[str, Tensor], weights: Tensor
) -> Callable[[float, Minibatch], Pass]:
    """`parameters` are views of `weights`, in the order in which they lie there.

    The function that is returned takes the weight of the value loss, and a minibatch.
    """
    if isinstance(network, FusibleNetwork) and network.is_fused:
        fused = FusedNetwork(network.form, parameters)
        return functools.partial(_by_kernels, fused, weights.detach().requires_grad_())
    return functools.partial(_by_module, network, list(parameters.values()))


def _by_kernels(
    network: FusedNetwork, weights: Tensor, value_weight: float, batch: Minibatch
) -> Pass:
    logits, values = network(weights, batch.boards, batch.noise)
    logits = torch.where(batch.legal, logits, MASKED)
    loss = summed_loss(logits, values, batch, value_weight) / len(values)
    (gradient,) = torch.autograd.grad(loss, weights)
    return Pass(logits.detach(), values.detach(), gradient)


def _by_module(
    network: Network, parameters: list[Tensor], value_weight: float, batch: Minibatch
) -> Pass:
    """Shards have a fixed size and are added in order, so threads do not change the result."""
    device, size = batch.boards.device, len(batch.boards)

    def of_shard(shard: Minibatch) -> Pass:
        with mixed_precision(device):
            logits, values = network(shard.boards, shard.noise)
        loss = summed_loss(logits, values, shard, value_weight) / size
        gradients = torch.autograd.grad(loss, parameters, materialize_grads=True)
        return Pass(logits.detach(), values.detach(), torch.cat([x.flatten() for x in gradients]))

    if network._shard_size is None or device.type != "cpu":
        return of_shard(batch)
    passes = threads.share(of_shard, batch.split(network._shard_size))
    logits, values, gradients = zip(*passes, strict=True)
    return Pass(torch.cat(logits), torch.cat(values), functools.reduce(torch.add, gradients))
