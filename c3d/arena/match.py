"""A match between two agents.

Each opening is played twice, with the colours swapped, so that an opening that favours one side
favours neither agent.
"""

import functools
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from c3d.agents.base import Agent
from c3d.agents.external.base import ExternalAgent
from c3d.agents.factory import AgentOrSpec, as_agent, common_game
from c3d.arena.intervals import Z_95, capped, variance_of_mean
from c3d.arena.openings import drawn_openings, listed_openings, moves_by_game, step
from c3d.games.base import Game
from c3d.games.batch import Batch
from c3d.games.record import GameRecord, RecordedMove
from c3d.games.state import GameState
from c3d.utils import arguments, limits, stopping
from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError


@dataclass(frozen=True)
class Match:
    """The results of a match, from the first agent's point of view."""

    margins: Array  # [2, openings] the first agent's final margins: as X, then as O
    distinct: int  # the number of different final boards

    @classmethod
    def joined(cls, parts: "list[Match]") -> "Match":
        margins = np.concatenate([part.margins for part in parts], axis=1)
        return cls(margins, sum(part.distinct for part in parts))

    @property
    def games(self) -> int:
        return self.margins.size

    @property
    def score(self) -> float:
        """Wins plus half the draws, as a share of the games."""
        return float(np.sign(self.margins).mean() + 1) / 2

    @property
    def ci95(self) -> float:
        """Half the width of the score's 95% interval, which is to be cut off at 0 and 1."""
        return capped(self.score, Z_95 * math.sqrt(score_variance(self)))

    @property
    def margin(self) -> float:
        return float(self.margins.mean())

    @property
    def as_x(self) -> tuple[int, int, int]:
        """Wins, draws and losses."""
        return _wins_draws_losses(self.margins[0])

    @property
    def as_o(self) -> tuple[int, int, int]:
        return _wins_draws_losses(self.margins[1])


def score_variance(match: Match) -> float:
    """The variance of the match's score.

    An opening's two games count as one sample, since the opening may decide both.
    """
    return variance_of_mean((np.sign(match.margins).mean(axis=0) + 1) / 2)


def match_seeds(seed: int, count: int) -> list[int]:
    """A seed for each match of a round robin, since the ratings assume independent matches."""
    return [seed, *np.random.default_rng(seed).integers(2**62, size=count).tolist()][:count]


def _wins_draws_losses(margins: Array) -> tuple[int, int, int]:
    return int((margins > 0).sum()), int((margins == 0).sum()), int((margins < 0).sum())


def play_out(
    batch: Batch, x: Agent, o: Agent, rng: np.random.Generator, log: list[Array] | None = None
) -> None:
    """Finish every game of the batch."""
    while not batch.done.all():
        stopping.check()
        moves = np.zeros(len(batch), np.int64)
        for agent, side in ((x, 1), (o, -1)):
            if (waiting := ~batch.done & (batch.turn == side)).any():
                moves[waiting] = agent.pick_actions(batch.positions(waiting), rng)
        step(batch, moves, log)


def play_match(
    first: AgentOrSpec,
    second: AgentOrSpec,
    games: int = 200,
    *,
    game: Game | str | None = None,
    opening: int | None = None,
    seed: int | None = None,
) -> Match:
    """Play a match of `games` games, an even number. Each opening is `opening` random moves.

    The default is 4 moves, or fewer on a board so small that 4 would decide the game.
    """
    game = common_game([first, second], game)
    plies = None if opening is None else arguments.whole("opening", opening, 0)
    return run_match(as_agent(first, game), as_agent(second, game), games, plies, seed)


def run_match(
    a: Agent,
    b: Agent,
    games: int,
    opening: int | list[GameState] | None,
    seed: int | None,
    keep: Callable[[bool, GameState, list[int]], None] | None = None,
) -> Match:
    """Play a match between two loaded agents.

    `opening` is a number of random moves, or a list of positions to start from. `keep` is called
    for each game, with whether the first agent was X, the starting state, and the actions played.
    """
    game = a.game
    if arguments.whole("games", games, 0) % 2 or not 2 <= games <= limits.MATCH_GAMES:
        raise C3DError(
            f"games must be even, as each opening is played with both colours, and from 2 to "
            f"{limits.MATCH_GAMES:,}; not {games}"
        )
    # The openings have their own generator, so they depend only on the seed and not on the agents.
    opening_rng, rng = arguments.seeded(seed).spawn(2)
    if isinstance(opening, list):
        batches = listed_openings(opening, games // 2)
    else:
        batches = drawn_openings(game, games // 2, opening, opening_rng)
    if any(isinstance(agent, ExternalAgent) and agent.plays_one_game for agent in (a, b)):
        batches = ([one] for openings in batches for one in openings)
    margins: tuple[list[Array], list[Array]] = [], []
    endings = set()
    for openings in batches:
        _, _, boards, turns = zip(*openings, strict=True)
        for is_x, found in zip((True, False), margins, strict=True):
            batch = Batch.at(game, np.array(boards), np.array(turns, np.int8))
            log: list[Array] = []
            play_out(batch, *((a, b) if is_x else (b, a)), rng, log if keep else None)
            if keep:
                for begun, moves in zip(openings, moves_by_game(log, len(batch)), strict=True):
                    keep(is_x, begun.start, begun.actions + moves)
            found.append(batch.margin if is_x else -batch.margin)
            endings |= {board.tobytes() for board in batch.boards}
    return Match(np.array([np.concatenate(found) for found in margins]), len(endings))


class Archive:
    """Saves games as numbered records in a folder, and never overwrites an existing file."""

    def __init__(self, folder: Path) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise C3DError(f"cannot use {folder} as a folder for games: {error.strerror}") from None
        paths = (folder / f"{number:04}.txt" for number in itertools.count(1))
        self._free_paths = (path for path in paths if not path.exists())

    def add(
        self, first: str, second: str, first_is_x: bool, start: GameState, actions: list[int]
    ) -> None:
        record = GameRecord((first, second) if first_is_x else (second, first), 0, (start,))
        moves = map(RecordedMove, start.whole_moves(actions))
        functools.reduce(GameRecord.after, moves, record).save(next(self._free_paths))
