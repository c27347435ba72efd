"""How each network's weights are laid out for its kernels.

A torch module keeps its weights in many named tensors. The kernels take one flat *block* of floats,
in which each row is padded to a whole number of SIMD vectors, and constant factors are already
multiplied in. A `KernelLayout` records where each weight goes in the block, and allocates the
kernels' working memory.
"""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from c3d.games.base import Game
from c3d.nets.encoding import DEPTHS, OVERLAPS, SUMMARY_SIZE, encoding_of
from c3d.nets.kernels import line_backward, line_forward, patternnet
from c3d.nets.kernels.heads import BUTTONS, NOISE, POLICY, VALUE, VALUE_BIAS
from c3d.nets.kernels.line_weights import (
    CONTEXT_LIMIT,
    KINDS,
    MESSAGE_SCALE,
    MESSAGES,
    Weights,
    board_scales,
    cell_input_parts,
    fill_look_ups,
)
from c3d.nets.kernels.patternnet import PatternGradients, PatternNetwork, PatternWeights, new_inputs
from c3d.nets.kernels.quantise import quantised
from c3d.nets.kernels.rows import TILE, aligned_zeros
from c3d.nets.kernels.simd import LANES
from c3d.nets.spec import LineNetSpec, NetworkSpec, PatternNetSpec
from c3d.nets.windows import windows_of
from c3d.utils.arrays import Array


class Kernels(NamedTuple):
    forward: Callable[..., None]  # (network, boards, noise, logits, values)
    # (network, transposed weights, shard, loss weights, memory, d_block, d_weights)
    gradient: Callable[..., None]


def padded(width: int) -> int:
    return math.ceil(width / LANES) * LANES


class KernelLayout(ABC):
    kernels: Kernels
    places: dict[str, Array]  # for each of the module's tensors, its weights' indices in the block

    def __init__(self, width: int, shapes: list[tuple[int, ...]]) -> None:
        self._width, self._shapes = width, shapes
        self._ends = np.cumsum([math.prod(shape) for shape in shapes]).tolist()
        self.size = self._ends[-1]
        self.scales = np.ones(self.size, np.float32)  # the constant factor of each entry

    @abstractmethod
    def view(self, block: Array) -> Any:
        """The block as the named tuple of arrays that the kernels take. Nothing is copied."""

    @abstractmethod
    def new_network(self, weights: Any, keeps_layers: bool = False) -> Any:
        """The weights together with working memory, for use by one thread.

        `keeps_layers` keeps the activations of every layer, which a backward pass needs.
        """

    @abstractmethod
    def new_gradients(self, network: Any) -> Any:
        """The working memory of a backward pass."""

    @abstractmethod
    def transposed(self, weights: Any, out: Any) -> Any:
        """The transposed matrices, for the backward pass. `out` is None, or a result to reuse."""

    def precompute(self, weights: Any) -> Any:
        """Fill in the parts of the block that are computed from the other weights."""
        return weights

    def precompute_backward(self, weights: Any, d_weights: Any) -> None:  # noqa: B027 - optional
        """Pass the precomputed parts' gradients back to the weights that they are computed from."""

    def quantised(self, weights: Any) -> Any:
        """The weights as 16-bit integers, or None if this network cannot be quantised."""
        return None

    def pack(self, named: Mapping[str, Array]) -> Any:
        """Copy the module's weights into a new block, and return its view. Padding stays 0."""
        block = aligned_zeros(self.size)
        for name, places in self.places.items():
            block[places] = named[name]
        block *= self.scales
        return self.precompute(self.view(block))

    def _parts(self, block: Array) -> list[Array]:
        spans = zip([0, *self._ends], self._ends, self._shapes, strict=False)
        return [block[start:end].reshape(shape) for start, end, shape in spans]

    def _linear(self, squares: Array) -> Array:
        """Join a layer's padded square matrices into one, `[outputs, inputs]`, as torch has it."""
        return squares[:, : self._width, : self._width].reshape(-1, self._width).T

    def _shared_places(self, at: Any) -> dict[str, Array]:
        """The `places` of the weights that both networks have: cell steps, contexts and heads.

        `at` is a view of a block in which each entry holds its own index.
        """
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


assert SUMMARY_SIZE + 1 == TILE  # `add_product` needs the summary and its bias to fill a tile


class LineNetLayout(KernelLayout):
    kernels = Kernels(line_forward.forward, line_backward.gradient)

    def __init__(self, game: Game, spec: LineNetSpec) -> None:
        self._rules, self._spec = game.require_lines(), spec
        layers, width, cell_kinds = spec.depth, padded(spec.width), DEPTHS * (1 + spec.parity)
        shapes: list[tuple[int, ...]] = [
            (cell_kinds, width),
            (KINDS, width),
            (layers + 1, cell_input_parts(game, spec), width, width),
            (layers, 2, width, width),
            (spec.idle_layers, 2, width, width),
            (layers, 1, width),
            (layers + 2, 2, width, width),
            (layers + 2, TILE, width),
            (BUTTONS, width),
            (cell_kinds, width),
            (KINDS + OVERLAPS, width),
            (KINDS, width),
        ]
        super().__init__(spec.width, shapes)
        at, scales = self.view(np.arange(self.size)), self.view(self.scales)
        self.places = self._shared_places(at) | {"line_start": at.line_start[:, : spec.width]}
        for step in range(layers):
            self.places[f"line_steps.{step}.weight"] = self._linear(at.line_steps[step])
            self.places[f"line_steps.{step}.bias"] = at.line_biases[step, 0, : spec.width]
        for step, matrices in enumerate(at.idle_steps):
            self.places[f"idle_steps.{step}.weight"] = self._linear(matrices)
        if spec.version == 2:
            self.places["overlaps"] = at.first_messages[KINDS:, : spec.width]
        scales.cell_steps[:, MESSAGES] = scales.line_steps[:, MESSAGES] = MESSAGE_SCALE
        scales.idle_steps[:] = MESSAGE_SCALE**2  # once from the cells, and once back to them
        scales.contexts[:] = board_scales(spec, width)[:, None]

    def view(self, block: Array) -> Weights:
        context_limit = CONTEXT_LIMIT if self._spec.clipped else np.inf
        return Weights._make([*self._parts(block), 1.0, context_limit, self._spec.version == 2])

    def new_network(self, weights: Weights, keeps_layers: bool = False) -> Any:
        return line_forward.new_compiled_network(self._rules, self._spec, weights, keeps_layers)

    def new_gradients(self, network: Any) -> Any:
        return line_backward.new_gradients(network)

    def transposed(self, weights: Weights, out: Any) -> Any:
        out = out or line_backward.new_transposed(weights)
        line_backward.transpose(weights, out)
        return out

    def precompute(self, weights: Weights) -> Weights:
        return fill_look_ups(weights)

    def precompute_backward(self, weights: Weights, d_weights: Weights) -> None:
        line_backward.undo_look_ups(weights, d_weights)

    def quantised(self, weights: Weights) -> Weights | None:
        return quantised(weights)


class PatternNetLayout(KernelLayout):
    kernels = Kernels(patternnet.forward, patternnet.gradient)

    def __init__(self, game: Game, spec: PatternNetSpec) -> None:
        self._game, self._windows, self._cells = game, windows_of(game), game.cells
        encoding, buttons = encoding_of(game), game.actions - game.cells
        plane_rows = 0 if encoding.is_plain else encoding.planes + game.cells * encoding.cell_planes
        steps, width = spec.depth + 1, padded(spec.width)
        shapes: list[tuple[int, ...]] = [
            (self._windows.rows, width),
            (2 * game.cells, width),
            (steps, self._windows.offset_count, width),
            (steps, 2, width, width),
            (steps + 1, 1, width, width),
            (steps + 1, TILE, width),
            (BUTTONS + buttons, width),
            (plane_rows, width),
        ]
        super().__init__(spec.width, shapes)
        at = self.view(np.arange(self.size))
        self.places = self._shared_places(at) | {
            "patterns": at.patterns[:, : spec.width],
            "filters": at.filters.reshape(-1, width)[:, : spec.width],
        }
        if plane_rows:
            self.places["planes"] = at.planes[:, : spec.width]
        if buttons:
            self.places["buttons.weight"] = at.heads[BUTTONS:, : spec.width]
        self.view(self.scales).contexts[:] = 1 / game.cells

    def view(self, block: Array) -> PatternWeights:
        return PatternWeights(*self._parts(block))

    def new_network(self, weights: PatternWeights, keeps_layers: bool = False) -> PatternNetwork:
        steps, _, _, width = weights.cell_steps.shape
        layers = steps if keeps_layers else 1
        return PatternNetwork(
            self._windows,
            weights,
            new_inputs(self._game),
            cell_numbers=np.arange(self._cells, dtype=np.uint32),
            start_rows=np.zeros(self._cells, np.uint32),
            pattern_rows=np.zeros_like(self._windows.cells),
            inputs=aligned_zeros(layers, 2, self._cells, width),
            sums=aligned_zeros(layers, self._cells, width),
            wholes=aligned_zeros(layers, 2, 1, width),
            context=aligned_zeros(1, width),
        )

    def new_gradients(self, network: PatternNetwork) -> PatternGradients:
        by_cell = aligned_zeros(4, *network.sums.shape[1:])
        return PatternGradients._make([*by_cell, aligned_zeros(self._game.actions)])

    def transposed(self, weights: PatternWeights, out: Any) -> Any:
        out = out or self.view(aligned_zeros(self.size))
        out.cell_steps[:] = weights.cell_steps.swapaxes(2, 3)
        out.contexts[:] = weights.contexts.swapaxes(2, 3)
        return out


@functools.lru_cache(8)
def layout_of(game: Game, spec: NetworkSpec) -> KernelLayout:
    spec.check_suits(game)
    if isinstance(spec, LineNetSpec):
        return LineNetLayout(game, spec)
    assert isinstance(spec, PatternNetSpec)
    return PatternNetLayout(game, spec)
