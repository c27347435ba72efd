"""What is checked before a run starts or resumes, so that nothing fails late or is ignored."""

import logging
from collections.abc import Mapping
from typing import Any

import psutil
import torch

from c3d.agents.base import Agent
from c3d.agents.specs import AgentSpec
from c3d.support.errors import C3DError
from training.config import Config
from training.exhaustive import label_all_positions
from training.state import State

log = logging.getLogger("c3d")
_COPIES = 4  # of the buffer, while it is being saved
_FIXED = ("game", "network", "seed", "init")


def pick_device(name: str) -> torch.device:
    available = {
        "cpu": True,
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available(),
    }
    if name == "auto":
        name = "cuda" if available["cuda"] else "cpu"
    if not available[name]:
        raise C3DError(f'device = "{name}", but torch finds no such device here; try "auto"')
    return torch.device(name)


def check_memory(config: Config) -> None:
    game, learning = config.rules, config.learning
    round_positions = 0
    for stage in config.stages:
        per_game = game.cells
        if stage.source == "exhaustive":
            per_game = label_all_positions(game).size
            if per_game > learning.buffer:
                raise C3DError(f"learning.buffer must hold all {per_game:,} positions of {game}")
        round_positions = max(round_positions, per_game * min(learning.round_games, stage.games))
    positions = learning.buffer + round_positions
    needed, free = _COPIES * positions * (3 * game.cells + 4), psutil.virtual_memory().available
    if needed > free:
        raise C3DError(
            f"learning.buffer and learning.round_games make {positions:,} positions, which need "
            f"{needed / 2**30:,.1f} GB; {free / 2**30:.1f} GB of memory is free"
        )


def check_players(config: Config, own_agents: Mapping[str, Agent]) -> None:
    game = config.rules
    for name, agent in own_agents.items():
        if agent.game != game:
            raise C3DError(f"{name} plays {agent.game}, not {game}")
    players = {f"evaluation.opponents.{i}": x for i, x in enumerate(config.evaluation.opponents)}
    for index, stage in enumerate(config.stages):
        for key, texts in (("teacher", [stage.teacher]), ("opponents", stage.others)):
            for text in texts:
                if text not in own_agents and AgentSpec.parse(text).name != "self":
                    players[f"stages.{index}.{key} ({text})"] = text
    for key, text in players.items():
        try:
            if (spec := AgentSpec.parse(text)).is_network:
                spec.load_network(game)
        except C3DError as error:
            raise C3DError(f"{key}: {error}") from None


def _flatten(value: Any, name: str = "") -> dict[str, Any]:
    if not isinstance(value, dict) and name != "stages":
        return {name: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    inner = (_flatten(item, f"{name}.{key}".lstrip(".")) for key, item in items)
    return {key: item for flat in inner for key, item in flat.items()}


def check_changes(state: State, config: Config) -> bool:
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
