"""The state that a run starts from: a new one, or the one in its folder."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from c3d.agents.specs import AgentSpec
from c3d.nets.agent_file import AgentFile
from c3d.nets.base import weights_of
from c3d.nets.build import build_network, load_network
from c3d.support.errors import C3DError
from c3d.training.budget import RATE_GROWTH, budget_of
from c3d.training.config.keys import Config
from c3d.training.learning.lessons import learning_rate
from c3d.training.runs.resuming import check_changes, config_to_resume, is_finished
from c3d.training.runs.state import RunState


def state_to_start(
    stored: RunState | None, given: Config, preset: str, overrides: Mapping[str, Any]
) -> RunState:
    if not (stored and stored.progress.games):  # there is nothing to lose, so any config may start
        return _first_state(given, preset)
    config, progress = config_to_resume(stored, given, preset, overrides), stored.progress
    check_changes(stored, config)
    if budget_of(config).exceeds(stored.config) and not is_finished(stored, config):
        finished = (stored.learner.steps,) if is_finished(stored, stored.config) else ()
        limit = RATE_GROWTH * learning_rate(stored.budget, progress)
        progress = replace(progress, finished_at=progress.finished_at + finished, rate_limit=limit)
    return replace(stored, config=config, progress=progress)


def _first_state(config: Config, preset: str) -> RunState:
    if config.init is None:
        spec = config.network_spec
        weights = weights_of(build_network(config.rules, spec, config.seed))
    else:
        source = _read_init(config, config.init)
        spec = source.spec
        weights = weights_of(load_network(replace(source, game=config.rules), spec.kind))
    state = RunState.start(config.model_copy(update={"network": spec}), weights)
    return replace(state, preset=preset)


def _read_init(config: Config, name: str) -> AgentFile:
    source, game = AgentSpec.parse(name).read_file(), config.rules
    stated = config.network and config.network.going_on_from(source.spec)
    if stated != source.spec and (stated or source.spec.is_custom):
        theirs = source.spec.model_dump(exclude_defaults=True)
        theirs |= source.spec.model_dump(include={"kind", "width", "depth"})
        raise C3DError(f"init: {name} has the network {theirs}; make [network] say the same")
    fits_new_rules = (
        not (source.game.has_lines or game.has_lines) and source.game.shape == game.shape
    )
    if (
        source.game != game
        and not fits_new_rules
        and (source.spec.kind != "linenet" or source.game.gravity != game.gravity)
    ):
        raise C3DError(
            f"init: {name} plays {source.game}, not {game}. Only a linenet carries over to "
            "another game, and only if both have gravity or neither has"
        )
    return source
