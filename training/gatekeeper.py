"""The gatekeeper, which evaluates checkpoints in the background and keeps the best one.

The best checkpoint is the run's agent. Unlike in AlphaGo Zero, it is not the one that plays the
training games: the actors get the learner's recent weights, whether or not they passed the gate.
"""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from dataclasses import replace
from typing import Any, NamedTuple

from c3d.agents.base import Agent
from c3d.arena.match import Match
from c3d.arena.ratings import rating_against
from c3d.arena.solved_positions import Solved
from c3d.nets.agent_file import AgentFile
from c3d.nets.inference import Evaluator
from c3d.training.actors.threads import Actors, StoppableThreads
from c3d.training.checkpoint import SELF_ELO, Checkpoint, Row
from c3d.training.config.keys import Config
from c3d.training.evaluation import (
    EvaluationMatches,
    HeldOut,
    MatchesByPair,
    Measurement,
    games_for_rating,
)
from c3d.training.examples import HeldOutFilter
from c3d.training.schedule import Clock, Schedule
from c3d.training.self_play import evaluator_of
from c3d.utils import stopping, threads

# In a timed run, an evaluation and the solving of the held-out positions may each take its share of
# the budget, or `_SECONDS` if that is more. The last evaluation comes after the budget's end, so
# its share is small.
_EVALUATION_SHARE, _LAST_SHARE, _SOLVING_SHARE, _SECONDS = 1 / 25, 1 / 100, 1 / 10, 3.0
# A checkpoint is rated against this many of the latest ones. With only one, each match's error
# would stay in the curve for good.
_RIVALS = 2
_MOST_SHARE = 0.05  # a timed run skips evaluations while they exceed this share of its time so far


def passes_gate(match: Match | None, best_is_init: bool) -> bool:
    """Whether a checkpoint with this result replaces the best: gating, as in AlphaGo Zero.

    It must score at least 0.5, or the best could get a little worse with each replacement. An agent
    given as `init` is known to be good, so it has to be beaten by more than the 95% interval. If
    there was no time for a match, the newer checkpoint is taken to be better than any but `init`.
    """
    if best_is_init:
        return match is not None and match.score - match.ci95 > 0.5
    return match is None or match.score >= 0.5


class _Outcome(NamedTuple):
    measurement: Measurement
    gate_match: Match | None
    rating_matches: list[Match | None]  # against each of the task's `rivals`
    between_opponents: MatchesByPair
    seconds: float


class EvaluationTask(NamedTuple):
    """One checkpoint's matches, for an actor to play."""

    config: Config
    network: AgentFile
    best: AgentFile | None
    rivals: list[AgentFile]  # earlier checkpoints, to be rated against
    rating_games: int
    is_last: bool
    solved: list[Solved]
    between_opponents: MatchesByPair
    seconds: float

    @property
    def players(self) -> tuple[str, ...]:
        return self.config.evaluation.opponents

    def run(self, external_agents: Mapping[str, Agent]) -> _Outcome:
        matches = EvaluationMatches(
            self.config, self.solved, self.between_opponents, external_agents
        )
        parts: list[Callable[[], Any]] = [
            lambda: matches.measure(evaluator_of(self.network)),
            lambda: self.best and matches.gate_match(self.network, self.best, self.is_last),
            lambda: [
                matches.checkpoint_match(self.network, x, self.rating_games) for x in self.rivals
            ],
        ]
        started = time.monotonic()
        with stopping.within(self.seconds), threads.sharing_among(len(parts)):
            measurement, gate, rated = threads.share(lambda part: part(), parts)
        return _Outcome(
            measurement, gate, rated, self.between_opponents, time.monotonic() - started
        )


class EvaluationResult(NamedTuple):
    checkpoint: Checkpoint  # the one that was evaluated, with its scores added
    figures: Row
    network: Evaluator
    best: Checkpoint | None  # the best so far, which may be this one
    rivals: tuple[Checkpoint, ...]  # the latest that have a rating, which may include this one
    is_setback: bool  # whether it lost to the best by more than the 95% interval


class Gatekeeper:
    """Evaluates the submitted checkpoints one at a time, in order.

    Its thread first finds and solves the held-out positions. It then sends each checkpoint's
    matches to `actors`, and applies `passes_gate` to the result.
    """

    def __init__(
        self,
        schedule: Schedule,
        clock: Clock,
        best: Checkpoint | None,
        rivals: tuple[Checkpoint, ...],
        actors: Actors,
    ) -> None:
        self._schedule, self._config, self._clock = schedule, schedule.config, clock
        self._best, self._rivals, self._actors = best, rivals, actors
        self._held_out = HeldOut(self._config.rules, self._config.evaluation.positions)
        self._between_opponents: MatchesByPair = {}
        self._thread = StoppableThreads(1)
        self._waiting: deque[Future[EvaluationResult]] = deque()
        self._seconds = 0.0  # spent on evaluations, not counting that of the initial network
        self._found = self._thread.start(self._prepare, self._held_out.find, _EVALUATION_SHARE)
        self._solved = self._thread.start(self._prepare, self._held_out.solve, _SOLVING_SHARE)

    def held_out_filter(self, wait: bool = True) -> HeldOutFilter | None:
        """The filter that keeps the held-out positions out of training.

        None if no position is held out or, without `wait`, while they are still being found.
        """
        if wait:
            stopping.wait_for([self._found])
        return self._held_out.filter if self._found.done() else None

    def has_time(self) -> bool:
        """Whether another evaluation may be submitted. Only a timed run ever skips one."""
        spent = math.inf if self._waiting else self._seconds
        return spent <= self._schedule.limit(_MOST_SHARE * self._clock())

    def submit(self, checkpoint: Checkpoint, is_last: bool = False) -> None:
        self._waiting.append(self._thread.start(self._evaluate, checkpoint, is_last))

    def results(self, wait: bool) -> Iterator[EvaluationResult]:
        """Yield the results that are ready, in order. With `wait`, wait for all of them."""
        while self._waiting and (wait or self._waiting[0].done()):
            stopping.wait_for([self._solved, self._waiting[0]])
            yield self._waiting.popleft().result()

    def close(self) -> None:
        self._thread.close()

    def _prepare(self, work: Callable[[], None], share: float) -> None:
        with stopping.within(self._schedule.allowance(share, _SECONDS, self._clock())):
            work()

    def _evaluate(self, checkpoint: Checkpoint, is_last: bool) -> EvaluationResult:
        config, schedule, best = self._config, self._schedule, self._best
        network, is_start = checkpoint.agent_file(config), not checkpoint.record["games"]
        if is_last:
            seconds = schedule.limit(max(_LAST_SHARE * schedule.total, _SECONDS))
        else:
            seconds = schedule.allowance(_EVALUATION_SHARE, _SECONDS, self._clock())
        since = checkpoint.record["games"] - (
            self._rivals[-1].record["games"] if self._rivals else 0
        )
        task = EvaluationTask(
            config,
            network,
            best.agent_file(config) if best else None,
            [rival.agent_file(config) for rival in self._rivals],
            games_for_rating(config, since) // _RIVALS,
            is_last,
            self._held_out.solved,
            self._between_opponents,
            seconds,
        )
        stopping.wait_for([running := self._actors.submit(task)])
        (figures, matches), gate, rated, self._between_opponents, seconds = running.result()
        self._seconds += 0 if is_start else seconds

        # An untrained network is measured as a baseline, but never becomes the best.
        if best is None:
            passes = not is_start or config.init is not None
        else:
            passes = passes_gate(gate, best_is_init=not best.record["games"])
        results = {
            "scores": {name: match.score for name, match in matches.items()},
            "ci95": {name: match.ci95 for name, match in matches.items()},
        }
        checkpoint = replace(checkpoint, record=checkpoint.record | results)
        figures |= self._rate(checkpoint, rated)
        self._best = checkpoint if passes else best
        is_setback = gate is not None and gate.score + gate.ci95 < 0.5
        return EvaluationResult(
            checkpoint, figures, evaluator_of(network), self._best, self._rivals, is_setback
        )

    def _rate(self, checkpoint: Checkpoint, matches: list[Match | None]) -> Row:
        """Rate it against the rivals, and make it one. The first to be rated is at 0."""
        pairs = zip(self._rivals, matches, strict=True)
        results = [(rival.row[SELF_ELO], match) for rival, match in pairs if match]
        if self._rivals and not results:
            return {}
        rating = {SELF_ELO: rating_against(results) if results else 0.0}
        rated = Checkpoint.at(checkpoint.row | rating, checkpoint.weights)
        self._rivals = (*self._rivals, rated)[-_RIVALS:]
        return rating
