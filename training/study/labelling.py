"""Making a dataset: a teacher's games, labelled as the trainer would have them."""

import math
import os
import threading
from collections.abc import Callable

import numpy as np

from c3d.agents.base import Agent, Labels
from c3d.agents.own_class import OwnAgent
from c3d.agents.specs import AgentOrSpec, AgentSpec, as_agent, common_game
from c3d.game.lines import legal_cells
from c3d.game.rules import Game
from c3d.support import arguments, limits, machine, progress, stopping, threads
from c3d.support.errors import C3DError
from c3d.support.files import check_writable
from c3d.training.config.keys import OPENING, RANDOM_MOVES, Learning
from c3d.training.data.dataset_file import Part, write_dataset
from c3d.training.data.games import Variety, play_games

_JOBS = 16  # or more, if a job would otherwise have over...
_MOST_JOB_CELLS = 2**19  # ...this many cells in all its positions
_BYTES_A_CELL, _BYTES_A_VALUE = 5, 4  # in a `Part`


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

    new_teacher, td_lambda = _teachers(teacher, rules), Learning().td_lambda
    size = min(math.ceil(games / _JOBS), _MOST_JOB_CELLS // rules.cells**2)
    counts = [min(size, games - done) for done in range(0, games, size)]
    ending = threading.Event()

    def play(job: tuple[int, np.random.Generator]) -> Part:
        numbers, boards, logits, values = play_games(
            rules, new_teacher(), [], variety, td_lambda, *job
        )
        policy = Labels(logits).policy(legal_cells(rules, boards))
        by_game = np.argsort(numbers, kind="stable")
        advance()
        return Part(
            boards[by_game],
            policy[by_game].astype(np.float32, copy=False),
            values[by_game].astype(np.float32),
        )

    with (
        progress.step("Playing batches of games", len(counts)) as advance,
        stopping.stop_on(ending),
        threads.sharing_among(machine.core_count()),
    ):
        try:
            parts = threads.share(play, list(zip(counts, rng.spawn(len(counts)), strict=True)))
        finally:
            ending.set()
    write_dataset(path, rules, parts)
    return sum(len(part.value) for part in parts)


def _teachers(teacher: AgentOrSpec, game: Game) -> Callable[[], Agent]:
    """Each job gets its own, so that they search side by side. All share a guest."""
    if not isinstance(teacher, Agent):
        spec = AgentSpec.parse(arguments.path("an agent", teacher))
        if not spec.is_guest:
            return lambda: spec.load(game, teaches=True)
        guest = spec.load(game)
    else:
        guest = OwnAgent(type(teacher).__name__, as_agent(teacher, game), math.inf)
    return lambda: guest
