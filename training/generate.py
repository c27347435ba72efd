"""Playing games and having the teacher label every position in them.

In some games the learner takes one side, so that it is taught in the positions that its own
mistakes lead to. That is DAgger (Ross, Gordon and Bagnell, 2011).
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from c3d.agents.base import Agent, Labels
from c3d.agents.specs import AgentSpec
from c3d.game.batch import Batch
from c3d.nets.agent_file import AgentFile
from c3d.nets.loading import load_evaluator
from c3d.support import stopping
from c3d.support.arrays import Array
from c3d.support.errors import C3DError
from c3d.training.config import Stage
from c3d.training.examples import Examples
from c3d.training.exhaustive import label_all_positions

HELD_OUT = 20  # one game in this many is for validation


@dataclass(frozen=True)
class Job:
    """Some games to play. The result depends on this alone, not on who plays them or when."""

    learner: AgentFile
    stage: Stage
    td_lambda: float
    games: range  # their numbers in the run
    seed: tuple[int, ...]
    device: str


class Played(NamedTuple):
    training: Examples
    validation: Examples


class _Ply(NamedTuple):
    """One move of all the games still going."""

    games: Array
    boards: Array
    legal: Array
    labels: Labels
    followed: Array  # whether the teacher's own move was played


def run_job(job: Job, own_agents: Mapping[str, Agent]) -> Played:
    game = job.learner.game
    if job.stage.source == "exhaustive":
        examples = label_all_positions(game)
        repeated = Examples.join([examples] * len(job.games))
        return Played(repeated, examples)

    def load(text: str, teaches: bool) -> Agent:
        spec = AgentSpec.parse(text)
        if spec.name == "self":
            evaluator = load_evaluator(job.learner, job.learner.spec.kind, job.device)
            return spec.with_evaluator(evaluator, explore=teaches)
        return own_agents.get(text) or spec.load(game)

    teacher = load(job.stage.teacher, teaches=True)
    others = [load(text, teaches=False) for text in job.stage.others]
    batch = Batch(game, len(job.games))
    plies = _play(batch, teacher, others, job.stage, np.random.default_rng(job.seed))
    examples = _label(plies, batch.values(), job.td_lambda)
    numbers = job.games.start + np.concatenate([ply.games for ply in plies])
    held_out = numbers % HELD_OUT == 1
    return Played(examples.take(~held_out), examples.take(held_out))


def _play(
    batch: Batch, teacher: Agent, others: list[Agent], stage: Stage, rng: np.random.Generator
) -> list[_Ply]:
    # In each game the teacher takes one side, and one of the others, or itself, the other.
    opponent = rng.integers(len(others) + 1, size=len(batch))
    opponent_side = rng.choice([1, -1], size=len(batch))
    opening = rng.integers(stage.opening + 1, size=len(batch))
    plies: list[_Ply] = []
    while len(live := np.flatnonzero(~batch.done)):
        stopping.check()
        boards, legal = batch.observe()[live], batch.legal[live]
        labels = teacher.label(boards, rng)
        _check(labels, legal, stage.teacher)
        taught = labels.pick(legal, rng)
        chosen = taught.copy()
        for number, other in enumerate(others):
            if (turn := ((opponent == number) & (opponent_side == batch.turn))[live]).any():
                chosen[turn] = other.moves(boards[turn], rng)
        moves = batch.random_moves(rng)
        careful = (len(plies) >= opening[live]) & (rng.random(len(live)) >= stage.random_moves)
        moves[live[careful]] = chosen[careful]
        plies.append(_Ply(live, boards, legal, labels, moves[live] == taught))
        batch.step(moves)
    return plies


def _check(labels: Labels, legal: Array, teacher: str) -> None:
    if labels.scores.shape != legal.shape or not (labels.scores[legal] < np.inf).all():
        raise C3DError(f"{teacher} must give scores of shape [B, cells], none NaN or +inf")
    values = labels.values
    if values is not None and (values.shape != (len(legal),) or not (abs(values) <= 1).all()):
        raise C3DError(f"{teacher} must give values of shape [B], from -1 to 1")


def _label(plies: list[_Ply], results: Array, td_lambda: float) -> Examples:
    """Value targets by TD(λ) (Sutton, 1988), working back from the end of each game.

    A target is λ times the next position's, and the rest the teacher's own value. So what happened
    later corrects the teacher. Values are kept for X here, since the side to move alternates.
    """
    next_targets = results.copy()
    labelled = []
    for number, ply in reversed(list(enumerate(plies))):
        side, labels = -1 if number % 2 else 1, ply.labels
        if labels.values is None:
            targets = side * results[ply.games]
        else:
            # As in Watkins's Q(λ), the trace is cut at any move but the teacher's: the rest of the
            # game then says little about this position. A proved value needs no correcting.
            is_estimate = True if labels.exact is None else ~labels.exact
            trace = td_lambda * ply.followed * is_estimate
            targets = trace * side * next_targets[ply.games] + (1 - trace) * labels.values
            next_targets[ply.games] = side * targets
        labelled.append(Examples.of(ply.boards, labels.scores, targets, ply.legal))
    return Examples.join(labelled[::-1])
