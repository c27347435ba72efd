"""The two networks that run as kernels."""

import functools
from typing import Any

import numpy as np

from c3d.games.line_game import Game
from c3d.nets.encoding import DEPTHS, OVERLAPS, SUMMARY_SIZE
from c3d.nets.kernels import line_backward as backward
from c3d.nets.kernels import line_forward as forward
from c3d.nets.kernels import patternnet as patterns
from c3d.nets.kernels.form import Form, Kernels, padded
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
from c3d.nets.kernels.patternnet import PatternGradients, PatternNetwork, PatternWeights
from c3d.nets.kernels.quantise import quantised
from c3d.nets.kernels.rows import TILE, aligned_zeros
from c3d.nets.spec import LineNetSpec, NetworkSpec, PatternNetSpec
from c3d.nets.windows import windows_of
from c3d.utils.arrays import Array

assert SUMMARY_SIZE + 1 == TILE  # with the bias, the summary is one tile of a product


class LineForm(Form):
    kernels = Kernels(forward.forward, backward.gradient)

    def __init__(self, game: Game, spec: LineNetSpec) -> None:
        self._game, self._spec = game, spec
        rounds, width, cell_kinds = spec.depth, padded(spec.width), DEPTHS * (1 + spec.parity)
        shapes: list[tuple[int, ...]] = [
            (cell_kinds, width),
            (KINDS, width),
            (rounds + 1, cell_input_parts(game, spec), width, width),
            (rounds, 2, width, width),
            (rounds, 1, width),
            (rounds + 2, 2, width, width),
            (rounds + 2, TILE, width),
            (4, width),
            (cell_kinds, width),
            (KINDS + OVERLAPS, width),
            (KINDS, width),
        ]
        super().__init__(spec.width, shapes)
        at, scales = self.view(np.arange(self.size)), self.view(self.scales)
        self.places = self._shared_places(at) | {"line_start": at.line_start[:, : spec.width]}
        for step in range(rounds):
            self.places[f"line_steps.{step}.weight"] = self._linear(at.line_steps[step])
            self.places[f"line_steps.{step}.bias"] = at.line_biases[step, 0, : spec.width]
        if spec.version == 2:
            self.places["overlaps"] = at.first_messages[KINDS:, : spec.width]
        scales.cell_steps[:, MESSAGES] = scales.line_steps[:, MESSAGES] = MESSAGE_SCALE
        scales.contexts[:] = board_scales(spec, width)[:, None]

    def view(self, block: Array) -> Weights:
        context_limit = CONTEXT_LIMIT if self._spec.clipped else np.inf
        return Weights._make([*self._parts(block), 1.0, context_limit, self._spec.version == 2])

    def new_network(self, weights: Weights, keeps_rounds: bool = False) -> Any:
        return forward.new_compiled_network(self._game, self._spec, weights, keeps_rounds)

    def new_gradients(self, network: Any) -> Any:
        return backward.new_gradients(network)

    def transposed(self, weights: Weights, out: Any) -> Any:
        out = out or backward.new_transposed(weights)
        backward.transpose(weights, out)
        return out

    def derive(self, weights: Weights) -> Weights:
        return fill_look_ups(weights)

    def underive(self, weights: Weights, d_weights: Weights) -> None:
        backward.undo_look_ups(weights, d_weights)

    def quantised(self, weights: Weights) -> Weights | None:
        return quantised(weights)


class PatternForm(Form):
    kernels = Kernels(patterns.forward, patterns.gradient)
    masks_illegal_cells = False

    def __init__(self, game: Game, spec: PatternNetSpec) -> None:
        self._windows, self._cells = windows_of(game), game.cells
        steps, width = spec.depth + 1, padded(spec.width)
        shapes: list[tuple[int, ...]] = [
            (self._windows.rows, width),
            (2 * game.cells, width),
            (steps, self._windows.offset_count, width),
            (steps, 2, width, width),
            (steps + 1, 1, width, width),
            (steps + 1, TILE, width),
            (4, width),
        ]
        super().__init__(spec.width, shapes)
        at = self.view(np.arange(self.size))
        self.places = self._shared_places(at) | {
            "patterns": at.patterns[:, : spec.width],
            "filters": at.filters.reshape(-1, width)[:, : spec.width],
        }
        self.view(self.scales).contexts[:] = 1 / game.cells

    def view(self, block: Array) -> PatternWeights:
        return PatternWeights(*self._parts(block))

    def new_network(self, weights: PatternWeights, keeps_rounds: bool = False) -> PatternNetwork:
        steps, _, _, width = weights.cell_steps.shape
        rounds = steps if keeps_rounds else 1
        return PatternNetwork(
            self._windows,
            weights,
            cell_numbers=np.arange(self._cells, dtype=np.uint32),
            start_rows=np.zeros(self._cells, np.uint32),
            pattern_rows=np.zeros_like(self._windows.cells),
            inputs=aligned_zeros(rounds, 2, self._cells, width),
            sums=aligned_zeros(rounds, self._cells, width),
            wholes=aligned_zeros(rounds, 2, 1, width),
            context=aligned_zeros(1, width),
        )

    def new_gradients(self, network: PatternNetwork) -> PatternGradients:
        by_cell = aligned_zeros(4, *network.sums.shape[1:])
        return PatternGradients._make([*by_cell, aligned_zeros(self._cells)])

    def transposed(self, weights: PatternWeights, out: Any) -> Any:
        out = out or self.view(aligned_zeros(self.size))
        out.cell_steps[:] = weights.cell_steps.swapaxes(2, 3)
        out.contexts[:] = weights.contexts.swapaxes(2, 3)
        return out


@functools.lru_cache(8)
def form_of(game: Game, spec: NetworkSpec) -> Form:
    spec.check_suits(game)
    if isinstance(spec, LineNetSpec):
        return LineForm(game, spec)
    assert isinstance(spec, PatternNetSpec)
    return PatternForm(game, spec)
