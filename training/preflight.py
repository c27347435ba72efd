"""What is checked before a run starts, so that it does not fail late."""

from collections.abc import Mapping

import psutil

from c3d.agents.base import Agent
from c3d.agents.specs import AgentSpec
from c3d.support.errors import C3DError, blaming
from c3d.training.config import Config
from c3d.training.exhaustive import label_all_positions

_COPIES = 4  # of the buffer, while it is being saved


def check_memory(config: Config) -> None:
    game, learning = config.rules, config.learning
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


def check_players(config: Config, own_agents: Mapping[str, Agent]) -> None:
    game = config.rules
    for name, agent in own_agents.items():
        if agent.game != game:
            raise C3DError(f"{name} plays {agent.game}, not {game}")
    players = {f"evaluation.opponents.{i}": x for i, x in enumerate(config.evaluation.opponents)}
    for index, stage in enumerate(config.stages):
        for key, texts in (("teacher", [stage.teacher]), ("opponents", stage.others)):
            for text in texts:
                if text not in own_agents and AgentSpec.parse(text).name != "self":
                    players[f"stages.{index}.{key} ({text})"] = text
    for key, text in players.items():
        with blaming(key):
            if (spec := AgentSpec.parse(text)).is_network:
                spec.load_evaluator(game)
