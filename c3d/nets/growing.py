"""Starting a larger network, or one for a larger board, from a trained one's weights.

A wider or deeper network computes what the smaller one did, as in Net2Net (Chen et al., 2016). A
new channel has random weights in and zero weights out, and a new round adds nothing, until they
have learnt.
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
from c3d.nets.spec import LineNetSpec, NetworkSpec, PatternNetSpec
from c3d.nets.windows import neighbour_offsets, table_rows
from c3d.utils.arrays import Array

# A new round's bias. A relu passes no gradient at exactly 0, so the round would never learn.
_LEAST_BIAS = 1e-7


def can_grow(old: NetworkSpec, new: NetworkSpec) -> bool:
    """Whether `new` is `old`, or a wider or deeper one of a kind that can grow."""
    if not isinstance(old, LineNetSpec | PatternNetSpec):
        return new == old
    resized = old.model_copy(update={"width": new.width, "depth": new.depth})
    return new == resized and new.width >= old.width and new.depth >= old.depth


def can_carry(file: AgentFile, game: Game) -> bool:
    """Whether its weights mean the same in this game."""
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
    """For a network of this spec in this game, which `can_grow` and `can_carry` must allow."""
    if isinstance(spec, PatternNetSpec):
        file.check_shapes(_shapes(file.game, file.spec))
        file = replace(file, weights=_on_board_of(game, file))
    weights = weights_of(network_from_file(replace(file, game=game), spec.kind))
    if spec == file.spec:
        return weights
    deeper = file.spec.model_copy(update={"depth": spec.depth})
    weights = _deepened(weights, weights_of(build_network(game, deeper, seed)), file.spec.depth)
    fresh = weights_of(build_network(game, spec, seed))
    return {
        name: _widened(name, weights[name], x, deeper.width, spec.width)
        for name, x in fresh.items()
    }


def _shapes(game: Game, spec: NetworkSpec) -> dict[str, tuple[int, ...]]:
    return {name: x.shape for name, x in weights_of(build_network(game, spec)).items()}


def _deepened(old: dict[str, Array], fresh: dict[str, Array], layers: int) -> dict[str, Array]:
    """The new rounds go after the old `layers`, and before the policy's hidden layer."""
    steps, deeper = sum(name.startswith("cell_steps.") for name in fresh), {}
    for name, random in fresh.items():
        layer, _, rest = name.partition(".")
        step, _, part = rest.partition(".")
        if name == "filters":  # a new round's may be random, since its step multiplies them by 0
            before, head = np.split(old[name], [len(random) // steps * layers])
            deeper[name] = np.concatenate(
                [before, random[len(before) : len(random) - len(head)], head]
            )
        elif not step.isdigit() or int(step) < layers:
            deeper[name] = old[name]
        elif int(step) == steps - 1:
            deeper[name] = old[f"{layer}.{layers}.{part}"]
        else:
            deeper[name] = np.full_like(random, _LEAST_BIAS if part == "bias" else 0)
    return deeper


def _widened(name: str, old: Array, fresh: Array, old_width: int, width: int) -> Array:
    if not name.endswith(".weight"):  # a bias or a table, with the channels along its last axis
        fresh[..., : old.shape[-1]] = old
        return fresh
    # A layer, `[outputs, inputs]`. Its inputs are whole vectors, and then perhaps the summary.
    summary = SUMMARY_SIZE if name.startswith(("contexts.", "value_hidden.")) else 0
    vectors = (old.shape[1] - summary) // old_width
    channels = (width * np.arange(vectors)[:, None] + np.arange(old_width)).ravel()
    fresh[: len(old)] = 0
    fresh[: len(old), [*channels, *range(width * vectors, fresh.shape[1])]] = old
    return fresh


def _on_board_of(game: Game, file: AgentFile) -> dict[str, Array]:
    """A pattern network's weights, with those that follow the board laid out for this one."""
    old, weights, width = file.game, dict(file.weights), file.spec.width
    known_rows = table_rows(old)
    rows = itertools.chain.from_iterable(known_rows[shape] for shape in table_rows(game))
    weights["patterns"] = weights["patterns"][list(rows)]

    # A cell starts as the old one that is as far from the nearer edges, or else as the middle one.
    points, sizes, old_sizes = coordinates(game.shape), np.array(game.shape), np.array(old.shape)
    from_edge = np.minimum(np.minimum(points, sizes - 1 - points), (old_sizes - 1) // 2)
    alike = cell_numbers(
        old.shape, np.where(2 * points < sizes, from_edge, old_sizes - 1 - from_edge)
    )
    starts = weights["cell_start"].reshape(2, -1, width)[:, alike]
    if "planes" in weights:
        shared, own = np.split(weights["planes"], [encoding_of(old).planes])
        weights["planes"] = np.vstack([shared, *own.reshape(old.cells, -1, width)[alike]])

    # The parity of the empty cells tells the sides apart, and an odd number of new cells flips it.
    if (game.cells - old.cells) % 2:
        starts = starts[::-1]
        for layer in ["value_hidden", *(f"contexts.{x}" for x in range(file.spec.depth + 1))]:
            others, parity = np.split(weights[f"{layer}.weight"], [-1], axis=1)
            weights[f"{layer}.weight"] = np.hstack([others, -parity])
            weights[f"{layer}.bias"] = weights[f"{layer}.bias"] + parity[:, 0]
    weights["cell_start"] = starts.reshape(-1, width)

    # Two cells that lie in a way that the old board never had get a filter of 0.
    known = {way: index for index, way in enumerate(neighbour_offsets(old))}
    filters = weights["filters"].reshape(file.spec.depth + 1, len(known), width)
    filters = np.pad(filters, ((0, 0), (0, 1), (0, 0)))
    places = [known.get(way, len(known)) for way in neighbour_offsets(game)]
    weights["filters"] = filters[:, places].reshape(-1, width)
    return weights
