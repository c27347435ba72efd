"""The opponents that people are offered."""

from typing import TYPE_CHECKING

from c3d.agents.base import Agent
from c3d.agents.specs import AgentOrSpec, AgentSpec, shipped_for
from c3d.games.line_game import Game
from c3d.utils import arguments
from c3d.utils.machine import core_count

if TYPE_CHECKING:
    from c3d.nets.inference import Evaluator

_THINKING_MS = 200
_ROLLOUT_LEVELS = (10, 60, 300, 1500)  # simulations, for a rules file
LEVEL_NAMES = ("beginner", "casual", "club", "strong", "full strength")


def guide_for(game: Game, agent: AgentOrSpec | None) -> "Evaluator | None":
    """The network for an analysis: the agent's, or else the shipped one, if there is either."""
    from c3d.agents.neural import NeuralAgent

    if isinstance(agent, NeuralAgent):
        return agent.evaluator
    is_spec = agent is not None and not isinstance(agent, Agent)
    if is_spec and (spec := AgentSpec.parse(arguments.path("an agent", agent))).is_network:
        return spec.load_evaluator(game)
    name = shipped_for(game)
    return AgentSpec.parse(name).load_evaluator(game) if name else None


def level_spec(game: Game, level: int) -> str:
    """The agent for a level from 1 to 5. Where no network ships for the game, minimax steps in."""
    specs = ["heuristic:miss=0.6", "heuristic:miss=0.1", "minimax:depth=1"]
    if not game.has_lines:
        specs = [f"rollouts:sims={sims}" for sims in _ROLLOUT_LEVELS] + ["rollouts:ms=1000"]
    elif name := shipped_for(game):
        specs += [f"{name}:sims=4", f"{name}:ms={_THINKING_MS}"]
    else:
        specs += ["minimax:depth=3", f"minimax:ms={_THINKING_MS}"]
    return specs[level - 1]


def reviewer_spec(game: Game) -> str:
    """An agent that is strong, and quick enough for every position of a game."""
    if not game.has_lines:
        return "rollouts:sims=2000"
    name = shipped_for(game)
    return f"{name}:sims=400,noise=0" if name else "minimax:ms=50"


def as_opponent(text: str) -> AgentSpec:
    """Against people, a network searches unless its spec says otherwise."""
    spec = AgentSpec.parse(text)
    if spec.is_network and "sims" not in spec.options:
        return spec.with_defaults(ms=_THINKING_MS)
    return spec


def load_opponent(spec: AgentSpec, game: Game, most_ms: float | None = None) -> Agent:
    """People get every core. A search of so many `sims` keeps to one, and so stays repeatable."""
    if spec.searches and "sims" not in spec.options:
        spec = spec.with_defaults(threads=core_count())
    return spec.load(game, most_ms)
