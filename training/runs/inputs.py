"""What a run takes from outside: its players and its sources. They are loaded once."""

import hashlib
import logging
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from c3d.agents.base import Agent
from c3d.game.batch import Batch
from c3d.support.errors import C3DError
from c3d.training.config import checks
from c3d.training.config.keys import Config
from c3d.training.datasets import label_all_positions
from c3d.training.examples import Examples
from c3d.training.schedule import Progress, budget_of
from c3d.training.self_play import Pupil, load_player
from c3d.training.sources import Source, open_sources

log = logging.getLogger("c3d")


class Supplies(NamedTuple):
    roles: list[checks.Role]
    guests: dict[str, Agent]  # by their names in the config
    sources: dict[int, Source]  # by stage

    def compile_kernels(self, config: Config, pupil: Pupil) -> None:
        """Call each kernel that the players need with no work to do, before the clock starts."""
        batch, rng = Batch(config.rules, 0), np.random.default_rng(0)
        batch.step(batch.random_moves(rng))
        players = {(role.spec, role.teaches) for role in self.roles}
        if config.evaluation.positions and config.rules.has_lines:  # these two find them
            players |= {("minimax", False), ("heuristic", False)}
        for text, teaches in players:
            load_player(text, teaches, pupil, self.guests).label(batch.observe(), rng)


def gather_supplies(config: Config, progress: Progress, own: Mapping[str, Agent]) -> Supplies:
    """Check all that the run has still to use. `own` are the agents given from Python."""
    checks.check_device(config.device)
    config.network_spec.check_suits(config.rules)
    checks.check_memory(_most_positions(config), Examples.bytes_each(config.rules.cells))
    plan = budget_of(config).next_round(progress)
    first_to_play = plan.stage if plan and not plan.is_last else len(config.stages)
    roles = checks.roles(config, first_to_play)
    guests = checks.load_guests(config, roles, own)
    sources = open_sources(config, progress.stage if progress.steps_due else first_to_play)
    return Supplies(roles, guests, sources)


def _most_positions(config: Config) -> int:
    """Those of the buffer, and of one round."""
    game, learning = config.rules, config.learning.after(config.total_games)
    return learning.buffer + max(
        min(learning.round_games, stage.games)
        * (label_all_positions(game).size if stage.source == "exhaustive" else game.cells)
        for stage in config.stages
    )


def checked_digests(config: Config, known: dict[str, str], supplies: Supplies) -> dict[str, str]:
    """Each dataset's SHA-256. One that the run still needs must be what it was."""
    digests, in_use = dict(known), {config.stages[index].source for index in supplies.sources}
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
