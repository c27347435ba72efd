"""Building a torch network from its spec, loading one from an agent file, and saving one."""

import inspect
import os
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from c3d.games.base import Game
from c3d.nets.agent_file import AgentFile
from c3d.nets.base import Network, weights_of
from c3d.nets.conv3d import Conv3D
from c3d.nets.encoding import encoding_of
from c3d.nets.linenet import LineNet
from c3d.nets.mlp import MLP
from c3d.nets.patternnet import PatternNet
from c3d.nets.spec import NetworkSpec, OwnSpec
from c3d.utils import arguments, limits
from c3d.utils.arguments import import_class
from c3d.utils.errors import C3DError, warn_once

_BUILT_IN: dict[str, Callable[[Game, Any], Network]] = {
    "mlp": MLP,
    "conv3d": Conv3D,
    "linenet": LineNet,
    "patternnet": PatternNet,
}


def _construct(game: Game, spec: NetworkSpec) -> Network:
    if not isinstance(spec, OwnSpec):
        return _BUILT_IN[spec.kind](game, spec)
    own_class = import_class(spec.kind, Network)
    parameters = list(inspect.signature(own_class.__init__).parameters.values())[1:]
    takes_any = any(x.kind is x.VAR_KEYWORD for x in parameters)
    sizes: dict[str, Any] = {"width": spec.width, "depth": spec.depth}
    sizes = {k: x for k, x in sizes.items() if takes_any or k in (p.name for p in parameters)}
    options: dict[str, Any] = spec.options
    try:
        network = own_class(game, **sizes | options) if parameters else own_class(**options)
    except TypeError as error:
        raise C3DError(f"cannot build {spec.kind}: {error}") from None
    encoding = encoding_of(game)
    if (encoding.parts or encoding.board_planes) and not network._takes_planes:
        warn_once(
            f"{spec.kind} sees only the board, but a position of {game} holds more. To give it "
            "all, define heads(self, board, noise, planes)."
        )
    return network


def build_network(game: Game, spec: NetworkSpec, seed: int | None = 0) -> Network:
    """A network with random weights, in eval mode. This imports any class that `spec` names."""
    with torch.device("meta"):  # sizes only: nothing is allocated
        weights = sum(x.numel() for x in _construct(game, spec).parameters())
    if weights > limits.NETWORK_WEIGHTS:
        raise C3DError(
            f"a network of {weights:,} weights is over the limit of {limits.NETWORK_WEIGHTS:,}"
        )
    if seed is None:  # the weights will be replaced, and a thread must not reseed torch
        return _construct(game, spec).eval()
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        return _construct(game, spec).eval()


def network_from_file(file: AgentFile, trusted_class: str | None = None) -> Network:
    """The network that an agent file holds.

    Loading a file must not run code that the file chooses. So a custom class is imported only if
    the user has also named it, as `trusted_class`.
    """
    spec = file.spec
    if trusted_class and spec.is_named_by(trusted_class):
        spec = spec.model_copy(update={"kind": trusted_class})
    elif spec.is_custom:
        raise C3DError(
            f"it needs the class {spec.kind!r}. If you trust that code, add "
            f":network={spec.kind} to the agent's name"
        )
    network = build_network(file.game, spec, seed=None)
    file.check_shapes({name: tuple(x.shape) for name, x in network.state_dict().items()})
    network.load_state_dict({name: torch.tensor(x) for name, x in file.weights.items()})
    return network


def _spec_of(network: Network) -> NetworkSpec:
    """The spec that builds this network again, from the arguments given to its constructor."""
    own_class, (positional, named) = type(network), network._constructed_with
    if positional and isinstance(positional[-1], NetworkSpec):
        return positional[-1]
    name = f"{own_class.__module__}.{own_class.__qualname__}"
    if own_class.__qualname__ != own_class.__name__:
        raise C3DError(f"{name} could not be imported again: define it at the top of its module")
    parameters = dict(list(inspect.signature(own_class.__init__).parameters.items())[1:])
    defaults = {key: parameters[key].default for key in parameters.keys() & {"width", "depth"}}
    options = defaults | dict(zip(parameters, positional, strict=False)) | named
    options.pop(next(iter(parameters), ""), None)  # the game
    return OwnSpec.read({"kind": name, "options": options}, f"the arguments of {name}")


def save_agent(network: Network, path: str | os.PathLike[str]) -> str:
    """Write an agent file, and return the spec that loads it."""
    if not isinstance(network, Network):
        raise arguments.wrong("network", "a c3d.Network", network)
    target, weights = arguments.file("path", path), weights_of(network)
    if target.suffix != ".safetensors":
        raise C3DError(f"an agent file's name ends in .safetensors, unlike {target}")
    if not all(np.isfinite(x).all() for x in weights.values()):
        raise C3DError("some of the network's weights are not finite numbers")
    spec = _spec_of(network)
    AgentFile(network.game, spec, weights, {}).save(target)
    return f"{target}:network={spec.kind}" if spec.is_custom else str(target)
