"""An actor's work: playing games, and having the teacher label every position in them.

A `Job` plays a `GamesInPlay`, whose games advance together so that their positions can be evaluated
in batches. At each ply the teacher labels every game's position with a policy and a value. The move
that is then played is the teacher's, an opponent's or a random one. When a game has ended, its
values are turned into value targets (`examples.py`), and its positions are returned as examples.

A *ply* is one action. If a move has several parts, each is a ply: it is searched on its own, and
becomes an example of its own.

In self-play the teacher is `SelfPlayTeacher` (`agents/mcts.py`), which is the network with the tree
search of `mcts/gumbel.py`. In imitation the network may take one side, so that it is taught in the
positions that its own mistakes lead to. That is DAgger (Ross, Gordon and Bagnell, 2011).
"""

import contextlib
import functools
import math
import operator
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
from c3d.training.starts import Starts, first_positions, level_openings, mispredicted
from c3d.utils import limits, stopping
from c3d.utils.arrays import Array, joined, rows_of

# The share of games in which resigning is turned off. These games correct a value that is confident
# but wrong, and show the network how to finish a won game.
_PLAYED_OUT = 0.2


class PlayOptions(NamedTuple):
    """The settings for playing and labelling games. `docs/config.md` describes each of them."""

    random_moves: float
    td_lambda: float
    resign: float | None = None
    discount: float = 1.0


class Games(NamedTuple):
    """Games in progress. Each array has a row for each game."""

    numbers: Array  # each game's number in the run
    validates: Array  # whether the game's positions are for validation instead of training
    boards: Array  # [N, position_size] as X sees them
    turns: Array
    plies: Array  # how many actions have been played
    whole_moves: Array  # how many moves those have made
    openings: Array  # how many of the first plies are random
    opponents: Array  # the index of the teacher's opponent; one past the last means no opponent
    opponents_sides: Array  # the side that the opponent plays: 1 for X, -1 for O
    resigns_at: Array  # the game ends once the teacher's value is this far from 0


class Unfinished(NamedTuple):
    """The games that one job hands over to a later one."""

    games: Games
    history: History


class GamesInPlay:
    """Games that advance together, one ply at a time.

    A game leaves the batch when it ends, and new games can be added between plies.
    """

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
        self._batch: Batch | None = None  # rebuilt whenever a game has joined or left
        # Each finished game's result for X, by the game's number; NaN if it was resigned.
        self.results: dict[int, float] = {}
        self.outcomes = Outcomes()

    def __len__(self) -> int:
        return len(self._games.numbers)

    def new_games(self, numbers: Array, opening: int = 0, starts: Starts | None = None) -> Games:
        """Set up games with these numbers, ready for `add`.

        They go on from `starts`, or else from the game's first position. Each begins with a random
        number of random actions, from 0 to `opening`.
        """
        count, rng, resign = len(numbers), self._rng, self._options.resign or math.inf
        boards, turns, plies = starts or first_positions(self._game, count)
        return Games(
            numbers,
            validates=numbers % VALIDATE_ONE_IN == 1,
            boards=self._game.layout.seen_by(boards, turns),
            turns=turns,
            plies=plies,
            whole_moves=plies // self._game.layout.parts,
            openings=rng.integers(opening + 1, size=count),
            opponents=rng.integers(len(self._opponents) + 1, size=count),
            opponents_sides=1 - 2 * rng.integers(2, size=count),
            resigns_at=np.where(rng.random(count) < _PLAYED_OUT, math.inf, resign),
        )

    def add(self, games: Games) -> None:
        self._games, self._batch = joined([self._games, games]), None

    def step(self) -> None:
        """Have the teacher label each game's position, and play a move in it."""
        stopping.check()
        games, rng = self._games, self._rng
        if self._batch is None:
            self._batch = Batch.at(self._game, games.boards, games.turns)
        batch = self._batch
        positions, turns = batch.positions(), batch.turn.copy()

        labels = self._teacher.label_positions(positions, rng)
        teachers_actions = labels.pick(positions.legal, rng)
        actions = teachers_actions.copy()
        for index, opponent in enumerate(self._opponents):
            if (its_turn := (games.opponents == index) & (games.opponents_sides == turns)).any():
                actions[its_turn] = opponent.pick_actions(positions[its_turn], rng)
        in_opening = games.plies < games.openings
        if (is_random := in_opening | (rng.random(len(self)) < self._options.random_moves)).any():
            actions[is_random] = batch.random_moves(rng)[is_random]

        place = games.numbers, games.validates, games.plies, turns
        self._history.append(
            History.of(*place, positions, labels, followed=actions == teachers_actions)
        )
        batch.step(actions)
        boards = batch.seen_by_x()
        whole_moves = games.whole_moves + ~self._game.layout.is_mid_move(boards)
        self._games = games._replace(
            boards=boards, turns=batch.turn, plies=games.plies + 1, whole_moves=whole_moves
        )

        is_resigned = (
            (abs(self._history[-1].values) >= games.resigns_at) & ~in_opening & ~batch.done
        )
        is_endless = whole_moves >= limits.GAME_MOVES
        if (is_over := batch.done | is_resigned | is_endless).any():
            results = np.where(is_resigned, math.nan, batch.values())
            self.results.update(zip(games.numbers[is_over].tolist(), results[is_over], strict=True))
            winners = np.sign(np.where(is_resigned, turns * self._history[-1].values, results))[
                is_over
            ]
            totals = (
                len(winners),
                whole_moves[is_over].sum(),
                (winners + 1).sum() / 2,
                (winners == 0).sum(),
            )
            self.outcomes = self.outcomes.plus(list(map(float, totals)))
            self._games, self._batch = rows_of(self._games, ~is_over), None

    def history_with_targets(self, with_unfinished: bool = False) -> History:
        """The positions of the games that have ended, with their value targets as `values`.

        `with_unfinished` includes the games in progress, as if they were cut short here.
        """
        history, (_, td_lambda, _, discount) = joined(self._history), self._options
        if not with_unfinished:
            history = rows_of(history, ~np.isin(history.games, self._games.numbers))
        return with_value_targets(history, self.results, td_lambda, discount)

    def unfinished(self) -> Unfinished | None:
        if not len(self):
            return None
        history = joined(self._history)
        history = rows_of(history, np.isin(history.games, self._games.numbers))
        # Converted to float16, as in `Examples`, the logits take far less room in a saved state.
        history = history._replace(logits=history.examples().logits)
        return Unfinished(self._games, history)


class Outcomes(NamedTuple):
    """Totals over some finished games. A resigned game counts as lost by the side that gave up."""

    games: float = 0
    moves: float = 0
    x_points: float = 0  # 1 for each win, and a half for each draw
    draws: float = 0

    def plus(self, other: Sequence[float]) -> "Outcomes":
        return Outcomes(*map(operator.add, self, other))

    def means(self) -> dict[str, float]:
        """By their TensorBoard tags."""
        totals = {"length": self.moves, "x_score": self.x_points, "draws": self.draws}
        return {f"self_play/{name}": x / self.games for name, x in totals.items() if self.games}


class Played(NamedTuple):
    """The result of a job."""

    variant: Game
    games: int  # how many games were finished or cut short
    training: Examples
    validation: Examples
    outcomes: Outcomes
    unfinished: Unfinished | None = None
    # Whether the held-out positions have been removed from `training`. A run's first jobs begin
    # before those positions are known, so the loop filters their examples instead.
    is_filtered: bool = False


@dataclass(frozen=True)
class Job:
    """A batch of games for one actor. With no deadline, its result depends only on these fields.

    Games differ in length, so a batch that is played to its end is nearly empty for a long time,
    which is inefficient. A job that `hands_over` keeps its batch full instead: whenever a game ends
    it starts another, and it stops when it has none left to start. A later job continues the games
    that are then unfinished.
    """

    network: AgentFile | Evaluator  # the learner's weights, or an evaluator that the actors share
    stage: Stage
    td_lambda: float
    games: range  # their numbers in the run
    seed: tuple[int, ...]
    unfinished: Unfinished | None = None  # from an earlier job
    hands_over: bool = False
    without_held_out: HeldOutFilter | None = None
    # The limits of `schedule.Deadlines`. The first two are values of `time.time()`, so that they
    # mean the same on every machine of a cluster.
    start_by: float = math.inf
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
        batch = GamesInPlay(teacher, opponents, options, rng, self.unfinished)

        unfinished, seconds = None, min(self.end_by - time.time(), self.most_seconds)
        with contextlib.suppress(stopping.OutOfTime), stopping.within(seconds):
            if time.time() <= self.start_by:
                self._play(batch, network, rng)
            else:  # it is too late to start games, so only finish those that were handed over
                while len(batch):
                    batch.step()
            unfinished = batch.unfinished()
        positions = batch.history_with_targets(with_unfinished=unfinished is None)
        examples, validates = positions.examples(), positions.validates
        games = len(np.unique(positions.games))
        training = examples.take(~validates)
        if self.without_held_out:
            training = self.without_held_out(training, game)
        is_filtered = self.without_held_out is not None
        return Played(
            game, games, training, examples.take(validates), batch.outcomes, unfinished, is_filtered
        )

    def _play(
        self, batch: GamesInPlay, network: Callable[[], Evaluator], rng: np.random.Generator
    ) -> None:
        """Start the job's games, and play until they have ended or can be handed over.

        The stage's share of `restarts` starts last, since those games begin from positions of games
        that have already ended.
        """
        stage, size = self.stage, len(self.games)
        fresh, restarts = np.split(np.array(self.games), [size - int(stage.restarts * size)])
        if stage.openings_tried > 1:
            starts = level_openings(network(), len(fresh), stage.opening, stage.openings_tried, rng)
            waiting = batch.new_games(fresh, starts=starts)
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
    batch: GamesInPlay, numbers: Array, network: Evaluator, rng: np.random.Generator
) -> Games:
    """New games that start from finished games' positions where the network's value was wrong."""
    seen = batch.history_with_targets()
    starts = rows_of(seen, mispredicted(network, seen.boards, seen.values, len(numbers), rng))
    # A restart of a validation game is a validation game too, so that training never sees it.
    games = batch.new_games(numbers, starts=Starts(starts.boards, starts.turns, starts.plies))
    return games._replace(validates=starts.validates)


def evaluator_of(network: AgentFile) -> Evaluator:
    """Load a network of this run. If it is a class of the user's, the run's config has named it."""
    return evaluator_from_file(network, trusted_class=network.spec.kind)


def lazy_evaluator(network: AgentFile | Evaluator) -> Callable[[], Evaluator]:
    """A function that returns the network, and loads it at the first call.

    An actor whose stage does not use the network then never loads it, nor imports torch.
    """
    if isinstance(network, Evaluator):
        return lambda: network
    return functools.cache(lambda: evaluator_of(network))


def load_player(
    text: str,
    teaches: bool,
    game: Game,
    network: Callable[[], Evaluator],
    external_agents: Mapping[str, Agent],
) -> Agent:
    """The agent for the spec `text`, in which the name "self" means the network being trained."""
    spec = AgentSpec.parse(text)
    if spec.name == "self":
        return self_play_teacher(spec, network()) if teaches else network_agent(spec, network())
    return external_agents.get(text) or make_agent(spec, game, teaches=teaches)
