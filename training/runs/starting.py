"""The state that a run starts from: a new one, or the one in its folder."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from c3d.agents.base import Agent
from c3d.agents.neural import NeuralAgent
from c3d.agents.specs import AgentSpec
from c3d.nets.base import weights_of
from c3d.nets.build import build_network
from c3d.nets.growing import can_carry, can_grow, grown_weights
from c3d.nets.loading import load_evaluator
from c3d.nets.spec import NetworkSpec
from c3d.training.config.keys import Config
from c3d.training.evaluation import play_in_parts
from c3d.training.runs.resuming import check_changes, config_to_resume, is_finished
from c3d.training.runs.state import RunState
from c3d.training.schedule import RATE_GROWTH, Progress, schedule_of
from c3d.utils import stopping
from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError

log = logging.getLogger("c3d")
_TRIAL_SECONDS = 5.0  # for the match with a teacher, in a timed run


def state_to_start(
    stored: RunState | None, given: Config, preset: str, overrides: Mapping[str, Any]
) -> RunState:
    if not (stored and stored.progress.games):  # there is nothing to lose, so any config may start
        workers = given.workers or (stored.config.workers if stored else 0)
        return _first_state(given.model_copy(update={"workers": workers}), preset)
    config = config_to_resume(stored, given, preset, overrides)
    check_changes(stored, config)
    state = stored.with_config(config)
    if schedule_of(config).exceeds(stored.config) and not is_finished(stored, config):
        finished = (stored.learner.steps,) if stored.is_trained else ()
        limit = RATE_GROWTH * stored.schedule.learning_rate(stored.progress)
        finished_at = stored.progress.finished_at + finished
        progress = replace(state.progress, finished_at=finished_at, rate_limit=limit)
        return replace(state, progress=progress)
    return state


def past_beaten_teachers(state: RunState, guests: Mapping[str, Agent]) -> RunState:
    """Imitating a weaker player would undo what `init` knows. The last stage is never skipped."""
    config, skipped = state.config, 0
    if config.init is None or state.progress.games:
        return state
    start = NeuralAgent(load_evaluator(state.agent.agent_file(config), config.network_spec.kind))
    for stage in config.stages[:-1]:
        if not stage.plays_games or AgentSpec.parse(stage.teacher).name == "self":
            break
        teacher = guests.get(stage.teacher, stage.teacher)
        with stopping.within(state.schedule.limit(_TRIAL_SECONDS)):
            match = play_in_parts(start, teacher, config.evaluation.games, config.rules)
        if match is None or match.score <= 0.5:
            break
        log.info(
            "Skipping stage %d: %s already scores %.2f against its teacher, %s.",
            *(skipped, config.init, match.score, stage.teacher),
        )
        skipped += 1
    if not skipped:
        return state
    none_yet = (0,) * (skipped + 1)
    return replace(state, progress=Progress(started=none_yet, played=none_yet, skipped=skipped))


def _first_state(config: Config, preset: str) -> RunState:
    if config.init is None:
        spec = config.network_spec
        weights = weights_of(build_network(config.rules, spec, config.seed))
    else:
        spec, weights = _initial_network(config, config.init)
    state = RunState.start(config.model_copy(update={"network": spec}), weights)
    return replace(state, preset=preset)


def _initial_network(config: Config, name: str) -> tuple[NetworkSpec, dict[str, Array]]:
    """That of `init`, grown to the config's size and carried to its game."""
    source, game = AgentSpec.parse(name).read_file(), config.rules
    spec = config.network.going_on_from(source.spec) if config.network else source.spec
    # A stored file must not choose a class to import, so the config has to name that too.
    if not can_grow(source.spec, spec) or (spec.is_custom and not config.network):
        theirs = source.spec.model_dump(exclude_defaults=True)
        theirs |= source.spec.model_dump(include={"kind", "width", "depth"})
        teacher = f"{name}:sims=32" + f",network={source.spec.kind}" * source.spec.is_custom
        raise C3DError(
            f"init: {name} has the network {theirs}; make [network] say the same. Only a linenet "
            "or a patternnet can grow, in width and depth. To distil it into another network, "
            f"leave out init and have it teach: --set 'stages.0.teacher={teacher}'"
        )
    if not can_carry(source, game):
        raise C3DError(
            f"init: {name} plays {source.game}, not {game}. Only a linenet carries over to "
            "another game, if both have gravity or neither has, and a patternnet, if it knows "
            "every shape of window that the new board has"
        )
    return spec, grown_weights(source, game, spec, config.seed)
