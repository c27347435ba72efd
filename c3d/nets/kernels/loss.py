"""The derivative of the trainer's loss for one board, so that a kernel can go on into its backward
pass without returning to Python. `training/loss.py` defines the loss, in torch.
"""

import math
from typing import NamedTuple

from c3d.jit.compiler import helper
from c3d.nets.encoding import MASKED
from c3d.utils.arrays import Array


class Shard(NamedTuple):
    """Some rows of a minibatch, with room for the network's outputs."""

    boards: Array  # [B, cells] int8
    legal: Array  # [B, cells]
    noise: Array  # [B, cells]
    target_policy: Array  # [B, cells]
    target_values: Array  # [B]
    logits: Array  # [B, cells]
    values: Array  # [B]


class LossWeights(NamedTuple):
    """What each term of one board's loss is multiplied by."""

    policy: float
    value: float
    z_loss: float


@helper
def loss_backward(shard: Shard, row: int, weights: LossWeights, d_logits: Array) -> float:
    """Mask the row's logits and fill in `d_logits`. Return the gradient before the value's tanh."""
    logits, legal, highest = shard.logits[row], shard.legal[row], MASKED
    for cell in range(len(logits)):
        logits[cell] = logits[cell] if legal[cell] else MASKED
        highest = max(highest, logits[cell])
    total = 0.0
    for cell in range(len(logits)):
        d_logits[cell] = math.exp(logits[cell] - highest) if legal[cell] else 0.0
        total += d_logits[cell]
    # The cross-entropy and the z-loss both reach a logit in proportion to its probability.
    scale = (weights.policy + 2 * weights.z_loss * (highest + math.log(total))) / total
    for cell in range(len(logits)):
        d_logits[cell] = scale * d_logits[cell] - weights.policy * shard.target_policy[row, cell]
    value = shard.values[row]
    return float(2 * weights.value * (value - shard.target_values[row]) * (1 - value**2))
