"""What is done before a run starts, so that it does not fail or wait later."""

from collections.abc import Mapping

import numpy as np
import psutil

from c3d.agents.base import Agent
from c3d.agents.specs import AgentSpec
from c3d.game.batch import Batch
from c3d.support.errors import C3DError, blaming
from c3d.training.config import Config
from c3d.training.devices import check_device
from c3d.training.exhaustive import label_all_positions
from c3d.training.learner import Learner
from c3d.training.schedule import Progress, next_round

_COPIES = 4  # of the buffer, while it is being saved


def _check_memory(config: Config) -> None:
    game, learning = config.rules, config.learning.after(config.total_games)
    round_positions = 0
    for stage in config.stages:
        per_game = game.cells
        if stage.source == "exhaustive":
            per_game = label_all_positions(game).size
            if per_game > learning.buffer:
                raise C3DError(f"learning.buffer must hold all {per_game:,} positions of {game}")
        round_positions = max(round_positions, per_game * min(learning.round_games, stage.games))
    positions = learning.buffer + round_positions
    needed, free = _COPIES * positions * (3 * game.cells + 4), psutil.virtual_memory().available
    if needed > free:
        raise C3DError(
            f"learning.buffer and learning.round_games make {positions:,} positions, which need "
            f"{needed / 2**30:,.1f} GB; {free / 2**30:.1f} GB of memory is free"
        )


def _players_ahead(config: Config, progress: Progress) -> dict[str, str]:
    """The specs of all who have still to play, by their keys."""
    if (plan := next_round(config, progress)) is None:
        return {}
    players = {f"evaluation.opponents.{i}": x for i, x in enumerate(config.evaluation.opponents)}
    for index in range(plan.stage, len(config.stages)) if plan.games else ():
        stage = config.stages[index]
        players[f"stages.{index}.teacher ({stage.teacher})"] = stage.teacher
        players |= {f"stages.{index}.opponents ({text})": text for text in stage.others}
    return players


def check_ahead(config: Config, progress: Progress, own_agents: Mapping[str, Agent]) -> None:
    game = config.rules
    check_device(config.device)
    config.network_spec.check_suits(game)
    _check_memory(config)
    for name, agent in own_agents.items():
        if not isinstance(agent, Agent):
            raise C3DError(f"{name} must be a c3d.Agent, not {type(agent).__name__}")
        if agent.game != game:
            raise C3DError(f"{name} plays {agent.game}, not {game}")
    for key, text in _players_ahead(config, progress).items():
        spec = AgentSpec.parse(text)
        is_supplied = key.startswith("stages") and (text in own_agents or spec.name == "self")
        if spec.is_network and not is_supplied:
            with blaming(key):
                spec.load_evaluator(game)


def compile_kernels(
    config: Config, progress: Progress, learner: Learner, own_agents: Mapping[str, Agent]
) -> None:
    """Call each kernel that the run needs with no work to do, before its clock starts."""
    game, rng = config.rules, np.random.default_rng(0)
    learner.warm_up()
    batch = Batch(game, 0)
    batch.step(batch.random_moves(rng))
    held_out_players = "minimax", "heuristic"
    for text in {*_players_ahead(config, progress).values(), *held_out_players} - own_agents.keys():
        spec = AgentSpec.parse(text)
        is_learner = spec.name == "self"
        agent = spec.with_evaluator(learner.network.evaluator()) if is_learner else spec.load(game)
        agent.label(batch.observe(), rng)
