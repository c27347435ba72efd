"""What is done before a run starts, so that it does not fail or wait later."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from c3d.agents.base import Agent
from c3d.agents.own_class import OwnAgent
from c3d.agents.specs import AgentSpec
from c3d.game.batch import Batch
from c3d.support import machine
from c3d.support.errors import C3DError, blaming
from c3d.training.budget import Progress, next_round
from c3d.training.config.keys import Config
from c3d.training.data.dataset import Source, load_sources
from c3d.training.data.examples import Examples
from c3d.training.data.exhaustive import label_all_positions
from c3d.training.learning.devices import check_device
from c3d.training.learning.learner import Learner

_COPIES = 4  # of the buffer, while it is being saved


def _check_memory(config: Config) -> None:
    game, learning = config.rules, config.learning.after(config.total_games)
    round_positions = 0
    for stage in config.stages:
        per_game = label_all_positions(game).size if stage.source == "exhaustive" else game.cells
        round_positions = max(round_positions, per_game * min(learning.round_games, stage.games))
    positions = learning.buffer + round_positions
    needed, free = (
        _COPIES * positions * Examples.bytes_each(game.cells),
        machine.free_memory(),
    )
    if needed > free:
        raise C3DError(
            f"learning.buffer and learning.round_games make {positions:,} positions, which need "
            f"{needed / 2**30:,.1f} GB; {free / 2**30:.1f} GB of memory is free"
        )


def _players_ahead(config: Config, progress: Progress) -> dict[str, str]:
    """The specs of all who have still to play, by their keys."""
    players = {f"evaluation.opponents.{i}": x for i, x in enumerate(config.evaluation.opponents)}
    plan = next_round(config, progress)
    for index in range(plan.stage, len(config.stages)) if plan and plan.games else ():
        for number, text in enumerate(config.stages[index].players):
            players[f"stages.{index}.{'opponents' if number else 'teacher'} ({text})"] = text
    return players


class Supplies(NamedTuple):
    """What a run takes from outside, which is loaded once."""

    guests: dict[str, Agent]  # by their names in the config
    sources: dict[str, Source]


def gather_supplies(config: Config, progress: Progress, own: Mapping[str, Agent]) -> Supplies:
    """Check all that the run has still to use. `own` are the agents given from Python."""
    game = config.rules
    guests: dict[str, Agent] = {}
    check_device(config.device)
    config.network_spec.check_suits(game)
    _check_memory(config)
    for name, agent in own.items():
        if not isinstance(agent, Agent):
            raise C3DError(f"{name} must be a c3d.Agent, not {type(agent).__name__}")
        if agent.game != game:
            raise C3DError(f"{name} plays {agent.game}, not {game}")
        guests[name] = OwnAgent(name, agent, timeout=math.inf)
    for key, text in _players_ahead(config, progress).items():
        spec = AgentSpec.parse(text)
        if text in guests or (spec.name == "self" and key.startswith("stages")):
            continue
        with blaming(key):
            if spec.is_guest:
                guests[text] = spec.load(game)
            elif spec.is_network:
                spec.load_evaluator(game)
    plan = next_round(config, progress)
    first_stage = progress.stage if progress.steps_due or not plan else plan.stage
    return Supplies(guests, load_sources(config, first_stage) if plan else {})


def compile_kernels(
    config: Config, progress: Progress, learner: Learner, guests: Mapping[str, Agent]
) -> None:
    """Call each kernel that the run needs with no work to do, before its clock starts."""
    game, rng = config.rules, np.random.default_rng(0)
    learner.warm_up()
    batch = Batch(game, 0)
    batch.step(batch.random_moves(rng))
    held_out_players = ("minimax", "heuristic") if config.evaluation.positions else ()
    players = _players_ahead(config, progress)
    roles = {(text, ".teacher " in key) for key, text in players.items() if text not in guests}
    for text, teaches in roles | {(text, False) for text in held_out_players}:
        spec = AgentSpec.parse(text)
        build = spec.as_self_play_teacher if teaches else spec.with_evaluator
        agent = build(learner.network.evaluator()) if spec.name == "self" else spec.load(game)
        agent.label(batch.observe(), rng)
