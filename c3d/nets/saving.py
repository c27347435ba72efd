"""From a torch module that the user has trained to an agent file."""

import inspect
import os

import numpy as np

from c3d.nets.agent_file import AgentFile
from c3d.nets.base import Network, weights_of
from c3d.nets.spec import NetworkSpec, OwnSpec
from c3d.utils import arguments
from c3d.utils.errors import C3DError


def _spec_of(network: Network) -> NetworkSpec:
    """How to build it again: by the arguments that its constructor was given."""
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
