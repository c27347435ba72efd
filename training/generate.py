"""Playing games and having the teacher label every position in them.

In some games the learner takes one side, so that it is taught in the positions that its own
mistakes lead to. That is DAgger (Ross, Gordon and Bagnell, 2011).
"""

import contextlib
import math
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from c3d.agents.base import Agent, Labels
from c3d.agents.specs import AgentSpec
from c3d.game.batch import Batch
from c3d.game.lines import legal_cells
from c3d.game.rules import Game
from c3d.nets.agent_file import AgentFile
from c3d.nets.evaluator import Evaluator
from c3d.nets.loading import load_evaluator
from c3d.support import stopping
from c3d.support.arrays import Array
from c3d.support.errors import C3DError
from c3d.training.config import Stage
from c3d.training.examples import Examples
from c3d.training.exhaustive import label_all_positions
from c3d.training.returns import lambda_returns

VALIDATE_ONE_IN = 20  # games


class Pupil:
    """The learner's network as it stood when the round began. The round's jobs share it."""

    def __init__(self, file: AgentFile, device: str = "cpu") -> None:
        self.file, self._device = file, device
        self._evaluator: Evaluator | None = None
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Pupil, (self.file,)  # a Ray worker plays on its CPU

    def evaluator(self) -> Evaluator:
        with self._lock:
            if self._evaluator is None:
                self._evaluator = load_evaluator(self.file, self.file.spec.kind, self._device)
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


class Played(NamedTuple):
    games: int
    training: Examples
    validation: Examples


class _Ply(NamedTuple):
    """One move of all the games still going."""

    games: Array
    boards: Array
    labels: Labels
    followed: Array  # whether the teacher's own move was played


def load_players(job: Job, own_agents: Mapping[str, Agent]) -> list[Agent]:
    """The teacher, and then its opponents."""

    def load(text: str, teaches: bool) -> Agent:
        spec = AgentSpec.parse(text)
        if spec.name == "self":
            return spec.with_evaluator(job.pupil.evaluator(), explore=teaches)
        return own_agents.get(text) or spec.load(job.pupil.file.game)

    return [load(job.stage.teacher, True), *(load(text, False) for text in job.stage.others)]


def run_job(job: Job, own_agents: Mapping[str, Agent]) -> Played:
    game = job.pupil.file.game
    nothing = Played(0, Examples.blank(0, game.cells), Examples.blank(0, game.cells))
    if time.time() > job.start_by:
        return nothing
    if job.stage.source == "exhaustive":
        examples = label_all_positions(game)
        return Played(len(job.games), Examples.join([examples] * len(job.games)), examples)

    teacher, *others = load_players(job, own_agents)
    batch, rng = Batch(game, len(job.games)), np.random.default_rng(job.seed)
    plies: list[_Ply] = []
    with contextlib.suppress(stopping.OutOfTime), stopping.within(job.end_by - time.time()):
        _play(batch, teacher, others, job.stage, job.stage.teacher in own_agents, rng, plies)
    if not plies:
        return nothing
    examples = _label(game, plies, np.where(batch.done, batch.values(), np.nan), job.td_lambda)
    numbers = job.games.start + np.concatenate([ply.games for ply in plies])
    validates, has_value = numbers % VALIDATE_ONE_IN == 1, ~np.isnan(examples.values)
    training, validation = (
        examples.take(has_value & ~validates),
        examples.take(has_value & validates),
    )
    return Played(len(job.games), training, validation)


def _play(
    batch: Batch,
    teacher: Agent,
    others: list[Agent],
    stage: Stage,
    check_labels: bool,
    rng: np.random.Generator,
    plies: list[_Ply],
) -> None:
    """Add to `plies` until every game is over."""
    # In each game the teacher takes one side, and one of the others, or itself, the other.
    opponent = rng.integers(len(others) + 1, size=len(batch))
    opponent_parity = rng.integers(2, size=len(batch))
    ply_numbers = np.arange(batch.game.cells)[:, None]
    mover = np.where(ply_numbers % 2 == opponent_parity, opponent, len(others))
    is_random = ply_numbers < rng.integers(stage.opening + 1, size=len(batch))
    is_random |= rng.random(is_random.shape) < stage.random_moves

    moves = np.zeros(len(batch), np.int64)
    while len(live := (~batch.done).nonzero()[0]):
        stopping.check()
        boards, legal, number = batch.observe()[live], batch.legal[live], len(plies)
        labels = teacher.label(boards, rng)
        if check_labels:
            _check(labels, legal, stage.teacher)
        moves[live] = taught = labels.pick(legal, rng)
        for index, other in enumerate(others):
            if len(rows := (mover[number, live] == index).nonzero()[0]):
                moves[live[rows]] = other.moves(boards[rows], rng)
        if np.count_nonzero(is_random[number]):
            np.copyto(moves, batch.random_moves(rng), where=is_random[number])
        plies.append(_Ply(live, boards, labels, moves[live] == taught))
        batch.step(moves)


def _check(labels: Labels, legal: Array, teacher: str) -> None:
    if labels.scores.shape != legal.shape or not (labels.scores[legal] < np.inf).all():
        raise C3DError(f"{teacher} must give scores of shape [B, cells], none NaN or +inf")
    values = labels.values
    if values is not None and (values.shape != (len(legal),) or not (abs(values) <= 1).all()):
        raise C3DError(f"{teacher} must give values of shape [B], from -1 to 1")


def _label(game: Game, plies: list[_Ply], results: Array, td_lambda: float) -> Examples:
    """`results` are for X, and NaN for a game that was cut short."""
    shape = (len(plies), len(results))
    values, may_correct, is_played = (
        np.full(shape, np.nan),
        np.zeros(shape, bool),
        np.zeros(shape, bool),
    )
    for number, (games, _, labels, followed) in enumerate(plies):
        is_played[number, games] = True
        if labels.values is not None:
            values[number, games] = labels.values
            # As in Watkins's Q(λ), the trace is cut at any move but the teacher's: the rest of the
            # game then says little about this position. A proved value needs no correcting.
            may_correct[number, games] = (
                followed if labels.exact is None else followed > labels.exact
            )
    sides = 1 - 2 * (np.arange(len(plies))[:, None] % 2)
    targets = sides * lambda_returns(sides * values, td_lambda * may_correct, results)
    boards = np.concatenate([ply.boards for ply in plies])
    logits = np.concatenate([ply.labels.scores for ply in plies])
    return Examples.of(boards, logits, targets[is_played], legal_cells(game, boards))
