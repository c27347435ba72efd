"""What is checked and loaded before a run starts, so that it does not fail later."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import torch

from c3d.agents.base import Agent
from c3d.agents.external.own_class import OwnAgent
from c3d.agents.specs import AgentSpec
from c3d.training.config.keys import Config
from c3d.utils import machine
from c3d.utils.errors import C3DError, blaming

_COPIES = 4  # of the buffer, while it is being saved


class Role(NamedTuple):
    key: str  # in the config
    spec: str
    teaches: bool = False


def check_device(name: str) -> None:
    is_there = torch.cuda.is_available if name == "cuda" else torch.backends.mps.is_available
    if name not in ("auto", "cpu") and not is_there():
        raise C3DError(f'device = "{name}", but torch finds no such device here; try "auto"')


def check_memory(positions: int, bytes_each: int) -> None:
    if (needed := _COPIES * positions * bytes_each) > (free := machine.free_memory()):
        raise C3DError(
            f"learning.buffer and learning.round_games make {positions:,} positions, which need "
            f"{needed / 2**30:,.1f} GB; {free / 2**30:.1f} GB of memory is free"
        )


def roles(config: Config, first_stage: int) -> list[Role]:
    """All who play in this stage and the later ones, or in evaluations."""
    found = [
        Role(f"evaluation.opponents.{i}", x) for i, x in enumerate(config.evaluation.opponents)
    ]
    for index, stage in list(enumerate(config.stages))[first_stage:]:
        for number, text in enumerate(stage.players):
            key = f"stages.{index}.{'opponents' if number else 'teacher'} ({text})"
            found.append(Role(key, text, teaches=not number))
    return found


def load_guests(config: Config, players: list[Role], own: Mapping[str, Agent]) -> dict[str, Agent]:
    """Check every player, and keep those that are the user's. `own` were given from Python."""
    game = config.rules
    guests: dict[str, Agent] = {}
    for name, agent in own.items():
        if not isinstance(agent, Agent):
            raise C3DError(f"{name} must be a c3d.Agent, not {type(agent).__name__}")
        if agent.game != game:
            raise C3DError(f"{name} plays {agent.game}, not {game}")
        guests[name] = OwnAgent(name, agent, timeout=math.inf)
    for key, text, _ in players:
        spec = AgentSpec.parse(text)
        if text in guests or (spec.name == "self" and key.startswith("stages")):
            continue
        with blaming(key):
            if spec.is_guest:
                guests[text] = spec.load(game)
            elif spec.is_network:
                spec.load_evaluator(game)
            else:
                spec.check_suits(game)
    return guests
