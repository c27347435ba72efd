"""The opponents that people are offered."""

from dataclasses import replace

from c3d.agents.specs import AgentSpec, shipped
from c3d.game.rules import Game

_THINKING_MS = 200
LEVEL_NAMES = ("beginner", "casual", "club", "strong", "full strength")


def level_spec(game: Game, level: int) -> str:
    """The agent for a level from 1 to 5. Where no network ships for the game, minimax steps in."""
    specs = ["heuristic:miss=0.6", "heuristic:miss=0.1", "minimax:depth=1"]
    if str(game) in shipped():
        specs += [f"{game}:sims=4", f"{game}:ms={_THINKING_MS}"]
    else:
        specs += ["minimax:depth=3", f"minimax:ms={_THINKING_MS}"]
    return specs[level - 1]


def reviewer_spec(game: Game) -> str:
    """An agent that is strong, and quick enough for every position of a game."""
    return f"{game}:sims=400,noise=0" if str(game) in shipped() else "minimax:ms=50"


def as_opponent(text: str) -> AgentSpec:
    """Against people, a network searches unless its spec says otherwise."""
    spec = AgentSpec.parse(text)
    if spec.is_network and not spec.options.keys() & {"sims", "ms"}:
        return replace(spec, options=spec.options | {"ms": _THINKING_MS})
    return spec
