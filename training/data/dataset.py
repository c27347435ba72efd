"""The datasets that a run's stages learn from. They stay beside the replay buffer, not in it."""

import hashlib
import logging
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

from c3d.support.errors import C3DError
from c3d.training.config.keys import Config
from c3d.training.data.dataset_file import read_dataset
from c3d.training.data.examples import VALIDATE_ONE_IN, VALIDATION_SIZE, ReplayBuffer
from c3d.training.evaluation.held_out import HeldOut

log = logging.getLogger("c3d")


class Source(NamedTuple):
    """What the learner draws on."""

    training: ReplayBuffer
    validation: ReplayBuffer
    has_values: bool = True

    def without(self, held_out: HeldOut) -> "Source":
        kept = held_out.dropped_from(self.training.contents())
        return self._replace(training=ReplayBuffer.of(kept))


def load_sources(config: Config, first_stage: int) -> dict[str, Source]:
    """Those of this stage and the later ones, by their names in the config."""
    names = {stage.source for stage in config.stages[first_stage:] if stage.has_dataset}
    return {name: _load(config, name) for name in names}


def _load(config: Config, name: str) -> Source:
    examples, has_values = read_dataset(_path(name), config.rules)
    # Rows are held out in blocks about as long as a game, since those of one game are alike.
    block = max(min(config.rules.cells, examples.size // (2 * VALIDATE_ONE_IN)), 1)
    validates = np.arange(examples.size) // block % VALIDATE_ONE_IN == 1
    validation = np.random.default_rng(0).permutation(np.flatnonzero(validates))[:VALIDATION_SIZE]
    training = examples.take(~validates)
    return Source(ReplayBuffer.of(training), ReplayBuffer.of(examples.take(validation)), has_values)


def checked_digests(
    config: Config, known: dict[str, str], in_use: dict[str, Source]
) -> dict[str, str]:
    """Each dataset's SHA-256. One that the run still needs must be what it was."""
    digests = dict(known)
    for name in {stage.source for stage in config.stages if stage.has_dataset}:
        if not _path(name).is_file():
            continue  # its stage is over
        with _path(name).open("rb") as file:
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


def _path(name: str) -> Path:
    return Path(os.path.expanduser(name))
