"""A self-play trainer for 3D noughts and crosses. The names below are the whole public API.

Each is imported on first use, so `import c3d` loads neither torch nor numba.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from c3d.agents.base import Agent, Labels
    from c3d.agents.factory import load_agent, load_network
    from c3d.analysis.analyze import analyze
    from c3d.analysis.balance import balance
    from c3d.analysis.review import review
    from c3d.arena.match import Match, play_match
    from c3d.arena.scoring import evaluate
    from c3d.games.base import Game
    from c3d.games.batch import Batch
    from c3d.games.specs import load_game
    from c3d.interop.pettingzoo import pettingzoo_env
    from c3d.nets.base import Network
    from c3d.nets.build import save_agent
    from c3d.training.study.comparison import compare
    from c3d.training.study.labelling import label
    from c3d.training.study.sweep import sweep
    from c3d.training.summary import Run
    from c3d.training.train import train
    from c3d.utils.errors import C3DError

_HOMES = {
    "Agent": "c3d.agents.base",
    "Batch": "c3d.games.batch",
    "C3DError": "c3d.utils.errors",
    "Game": "c3d.games.base",
    "Labels": "c3d.agents.base",
    "Match": "c3d.arena.match",
    "Network": "c3d.nets.base",
    "Run": "c3d.training.summary",
    "analyze": "c3d.analysis.analyze",
    "balance": "c3d.analysis.balance",
    "compare": "c3d.training.study.comparison",
    "evaluate": "c3d.arena.scoring",
    "label": "c3d.training.study.labelling",
    "load_agent": "c3d.agents.factory",
    "load_game": "c3d.games.specs",
    "load_network": "c3d.agents.factory",
    "pettingzoo_env": "c3d.interop.pettingzoo",
    "play_match": "c3d.arena.match",
    "review": "c3d.analysis.review",
    "save_agent": "c3d.nets.build",
    "sweep": "c3d.training.study.sweep",
    "train": "c3d.training.train",
}
__all__ = [
    "Agent",
    "Batch",
    "C3DError",
    "Game",
    "Labels",
    "Match",
    "Network",
    "Run",
    "analyze",
    "balance",
    "compare",
    "evaluate",
    "label",
    "load_agent",
    "load_game",
    "load_network",
    "pettingzoo_env",
    "play_match",
    "review",
    "save_agent",
    "sweep",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'c3d' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
