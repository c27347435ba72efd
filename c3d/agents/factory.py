"""Making the agent that a spec names.

Each kind of agent is imported only when it is needed, so that commands start sooner. In particular,
torch is slow to import, and is imported only for a network that has no kernels.
"""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from c3d.agents.base import Agent, RandomAgent, SamplingAgent
from c3d.agents.neural import NeuralAgent
from c3d.agents.registry import THINKING_MS, shipped_for
from c3d.agents.spec import PLAY_OPTIONS, AgentSpec, strategy_path
from c3d.games.base import Game
from c3d.games.line_game import DEFAULT_GAME, PRESETS
from c3d.games.specs import load_game
from c3d.nets.agent_file import AgentFile, read_agent_file
from c3d.nets.inference import Evaluator, KernelEvaluator
from c3d.nets.kernels.layout import layout_of
from c3d.utils import arguments
from c3d.utils.errors import C3DError, error_prefix, warn_once
from c3d.utils.machine import core_count
from c3d.utils.options import parse_value
from c3d.utils.run_layout import RunLayout

if TYPE_CHECKING:
    from c3d.nets.base import Network

AgentOrSpec = Agent | str | os.PathLike[str]

_EXTERNAL_SECONDS = 60.0  # for an answer, unless `timeout` says otherwise
_STRATEGY_MS = 200  # for a move outside the strategy, unless `ms` says otherwise
_ROLLOUTS = 1000  # simulations, unless `sims` or `ms` says otherwise


def load_agent(spec: str | os.PathLike[str], game: Game | str | None = None) -> Agent:
    """The agent that a spec names. `game` defaults to the agent file's, or else to connect3d."""
    return make_agent(
        AgentSpec.parse(arguments.path("an agent", spec)), None if game is None else load_game(game)
    )


def load_network(spec: str | os.PathLike[str], game: Game | str | None = None) -> "Network":
    """The torch module of the agent that a spec names."""
    return make_network(
        AgentSpec.parse(arguments.path("an agent", spec)), None if game is None else load_game(game)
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
            found = network_file(spec).game
            with error_prefix(spec.name):
                found.check_playable()
            return found
        if spec.kind == "strategy":
            return make_agent(spec).game
        if spec.is_external and (own_game := make_agent(spec).game) != DEFAULT_GAME:
            return own_game
    return DEFAULT_GAME


def make_agent(
    spec: AgentSpec, game: Game | None = None, most_ms: float | None = None, teaches: bool = False
) -> Agent:
    """The agent that a parsed spec names.

    `most_ms` limits the time that any search takes over one position. `teaches` says that the agent
    will label training data, so a network gets no noise by default.
    """
    if spec.is_external:
        return _sampling(spec, _external_agent(spec, game))
    if spec.kind == "strategy":
        return _sampling(spec, _strategy_agent(spec, game, most_ms))
    if not spec.is_network and spec.name != "rollouts":
        return _sampling(spec, _built_in_agent(spec, game or DEFAULT_GAME, most_ms))
    if not (spec.is_network or spec.searches):
        spec = spec.with_defaults(sims=_ROLLOUTS)
    if most_ms and spec.searches:
        ms = min(spec.options.get("ms", most_ms), most_ms)
        spec = replace(spec, options=spec.options | {"ms": ms})
    if spec.is_network:
        return network_agent(spec, make_evaluator(spec, game), teaches)
    from c3d.agents.rollouts import Rollouts

    # The noise input seeds the random playouts, so it is on by default even for a teacher.
    return network_agent(spec.with_defaults(noise=1.0), Rollouts(game or DEFAULT_GAME), teaches)


def _sampling(spec: AgentSpec, agent: Agent) -> Agent:
    temperature = spec.options.get("temperature")
    return SamplingAgent(agent, temperature) if temperature else agent


def _built_in_agent(spec: AgentSpec, game: Game, most_ms: float | None) -> Agent:
    spec.check_suits(game)
    if spec.name == "heuristic":
        from c3d.agents.heuristic import Heuristic

        return Heuristic(game, **spec.own_options)
    if spec.name == "minimax":
        from c3d.agents.minimax import Minimax

        return Minimax(game, most_ms=most_ms, **spec.own_options)
    if spec.name == "planner":
        from c3d.agents.planner import Planner

        return Planner(game)
    if spec.name == "builder":
        from c3d.agents.builder import Builder

        return Builder(game)
    return RandomAgent(game)


def _external_agent(spec: AgentSpec, game: Game | None) -> Agent:
    from c3d.agents.external.protocols import GomocupEngine, Program
    from c3d.agents.external.user_class import UserAgent, construct

    timeout = spec.options.get("timeout", _EXTERNAL_SECONDS)
    if spec.name.startswith("gomocup:"):
        return GomocupEngine(spec.name, game or PRESETS["gomoku"], timeout, **spec.own_options)
    if spec.kind == "program":
        return Program(spec.name, game or DEFAULT_GAME, timeout)
    options = {key: parse_value(text) for key, text in spec.own_options.items()}
    return UserAgent(spec.name, construct(spec.name, game, options), timeout)


def _strategy_agent(spec: AgentSpec, game: Game | None, most_ms: float | None) -> Agent:
    from c3d.agents.strategy import StrategyAgent
    from c3d.solvers.strategy import read_strategy

    strategy = read_strategy(strategy_path(spec.name) or Path(spec.name))
    if game not in (None, strategy.game):
        raise C3DError(f"{spec.name} is a strategy for {strategy.game}, not {game}")
    ms = spec.options.get("ms", _STRATEGY_MS)
    searcher = AgentSpec.parse(f"{shipped_for(strategy.game) or 'minimax'}:ms={ms}")
    return StrategyAgent(strategy, lambda: make_agent(searcher, strategy.game, most_ms))


def network_file(spec: AgentSpec, game: Game | None = None) -> AgentFile:
    """Read the agent file that a spec names. With `game`, check that its network can play it."""
    file = read_agent_file(spec.path())
    if game is None:
        return file
    if version := game.version_for(file.game):
        return replace(file, game=version)
    if file.game.runs_code and game.runs_code:
        runs = map(RunLayout, spec.path().parents[:2])  # a checkpoint is one folder further down
        pointer = "".join(run.pointer_to_rules(str(file.game)) for run in runs)
        raise C3DError(
            f"{spec.name} was trained on other rules than those in {game}, which it knew as "
            f"{file.game}. To go on from its weights under these, train with init.{pointer}"
        )
    if file.spec.kind != "linenet":
        raise C3DError(f"{spec.name} plays {file.game}, not {game}")
    if not game.is_like(file.game):
        raise C3DError(
            f"{spec.name} plays {file.game}, not {game}: another board needs the same "
            "connect, win and gravity"
        )
    return replace(file, game=game)


def make_network(spec: AgentSpec, game: Game | None = None) -> "Network":
    from c3d.nets.build import network_from_file

    if not spec.is_network:
        raise C3DError(f"{spec.name} is not a network")
    file = network_file(spec, game)
    with error_prefix(spec.path()):
        return network_from_file(file, spec.options.get("network"))


def make_evaluator(spec: AgentSpec, game: Game | None = None) -> Evaluator:
    file = network_file(spec, game)
    with error_prefix(spec.path()):
        evaluator = evaluator_from_file(file, spec.options.get("network"))
    # A network that was trained on an earlier version of the rules is given longer positions, and
    # reads only the entries that it knows.
    evaluator.game = game or file.game
    return evaluator


def evaluator_from_file(file: AgentFile, trusted_class: str | None = None) -> Evaluator:
    """A network that has kernels is loaded straight into them, with no torch module."""
    file.game.check_playable()
    if file.spec.uses_kernels_on("cpu"):
        width, layers = file.spec.width, file.spec.depth
        if sum(x.size for x in file.weights.values()) < width * width * layers:
            raise file.misfit()  # checked first, so that a false size cannot use up the memory
        layout = layout_of(file.game, file.spec)
        file.check_shapes({name: places.shape for name, places in layout.places.items()})
        return KernelEvaluator(file.game, layout, layout.pack(file.weights))
    from c3d.nets.build import network_from_file

    return network_from_file(file, trusted_class).evaluator()


def network_agent(spec: AgentSpec, evaluator: Evaluator, teaches: bool = False) -> Agent:
    """Wrap a network in an agent, with a search if the spec asks for one.

    A teacher has no noise by default, and any other agent has a noise of 1.
    """
    options = {key: x for key, x in spec.options.items() if key in PLAY_OPTIONS}
    options.setdefault("noise", 0.0 if teaches else 1.0)
    if spec.searches:
        from c3d.agents.mcts import MCTSAgent

        return _sampling(spec, MCTSAgent(evaluator, **options))
    for idle in sorted(options.keys() & {"c_scale", "threads"}):
        warn_once(f"{spec.name} has no search, so {idle} does nothing; add sims=N or ms=N.")
    return _sampling(spec, NeuralAgent(evaluator, options["noise"]))


def self_play_teacher(spec: AgentSpec, evaluator: Evaluator) -> Agent:
    """The teacher `self:sims=N`. Its games vary by its search's Gumbel noise, not input noise."""
    from c3d.agents.mcts import SelfPlayTeacher

    taken = "sims", "noise", "c_scale", "root_gain"
    options = {key: x for key, x in spec.options.items() if key in taken}
    return _sampling(spec, SelfPlayTeacher(evaluator, **options))


def guide_for(game: Game, agent: AgentOrSpec | None) -> Evaluator | None:
    """The network to guide an analysis: the agent's own, or else a shipped one, or else None."""
    if isinstance(agent, NeuralAgent):
        return agent.evaluator
    is_spec = agent is not None and not isinstance(agent, Agent)
    if is_spec and (spec := AgentSpec.parse(arguments.path("an agent", agent))).is_network:
        return make_evaluator(spec, game)
    name = shipped_for(game)
    return make_evaluator(AgentSpec.parse(name), game) if name else None


def as_opponent(text: str) -> AgentSpec:
    """Parse the spec of a person's opponent. A network searches unless the spec says otherwise."""
    spec = AgentSpec.parse(text)
    if spec.is_network and "sims" not in spec.options:
        return spec.with_defaults(ms=THINKING_MS)
    return spec


def load_opponent(spec: AgentSpec, game: Game, most_ms: float | None = None) -> Agent:
    """Make a person's opponent, which by default searches on every core.

    A search with a fixed number of `sims` uses one thread instead, so that it stays repeatable.
    """
    if spec.searches and "sims" not in spec.options:
        spec = spec.with_defaults(threads=core_count())
    return make_agent(spec, game, most_ms)
