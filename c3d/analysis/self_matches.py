"""Games from a game's real start, and what they say about it. `balance.py` plays these.

There is no random opening, so the games vary only as much as the agents do by themselves.
"""

import collections
import math
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from c3d.agents.base import Agent
from c3d.arena.intervals import half_width_with_repeats
from c3d.arena.match import play_out
from c3d.arena.openings import moves_by_game
from c3d.games.base import Game
from c3d.games.batch import Batch
from c3d.games.state import GameState
from c3d.utils import threads
from c3d.utils.arrays import Array

FEWEST_GAMES = 20  # these are played even after the deadline
_BRANCHING_POSITIONS = 2000  # about this many are replayed to count their legal moves


class AgentPerThread:
    """An agent for each thread, since one agent searches only one position at a time."""

    def __init__(self, name: str, make: Callable[[], Agent], batch_size: int) -> None:
        self.name, self.batch_size = name, batch_size
        self._make, self._of_thread = make, threading.local()

    @property
    def agent(self) -> Agent:
        if not hasattr(self._of_thread, "agent"):
            self._of_thread.agent = self._make()
        agent: Agent = self._of_thread.agent
        return agent


class PlayedGame(NamedTuple):
    actions: tuple[int, ...]
    score: float  # the first player's: 1, 0.5 or 0


def play_games(
    game: Game,
    first: AgentPerThread,
    second: AgentPerThread,
    count: int,
    rng: np.random.Generator,
    deadline: float = math.inf,
) -> list[PlayedGame]:
    """Play `count` games, or fewer if the deadline passes. Two different players alternate as X."""
    size = min(first.batch_size, second.batch_size, count if first is second else (count + 1) // 2)
    starts = range(0, count, size)
    generators = rng.spawn(len(starts))

    def play_batch(number: int) -> list[PlayedGame]:
        if starts[number] >= FEWEST_GAMES and time.perf_counter() > deadline:
            return []
        batch, log = Batch(game, min(size, count - starts[number])), list[Array]()
        side = -1 if first is not second and number % 2 else 1
        x, o = (first, second)[::side]
        play_out(batch, x.agent, o.agent, generators[number], log)
        scores = (np.sign(side * batch.margin) + 1) / 2
        return list(map(PlayedGame, map(tuple, moves_by_game(log, len(batch))), scores.tolist()))

    return [each for batch in threads.share(play_batch, range(len(starts))) for each in batch]


def score_of(played: Sequence[PlayedGame]) -> dict[str, Any]:
    repeats = collections.Counter(played)
    scores, counts = np.array([x.score for x in repeats]), np.array(list(repeats.values()))
    return {
        "games": len(played),
        "distinct": len(repeats),
        "score": float(scores @ counts / len(played)),
        "ci95": half_width_with_repeats(scores, counts),
    }


def statistics_of(game: Game, played: Sequence[PlayedGame]) -> dict[str, Any]:
    """For games of one player against itself. Lengths and choices are counted in whole moves."""
    found, actions = score_of(played), sum(len(x.actions) for x in played)
    # Whole games are replayed, so that the beginning, the middle and the end all get their share.
    sample = played[: math.ceil(len(played) * _BRANCHING_POSITIONS / actions)]
    choices = [count for each in sample for count in _numbers_of_legal_moves(game, each.actions)]
    moves_an_action = len(choices) / sum(len(x.actions) for x in sample)
    return {
        "x_score": found.pop("score"),
        **found,
        "draws": sum(x.score == 0.5 for x in played) / len(played),
        "length": moves_an_action * actions / len(played),
        "branching": float(np.mean(choices)),
    }


def _numbers_of_legal_moves(game: Game, actions: Sequence[int]) -> list[int]:
    """At the start of each move of one game."""
    state, counts = GameState.start(game), []
    for action in actions:
        if not state.is_mid_move:
            counts.append(sum(1 for _ in state.legal_moves()))
        state = state.take(action)
    return counts
