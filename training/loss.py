"""The training targets, the loss, and the loss's gradient.

The loss is AlphaZero's, with a small z-loss added: see `summed_loss`. Its gradient is computed in
one of two ways: by compiled kernels, for a network that has them on its device (`_by_kernels`), or
by torch's autograd (`_by_module`). Both split a minibatch into *shards*, which threads work on.
The kernels never call `summed_loss`: they repeat it in `nets/kernels/heads.py`, which a `linenet`
reaches through `line_backward.gradient`.
"""

import copy
import functools
import itertools
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from c3d.nets.base import KernelNetwork, Network, mixed_precision
from c3d.nets.encoding import MASKED
from c3d.nets.kernels.heads import LossWeights, Shard
from c3d.nets.kernels.layout import KernelLayout
from c3d.nets.kernels.rows import aligned_zeros
from c3d.training.replay import ExampleTensors
from c3d.utils import threads
from c3d.utils.arrays import Array

# Adding a constant to all the logits does not change the cross-entropy, so in a long run they drift
# together, and the weights grow with them. The z-loss (Chowdhery et al., 2022, PaLM) is the square
# of their log-sum-exp, which keeps them near 0.
Z_LOSS_WEIGHT = 1e-4


class Minibatch(NamedTuple):
    boards: Tensor  # [B, position_size] int8
    legal: Tensor  # [B, actions]
    noise: Tensor  # [B, noise_size]
    target_policy: Tensor  # [B, actions]
    target_values: Tensor  # [B]
    taught_logits: Tensor  # [B, actions] the teacher's logits without noise; the best is 0

    def split(self, size: int) -> list["Minibatch"]:
        return [Minibatch(*parts) for parts in zip(*(x.split(size) for x in self), strict=True)]


def make_minibatch(
    network: Network,
    examples: ExampleTensors,
    noise_logits: float,
    generator: torch.Generator,
) -> Minibatch:
    """Draw noise for each example, and turn the teacher's logits into a target policy.

    The noise is an input of the network, which varies its play. It is also added to the teacher's
    logits, scaled by `noise_logits`, so that the network learns to use it. It has nothing to do
    with the Gumbel noise of the search.
    """
    boards, legal, logits, values = examples
    noise = torch.randn(len(boards), network.noise_size, generator=generator, device=boards.device)
    logits = logits.float()
    perturbed = logits.add(network.preference(noise), alpha=noise_logits)
    policy = torch.where(legal, perturbed, MASKED).softmax(1)
    return Minibatch(boards, legal, noise, policy, values, logits)


def summed_loss(logits: Tensor, values: Tensor, batch: Minibatch, value_weight: float) -> Tensor:
    """The policy's cross-entropy, the value's squared error and the z-loss, as one sum."""
    policy_loss = functional.cross_entropy(logits, batch.target_policy, reduction="sum")
    value_loss = functional.mse_loss(values, batch.target_values, reduction="sum")
    z_loss = logits.logsumexp(1).square().sum()
    return policy_loss + value_weight * value_loss + Z_LOSS_WEIGHT * z_loss


def metrics(logits: Tensor, values: Tensor, batch: Minibatch) -> dict[str, float]:
    """Metrics averaged over the batch. A name and "_training" or "_validation" make a tag."""
    log_policy, target = logits.log_softmax(1), batch.target_policy
    played = logits.argmax(1, keepdim=True)
    found = {
        # KL divergence, so that a perfect imitation has a loss of 0.
        "loss/policy": (target.xlogy(target) - target * log_policy).sum(1),
        "loss/value": (values - batch.target_values).square(),
        "teacher_agreement/share": (batch.taught_logits.gather(1, played) == 0).float(),
        "policy_entropy/nats": -(log_policy.exp() * log_policy).sum(1),
    }
    return {name: x.mean().item() for name, x in found.items()}


class Backward(NamedTuple):
    logits: Tensor
    values: Tensor
    gradient: Tensor  # of the mean loss with respect to all the weights, as one vector


# A function of a minibatch, the weight of the value loss, and the size of a shard. Threads work on
# the shards in parallel, but their gradients are added in a fixed order, so the number of threads
# does not change the result.
GradientFunction = Callable[[Minibatch, float, int], Backward]


class KernelGradient:
    """Computes the gradient with a network's compiled kernels.

    The weights and the gradient are flat vectors, with the parameters in the order of `names`.

    Python code holds the GIL, so it cannot run on several cores. To keep that part of a step short,
    each shard needs only one call of one kernel, and memory is reused from step to step.
    """

    def __init__(self, layout: KernelLayout, names: Iterable[str]) -> None:
        self._layout = layout
        self._places = np.concatenate([layout.places[name].ravel() for name in names])
        self._scales = layout.scales[self._places]
        self._block, self._d_block = aligned_zeros(2, layout.size)
        self._weights, self._d_weights = layout.view(self._block), layout.view(self._d_block)
        self._transposed = None
        self._d_shard_blocks = aligned_zeros(0, layout.size)
        self._d_shard_weights: list[Any] = []
        self._of_thread = threading.local()

    def __call__(self, weights: Array, shards: Sequence[Shard], loss: LossWeights) -> Array:
        """Return the gradient, and write the network's logits and values into the shards."""
        layout = self._layout
        self._block[self._places] = weights * self._scales
        layout.precompute(self._weights)
        self._transposed = layout.transposed(self._weights, self._transposed)
        if len(shards) != len(self._d_shard_blocks):
            self._d_shard_blocks = aligned_zeros(len(shards), layout.size)
            self._d_shard_weights = list(map(layout.view, self._d_shard_blocks))

        def run_kernel(number: int) -> None:
            network, d = self._working_memory()
            outputs = self._d_shard_blocks[number], self._d_shard_weights[number]
            layout.kernels.gradient(network, self._transposed, shards[number], loss, d, *outputs)

        threads.share(run_kernel, range(len(shards)))
        self._d_shard_blocks.sum(axis=0, out=self._d_block)
        layout.precompute_backward(self._weights, self._d_weights)
        return np.asarray(self._d_block.take(self._places) * self._scales)

    def _working_memory(self) -> tuple[Any, Any]:
        if not hasattr(self._of_thread, "memory"):
            network = self._layout.new_network(self._weights, keeps_layers=True)
            self._of_thread.memory = network, self._layout.new_gradients(network)
        memory: tuple[Any, Any] = self._of_thread.memory
        return memory


def gradient_function(
    network: Network, parameters: Mapping[str, Tensor], weights: Tensor, most_shards: int
) -> GradientFunction:
    """Choose how to compute the network's gradient.

    `parameters` must be views of the vector `weights`, in the order in which they are stored there.
    """
    if isinstance(network, KernelNetwork) and network.uses_kernels:
        return functools.partial(_by_kernels, KernelGradient(network.layout, parameters), weights)
    replicas = [network, *(_replica(network).train() for _ in range(most_shards - 1))]
    return functools.partial(_by_module, replicas, list(parameters.values()))


def _by_kernels(
    kernels: KernelGradient, weights: Tensor, batch: Minibatch, value_weight: float, shard_size: int
) -> Backward:
    size, actions = batch.legal.shape
    outputs = np.empty((size, actions), np.float32), np.empty(size, np.float32)
    inputs = batch.boards, batch.legal, batch.noise, batch.target_policy, batch.target_values
    arrays = *(x.numpy() for x in inputs), *outputs
    shards = [Shard(*(x[rows] for x in arrays)) for rows in threads.shards(size, shard_size)]
    loss = LossWeights(1 / size, value_weight / size, Z_LOSS_WEIGHT / size)
    gradient = kernels(weights.numpy(), shards, loss)
    return Backward(*map(torch.from_numpy, (*outputs, gradient)))


def _by_module(
    replicas: list[Network],
    parameters: list[Tensor],
    batch: Minibatch,
    value_weight: float,
    shard_size: int,
) -> Backward:
    """The gradient by autograd.

    Each shard has its own replica of the module, in case a forward pass stores something in it.
    """
    size, shards = len(batch.boards), batch.split(shard_size)

    def of_shard(number: int) -> Backward:
        shard = shards[number]
        with mixed_precision(shard.boards.device):
            inputs = shard.boards.float(), shard.noise, shard.legal
            logits, values = replicas[number](*inputs)
        loss = summed_loss(logits, values, shard, value_weight) / size
        gradients = torch.autograd.grad(loss, parameters, materialize_grads=True)
        gradient = torch.cat([x.flatten() for x in gradients])
        return Backward(logits.detach(), values.detach(), gradient)

    logits, values, gradients = zip(*threads.share(of_shard, range(len(shards))), strict=True)
    return Backward(torch.cat(logits), torch.cat(values), functools.reduce(torch.add, gradients))


def _replica(network: Network) -> Network:
    """A copy of the module that shares its parameters and buffers with the original."""
    shared = itertools.chain(network.parameters(), network.buffers(), [network.game])
    return copy.deepcopy(network, {id(x): x for x in shared})


def can_be_sharded(network: Network) -> bool:
    """Whether replicas of the network can work on shards in parallel.

    They cannot if it has running statistics, as batch normalisation has, or if it cannot be copied.
    """
    if network.state_dict().keys() != dict(network.named_parameters(remove_duplicate=False)).keys():
        return False
    try:
        _replica(network)
    except Exception:  # the user's own class may hold anything
        return False
    return True
