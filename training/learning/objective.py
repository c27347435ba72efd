"""What the network is asked to predict, and the loss that measures how well it does."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from c3d.nets.base import Network
from c3d.nets.encoding import MASKED
from c3d.training.data.examples import Examples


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
