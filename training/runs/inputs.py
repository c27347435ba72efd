"""A run's inputs: the agents that play in it, and the sources of its examples.

They are loaded and checked before training, as are the device and the free memory, so that a
mistake is reported at once and not in the middle of a run.
"""

import hashlib
import itertools
import logging
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch

from c3d.agents.base import Agent
from c3d.agents.external.user_class import UserAgent
from c3d.agents.factory import make_agent, make_evaluator
from c3d.agents.spec import AgentSpec
from c3d.games.base import Game
from c3d.nets.spec import LineNetSpec
from c3d.training.config.keys import Config
from c3d.training.datasets import label_all_positions
from c3d.training.examples import Examples
from c3d.training.schedule import PendingJob, Progress, schedule_of
from c3d.training.sources import ExampleSource, open_sources
from c3d.utils import machine
from c3d.utils.errors import C3DError, error_prefix

log = logging.getLogger("c3d")

_COPIES = 4  # how many copies of the buffer are in memory while it is being saved


class Role(NamedTuple):
    """One use of an agent in the config: as a teacher, or as an opponent."""

    key: str  # where the config names it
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


def list_roles(config: Config, first_stage: int) -> list[Role]:
    """The roles in evaluations, and in `first_stage` and the later stages."""
    found = [
        Role(f"evaluation.opponents.{i}", x) for i, x in enumerate(config.evaluation.opponents)
    ]
    for index, stage in list(enumerate(config.stages))[first_stage:]:
        for number, text in enumerate(stage.players):
            key = f"stages.{index}.{'opponents' if number else 'teacher'} ({text})"
            found.append(Role(key, text, teaches=not number))
    return found


def load_external_agents(
    config: Config, players: list[Role], own: Mapping[str, Agent]
) -> dict[str, Agent]:
    """Check every player, and return the external agents by their names.

    Those are the user's classes and programs, and `own`, the agents that were passed to `train`.
    """
    game = config.rules
    external_agents: dict[str, Agent] = {}
    for name, agent in own.items():
        if not isinstance(agent, Agent):
            raise C3DError(f"{name} must be a c3d.Agent, not {type(agent).__name__}")
        if agent.game != game:
            raise C3DError(f"{name} plays {agent.game}, not {game}")
        external_agents[name] = UserAgent(name, agent, timeout=math.inf)
    for key, text, _ in players:
        spec = AgentSpec.parse(text)
        if text in external_agents or (spec.name == "self" and key.startswith("stages")):
            continue
        with error_prefix(key):
            if spec.is_external:
                external_agents[text] = make_agent(spec, game)
            elif spec.is_network:
                make_evaluator(spec, game)
            else:
                spec.check_suits(game)
    return external_agents


class RunInputs(NamedTuple):
    roles: list[Role]
    external_agents: dict[str, Agent]  # by their names in the config
    sources: dict[int, ExampleSource]  # by stage


def gather_inputs(
    config: Config, progress: Progress, pending: Sequence[PendingJob], own: Mapping[str, Agent]
) -> RunInputs:
    """Load and check what the rest of the run needs. `own` are the agents passed to `train`."""
    check_device(config.device)
    variants = [
        x for stage in range(len(config.stages)) for x in _checked_variants(config, stage, own)
    ]
    check_memory(_most_positions(config), max(map(Examples.bytes_each, variants)))
    first_to_play = pending[0].stage if pending else schedule_of(config).next_stage(progress)
    if first_to_play is None:
        first_to_play = len(config.stages)
    roles = list_roles(config, first_to_play)
    external_agents = load_external_agents(config, roles, own)
    sources = open_sources(config, progress.stage if progress.steps_left else first_to_play)
    return RunInputs(roles, external_agents, sources)


def _checked_variants(config: Config, index: int, own: Mapping[str, Agent]) -> list[Game]:
    """The stage's boards. Its network and its players must be able to play on all of them."""
    if not (stage := config.stages[index]).shapes:
        return [config.rules]
    with error_prefix(f"stages.{index}.shapes"):
        if not isinstance(config.network_spec, LineNetSpec):
            raise C3DError(f"only a linenet fits several boards, unlike {config.network_spec.kind}")
        variants = config.variants_of(index)
        for text, variant in itertools.product(stage.players, set(variants)):
            if text in own or (spec := AgentSpec.parse(text)).is_external:
                raise C3DError(f"{text} is made for one board only")
            if spec.is_network and spec.name != "self":
                make_evaluator(spec, variant)
    return variants


def _most_positions(config: Config) -> int:
    """An estimate of the most positions held at once: the final buffer's, plus one round's."""
    config = config.model_copy(update={"workers": config.workers or machine.core_count()})
    game, learning = config.rules, config.learning_at(config.total_games)
    return learning.buffer + max(
        min(learning.round_games, stage.games)
        * (label_all_positions(game).size if stage.source == "exhaustive" else game.cells)
        for stage in config.stages
    )


def checked_digests(config: Config, known: dict[str, str], inputs: RunInputs) -> dict[str, str]:
    """Each dataset's SHA-256, checked against those that are `known` from the saved state.

    A dataset that has changed is an error if the run still needs it, and otherwise a warning.
    """
    digests, in_use = dict(known), {config.stages[index].source for index in inputs.sources}
    paths = {stage.source: stage.dataset_path for stage in config.stages if stage.has_dataset}
    for name, path in paths.items():
        if not path.is_file():
            continue  # its stage is over, or `open_sources` would have failed
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        if digests.setdefault(name, digest) == digest:
            continue
        if name in in_use:
            raise C3DError(
                f"{name} has changed since the run began. Put the old file back or, to learn from "
                "the new one, choose another --out"
            )
        log.warning("%s has changed since this run learnt from it.", name)
    return digests
