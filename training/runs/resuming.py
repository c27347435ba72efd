"""The config that a run resumes with, and which edits to it can still take effect."""

import logging
from collections.abc import Mapping
from typing import Any

from c3d.training.config.file import with_overrides
from c3d.training.config.keys import Config
from c3d.training.runs.state import RunState
from c3d.training.schedule import schedule_of
from c3d.utils.errors import C3DError

log = logging.getLogger("c3d")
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
    unstated = stored.network if given.init else given.network_spec
    inherited = {
        key: getattr(stored.learning, key)
        for key in _INHERITED
        if key not in given.learning.model_fields_set
    }
    completed = given.model_copy(
        update={
            "network": given.network.going_on_from(stored.network) if given.network else unstated,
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
    kept = kept.with_rules(stored.rules if given.rules.has_lines else given.rules)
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
    elif not (config.rules.has_lines or state.config.rules.has_lines):
        raise C3DError(
            f"the rules in {config.game} are not those that this run began with. Put those back "
            "or, for a new run, choose another --out"
        )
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
