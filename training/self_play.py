"""Playing games and having the teacher label every position in them.

In some games the learner takes one side, so that it is taught in the positions that its own
mistakes lead to. That is DAgger (Ross, Gordon and Bagnell, 2011).
"""

import contextlib
import math
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from c3d.agents.base import Agent, Labels
from c3d.agents.specs import AgentSpec
from c3d.game.batch import Batch
from c3d.game.lines import legal_cells
from c3d.game.record import GameRecord
from c3d.game.rules import Game
from c3d.nets.agent_file import AgentFile
from c3d.nets.evaluator import Evaluator
from c3d.nets.loading import load_evaluator
from c3d.support import stopping
from c3d.support.arrays import Array
from c3d.training.config.keys import Stage
from c3d.training.examples import VALIDATE_ONE_IN, Examples, lambda_returns
from c3d.training.starts import level_openings, misjudged

# The share of games in which nobody resigns. They correct a value that is wrongly sure, and show
# the network how a won game is finished.
_PLAYED_OUT = 0.2


class Pupil:
    """The learner's network as it stood when the round began. The round's jobs share it."""

    def __init__(self, file: AgentFile, device: str = "cpu") -> None:
        self.file, self.device = file, device
        self._evaluator: Evaluator | None = None
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Pupil, (self.file,)  # a Ray worker plays on its CPU

    def evaluator(self) -> Evaluator:
        with self._lock:
            if self._evaluator is None:
                self._evaluator = load_evaluator(self.file, self.file.spec.kind, self.device)
            return self._evaluator


@dataclass(frozen=True)
class Job:
    """Some games to play. With no deadline, the result depends on this alone."""

    pupil: Pupil
    stage: Stage
    td_lambda: float
    games: range  # their numbers in the run
    seed: tuple[int, ...]
    start_by: float = math.inf  # as from time.time(), which the machines of a cluster share
    end_by: float = math.inf

    def run(self, guests: Mapping[str, Agent]) -> "Played":
        game, count = self.pupil.file.game, len(self.games)
        if time.time() > self.start_by:
            return Played(0, Examples.blank(0, game.cells), Examples.blank(0, game.cells))
        with stopping.within(self.end_by - time.time()):
            numbers, boards, logits, values = self._play(guests)
        examples = Examples.of(boards, logits, values, legal_cells(game, boards))
        has_value = ~np.isnan(examples.values)
        validates = (self.games.start + numbers) % VALIDATE_ONE_IN == 1
        training, validation = (examples.take(has_value & x) for x in (~validates, validates))
        return Played(count if has_value.any() else 0, training, validation)

    def _play(self, guests: Mapping[str, Agent]) -> "Positions":
        game, stage, rng = self.pupil.file.game, self.stage, np.random.default_rng(self.seed)
        teacher = load_player(stage.teacher, True, self.pupil, guests)
        others = [load_player(text, False, self.pupil, guests) for text in stage.others]

        def play_from(batch: Batch, opening: int = 0) -> Positions:
            conduct = Conduct(opening, stage.random_moves, stage.resign)
            return play_games(batch, teacher, others, conduct, self.td_lambda, rng, stage.discount)

        restarts = int(stage.restarts * len(self.games))
        fresh = len(self.games) - restarts
        if (tries := stage.openings_tried) > 1:
            starts = level_openings(self.pupil.evaluator(), fresh, stage.opening, tries, rng)
            played = play_from(Batch.from_boards(game, starts))
        else:
            played = play_from(Batch(game, fresh), stage.opening)
        if not (restarts and len(played.games)):
            return played
        rows = misjudged(self.pupil.evaluator(), played.boards, played.values, restarts, rng)
        replayed = play_from(Batch.from_boards(game, played.boards[rows]))
        # A restart counts as the game that it came from, so that validation stays apart.
        replayed = replayed._replace(games=played.games[rows][replayed.games])
        return Positions(*map(np.concatenate, zip(played, replayed, strict=True)))


class Conduct(NamedTuple):
    """As the stage's keys of these names."""

    opening: int
    random_moves: float
    resign: float | None = None


class Played(NamedTuple):
    games: int
    training: Examples
    validation: Examples


class Positions(NamedTuple):
    """Those of some games, with the teacher's logits as it gave them, and the value targets."""

    games: Array  # [N] the number of each one's game
    boards: Array
    logits: Array
    values: Array


class _Ply(NamedTuple):
    """One move of all the games still going."""

    games: Array
    turns: Array
    boards: Array
    labels: Labels
    followed: Array  # whether the teacher's own move was played


def load_player(text: str, teaches: bool, pupil: Pupil, guests: Mapping[str, Agent]) -> Agent:
    spec = AgentSpec.parse(text)
    if spec.name == "self":
        build = spec.as_self_play_teacher if teaches else spec.with_evaluator
        return build(pupil.evaluator())
    return guests.get(text) or spec.load(pupil.file.game, teaches=teaches)


def play_games(
    batch: Batch,
    teacher: Agent,
    others: list[Agent],
    conduct: Conduct,
    td_lambda: float,
    rng: np.random.Generator,
    discount: float = 1.0,
) -> Positions:
    """If time runs out, some values may be NaN."""
    plies: list[_Ply] = []
    is_resigned = np.zeros(len(batch), bool)
    with contextlib.suppress(stopping.OutOfTime):
        _play(batch, teacher, others, conduct, rng, plies, is_resigned)
    results = np.where(batch.done & ~is_resigned, batch.values(), np.nan)
    return _positions(batch.game, plies, results, td_lambda, discount)


def label_records(
    records: Sequence[GameRecord], teacher: Agent, td_lambda: float, rng: np.random.Generator
) -> Positions:
    """As `play_games`, for games that others have played. Unfinished ones may leave values NaN."""
    game, plies = teacher.game, []
    for number in range(max(len(record.moves) for record in records)):
        stopping.check()
        live = [i for i, record in enumerate(records) if number < len(record.moves)]
        states = [records[i].states[number] for i in live]
        boards, turns = np.array([x.view for x in states]), np.array([x.turn for x in states])
        labels = teacher.label(boards, rng)
        followed = labels.pick(legal_cells(game, boards), rng) == [
            records[i].moves[number].cell for i in live
        ]
        plies.append(_Ply(np.array(live), turns, boards, labels, followed))
    results = np.array([x.now.value if x.now.done else np.nan for x in records])
    return _positions(game, plies, results, td_lambda, discount=1)


def _positions(
    game: Game, plies: list[_Ply], results: Array, td_lambda: float, discount: float
) -> Positions:
    if not plies:
        return Positions(np.zeros(0, int), *Examples.blank(0, game.cells))
    return Positions(
        games=np.concatenate([ply.games for ply in plies]),
        boards=np.concatenate([ply.boards for ply in plies]),
        logits=np.concatenate([ply.labels.scores for ply in plies]),
        values=_value_targets(plies, results, td_lambda, discount),
    )


def _play(
    batch: Batch,
    teacher: Agent,
    others: list[Agent],
    conduct: Conduct,
    rng: np.random.Generator,
    plies: list[_Ply],
    is_resigned: Array,
) -> None:
    """Add to `plies`, and mark `is_resigned`, until every game is over."""
    # In each game the teacher takes one side, and one of the others, or itself, the other.
    opponent = rng.integers(len(others) + 1, size=len(batch))
    opponents_side = 1 - 2 * rng.integers(2, size=len(batch))
    opening = rng.integers(conduct.opening + 1, size=len(batch))
    # By ply. A game of more plies than cells goes through these again.
    strays = rng.random((batch.game.cells, len(batch))) < conduct.random_moves
    resigns_at = np.full(len(batch), np.inf)
    if conduct.resign:
        resigns_at[rng.random(len(batch)) >= _PLAYED_OUT] = conduct.resign

    moves = np.zeros(len(batch), np.int64)
    while len(live := (~batch.done & ~is_resigned).nonzero()[0]):
        stopping.check()
        boards, legal, number = batch.observe()[live], batch.legal[live], len(plies)
        labels = teacher.label(boards, rng)
        moves[live] = taught = labels.pick(legal, rng)
        is_opponents = batch.turn[live] == opponents_side[live]
        for index, other in enumerate(others):
            if len(rows := (is_opponents & (opponent[live] == index)).nonzero()[0]):
                moves[live[rows]] = other.moves(boards[rows], rng)
        # A batch steps all its games, so those that were resigned go on at random, unrecorded.
        is_random = (number < opening) | strays[number % len(strays)] | is_resigned
        if np.count_nonzero(is_random):
            np.copyto(moves, batch.random_moves(rng), where=is_random)
        plies.append(_Ply(live, batch.turn[live], boards, labels, moves[live] == taught))
        if labels.values is not None:
            is_resigned[live] = (abs(labels.values) >= resigns_at[live]) & (number >= opening[live])
        batch.step(moves)


def _value_targets(plies: list[_Ply], results: Array, td_lambda: float, discount: float) -> Array:
    """`results` are for X, and NaN for a game that was cut short."""
    shape = (len(plies), len(results))
    values, traces, discounts = np.full(shape, np.nan), np.zeros(shape), np.ones(shape)
    is_played, sides = np.zeros(shape, bool), np.ones(shape)
    for number, (games, turns, _, labels, followed) in enumerate(plies):
        is_proved = np.zeros(len(games), bool) if labels.exact is None else labels.exact
        is_played[number, games], sides[number, games] = True, turns
        discounts[number, games] = np.where(is_proved, 1, discount)
        if labels.values is not None:
            values[number, games] = labels.values
            # As in Watkins's Q(λ), the trace is cut at any move but the teacher's: the rest of the
            # game then says little about this position. A proved value needs no correcting.
            traces[number, games] = td_lambda * (followed > is_proved)
    targets = sides * lambda_returns(sides * values, traces, discounts, results)
    return np.asarray(targets[is_played])
