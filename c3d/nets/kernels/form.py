"""What a network that runs as kernels must provide. Its weights lie padded, in one block."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from c3d.nets.kernels.rows import aligned_zeros
from c3d.nets.kernels.simd import LANES
from c3d.utils.arrays import Array

NOISE, POLICY, VALUE, VALUE_BIAS = range(4)  # the rows of a network's `heads`


class Kernels(NamedTuple):
    forward: Callable[..., None]  # (network, boards, noise, logits, values)
    # (network, transposed weights, shard, loss weights, memory, d_block, d_weights)
    gradient: Callable[..., None]


def padded(width: int) -> int:
    return math.ceil(width / LANES) * LANES


class Form(ABC):
    kernels: Kernels
    masks_illegal_cells = True
    places: dict[str, Array]  # for each of the module's weights, by name and in its shape

    def __init__(self, width: int, shapes: list[tuple[int, ...]]) -> None:
        self._width, self._shapes = width, shapes
        self._ends = np.cumsum([math.prod(shape) for shape in shapes]).tolist()
        self.size = self._ends[-1]
        self.scales = np.ones(self.size, np.float32)  # what each weight is multiplied by

    @abstractmethod
    def view(self, block: Array) -> Any:
        """The weights as the kernels take them."""

    @abstractmethod
    def new_network(self, weights: Any, keeps_rounds: bool = False) -> Any:
        """The weights with working memory, for one thread. A backward pass needs every round's."""

    @abstractmethod
    def new_gradients(self, network: Any) -> Any:
        """The working memory of a backward pass."""

    @abstractmethod
    def transposed(self, weights: Any, out: Any) -> Any:
        """The matrices that carry gradients back. `out` is None, or an earlier result to reuse."""

    def derive(self, weights: Any) -> Any:
        """Work out the parts of the block that follow from the others."""
        return weights

    def underive(self, weights: Any, d_weights: Any) -> None:  # noqa: B027 - it may have none
        """Pass the gradients of those parts on to the weights that they are made of."""

    def quantised(self, weights: Any) -> Any:
        """The weights in 16 bits, or None if there is no such form of them."""
        return None

    def pack(self, named: Mapping[str, Array]) -> Any:
        """From the module's weights. Padding stays 0."""
        block = aligned_zeros(self.size)
        for name, places in self.places.items():
            block[places] = named[name]
        block *= self.scales
        return self.derive(self.view(block))

    def _parts(self, block: Array) -> list[Array]:
        spans = zip([0, *self._ends], self._ends, self._shapes, strict=False)
        return [block[start:end].reshape(shape) for start, end, shape in spans]

    def _linear(self, squares: Array) -> Array:
        """As torch holds a layer: `[outputs, inputs]`."""
        return squares[:, : self._width, : self._width].reshape(-1, self._width).T

    def _shared_places(self, at: Any) -> dict[str, Array]:
        """Those of what both kinds have: the cells' steps, the contexts and the heads."""
        width, steps = self._width, len(at.cell_steps)
        places = {
            "cell_start": at.cell_start[:, :width],
            "noise": at.heads[NOISE, :width],
            "policy.weight": at.heads[None, POLICY, :width],
            "value.weight": at.heads[None, VALUE, :width],
            "value.bias": at.heads[VALUE_BIAS, :1],
        }
        for step in range(steps):
            places[f"cell_steps.{step}.weight"] = self._linear(at.cell_steps[step])
        for step in range(steps + 1):
            name = f"contexts.{step}" if step < steps else "value_hidden"
            summary = at.summaries[step, :-1, :width].T
            places[f"{name}.weight"] = np.hstack([self._linear(at.contexts[step]), summary])
            places[f"{name}.bias"] = at.summaries[step, -1, :width]
        return places
