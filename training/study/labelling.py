"""Making a dataset: a teacher's games, labelled as the trainer would have them."""

import math
import os
from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np

from c3d.agents.base import Agent, Labels
from c3d.agents.own_class import OwnAgent
from c3d.agents.specs import AgentOrSpec, AgentSpec, as_agent, common_game
from c3d.game.batch import Batch
from c3d.game.lines import legal_cells
from c3d.game.reading import read_records
from c3d.game.record import GameRecord
from c3d.game.rules import Game, load_game
from c3d.support import arguments, limits, machine, progress, threads
from c3d.support.errors import C3DError
from c3d.support.files import check_writable
from c3d.training.actors.launch import local_workers
from c3d.training.config.keys import OPENING, RANDOM_MOVES, Learning
from c3d.training.datasets import Part, write_dataset
from c3d.training.schedule import LONG_RUN_GAMES
from c3d.training.self_play import Conduct, label_records, play_games

_JOBS = 16  # or more, if a job would otherwise have over...
_MOST_JOB_CELLS = 2**19  # ...this many cells in all its positions
_BYTES_A_CELL, _BYTES_A_VALUE = 5, 4  # in a `Part`
_Path = str | os.PathLike[str]


class _Job(NamedTuple):
    game: Game
    teacher: str
    conduct: Conduct
    games: int | list[GameRecord]  # to play, or to go through
    rng: np.random.Generator

    def run(self, guests: Mapping[str, Agent]) -> Part:
        game, name = self.game, self.teacher
        teacher = guests.get(name) or AgentSpec.parse(name).load(game, teaches=True)
        td_lambda = Learning().td_lambda
        if isinstance(self.games, int):
            found = play_games(
                Batch(game, self.games), teacher, [], self.conduct, td_lambda, self.rng
            )
        else:
            found = label_records(self.games, teacher, td_lambda, self.rng)
        numbers, boards, logits, values = found
        policy = Labels(logits).policy(legal_cells(game, boards)).astype(np.float32, copy=False)
        by_game = np.argsort(numbers, kind="stable")
        by_game = by_game[~np.isnan(values[by_game])]
        return Part(boards[by_game], policy[by_game], values[by_game].astype(np.float32))


def label(
    teacher: AgentOrSpec,
    games: int | _Path | Sequence[_Path],
    out: str | os.PathLike[str],
    *,
    game: Game | str | None = None,
    opening: int = OPENING,
    random_moves: float = RANDOM_MOVES,
    seed: int | None = None,
) -> int:
    """Write the positions of some games as a dataset, and return how many there are.

    `games` is how many the teacher is to play, or else game records or folders of them.
    """
    path, rng, records = arguments.file("out", out), arguments.seeded(seed), []
    if isinstance(games, str | os.PathLike | list | tuple):
        files = [arguments.file("games", each) for each in arguments.several(games)]
        records = read_records(files, None if game is None else load_game(game))
    rules = records[0].now.game if records else common_game([teacher], game)
    games = len(records) or arguments.whole("games", games, 1)
    conduct = Conduct(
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
    shares = [records[rows] or len(range(games)[rows]) for rows in threads.shards(games, size)]
    streams = zip(shares, rng.spawn(len(shares)), strict=True)
    jobs = [_Job(rules, name, conduct, *each) for each in streams]
    parts = []
    with (
        progress.step("Playing batches of games", len(jobs)) as advance,
        closing(local_workers(0, guests, can_leave=games >= LONG_RUN_GAMES)) as workers,
    ):
        for part in workers.start(jobs).results():
            parts.append(part)
            advance()
    if not any(len(part.value) for part in parts):
        raise C3DError(
            "no game is finished and the teacher gives no values, so there is nothing to learn"
        )
    write_dataset(path, rules, parts)
    return sum(len(part.value) for part in parts)
