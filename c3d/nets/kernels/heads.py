"""The policy and value heads, which both networks' kernels share, and the gradient of the loss."""

import math
from typing import NamedTuple

from c3d.jit.compiler import helper, inline
from c3d.nets.encoding import MASKED, NOISE_LIMIT
from c3d.nets.kernels.simd import (
    LANES,
    add_scaled,
    converted,
    dot,
    read,
    relu,
    where_positive,
    write,
    zeros,
)
from c3d.utils.arrays import Array

# The rows of a network's `heads` array. NOISE is the vector that a cell's noise multiplies, and the
# others are the weights of the output layers. From BUTTONS on there is a row for each action that
# is not a cell.
NOISE, POLICY, VALUE, VALUE_BIAS, BUTTONS = range(5)


@inline
def clipped(noise: float) -> float:
    return min(max(noise, -NOISE_LIMIT), NOISE_LIMIT)


@inline
def head(heads: Array, which: int, hidden: Array, row: int, noise: float) -> float:
    """`relu(hidden[row] + noise * heads[NOISE]) @ heads[which]`"""
    total = 0.0
    for j in range(0, hidden.shape[1], LANES):
        sums = converted(read(hidden, row, j), heads)
        active = relu(add_scaled(sums, noise, read(heads, NOISE, j)))
        total += dot(active, read(heads, which, j))
    return total


@inline
def head_backward(
    heads: Array,
    which: int,
    hidden: Array,
    row: int,
    noise: float,
    d_output: float,
    d_heads: Array,
    d_hidden: Array,
) -> None:
    """The backward pass of `head`. It adds to `d_heads`, and sets `d_hidden[row]`."""
    for j in range(0, hidden.shape[1], LANES):
        sums = add_scaled(read(hidden, row, j), noise, read(heads, NOISE, j))
        d_sums = where_positive(sums, add_scaled(zeros(heads), d_output, read(heads, which, j)))
        write(d_heads, which, j, add_scaled(read(d_heads, which, j), d_output, relu(sums)))
        write(d_heads, NOISE, j, add_scaled(read(d_heads, NOISE, j), noise, d_sums))
        write(d_hidden, row, j, d_sums)


# -- The gradient of the loss
#
# `training/loss.py` defines the loss in torch. Its gradient for one board is repeated here, so that
# a kernel can go from the forward pass to the backward pass without returning to Python.


class Shard(NamedTuple):
    """Some rows of a minibatch, with room for the network's outputs."""

    boards: Array  # [B, position_size] int8
    legal: Array  # [B, actions]
    noise: Array  # [B, cells]
    target_policy: Array  # [B, actions]
    target_values: Array  # [B]
    logits: Array  # [B, actions]
    values: Array  # [B]


class LossWeights(NamedTuple):
    """What each term of one board's loss is multiplied by."""

    policy: float
    value: float
    z_loss: float


@helper
def loss_backward(shard: Shard, row: int, weights: LossWeights, d_logits: Array) -> float:
    """Mask the row's logits, and fill in their gradient, `d_logits`.

    Return the gradient with respect to the value before its tanh.
    """
    logits, legal, highest = shard.logits[row], shard.legal[row], MASKED
    for cell in range(len(logits)):
        logits[cell] = logits[cell] if legal[cell] else MASKED
        highest = max(highest, logits[cell])
    total = 0.0
    for cell in range(len(logits)):
        d_logits[cell] = math.exp(logits[cell] - highest) if legal[cell] else 0.0
        total += d_logits[cell]
    # For both the cross-entropy and the z-loss, a logit's gradient has a term that is proportional
    # to its probability, so one factor serves both.
    scale = (weights.policy + 2 * weights.z_loss * (highest + math.log(total))) / total
    for cell in range(len(logits)):
        d_logits[cell] = scale * d_logits[cell] - weights.policy * shard.target_policy[row, cell]
    value = shard.values[row]
    return float(2 * weights.value * (value - shard.target_values[row]) * (1 - value**2))
