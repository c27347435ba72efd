"""Agent specs, such as `minimax:depth=4` or `runs/a:sims=64`, and the agents that they name."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from c3d.agents.base import Agent, RandomAgent
from c3d.game.rules import Game, load_game
from c3d.support import arguments, limits
from c3d.support.errors import C3DError, blaming, unknown
from c3d.support.files import bundled
from c3d.support.options import Reader, number, read_options, split_spec
from c3d.support.run_layout import RunLayout

if TYPE_CHECKING:
    from c3d.nets.agent_file import AgentFile
    from c3d.nets.evaluator import Evaluator

AgentOrSpec = Agent | str | os.PathLike[str]

_MS = number(1, limits.MILLISECONDS)
BUILT_IN: dict[str, dict[str, Reader]] = {
    "random": {},
    "heuristic": {"miss": number(0, 1)},
    "minimax": {"depth": number(1, limits.CELLS, whole=True), "ms": _MS},
    "planner": {},
}
_NETWORK_OPTIONS: dict[str, Reader] = {
    "sims": number(0, limits.SIMULATIONS, whole=True),
    "ms": _MS,
    "c_scale": number(0, 100),
    "noise": number(0, 100),
    "network": str,
}


def shipped() -> dict[str, Path]:
    return {path.stem: path for path in sorted(bundled("models").glob("*.safetensors"))}


@dataclass(frozen=True)
class AgentSpec:
    name: str
    options: dict[str, Any]

    @classmethod
    def parse(cls, spec: str) -> "AgentSpec":
        # A path may hold a colon of its own.
        name, text = (spec, "") if ":" in spec and os.path.exists(spec) else split_spec(spec)
        if not name:
            raise C3DError("an agent's name cannot be empty")
        if name.lower() in (*BUILT_IN, *shipped(), "self"):
            name = name.lower()
        options = read_options(name, text, BUILT_IN.get(name, _NETWORK_OPTIONS))
        if options.get("sims") == 0 and "ms" in options:
            raise C3DError(f"{name}: sims=0 means no search, so it cannot go with ms")
        return cls(name, options)

    def __str__(self) -> str:
        options = (f"{key}={value}".removesuffix(".0") for key, value in self.options.items())
        return f"{self.name}:{','.join(options)}".removesuffix(":")

    @property
    def is_network(self) -> bool:
        return self.name not in BUILT_IN

    def path(self) -> Path:
        """The agent file of a shipped name, a run folder or a path."""
        path = shipped().get(self.name) or Path(os.path.expanduser(self.name))
        if os.path.isdir(path):
            if not (best := RunLayout(path).best).is_file():
                raise C3DError(f"{path} is not a run folder: it has no {best.name}")
            return best
        if os.path.isfile(path):
            return path
        if path.suffix or "/" in self.name or "\\" in self.name:
            raise C3DError(f"there is no agent file or run folder at {self.name}")
        raise unknown("agent", self.name, [*BUILT_IN, *shipped()])

    def read_file(self, game: Game | None = None) -> "AgentFile":
        from c3d.nets.agent_file import read_agent_file

        file = read_agent_file(self.path())
        if game is not None and game != file.game:
            raise C3DError(f"{self.name} plays {file.game}, not {game}")
        return file

    def load_evaluator(self, game: Game | None = None) -> "Evaluator":
        from c3d.nets.loading import load_evaluator

        file = self.read_file(game)
        with blaming(self.path()):
            return load_evaluator(file, self.options.get("network"))

    def with_evaluator(self, evaluator: "Evaluator", explore: bool = False) -> Agent:
        """The agent that these options make of a network."""
        sims, ms = self.options.get("sims"), self.options.get("ms")
        noise = self.options.get("noise", 0.0 if explore else 1.0)
        if sims or ms:
            from c3d.agents.searching import SearchingAgent

            return SearchingAgent(evaluator, sims, ms, noise, explore, self.options.get("c_scale"))
        from c3d.agents.neural import NeuralAgent

        return NeuralAgent(evaluator, noise)

    def load(self, game: Game | None = None, most_ms: float | None = None) -> Agent:
        """`most_ms` cuts short any search that would take longer over a position."""
        # Each agent is imported only when wanted, so that a command starts sooner.
        if self.is_network:
            spec = self
            if most_ms and (self.options.get("sims") or "ms" in self.options):
                ms = min(self.options.get("ms", most_ms), most_ms)
                spec = replace(self, options=self.options | {"ms": ms})
            return spec.with_evaluator(self.load_evaluator(game))
        game = game or Game()
        if self.name == "heuristic":
            from c3d.agents.heuristic import Heuristic

            return Heuristic(game, **self.options)
        if self.name == "minimax":
            from c3d.agents.minimax import Minimax

            return Minimax(game, most_ms=most_ms, **self.options)
        if self.name == "planner":
            from c3d.agents.planner import Planner

            return Planner(game)
        return RandomAgent(game)


def load_agent(spec: str | os.PathLike[str], game: Game | str | None = None) -> Agent:
    """The agent that a spec names. With no game, it is the agent file's, or else connect3d."""
    return AgentSpec.parse(arguments.path("an agent", spec)).load(
        None if game is None else load_game(game)
    )


def as_agent(agent: AgentOrSpec, game: Game) -> Agent:
    """The agent given, or the one that a spec names. It must play this game."""
    if not isinstance(agent, Agent):
        return load_agent(agent, game)
    if agent.game != game:
        raise C3DError(f"one agent plays {agent.game}, not {game}")
    return agent


def common_game(agents: Sequence[AgentOrSpec], game: Game | str | None) -> Game:
    """The game given, or else that of the first agent that has one, or else connect3d."""
    if game is not None:
        return load_game(game)
    for agent in agents:
        if isinstance(agent, Agent):
            return agent.game
        if (spec := AgentSpec.parse(arguments.path("an agent", agent))).is_network:
            return spec.read_file().game
    return Game()
