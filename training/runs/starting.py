"""The state that a run starts from: a new one, or the one in its folder."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from c3d.agents.specs import AgentSpec
from c3d.nets.agent_file import AgentFile
from c3d.nets.base import weights_of
from c3d.nets.build import build_network, load_network
from c3d.support.errors import C3DError
from c3d.training.budget import extended
from c3d.training.config.keys import Config
from c3d.training.runs.resuming import check_changes, config_to_resume, is_finished
from c3d.training.runs.state import RunState

log = logging.getLogger("c3d")


def resumed_state(
    state: RunState, given: Config, preset: str, overrides: Mapping[str, Any] | None
) -> RunState:
    old, config = state.config, config_to_resume(state, given, preset, overrides)
    check_changes(state, config)
    has_more_games = config.total_games > old.total_games
    has_more_time = (config.minutes or 0) > (old.minutes or 0)
    if (has_more_games or has_more_time) and not is_finished(state, config):
        state = replace(state, progress=extended(old, state.progress, state.learner.steps))
    return replace(state, config=config)


def first_state(config: Config, preset: str) -> RunState:
    if config.init is None:
        spec = config.network_spec.completed(None)
        weights = weights_of(build_network(config.rules, spec, config.seed))
    else:
        source = _read_init(config, config.init)
        spec = source.spec
        weights = weights_of(load_network(replace(source, game=config.rules), spec.kind))
    state = RunState.start(config.model_copy(update={"network": spec}), weights)
    return replace(state, preset=preset)


def _read_init(config: Config, name: str) -> AgentFile:
    source, game = AgentSpec.parse(name).read_file(), config.rules
    stated = config.network and config.network.completed(source.spec)
    if stated != source.spec and (stated or source.spec.is_custom):
        theirs = source.spec.model_dump(exclude_defaults=True)
        theirs |= source.spec.model_dump(include={"kind", "width", "depth"})
        raise C3DError(f"init: {name} has the network {theirs}; make [network] say the same")
    if source.game != game and (
        source.spec.kind != "linenet" or source.game.gravity != game.gravity
    ):
        raise C3DError(
            f"init: {name} plays {source.game}, not {game}. Only a linenet carries over to "
            "another game, and only if both have gravity or neither has"
        )
    return source
