"""Choosing where the network is trained."""

import torch

from c3d.support.errors import C3DError


def pick_device(name: str) -> torch.device:
    available = {
        "cpu": True,
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available(),
    }
    if name == "auto":
        name = "cuda" if available["cuda"] else "cpu"
    if not available[name]:
        raise C3DError(f'device = "{name}", but torch finds no such device here; try "auto"')
    return torch.device(name)
