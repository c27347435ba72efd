"""The state that a run starts from: a new one, or the stored one with the edits that may apply."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from c3d.agents.base import Agent
from c3d.agents.factory import network_file
from c3d.agents.neural import NeuralAgent
from c3d.agents.spec import AgentSpec
from c3d.nets.base import weights_of
from c3d.nets.build import build_network
from c3d.nets.growing import can_carry, can_grow, grown_weights
from c3d.nets.spec import NetworkSpec
from c3d.training.config.file import with_overrides
from c3d.training.config.keys import Config
from c3d.training.evaluation import play_in_parts
from c3d.training.runs.state import RunState
from c3d.training.schedule import RATE_GROWTH, Progress, schedule_of
from c3d.training.self_play import evaluator_of
from c3d.utils import stopping
from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError
from c3d.utils.run_layout import RunLayout

log = logging.getLogger("c3d")
_TRIAL_SECONDS = 5.0  # for the match with a teacher, in a timed run


def with_rules_of_run(given: Config, stored: RunState | None, run: RunLayout) -> Config:
    """The config, with the version of its rules file that the run was trained on, if it has one."""
    if not stored:
        return given
    if version := given.rules.version_for(stored.config.rules):
        return given.with_rules(version)
    if stored.progress.games and given.rules.runs_code and stored.config.rules.runs_code:
        raise C3DError(
            f"the rules in {given.game} are not those that this run began with. Put those back "
            f"or, for a new run, choose another --out.{run.pointer_to_rules(stored.config.game)}"
        )
    return given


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


def past_beaten_teachers(state: RunState, external_agents: Mapping[str, Agent]) -> RunState:
    """Imitating a weaker player would undo what `init` knows. The last stage is never skipped."""
    config, skipped = state.config, 0
    if config.init is None or state.progress.games:
        return state
    start = NeuralAgent(evaluator_of(state.agent.agent_file(config)))
    for stage in config.stages[:-1]:
        if not stage.plays_games or AgentSpec.parse(stage.teacher).name == "self":
            break
        teacher = external_agents.get(stage.teacher, stage.teacher)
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
    source, game = network_file(AgentSpec.parse(name)), config.rules
    spec = config.network.going_on_from(source.spec) if config.network else source.spec
    # A stored file must not choose a class to import, so the config has to name that too.
    if not can_grow(source.spec, spec) or (spec.is_custom and not config.network):
        theirs = source.spec.model_dump(exclude_defaults=True)
        theirs |= source.spec.model_dump(include={"kind", "width", "depth"})
        teacher = f"{name}:sims=32" + f",network={source.spec.kind}" * source.spec.is_custom
        raise C3DError(
            f"init: {name} has the network {theirs}; make [network] say the same. Only a linenet "
            "or a patternnet can grow, in width, depth and idle_layers. To distil it into another "
            f"network, leave out init and have it teach: --set 'stages.0.teacher={teacher}'"
        )
    if not can_carry(source, game):
        raise C3DError(
            f"init: {name} plays {source.game}, not {game}. Only a linenet carries over to "
            "another game, if both have gravity or neither has, and a patternnet, if it knows "
            "every shape of window that the new board has. The new game must also show the network "
            "the same kinds of piece, variables and buttons"
        )
    return spec, grown_weights(source, game, spec, config.seed)


_FIXED = ("game", "network", "seed", "init", "learning.optimiser")
_OF_THE_MACHINE = ("device", "workers", "ray_address")
# Left unsaid, these stay as the run began, whatever their defaults are.
_INHERITED = ("optimiser", "job_games")


def config_to_resume(
    state: RunState, given: Config, preset: str, overrides: Mapping[str, Any] | None
) -> Config:
    """`given`, completed from the stored config. If its preset has changed, the stored one wins.

    A run's folder may come from anyone, so it chooses no code to run and no cluster to join.
    """
    config = _merged(state, given, preset, overrides)
    if unasked := config.code - given.code:
        raise C3DError(
            f"this run's stored config would run {unasked.pop()}, which your config does not name. "
            "If you trust that, train the config.toml in the run's folder"
        )
    workers = given.workers or state.config.workers  # since the weights depend on it
    return _on_machine_of(given, config).model_copy(update={"workers": workers})


def _on_machine_of(given: Config, config: Config) -> Config:
    return config.model_copy(update={key: getattr(given, key) for key in _OF_THE_MACHINE})


def _merged(
    state: RunState, given: Config, preset: str, overrides: Mapping[str, Any] | None
) -> Config:
    stored = state.config
    is_left_to_init = given.init and not given.network
    network = (
        stored.network if is_left_to_init else given.network_spec.going_on_from(stored.network)
    )
    inherited = {
        key: getattr(stored.learning, key)
        for key in _INHERITED
        if key not in given.learning.model_fields_set
    }
    completed = given.model_copy(
        update={
            "network": network,
            "minutes": given.minutes or stored.minutes,
            "learning": given.learning.model_copy(update=inherited),
        }
    )
    if not preset or preset == state.preset:
        return completed
    if state.preset is None:  # the state does not say how it began, so go by its likeness
        is_same_kind = given.network_spec.kind == stored.network_spec.kind
        is_retuned = is_same_kind and given.rules == stored.rules
    else:
        is_retuned = state.preset.split()[:1] == preset.split()[:1]
    if not is_retuned:
        return completed
    kept = with_overrides(stored.model_dump(mode="json"), overrides, "the run's stored config")
    kept = kept.with_rules(given.rules if given.rules.runs_code else stored.rules)
    if _on_machine_of(given, kept) != completed:
        log.info(
            "The preset %s is not what this run began with, so it keeps its stored config. "
            "To train today's preset, choose another --out.",
            preset.split()[0],
        )
    return kept


def _objection(key: str, state: RunState, config: Config) -> str | None:
    """Why a change to this key could not take effect."""
    section, _, rest = key.partition(".")
    progress, schedule = state.progress, schedule_of(config)
    if section in _FIXED or key in _FIXED:
        return "that is fixed once a run has begun"
    if section == "stages" and (index := int(rest.partition(".")[0])) < len(progress.played):
        is_kept = index < len(config.stages)
        left = schedule.games_left(index, progress.played) if is_kept else -1
        if index < progress.stage or (left == 0 and not progress.steps_left):
            return "that stage is over (to train for longer, raise the last one or add one)"
        if left < 0 and (key.endswith(".games") or not is_kept):
            return f"that stage has already played {progress.played[index]:,} games"
    if section not in _OF_THE_MACHINE and is_finished(state, config):
        return f"the run is finished (to train for longer, raise {schedule.name})"
    return None


def is_finished(state: RunState, config: Config) -> bool:
    """Whether this config leaves the run nothing to do."""
    has_its_stage = state.progress.stage < len(config.stages)
    return has_its_stage and state.with_config(config).is_trained


def check_changes(state: RunState, config: Config) -> None:
    """Refuse, by name, any edit to the config that could not take effect. Report the others."""
    old, new = state.config.flat(), config.flat()
    if config.rules == state.config.rules:  # however it is spelt
        new["game"] = old["game"]
    changed = [key for key in old | new if old.get(key) != new.get(key)]
    for key in changed:
        if reason := _objection(key, state, config):
            raise C3DError(
                f"cannot change {key} from {old.get(key)!r} to {new.get(key)!r}: {reason}. "
                "For a new run, choose another --out"
            )
    for key in changed:
        if key in old:
            log.info("%s changes from %r to %r", key, old[key], new.get(key))
