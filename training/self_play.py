"""An actor's work: playing games, and having the teacher label every position in them.

In self-play the teacher is the network with tree search. In imitation the network may take one
side, so that it is taught in the positions that its own mistakes lead to. That is DAgger (Ross,
Gordon and Bagnell, 2011).
"""

import contextlib
import functools
import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from c3d.agents.base import Agent
from c3d.agents.factory import evaluator_from_file, make_agent, network_agent, self_play_teacher
from c3d.agents.spec import AgentSpec
from c3d.games.base import Game
from c3d.games.batch import Batch
from c3d.nets.agent_file import AgentFile
from c3d.nets.inference import Evaluator
from c3d.training.config.keys import Stage
from c3d.training.examples import (
    VALIDATE_ONE_IN,
    Examples,
    HeldOutFilter,
    History,
    with_value_targets,
)
from c3d.training.starts import level_openings, mispredicted
from c3d.utils import limits, stopping
from c3d.utils.arrays import Array, joined, rows_of

# The share of games in which nobody resigns. They correct a value that is wrongly sure, and show
# the network how a won game is finished.
_PLAYED_OUT = 0.2


class PlayOptions(NamedTuple):
    """As the config's keys of these names."""

    random_moves: float
    td_lambda: float
    resign: float | None = None
    discount: float = 1.0


class Games(NamedTuple):
    """Games in play, with a row for each."""

    numbers: Array  # in the run
    validates: Array  # whether its positions are for validation, and not to be learnt from
    boards: Array  # [N, position_size] as X sees them
    turns: Array
    plies: Array  # played so far
    openings: Array  # how many of the first plies are random
    opponents: Array  # which of the teacher's opponents takes part; past the last, none does...
    opponents_sides: Array  # ...and the side that it takes
    resigns_at: Array  # the size of the teacher's value that ends the game


class Unfinished(NamedTuple):
    """The games that one job hands over to a later one."""

    games: Games
    history: History


class GameBatch:
    """Games that are played side by side. Each leaves as it ends, and new ones can join."""

    def __init__(
        self,
        teacher: Agent,
        opponents: Sequence[Agent],
        options: PlayOptions,
        rng: np.random.Generator,
        unfinished: Unfinished | None = None,
    ) -> None:
        self._teacher, self._opponents, self._options, self._rng = teacher, opponents, options, rng
        self._game = teacher.game
        self._games = unfinished.games if unfinished else self.new_games(np.zeros(0, int))
        self._history = [unfinished.history if unfinished else History.empty(self._game)]
        self._engine: Batch | None = None  # made anew whenever the games in play have changed
        self.results: dict[int, float] = {}  # for X, by the game's number; NaN if it was resigned

    def __len__(self) -> int:
        return len(self._games.numbers)

    def new_games(self, numbers: Array, opening: int = 0, boards: Array | None = None) -> Games:
        """From `boards`, as their movers see them, or else from the start. The first actions, up
        to `opening` of them, will be random.
        """
        count, rng, resign = len(numbers), self._rng, self._options.resign or math.inf
        layout = self._game.layout
        boards = np.tile(self._game.start(), (count, 1)) if boards is None else boards
        return Games(
            numbers,
            validates=numbers % VALIDATE_ONE_IN == 1,
            boards=layout.seen_by(boards, layout.sides(boards)),
            turns=layout.sides(boards),
            plies=np.zeros(count, int),
            openings=rng.integers(opening + 1, size=count),
            opponents=rng.integers(len(self._opponents) + 1, size=count),
            opponents_sides=1 - 2 * rng.integers(2, size=count),
            resigns_at=np.where(rng.random(count) < _PLAYED_OUT, math.inf, resign),
        )

    def add(self, games: Games) -> None:
        self._games, self._engine = joined([self._games, games]), None

    def step(self) -> None:
        """Have the teacher label each game's position, and play a move in it."""
        stopping.check()
        games, rng = self._games, self._rng
        if self._engine is None:
            self._engine = Batch.at(self._game, games.boards, games.turns)
        engine = self._engine
        positions, turns = engine.positions(), engine.turn.copy()

        labels = self._teacher.label_positions(positions, rng)
        teachers_moves = labels.pick(positions.legal, rng)
        moves = teachers_moves.copy()
        for index, opponent in enumerate(self._opponents):
            if (is_its := (games.opponents == index) & (games.opponents_sides == turns)).any():
                moves[is_its] = opponent.pick_actions(positions[is_its], rng)
        in_opening = games.plies < games.openings
        if (is_random := in_opening | (rng.random(len(self)) < self._options.random_moves)).any():
            moves[is_random] = engine.random_moves(rng)[is_random]

        place = games.numbers, games.validates, games.plies, turns
        self._history.append(
            History.of(*place, positions, labels, followed=moves == teachers_moves)
        )
        engine.step(moves)
        self._games = games._replace(
            boards=engine.seen_by_x(), turns=engine.turn, plies=games.plies + 1
        )

        is_resigned = (abs(self._history[-1].values) >= games.resigns_at) & ~in_opening
        is_endless = self._games.plies >= limits.GAME_MOVES * self._game.layout.parts
        if (is_over := engine.done | is_resigned | is_endless).any():
            results = np.where(is_resigned, math.nan, engine.values())
            self.results.update(zip(games.numbers[is_over].tolist(), results[is_over], strict=True))
            self._games, self._engine = rows_of(self._games, ~is_over), None

    def positions(self, with_unfinished: bool = False) -> History:
        """Those of the games that have ended, with their value targets as `values`."""
        history, (_, td_lambda, _, discount) = joined(self._history), self._options
        if not with_unfinished:
            history = rows_of(history, ~np.isin(history.games, self._games.numbers))
        return with_value_targets(history, self.results, td_lambda, discount)

    def unfinished(self) -> Unfinished | None:
        if not len(self):
            return None
        history = joined(self._history)
        history = rows_of(history, np.isin(history.games, self._games.numbers))
        # In the form of examples, the logits take far less room in a saved state.
        history = history._replace(logits=history.examples().logits)
        return Unfinished(self._games, history)


class Played(NamedTuple):
    games: int  # that were finished, or cut short
    training: Examples
    validation: Examples
    unfinished: Unfinished | None = None
    is_filtered: bool = False  # a run's first jobs begin before the held-out positions are known


@dataclass(frozen=True)
class Job:
    """Some games to start. With no deadline, the result depends on nothing but these fields.

    Games differ in length, so a batch that is played to its end is nearly empty for long. A job
    that `hands_over` keeps its batch full instead: it starts a game whenever one ends, and stops
    when it has none left to start. A later job goes on with the games that are then unfinished.
    """

    network: AgentFile | Evaluator  # the learner's weights, or an evaluator that the actors share
    stage: Stage
    td_lambda: float
    games: range  # their numbers in the run
    seed: tuple[int, ...]
    unfinished: Unfinished | None = None  # from an earlier job
    hands_over: bool = False
    without_held_out: HeldOutFilter | None = None
    start_by: float = math.inf  # as from time.time(), which the machines of a cluster share
    end_by: float = math.inf
    most_seconds: float = math.inf

    @property
    def players(self) -> tuple[str, ...]:
        return self.stage.players

    def run(self, external_agents: Mapping[str, Agent]) -> Played:
        stage, game, rng = self.stage, self.network.game, np.random.default_rng(self.seed)
        network = lazy_evaluator(self.network)
        teacher = load_player(stage.teacher, True, game, network, external_agents)
        opponents = [
            load_player(text, False, game, network, external_agents) for text in stage.others
        ]
        options = PlayOptions(stage.random_moves, self.td_lambda, stage.resign, stage.discount)
        batch = GameBatch(teacher, opponents, options, rng, self.unfinished)

        unfinished, seconds = None, min(self.end_by - time.time(), self.most_seconds)
        with contextlib.suppress(stopping.OutOfTime), stopping.within(seconds):
            if time.time() <= self.start_by:
                self._play(batch, network, rng)
            else:  # too late for new games, but not for those that it has taken over
                while len(batch):
                    batch.step()
            unfinished = batch.unfinished()
        positions = batch.positions(with_unfinished=unfinished is None)
        examples, validates = positions.examples(), positions.validates
        games = len(np.unique(positions.games))
        training = examples.take(~validates)
        if self.without_held_out:
            training = self.without_held_out(training)
        is_filtered = self.without_held_out is not None
        return Played(games, training, examples.take(validates), unfinished, is_filtered)

    def _play(
        self, batch: GameBatch, network: Callable[[], Evaluator], rng: np.random.Generator
    ) -> None:
        stage, size = self.stage, len(self.games)
        fresh, restarts = np.split(np.array(self.games), [size - int(stage.restarts * size)])
        if stage.openings_tried > 1:
            boards = level_openings(network(), len(fresh), stage.opening, stage.openings_tried, rng)
            waiting = batch.new_games(fresh, boards=boards)
        else:
            waiting = batch.new_games(fresh, stage.opening)

        while True:
            has_finished_enough = len(batch.results) >= len(restarts) or not len(batch)
            if len(restarts) and not len(waiting.numbers) and has_finished_enough:
                waiting, restarts = _restarts(batch, restarts, network(), rng), restarts[:0]
            room = size - len(batch) if self.hands_over else size
            if room > 0 and len(waiting.numbers):
                batch.add(rows_of(waiting, slice(room)))
                waiting = rows_of(waiting, slice(room, None))
            if not (len(waiting.numbers) or len(restarts)):
                is_followed = self.hands_over and time.time() <= self.start_by
                if len(batch) < (size if is_followed else 1):
                    return
            batch.step()


def _restarts(
    batch: GameBatch, numbers: Array, network: Evaluator, rng: np.random.Generator
) -> Games:
    """Games from positions of the batch's finished games, where the network's value was wrong."""
    seen = batch.positions()
    starts = rows_of(seen, mispredicted(network, seen.boards, seen.values, len(numbers), rng))
    # A restart is held out with the game that it came from, so that validation stays apart.
    return batch.new_games(numbers, boards=starts.boards)._replace(validates=starts.validates)


def lazy_evaluator(network: AgentFile | Evaluator) -> Callable[[], Evaluator]:
    """A stage in which the network does not play then never loads it, nor torch."""
    if isinstance(network, Evaluator):
        return lambda: network
    return functools.cache(lambda: evaluator_from_file(network, network.spec.kind))


def load_player(
    text: str,
    teaches: bool,
    game: Game,
    network: Callable[[], Evaluator],
    external_agents: Mapping[str, Agent],
) -> Agent:
    spec = AgentSpec.parse(text)
    if spec.name == "self":
        return self_play_teacher(spec, network()) if teaches else network_agent(spec, network())
    return external_agents.get(text) or make_agent(spec, game, teaches=teaches)
