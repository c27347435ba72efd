"""What a run takes from outside: its players and its sources. They are loaded once."""

import hashlib
import logging
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from c3d.agents.base import Agent
from c3d.training.config import checks
from c3d.training.config.keys import Config
from c3d.training.datasets import label_all_positions
from c3d.training.examples import Examples
from c3d.training.schedule import PendingJob, Progress, schedule_of
from c3d.training.sources import Source, open_sources
from c3d.utils import machine
from c3d.utils.errors import C3DError

log = logging.getLogger("c3d")


class RunInputs(NamedTuple):
    roles: list[checks.Role]
    guests: dict[str, Agent]  # by their names in the config
    sources: dict[int, Source]  # by stage


def gather_inputs(
    config: Config, progress: Progress, pending: Sequence[PendingJob], own: Mapping[str, Agent]
) -> RunInputs:
    """Check all that the run has still to use. `own` are the agents given from Python."""
    checks.check_device(config.device)
    config.network_spec.check_suits(config.rules)
    checks.check_memory(_most_positions(config), Examples.bytes_each(config.rules.cells))
    first_to_play = pending[0].stage if pending else schedule_of(config).next_stage(progress)
    if first_to_play is None:
        first_to_play = len(config.stages)
    roles = checks.roles(config, first_to_play)
    guests = checks.load_guests(config, roles, own)
    sources = open_sources(config, progress.stage if progress.steps_left else first_to_play)
    return RunInputs(roles, guests, sources)


def _most_positions(config: Config) -> int:
    """Those of the buffer, and of one round."""
    config = config.model_copy(update={"workers": config.workers or machine.core_count()})
    game, learning = config.rules, config.learning_at(config.total_games)
    return learning.buffer + max(
        min(learning.round_games, stage.games)
        * (label_all_positions(game).size if stage.source == "exhaustive" else game.cells)
        for stage in config.stages
    )


def checked_digests(config: Config, known: dict[str, str], inputs: RunInputs) -> dict[str, str]:
    """Each dataset's SHA-256. One that the run still needs must be what it was."""
    digests, in_use = dict(known), {config.stages[index].source for index in inputs.sources}
    paths = {stage.source: stage.dataset_path for stage in config.stages if stage.has_dataset}
    for name, path in paths.items():
        if not path.is_file():
            continue  # its stage is over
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
