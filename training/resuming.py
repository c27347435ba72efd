"""Which edits to its config a run can take on when it resumes."""

import logging
from typing import Any

from c3d.support.errors import C3DError
from c3d.training.config import Config
from c3d.training.state import RunState

log = logging.getLogger("c3d")
_FIXED = ("game", "network", "seed", "init")


def _flatten(value: Any, name: str = "") -> dict[str, Any]:
    if not isinstance(value, dict) and name != "stages":
        return {name: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    inner = (_flatten(item, f"{name}.{key}".lstrip(".")) for key, item in items)
    return {key: item for flat in inner for key, item in flat.items()}


def check_changes(state: RunState, config: Config) -> bool:
    """Refuse, by name, any edit to the config that could not take effect. Report the others.

    Return whether the run is finished, with nothing added to do.
    """
    old, new = (_flatten(each.model_dump(mode="json")) for each in (state.config, config))
    played = state.progress.played
    finished = not state.progress.steps_due and config.total_games <= state.progress.games
    changed = [key for key in old | new if old.get(key) != new.get(key)]
    for key in changed:
        section, _, rest = key.partition(".")
        reason = None
        if section in _FIXED:
            reason = "that is fixed once a run has begun"
        elif section == "stages" and (index := int(rest.partition(".")[0])) < len(played):
            spent = (
                new.get(f"stages.{index}.games") == played[index] and not state.progress.steps_due
            )
            if index < len(played) - 1 or spent:
                reason = "that stage is over (to train for longer, raise the last one or add one)"
            elif key not in new or (key.endswith(".games") and new[key] < played[index]):
                reason = f"that stage has already played {played[index]:,} games"
        if finished and not reason and section not in ("device", "workers", "ray_address"):
            reason = "the run is finished (to train for longer, raise the last stage's games)"
        if reason:
            raise C3DError(
                f"cannot change {key} from {old.get(key)!r} to {new.get(key)!r}: {reason}. "
                "For a new run, choose another --out"
            )
    for key in changed:
        if key in old:
            log.info("%s changes from %r to %r", key, old[key], new.get(key))
    return finished
