"""A match between two agents, from random openings that each plays with both colours."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from c3d.agents.base import Agent
from c3d.agents.specs import AgentOrSpec, as_agent, common_game
from c3d.game.batch import Batch
from c3d.game.rules import Game
from c3d.support import arguments, limits, stopping
from c3d.support.arrays import Array
from c3d.support.errors import C3DError

OPENING = 4
Z_95 = 1.96  # standard errors in half of a 95% interval
_AT_ONCE = 2048  # games, to bound memory


@dataclass(frozen=True)
class Match:
    """The results for the first agent."""

    margins: Array  # [2, openings] its lines less the other's: as X, then as O
    distinct: int  # how many of the final boards differ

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
        """Half the width of the score's 95% interval. An opening's two games count as one trial."""
        pairs = np.sign(self.margins).mean(axis=0) / 2
        # The floor is the rule of three: a clean sweep has no spread, but proves no certainty.
        return max(Z_95 * float(pairs.std()) / math.sqrt(len(pairs)), min(3 / self.games, 0.5))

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


def _wins_draws_losses(margins: Array) -> tuple[int, int, int]:
    return int((margins > 0).sum()), int((margins == 0).sum()), int((margins < 0).sum())


def _step(batch: Batch, moves: Array, log: list[Array] | None) -> None:
    """`log` gets the moves, with -1 for each game that is over."""
    if log is not None:
        log.append(np.where(batch.done, -1, moves))
    batch.step(moves)


def random_openings(
    game: Game, count: int, plies: int, rng: np.random.Generator, log: list[Array] | None = None
) -> Batch:
    batch = Batch(game, count)
    for _ in range(plies):
        _step(batch, batch.random_moves(rng), log)
    return batch


def play_out(
    batch: Batch, x: Agent, o: Agent, rng: np.random.Generator, log: list[Array] | None = None
) -> None:
    """Finish every game of the batch."""
    while not batch.done.all():
        stopping.check()
        boards, moves = batch.observe(), np.zeros(len(batch), np.int64)
        for agent, side in ((x, 1), (o, -1)):
            if (waiting := ~batch.done & (batch.turn == side)).any():
                moves[waiting] = agent.moves(boards[waiting], rng)
        _step(batch, moves, log)


def play_match(
    first: AgentOrSpec,
    second: AgentOrSpec,
    games: int = 200,
    *,
    game: Game | str | None = None,
    opening: int | None = None,
    seed: int | None = None,
) -> Match:
    """Play `games` games, an even number. Each opening is `opening` random moves.

    By default that is 4, or fewer on a board so small that they would decide the game.
    """
    game = common_game([first, second], game)
    return run_match(as_agent(first, game), as_agent(second, game), games, opening, seed)


def run_match(
    a: Agent,
    b: Agent,
    games: int,
    opening: int | None,
    seed: int | None,
    keep: Callable[[bool, list[int]], None] | None = None,
) -> Match:
    """`keep` is given each game: whether the first agent was X in it, and its moves."""
    game = a.game
    if arguments.whole("games", games, 0) % 2 or not 2 <= games <= limits.MATCH_GAMES:
        raise C3DError(
            f"games must be even, as each opening is played with both colours, and from 2 to "
            f"{limits.MATCH_GAMES:,}; not {games}"
        )
    plies = (
        min(OPENING, game.cells // 8) if opening is None else arguments.whole("opening", opening, 0)
    )
    if not 0 <= plies < game.cells:
        raise C3DError(f"the opening must be from 0 to {game.cells - 1} moves, not {plies}")
    # The openings have their own stream, so that they depend on the seed and not on the agents.
    opening_rng, rng = arguments.seeded(seed).spawn(2)
    margins, endings = [], set()
    for start in range(0, games // 2, _AT_ONCE):
        openings: list[Array] | None = [] if keep else None
        as_x = random_openings(
            game, min(_AT_ONCE, games // 2 - start), plies, opening_rng, openings
        )
        as_o = Batch.from_boards(game, as_x.boards, as_x.turn)
        for batch, x, o in ((as_x, a, b), (as_o, b, a)):
            log = copy.copy(openings)
            play_out(batch, x, o, rng, log)
            if keep and log:
                for moves in np.transpose(log):
                    keep(batch is as_x, moves[moves >= 0].tolist())
        margins.append([as_x.margin, -as_o.margin])
        endings |= {board.tobytes() for board in (*as_x.boards, *as_o.boards)}
    return Match(np.concatenate(margins, axis=1), len(endings))
