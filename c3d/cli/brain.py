"""`c3d brain`, and `pbrain-c3d`"""

import io
import sys

import numpy as np

from c3d.agents.specs import AgentSpec
from c3d.cli.terminal import reserve_output
from c3d.game.rules import PRESETS
from c3d.interop.brain import Brain

_LONGEST_LINE = 10_000  # characters; a longer one is read as several


def run(text: str, seed: int | None) -> None:
    answer = reserve_output()
    spec = AgentSpec.parse(text)
    if spec.is_network:
        spec.read_file(PRESETS["gomoku"])  # a wrong agent is reported now, not in a match
    brain = Brain(spec, np.random.default_rng(seed))
    lines = io.TextIOWrapper(sys.stdin.buffer, "utf-8-sig", "replace")
    while not brain.has_ended and (line := lines.readline(_LONGEST_LINE)):
        if (reply := brain.answer(line)) is not None:
            answer(reply)
