"""The loss of a minibatch, and its gradient."""

import functools
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from c3d.nets.base import FusibleNetwork, Network, mixed_precision
from c3d.nets.encoding import MASKED
from c3d.nets.fused.autograd import FusedNetwork
from c3d.support import threads
from c3d.training.examples import Examples


class Minibatch(NamedTuple):
    boards: Tensor  # [B, cells]
    legal: Tensor  # [B, cells]
    noise: Tensor  # [B, noise_size]
    taught_logits: Tensor  # [B, cells] as the teacher gave them
    target_policy: Tensor  # [B, cells]
    target_values: Tensor  # [B]

    def split(self, size: int) -> list["Minibatch"]:
        return [Minibatch(*parts) for parts in zip(*(x.split(size) for x in self), strict=True)]


def make_minibatch(
    network: Network, examples: Examples, noise_logits: float, rng: np.random.Generator
) -> Minibatch:
    """Fresh noise tips each label between near-equal moves. A network must heed it."""
    draws = rng.standard_normal((examples.size, network.noise_size), np.float32)
    device = network.features.incidence.device
    boards, logits, values, noise = (
        torch.from_numpy(x).to(device).float() for x in (*examples, draws)
    )
    perturbed = logits + noise_logits * network.preference(noise)
    legal = network.features.legal(boards)
    policy = torch.where(legal, perturbed, MASKED).softmax(1)
    return Minibatch(boards, legal, noise, logits, policy, values)


def summed_loss(logits: Tensor, values: Tensor, batch: Minibatch, value_weight: float) -> Tensor:
    """AlphaZero's: the policy's cross-entropy, plus the value's squared error."""
    policy_loss = functional.cross_entropy(logits, batch.target_policy, reduction="sum")
    value_loss = functional.mse_loss(values, batch.target_values, reduction="sum")
    return policy_loss.add(value_loss, alpha=value_weight)


def figures(logits: Tensor, values: Tensor, batch: Minibatch) -> dict[str, float]:
    """Means over the batch, for the curves."""
    log_policy, target = logits.log_softmax(1), batch.target_policy
    played = logits.argmax(1, keepdim=True)
    found = {
        # KL divergence, so that a perfect imitation has a loss of 0.
        "policy": (target.xlogy(target) - target * log_policy).sum(1),
        "value": (values - batch.target_values).square(),
        "agreement": (batch.taught_logits.gather(1, played) == 0).float(),
        "entropy": -(log_policy.exp() * log_policy).sum(1),
    }
    return {name: x.mean().item() for name, x in found.items()}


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
