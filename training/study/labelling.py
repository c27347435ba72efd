"""Making a dataset: a teacher labels the positions of its own games, or of recorded ones.

The labels and value targets are computed as they are in training.
"""

import itertools
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np

from c3d.agents.base import Agent, Labels
from c3d.agents.external.user_class import UserAgent
from c3d.agents.factory import AgentOrSpec, as_agent, common_game, make_agent
from c3d.agents.spec import AgentSpec
from c3d.games.base import Game
from c3d.games.reading import read_records
from c3d.games.record import GameRecord
from c3d.games.specs import load_game
from c3d.games.state import GameState
from c3d.training.actors.launch import MOST_THREADS
from c3d.training.actors.processes import ProcessActors
from c3d.training.actors.threads import ThreadActors
from c3d.training.config.keys import OPENING, RANDOM_MOVES, Learning
from c3d.training.datasets import Part, write_dataset
from c3d.training.examples import History, with_value_targets
from c3d.training.schedule import LONG_RUN_GAMES
from c3d.training.self_play import GamesInPlay, PlayOptions
from c3d.utils import arguments, limits, machine, progress, stopping, threads
from c3d.utils.arrays import joined, rows_of
from c3d.utils.errors import C3DError
from c3d.utils.files import check_writable

_JOBS = 16  # the games are divided into this many jobs, or more if those would be too large
_MOST_JOB_CELLS = 2**19  # the most cells that all of a job's positions may have together
_FLOAT_BYTES = 4  # of a probability or a value in a `Part`
_Path = str | os.PathLike[str]


class _Job(NamedTuple):
    game: Game
    teacher: str
    opening: int
    options: PlayOptions
    games: int | list[GameRecord]  # how many games to play, or the records to label
    rng: np.random.Generator

    @property
    def players(self) -> tuple[str, ...]:
        return (self.teacher,)

    def run(self, external_agents: Mapping[str, Agent]) -> Part:
        game, name = self.game, self.teacher
        teacher = external_agents.get(name) or make_agent(AgentSpec.parse(name), game, teaches=True)
        if isinstance(self.games, int):
            batch = GamesInPlay(teacher, [], self.options, self.rng)
            batch.add(batch.new_games(np.arange(self.games), self.opening))
            while len(batch):
                batch.step()
            found = batch.history_with_targets()
        else:
            found = _label_records(self.games, teacher, self.options.td_lambda, self.rng)
        found = rows_of(found, np.argsort(found.games, kind="stable"))
        policy = Labels(found.logits).policy(found.legal)
        return Part(
            found.boards, policy.astype(np.float32, copy=False), found.values.astype(np.float32)
        )


def _actions_taken(record: GameRecord) -> Iterator[tuple[GameState, int]]:
    """Each action of a recorded game, with the state in which it was taken."""
    for state, (move, _) in zip(record.states, record.moves, strict=False):
        actions = state.actions_of(move)
        yield from zip(
            itertools.accumulate(actions, GameState.take, initial=state), actions, strict=False
        )


def _label_records(
    records: Sequence[GameRecord], teacher: Agent, td_lambda: float, rng: np.random.Generator
) -> History:
    """Label the positions of recorded games, as `GamesInPlay.history_with_targets` does."""
    game, by_ply = teacher.game, [History.empty(teacher.game)]
    steps = [list(_actions_taken(record)) for record in records]
    for ply in range(max(map(len, steps))):
        stopping.check()
        live = [i for i, taken in enumerate(steps) if ply < len(taken)]
        states, played = zip(*(steps[i][ply] for i in live), strict=True)
        positions, turns = (
            game.positions([x.view for x in states]),
            np.array([x.turn for x in states]),
        )
        labels = teacher.label_positions(positions, rng)
        followed = labels.pick(positions.legal, rng) == played
        place = np.array(live), np.zeros(len(live), bool), np.full(len(live), ply), turns
        by_ply.append(History.of(*place, positions, labels, followed))
    results = {i: x.now.value for i, x in enumerate(records) if x.now.done}
    return with_value_targets(joined(by_ply), results, td_lambda, discount=1)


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
    opening = arguments.whole("opening", opening, 0, limits.CELLS)
    options = PlayOptions(arguments.real("random_moves", random_moves, 0, 1), Learning().td_lambda)
    if path.suffix.lower() != ".npz":
        raise C3DError(f"the file to write must end in .npz, unlike {path}")
    check_writable(path)
    most_game_bytes = rules.cells * (rules.position_size + _FLOAT_BYTES * (rules.actions + 1))
    most_games = machine.free_memory() // most_game_bytes
    if games > most_games:
        raise C3DError(f"free memory is enough for {most_games:,} games, but not for {games:,}")

    if isinstance(teacher, Agent):
        name = type(teacher).__name__
        external_agents: dict[str, Agent] = {
            name: UserAgent(name, as_agent(teacher, rules), math.inf)
        }
    else:
        name = arguments.path("an agent", teacher)
        loaded = make_agent(AgentSpec.parse(name), rules, teaches=True)
        external_agents = {name: loaded} if AgentSpec.parse(name).runs_code else {}
    size = min(math.ceil(games / _JOBS), _MOST_JOB_CELLS // rules.cells**2)
    shares = [records[rows] or len(range(games)[rows]) for rows in threads.shards(games, size)]
    streams = zip(shares, rng.spawn(len(shares)), strict=True)
    jobs = [_Job(rules, name, opening, options, *each) for each in streams]
    parts, cores = [], machine.core_count()
    is_large = games >= LONG_RUN_GAMES and cores > MOST_THREADS and not external_agents
    pool = ProcessActors if is_large else ThreadActors
    with (
        progress.step("Playing batches of games", len(jobs)) as advance,
        closing(pool(cores, external_agents)) as actors,
    ):
        for running in [actors.submit(job) for job in jobs]:
            stopping.wait_for([running])
            parts.append(running.result())
            advance()
    if not any(len(part.value) for part in parts):
        raise C3DError(
            "no game is finished and the teacher gives no values, so there is nothing to learn"
        )
    write_dataset(path, rules, parts)
    return sum(len(part.value) for part in parts)
