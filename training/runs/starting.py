"""The state that a run starts from: a new one, or the one in its folder."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from c3d.agents.base import Agent
from c3d.agents.neural import NeuralAgent
from c3d.agents.specs import AgentSpec
from c3d.nets.agent_file import AgentFile
from c3d.nets.base import weights_of
from c3d.nets.build import build_network, load_network
from c3d.nets.loading import load_evaluator
from c3d.support import stopping
from c3d.support.errors import C3DError
from c3d.training.config.keys import Config
from c3d.training.evaluation import play_in_parts
from c3d.training.lessons import learning_rate
from c3d.training.runs.resuming import check_changes, config_to_resume, is_finished
from c3d.training.runs.state import RunState
from c3d.training.schedule import RATE_GROWTH, Progress, budget_of

log = logging.getLogger("c3d")
_TRIAL_SECONDS = 5.0  # for the match with a teacher, in a timed run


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


def past_beaten_teachers(state: RunState, guests: Mapping[str, Agent]) -> RunState:
    """Imitating a weaker player would undo what `init` knows. The last stage is never skipped."""
    config, skipped = state.config, 0
    if config.init is None or state.progress.games:
        return state
    start = NeuralAgent(load_evaluator(state.agent.agent_file(config), config.network_spec.kind))
    for stage in config.stages[:-1]:
        if stage.source != "games" or AgentSpec.parse(stage.teacher).name == "self":
            break
        teacher = guests.get(stage.teacher, stage.teacher)
        with stopping.within(state.budget.limit(_TRIAL_SECONDS)):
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
    return replace(state, progress=Progress(played=(0,) * (skipped + 1), skipped=skipped))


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
