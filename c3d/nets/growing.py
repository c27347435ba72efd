"""Initialising a larger network, or one for another board, from a trained network's weights.

A wider or deeper network starts by computing the same function as the smaller one, as in Net2Net
(Chen et al., 2016). A new channel has random incoming weights, and its weights into the old
channels are zero. A new residual layer has zero weights. So neither has any effect until it is
trained.
"""

import itertools
from dataclasses import replace

import numpy as np

from c3d.games.base import Game
from c3d.games.symmetry import cell_numbers, coordinates
from c3d.nets.agent_file import AgentFile
from c3d.nets.base import weights_of
from c3d.nets.build import build_network, network_from_file
from c3d.nets.encoding import SUMMARY_SIZE, encoding_of
from c3d.nets.spec import SIZES, LineNetSpec, NetworkSpec, PatternNetSpec
from c3d.nets.windows import neighbour_offsets, table_rows
from c3d.utils.arrays import Array

# The bias of a new layer. A relu passes no gradient at exactly 0, so with a bias of 0 the layer
# would never learn.
_LEAST_BIAS = 1e-7


def can_grow(old: NetworkSpec, new: NetworkSpec) -> bool:
    """Whether `new` is `old`, or a larger one of a kind that can grow."""
    if not isinstance(old, LineNetSpec | PatternNetSpec):
        return new == old
    sizes = new.model_dump(include=SIZES)
    return new == old.model_copy(update=sizes) and all(
        size >= getattr(old, name) for name, size in sizes.items()
    )


def can_carry(file: AgentFile, game: Game) -> bool:
    """Whether the file's weights keep their meaning in `game`, so that training can use them."""
    old = file.game
    sees_alike = encoding_of(old) == encoding_of(game) and old.layout.buttons == game.layout.buttons
    if isinstance(file.spec, PatternNetSpec):
        return sees_alike and table_rows(game).keys() <= table_rows(old).keys()
    if isinstance(file.spec, LineNetSpec):
        return old.gravity == game.gravity
    return old == game or (
        old.runs_code and game.runs_code and sees_alike and old.shape == game.shape
    )


def grown_weights(file: AgentFile, game: Game, spec: NetworkSpec, seed: int) -> dict[str, Array]:
    """The file's weights, adapted to `spec` and `game`. Check `can_grow` and `can_carry` first."""
    if isinstance(spec, PatternNetSpec):
        file.check_shapes(_shapes(file.game, file.spec))
        file = replace(file, weights=_on_board_of(game, file))
    weights = weights_of(network_from_file(replace(file, game=game), spec.kind))
    if spec == file.spec:
        return weights
    deeper = spec.model_copy(update={"width": file.spec.width})
    weights = _deepened(weights, weights_of(build_network(game, deeper, seed)), file.spec.depth)
    fresh = weights_of(build_network(game, spec, seed))
    return {
        name: _widened(name, weights[name], x, deeper.width, spec.width)
        for name, x in fresh.items()
    }


def _shapes(game: Game, spec: NetworkSpec) -> dict[str, tuple[int, ...]]:
    return {name: x.shape for name, x in weights_of(build_network(game, spec)).items()}


def _deepened(old: dict[str, Array], fresh: dict[str, Array], layers: int) -> dict[str, Array]:
    """Insert the new layers after the old `layers`, and before the policy head's hidden layer."""
    steps, deeper = sum(name.startswith("cell_steps.") for name in fresh), {}
    for name, random in fresh.items():
        layer, _, rest = name.partition(".")
        step, _, part = rest.partition(".")
        if name == "filters":  # a new layer's filters can be random: its weights of 0 cancel them
            before, head = np.split(old[name], [len(random) // steps * layers])
            deeper[name] = np.concatenate(
                [before, random[len(before) : len(random) - len(head)], head]
            )
        elif layer == "idle_steps":
            deeper[name] = old.get(name, np.zeros_like(random))
        elif not step.isdigit() or int(step) < layers:
            deeper[name] = old[name]
        elif int(step) == steps - 1:
            deeper[name] = old[f"{layer}.{layers}.{part}"]
        else:
            deeper[name] = np.full_like(random, _LEAST_BIAS if part == "bias" else 0)
    return deeper


def _widened(name: str, old: Array, fresh: Array, old_width: int, width: int) -> Array:
    """Copy one of the narrower network's arrays into `fresh`, the wider one's random array."""
    if not name.endswith(".weight"):  # a bias or a table, with the channels along its last axis
        fresh[..., : old.shape[-1]] = old
        return fresh
    # A linear layer's matrix is `[outputs, inputs]`. Its inputs are one or more vectors of `width`
    # channels, and then in some layers the summary. The old outputs must ignore the new inputs.
    summary = SUMMARY_SIZE if name.startswith(("contexts.", "value_hidden.")) else 0
    vectors = (old.shape[1] - summary) // old_width
    channels = (width * np.arange(vectors)[:, None] + np.arange(old_width)).ravel()
    fresh[: len(old)] = 0
    fresh[: len(old), [*channels, *range(width * vectors, fresh.shape[1])]] = old
    return fresh


def _on_board_of(game: Game, file: AgentFile) -> dict[str, Array]:
    """A pattern network's weights, with the tables that depend on the board rebuilt for `game`."""
    old, weights, width = file.game, dict(file.weights), file.spec.width
    known_rows = table_rows(old)
    rows = itertools.chain.from_iterable(known_rows[shape] for shape in table_rows(game))
    weights["patterns"] = weights["patterns"][list(rows)]

    # Each cell copies the vectors of the old cell that is equally far from the nearest edge along
    # each axis. Where the old board is too small for that, it copies the middle cell's.
    points, sizes, old_sizes = coordinates(game.shape), np.array(game.shape), np.array(old.shape)
    from_edge = np.minimum(np.minimum(points, sizes - 1 - points), (old_sizes - 1) // 2)
    alike = cell_numbers(
        old.shape, np.where(2 * points < sizes, from_edge, old_sizes - 1 - from_edge)
    )
    starts = weights["cell_start"].reshape(2, -1, width)[:, alike]
    if "planes" in weights:
        shared, own = np.split(weights["planes"], [encoding_of(old).planes])
        weights["planes"] = np.vstack([shared, *own.reshape(old.cells, -1, width)[alike]])

    # The network tells whose turn it is by the parity of the number of empty cells. If the board's
    # size changes by an odd number, that input means the opposite, so replace it by 1 - parity.
    if (game.cells - old.cells) % 2:
        starts = starts[::-1]
        for layer in ["value_hidden", *(f"contexts.{x}" for x in range(file.spec.depth + 1))]:
            others, parity = np.split(weights[f"{layer}.weight"], [-1], axis=1)
            weights[f"{layer}.weight"] = np.hstack([others, -parity])
            weights[f"{layer}.bias"] = weights[f"{layer}.bias"] + parity[:, 0]
    weights["cell_start"] = starts.reshape(-1, width)

    # An offset between neighbours that never occurred on the old board gets a filter of 0.
    known = {offset: index for index, offset in enumerate(neighbour_offsets(old))}
    filters = weights["filters"].reshape(file.spec.depth + 1, len(known), width)
    filters = np.pad(filters, ((0, 0), (0, 1), (0, 0)))
    places = [known.get(offset, len(known)) for offset in neighbour_offsets(game)]
    weights["filters"] = filters[:, places].reshape(-1, width)
    return weights
