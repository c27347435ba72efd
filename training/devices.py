"""Choosing where the network is trained."""

import copy
import logging

import torch

from c3d.nets.base import Network
from c3d.training.config.keys import Config
from c3d.training.learner import Learner

log = logging.getLogger("c3d")
# A smaller network's step is over on the CPU in about the time that it takes to launch on a GPU.
_LARGE_WEIGHTS = 400_000


def pick_device(config: Config, network: Network) -> torch.device:
    if config.device != "auto":
        return torch.device(config.device)
    is_large = sum(x.numel() for x in network.parameters()) >= _LARGE_WEIGHTS
    if is_large and torch.cuda.is_available():
        try:
            Learner(copy.deepcopy(network), config.learning, torch.device("cuda")).warm_up()
            return torch.device("cuda")
        except Exception as error:  # an old card or driver can fail in any number of ways
            log.warning("A trial step on the GPU failed, so the CPU is used: %s", error)
    return torch.device("cpu")
