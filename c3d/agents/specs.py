"""Agent specs, such as `minimax:depth=4` or `runs/a:sims=64`, and the agents that they name."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from c3d.agents.base import Agent, RandomAgent, SamplingAgent
from c3d.games.line_game import PRESETS, Game, load_game
from c3d.utils import arguments, limits
from c3d.utils.errors import C3DError, error_prefix, unknown, warn_once
from c3d.utils.files import bundled, decode
from c3d.utils.options import Reader, number, parse_value, read_options, split_spec
from c3d.utils.run_layout import RunLayout

if TYPE_CHECKING:
    from c3d.nets.agent_file import AgentFile
    from c3d.nets.base import Network
    from c3d.nets.inference import Evaluator

AgentOrSpec = Agent | str | os.PathLike[str]

_EXTERNAL_SECONDS = 60.0  # for an answer, unless `timeout` says otherwise

# The flat boards on which these were measured to be no weaker than minimax: their sides, and their
# most cells. On a much larger one than it was trained on, a network's context runs away.
_MEASURED_BOARDS = {"gomoku": (range(5, 23), 22 * 22), "connect4": (range(4, 10), 64)}
_SHIPPED_STRATEGY = "qubic-strategy"
_HEAD_BYTES = 2048  # hold a strategy's header
_STRATEGY_MS = 200  # for a move outside the strategy, unless `ms` says otherwise
_ROLLOUTS = 1000  # simulations, unless `sims` or `ms` says otherwise

_MS = number(1, limits.MILLISECONDS)
_THREADS = number(1, limits.THREADS, whole=True)
_ANY_OPTIONS = {"temperature": number(0, 1000)}
_EXTERNAL_OPTIONS = {"timeout": number(0.1, 10**6)}
_PROTOCOLS = {"program": _EXTERNAL_OPTIONS, "gomocup": _EXTERNAL_OPTIONS | {"ms": _MS}}
BUILT_IN: dict[str, dict[str, Reader]] = {
    "random": {},
    "heuristic": {"miss": number(0, 1)},
    "minimax": {"depth": number(1, limits.CELLS, whole=True), "ms": _MS},
    "planner": {},
    "builder": {},
    "rollouts": {"sims": number(1, limits.SIMULATIONS, whole=True), "ms": _MS, "threads": _THREADS},
}
_PLAYER_OPTIONS: dict[str, Reader] = {
    "sims": number(0, limits.SIMULATIONS, whole=True),
    "ms": _MS,
    "threads": _THREADS,
    "c_scale": number(0, 100),
    "noise": number(0, 100),
}
_NETWORK_OPTIONS = _PLAYER_OPTIONS | {"network": str}


def _names_a_class(name: str) -> bool:
    """Its capital tells it from a missing file, such as `train.pt`. One that exists wins."""
    parts = name.split(".")
    is_dotted = len(parts) > 1 and all(part.isidentifier() for part in parts)
    return is_dotted and parts[-1].lstrip("_")[:1].isupper() and not os.path.exists(name)


def shipped() -> dict[str, Path]:
    return {path.stem: path for path in sorted(bundled("models").glob("*.safetensors"))}


def shipped_for(game: Game) -> str | None:
    """The shipped network that plays the game well: its own, or one of another flat board."""
    if not game.has_lines:
        return None
    if str(game) in shipped():
        return str(game)
    # The networks of cubes play on other cubes too, but worse than minimax does.
    if game.wrap or 1 not in (game.shape[:2] if game.gravity else game.shape):
        return None
    sides = sorted(game.shape)[1:]
    for name, (measured_sides, most_cells) in _MEASURED_BOARDS.items():
        is_measured = all(side in measured_sides for side in sides) and game.cells <= most_cells
        if is_measured and PRESETS[name].is_like(game):
            return name
    return None


def _strategy_path(name: str) -> Path | None:
    """That of the shipped strategy, or of a file that is named or begins as one."""
    if name.lower() == _SHIPPED_STRATEGY:
        return bundled("models") / f"{_SHIPPED_STRATEGY}.txt"
    path = Path(os.path.expanduser(name))
    if name in (*BUILT_IN, *shipped(), "self") or path.suffix == ".safetensors":
        return None
    if not os.path.isfile(path):
        return None
    with suppress(OSError), path.open("rb") as file:
        if path.suffix == ".txt" or re.search(r"(?im)^\s*game\s*:", decode(file.read(_HEAD_BYTES))):
            return path
    return None


@dataclass(frozen=True)
class AgentSpec:
    name: str
    options: dict[str, Any]
    kind: Literal["built-in", "network", "strategy", "class", "program"]

    @classmethod
    def parse(cls, spec: str) -> "AgentSpec":
        protocol, colon, rest = spec.strip().partition(":")
        if colon and (readers := _PROTOCOLS.get(protocol.lower())):
            # Its path or its arguments may hold colons.
            command, *options = re.split(rf":(?=(?:{'|'.join(readers)})=[^:]*$)", rest)
            name = f"{protocol.lower()}:{command.strip()}"
            return cls(name, read_options(name, "".join(options), readers), "program")
        # A path may hold a colon of its own, and a class's options a path.
        is_path, (name, _, text) = ":" in spec and os.path.exists(spec), spec.strip().partition(":")
        if not is_path and _names_a_class(name):  # its own options stay text until it is built
            return cls(
                name, read_options(name, text, _ANY_OPTIONS | _EXTERNAL_OPTIONS, str), "class"
            )
        name, text = (spec, "") if is_path else split_spec(spec)
        if not name:
            raise C3DError("an agent's name cannot be empty")
        if name.lower() in (*BUILT_IN, *shipped(), "self"):
            name = name.lower()
        if _strategy_path(name):
            return cls(name, read_options(name, text, {"ms": _MS} | _ANY_OPTIONS), "strategy")
        given = read_options(name, text, BUILT_IN.get(name, _NETWORK_OPTIONS) | _ANY_OPTIONS)
        if given.get("sims") == 0 and "ms" in given:
            raise C3DError(f"{name}: sims=0 means no search, so it cannot go with ms")
        return cls(name, given, "built-in" if name in BUILT_IN else "network")

    def __str__(self) -> str:
        options = (
            f"{key}={value}".removesuffix(".0" if isinstance(value, float) else "")
            for key, value in self.options.items()
        )
        return f"{self.name}:{','.join(options)}".removesuffix(":")

    def with_defaults(self, **options: Any) -> "AgentSpec":
        """With those of these options that it does not give itself."""
        missing = {key: x for key, x in options.items() if key not in self.options}
        return replace(self, options=self.options | missing)

    @property
    def is_network(self) -> bool:
        return self.kind == "network"

    @property
    def searches(self) -> bool:
        has_budget = bool(self.options.get("sims") or "ms" in self.options)
        return has_budget and (self.is_network or self.name == "rollouts")

    @property
    def is_external(self) -> bool:
        return self.kind in ("class", "program")

    @property
    def runs_code(self) -> bool:
        """Such a spec may be loaded only if the user gave it, and never on a stored file's word."""
        return self.is_external or "network" in self.options

    def check_suits(self, game: Game) -> None:
        if self.kind == "built-in" and self.name not in ("random", "rollouts"):
            game.check_has_lines(self.name, "rollouts:sims=N")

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
        raise unknown("agent", self.name, [*BUILT_IN, *shipped(), _SHIPPED_STRATEGY])

    def read_file(self, game: Game | None = None) -> "AgentFile":
        from c3d.nets.agent_file import read_agent_file

        file = read_agent_file(self.path())
        if game is None or game == file.game:
            return replace(file, game=game or file.game)
        if not (file.game.has_lines or game.has_lines):
            raise C3DError(
                f"{self.name} was trained on other rules than those in {game}. To go on from its "
                "weights under these, train with init"
            )
        if file.spec.kind != "linenet":
            raise C3DError(f"{self.name} plays {file.game}, not {game}")
        if not game.is_like(file.game):
            raise C3DError(
                f"{self.name} plays {file.game}, not {game}: another board needs the same "
                "connect, win and gravity"
            )
        return replace(file, game=game)

    def load_evaluator(self, game: Game | None = None) -> "Evaluator":
        from c3d.nets.loading import load_evaluator

        file = self.read_file(game)
        with error_prefix(self.path()):
            return load_evaluator(file, self.options.get("network"))

    def load_network(self, game: Game | None = None) -> "Network":
        from c3d.nets.build import load_network

        if not self.is_network:
            raise C3DError(f"{self.name} is not a network")
        file = self.read_file(game)
        with error_prefix(self.path()):
            return load_network(file, self.options.get("network"))

    def with_evaluator(self, evaluator: "Evaluator", teaches: bool = False) -> Agent:
        """The agent that these options make of a network. A teacher's labels are its best moves."""
        options = {key: x for key, x in self.options.items() if key in _PLAYER_OPTIONS}
        options.setdefault("noise", 0.0 if teaches else 1.0)
        if self.searches:
            from c3d.agents.mcts import MCTSAgent

            return self._sampling(MCTSAgent(evaluator, teaches=teaches, **options))
        from c3d.agents.neural import NeuralAgent

        for idle in sorted(options.keys() & {"c_scale", "threads"}):
            warn_once(f"{self.name} has no search, so {idle} does nothing; add sims=N or ms=N.")
        return self._sampling(NeuralAgent(evaluator, options["noise"]))

    def as_self_play_teacher(self, evaluator: "Evaluator") -> Agent:
        """The teacher `self:sims=N`. Its variety comes from its search, and not from noise."""
        from c3d.agents.mcts import SelfPlayTeacher

        options = {k: x for k, x in self.options.items() if k in ("sims", "noise", "c_scale")}
        return self._sampling(SelfPlayTeacher(evaluator, **options))

    def load(
        self, game: Game | None = None, most_ms: float | None = None, teaches: bool = False
    ) -> Agent:
        """`most_ms` cuts short any search that would take longer over a position."""
        # Each agent is imported only when wanted, so that a command starts sooner.
        if self.is_external:
            return self._sampling(self._load_external(game))
        if self.kind == "strategy":
            return self._sampling(self._load_strategy(game, most_ms))
        if not self.is_network and self.name != "rollouts":
            return self._sampling(self._load_built_in(game or Game(), most_ms))
        spec = self if self.is_network or self.searches else self.with_defaults(sims=_ROLLOUTS)
        if most_ms and spec.searches:
            ms = min(spec.options.get("ms", most_ms), most_ms)
            spec = replace(spec, options=spec.options | {"ms": ms})
        if self.is_network:
            return spec.with_evaluator(self.load_evaluator(game), teaches)
        from c3d.agents.rollouts import Rollouts

        # Its noise is the seed of its playouts.
        return spec.with_defaults(noise=1.0).with_evaluator(Rollouts(game or Game()), teaches)

    def _sampling(self, agent: Agent) -> Agent:
        temperature = self.options.get("temperature")
        return SamplingAgent(agent, temperature) if temperature else agent

    @property
    def _own_options(self) -> dict[str, Any]:
        return {k: x for k, x in self.options.items() if k not in _ANY_OPTIONS | _EXTERNAL_OPTIONS}

    def _load_external(self, game: Game | None) -> Agent:
        from c3d.agents.external.protocols import GomocupEngine, Program
        from c3d.agents.external.user_class import UserAgent, construct

        timeout = self.options.get("timeout", _EXTERNAL_SECONDS)
        if self.name.startswith("gomocup:"):
            return GomocupEngine(self.name, game or PRESETS["gomoku"], timeout, **self._own_options)
        if self.kind == "program":
            return Program(self.name, game or Game(), timeout)
        options = {key: parse_value(text) for key, text in self._own_options.items()}
        return UserAgent(self.name, construct(self.name, game, options), timeout)

    def _load_strategy(self, game: Game | None, most_ms: float | None) -> Agent:
        from c3d.agents.strategy import StrategyAgent
        from c3d.solvers.strategy import read_strategy

        strategy = read_strategy(_strategy_path(self.name) or Path(self.name))
        if game not in (None, strategy.game):
            raise C3DError(f"{self.name} is a strategy for {strategy.game}, not {game}")
        ms = self.options.get("ms", _STRATEGY_MS)
        searcher = AgentSpec.parse(f"{shipped_for(strategy.game) or 'minimax'}:ms={ms}")
        return StrategyAgent(strategy, lambda: searcher.load(strategy.game, most_ms))

    def _load_built_in(self, game: Game, most_ms: float | None) -> Agent:
        self.check_suits(game)
        if self.name == "heuristic":
            from c3d.agents.heuristic import Heuristic

            return Heuristic(game, **self._own_options)
        if self.name == "minimax":
            from c3d.agents.minimax import Minimax

            return Minimax(game, most_ms=most_ms, **self._own_options)
        if self.name == "planner":
            from c3d.agents.planner import Planner

            return Planner(game)
        if self.name == "builder":
            from c3d.agents.builder import Builder

            return Builder(game)
        return RandomAgent(game)


def names_a_person(name: str) -> bool:
    """Whether a player in a record is one, such as `Alice`, by not looking like any agent.

    Only a name with no path in it is looked for among the files; see `check_is_local`.
    """
    if re.search(r"[:/\\]|\.safetensors$", name):
        return False
    is_ours = name.lower() in (*BUILT_IN, *shipped(), _SHIPPED_STRATEGY)
    return name.lower() == "human" or not (is_ours or os.path.exists(name) or _names_a_class(name))


def check_is_local(name: str) -> None:
    r"""For a name from a stored file. On Windows, even a look at `\\host\x` contacts that host."""
    if re.search(r"^\s*[/\\][/\\?]", name):
        raise C3DError("a record may not name a file on another machine")


def load_agent(spec: str | os.PathLike[str], game: Game | str | None = None) -> Agent:
    """The agent that a spec names. With no game, it is the agent file's, or else connect3d."""
    return AgentSpec.parse(arguments.path("an agent", spec)).load(
        None if game is None else load_game(game)
    )


def load_network(spec: str | os.PathLike[str], game: Game | str | None = None) -> "Network":
    """The torch module of the agent that a spec names."""
    return AgentSpec.parse(arguments.path("an agent", spec)).load_network(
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
            found = spec.read_file().game
            with error_prefix(spec.name):
                found.check_playable()
            return found
        if spec.kind == "strategy":
            return spec.load().game
        if spec.is_external and (own_game := spec.load().game) != Game():
            return own_game
    return Game()
