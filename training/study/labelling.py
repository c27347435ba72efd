"""Making a dataset: a teacher's games, labelled as the trainer would have them."""

import math
import os
from collections.abc import Mapping
from contextlib import closing
from typing import NamedTuple

import numpy as np

from c3d.agents.base import Agent, Labels
from c3d.agents.own_class import OwnAgent
from c3d.agents.specs import AgentOrSpec, AgentSpec, as_agent, common_game
from c3d.game.lines import legal_cells
from c3d.game.rules import Game
from c3d.support import arguments, limits, machine, progress
from c3d.support.errors import C3DError
from c3d.support.files import check_writable
from c3d.training.budget import LONG_RUN_GAMES
from c3d.training.config.keys import OPENING, RANDOM_MOVES, Learning
from c3d.training.data.dataset import Part, write_dataset
from c3d.training.data.games import Variety, play_games
from c3d.training.workers.opening import local_workers

_JOBS = 16  # or more, if a job would otherwise have over...
_MOST_JOB_CELLS = 2**19  # ...this many cells in all its positions
_BYTES_A_CELL, _BYTES_A_VALUE = 5, 4  # in a `Part`


class _Job(NamedTuple):
    game: Game
    teacher: str
    variety: Variety
    games: int
    rng: np.random.Generator

    def run(self, guests: Mapping[str, Agent]) -> Part:
        game, name = self.game, self.teacher
        teacher = guests.get(name) or AgentSpec.parse(name).load(game, teaches=True)
        numbers, boards, logits, values = play_games(
            game, teacher, [], self.variety, Learning().td_lambda, self.games, self.rng
        )
        policy = Labels(logits).policy(legal_cells(game, boards)).astype(np.float32, copy=False)
        by_game = np.argsort(numbers, kind="stable")
        return Part(boards[by_game], policy[by_game], values[by_game].astype(np.float32))


def label(
    teacher: AgentOrSpec,
    games: int,
    out: str | os.PathLike[str],
    *,
    game: Game | str | None = None,
    opening: int = OPENING,
    random_moves: float = RANDOM_MOVES,
    seed: int | None = None,
) -> int:
    """Write the positions of `games` games as a dataset, and return how many there are."""
    rules, path = common_game([teacher], game), arguments.file("out", out)
    games, rng = arguments.whole("games", games, 1), arguments.seeded(seed)
    variety = Variety(
        arguments.whole("opening", opening, 0, limits.CELLS),
        arguments.real("random_moves", random_moves, 0, 1),
    )
    if path.suffix.lower() != ".npz":
        raise C3DError(f"the file to write must end in .npz, unlike {path}")
    check_writable(path)
    most_game_bytes = rules.cells * (_BYTES_A_CELL * rules.cells + _BYTES_A_VALUE)
    most_games = machine.free_memory() // most_game_bytes
    if games > most_games:
        raise C3DError(f"free memory is enough for {most_games:,} games, but not for {games:,}")

    if isinstance(teacher, Agent):
        name = type(teacher).__name__
        guests: dict[str, Agent] = {name: OwnAgent(name, as_agent(teacher, rules), math.inf)}
    else:
        name = arguments.path("an agent", teacher)
        loaded = AgentSpec.parse(name).load(rules, teaches=True)
        guests = {name: loaded} if AgentSpec.parse(name).runs_code else {}
    size = min(math.ceil(games / _JOBS), _MOST_JOB_CELLS // rules.cells**2)
    counts = [min(size, games - done) for done in range(0, games, size)]
    streams = zip(counts, rng.spawn(len(counts)), strict=True)
    jobs = [_Job(rules, name, variety, *each) for each in streams]
    parts = []
    with (
        progress.step("Playing batches of games", len(jobs)) as advance,
        closing(local_workers(0, guests, can_leave=games >= LONG_RUN_GAMES)) as workers,
    ):
        for part in workers.start(jobs).results():
            parts.append(part)
            advance()
    write_dataset(path, rules, parts)
    return sum(len(part.value) for part in parts)
