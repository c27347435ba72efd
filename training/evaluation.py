"""Measuring checkpoints as a run goes on: against fixed agents, solved positions and its own best.

If time runs out, the figures rest on the games played until then, and may be missing.
"""

import contextlib
import functools
import itertools
import math
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from c3d.agents.base import Agent
from c3d.agents.neural import NeuralAgent
from c3d.arena.match import Match, play_match, play_out
from c3d.arena.mistakes import mistaken
from c3d.arena.ratings import fit_elo
from c3d.arena.solved import Solved, sample_positions, solve_positions
from c3d.game.batch import Batch
from c3d.game.rules import Game
from c3d.game.symmetry import fingerprints
from c3d.nets.evaluator import Evaluator
from c3d.nets.loading import load_evaluator
from c3d.support import limits, stopping, threads
from c3d.support.errors import warn_once
from c3d.training.checkpoint import Checkpoint, Row
from c3d.training.config.keys import Config
from c3d.training.examples import Examples
from c3d.training.schedule import Clock, Schedule

SEED = 2**32 - 1  # the same positions and openings in every run, so that curves compare
_SOLVE_NODES = 20_000
_PART_POSITIONS = 25
_FINGERPRINTS_AT_ONCE = 4096


class HeldOut:
    def __init__(self, game: Game, count: int) -> None:
        self._game, self._count = game, count
        self.boards = np.zeros((0, game.cells), np.int8)
        self._fingerprints = np.zeros(0, np.int64)
        self.solved: list[Solved] = []

    def find(self) -> None:
        """Choose the positions. If time runs out first, there are none."""
        if self._count:
            with contextlib.suppress(stopping.OutOfTime):
                self.boards = sample_positions(self._game, self._count, SEED)
        self._fingerprints = fingerprints(self._game, self.boards)

    def solve(self) -> None:
        """Those that there is time for. Every evaluation then uses just those, so rates compare."""
        with contextlib.suppress(stopping.OutOfTime):
            for rows in threads.shards(len(self.boards), _PART_POSITIONS):
                self.solved.append(solve_positions(self._game, self.boards[rows], _SOLVE_NODES))
        if self._count and not any(len(part.boards) for part in self.solved):
            warn_once(
                "There will be no curve of mistakes, since no position where the move matters was "
                "solved in time. `c3d evaluate` can measure them afterwards."
            )

    def dropped_from(self, examples: Examples) -> Examples:
        """The examples less these positions and their mirror images.

        A very small game has too few positions to spare any.
        """
        if self._game.cells <= limits.EXHAUSTIVE_CELLS or not len(self.boards):
            return examples
        stones = np.count_nonzero(examples.boards, axis=1)
        suspects = np.flatnonzero(np.isin(stones, np.count_nonzero(self.boards, axis=1)))
        is_kept = np.ones(examples.size, bool)
        for some in threads.shards(len(suspects), _FINGERPRINTS_AT_ONCE):
            found = fingerprints(self._game, examples.boards[suspects[some]])
            is_kept[suspects[some]] = ~np.isin(found, self._fingerprints)
        return examples.take(is_kept)


_VARIETY_GAMES = 50
# While the gate's match is too close to call it goes on, to this many times `evaluation.games`.
# The last checkpoint gets more, since no later one can put a wrong decision right.
_GATE_MATCHES, _LAST_GATE_MATCHES = 3, 16
# Under a deadline a match is played in parts, of this many openings over the square of the cells.
_PART_WORK = 2**18
_RULES_FILE_SLOWNESS = 32  # its opponents play out whole games for each move


def play_in_parts(
    first: Agent | str, second: Agent | str, games: int, game: Game, seed: int = SEED
) -> Match | None:
    """A match or, under a deadline, as much of it as there is time for."""
    opening_work = game.cells**2 * (1 if game.has_lines else _RULES_FILE_SLOWNESS)
    size, parts = 2 * max(_PART_WORK // opening_work, 1) if stopping.has_deadline() else games, []
    with contextlib.suppress(stopping.OutOfTime):
        for done in range(0, games, size):
            # Agents named by spec are made afresh, so no result depends on an earlier one's cache.
            parts.append(
                play_match(first, second, min(size, games - done), game=game, seed=seed + done)
            )
    return Match.joined(parts) if parts else None


class Measurement(NamedTuple):
    figures: dict[str, float]  # by their TensorBoard tags
    matches: dict[str, Match]  # by opponent


class EvaluationMatches:
    def __init__(self, config: Config, held_out: HeldOut, guests: Mapping[str, Agent]) -> None:
        self._config, self._held_out = config, held_out
        self._opponents = [guests.get(name, name) for name in config.evaluation.opponents]
        self._between_opponents: dict[tuple[int, int], Match | None] = {}

    def _match(self, first: Agent | str, second: Agent | str) -> Match | None:
        return play_in_parts(first, second, self._config.evaluation.games, self._config.rules)

    def measure(self, network: Evaluator) -> Measurement:
        agent, names = NeuralAgent(network), self._config.evaluation.opponents
        mistake_rate = self._mistake_rate(agent)  # first, since the matches can use up the time
        # All at once, so that a slow opponent does not take the time of the others.
        with threads.sharing_among(len(names)):
            played = threads.share(lambda opponent: self._match(agent, opponent), self._opponents)
        matches = {name: match for name, match in zip(names, played, strict=True) if match}
        figures: dict[str, float] = {}
        for name, match in matches.items():
            figures |= {f"score/{name}": match.score, f"margin/{name}": match.margin}
        more = {"strength/mistake_rate": mistake_rate}
        with contextlib.suppress(stopping.OutOfTime):
            more["variety/distinct_games"] = self._variety(network)
            more["strength/elo"] = self._elo(played)
        figures |= {tag: figure for tag, figure in more.items() if figure is not None}
        return Measurement(figures, matches)

    def _variety(self, network: Evaluator) -> float:
        games, rng = Batch(network.game, _VARIETY_GAMES), np.random.default_rng(SEED)
        play_out(games, NeuralAgent(network), NeuralAgent(network, noise=0), rng)
        return len(np.unique(games.boards, axis=0)) / len(games)

    def _elo(self, played: list[Match | None]) -> float | None:
        opponents = self._opponents
        for (i, a), (j, b) in itertools.combinations(enumerate(opponents), 2):
            self._between_opponents[i, j] = self._between_opponents.get((i, j)) or self._match(a, b)
        pairs = self._between_opponents | {(len(opponents), i): x for i, x in enumerate(played)}
        matches = {pair: match for pair, match in pairs.items() if match}
        return float(fit_elo(matches).elo[-1]) if len(matches) == len(pairs) else None

    def _mistake_rate(self, agent: Agent) -> float | None:
        rng, parts = np.random.default_rng(SEED), self._held_out.solved
        wrong = [flag for part in parts for flag in mistaken(part, agent.moves(part.boards, rng))]
        return float(np.mean(wrong)) if wrong else None

    def gate_match(self, network: Evaluator, best: Evaluator, is_last: bool) -> Match | None:
        """Against the best checkpoint so far."""
        agents, games = (NeuralAgent(network), NeuralAgent(best)), self._config.evaluation.games
        match: Match | None = None
        for number in range(_LAST_GATE_MATCHES if is_last else _GATE_MATCHES):
            if not (
                more := play_in_parts(*agents, games, self._config.rules, SEED + number * games)
            ):
                break
            match = Match.joined([match, more]) if match else more
            if abs(match.score - 0.5) > match.ci95:
                break
        return match


def passes_gate(match: Match | None, best_is_init: bool) -> bool:
    """Whether a checkpoint with this result replaces the best: gating, as in AlphaGo Zero.

    It must not lose, however narrowly, or the best could get a little worse each time. The agent
    that a run started from is known to be good, and has to be beaten by more than the interval.
    With no time for a match, the newer one is likelier to be the better.
    """
    if best_is_init:
        return match is not None and match.score - match.ci95 > 0.5
    return match is None or match.score >= 0.5


# In a timed run, each task may take its share of the budget, or these seconds if that is more.
# The last evaluation takes no more than these seconds.
_EVALUATION_SHARE, _SOLVING_SHARE, _SECONDS = 1 / 25, 1 / 10, 3.0
_MOST_SHARE = 0.05  # of the time so far; beyond it, a timed run skips evaluations


class EvaluationResult(NamedTuple):
    checkpoint: Checkpoint  # now with its scores
    figures: Row
    network: Evaluator
    best: Checkpoint | None  # so far
    is_setback: bool  # whether it lost to the best by more than the 95% interval


class Gatekeeper:
    """It evaluates checkpoints in the background, in order, and keeps the best."""

    def __init__(
        self, schedule: Schedule, clock: Clock, best: Checkpoint | None, guests: Mapping[str, Agent]
    ) -> None:
        self._config, self._schedule, self._clock, self._best = (
            schedule.config,
            schedule,
            clock,
            best,
        )
        self._held_out = HeldOut(self._config.rules, self._config.evaluation.positions)
        self._matches = EvaluationMatches(self._config, self._held_out, guests)
        self._thread, self._closing = threads.pool(1), threading.Event()
        self._waiting: deque[Future[EvaluationResult]] = deque()
        self._seconds = 0.0  # spent on evaluations, but for that of the start
        self._found = self._in_background(self._held_out.find, _EVALUATION_SHARE)
        self._solved = self._in_background(self._held_out.solve, _SOLVING_SHARE)

    def without_held_out(self, examples: Examples) -> Examples:
        stopping.wait_for([self._found])
        return self._held_out.dropped_from(examples)

    def has_time(self) -> bool:
        """For another evaluation. Only a timed run can lack it."""
        spent = math.inf if self._waiting else self._seconds
        return spent <= self._schedule.limit(_MOST_SHARE * self._clock())

    def submit(self, checkpoint: Checkpoint, is_last: bool = False) -> None:
        share = None if is_last else _EVALUATION_SHARE
        evaluate = functools.partial(self._evaluate, checkpoint, is_last)
        self._waiting.append(self._in_background(evaluate, share))

    def results(self, wait: bool) -> Iterator[EvaluationResult]:
        """Those that are ready, or with `wait` all of them."""
        while self._waiting and (wait or self._waiting[0].done()):
            stopping.wait_for([self._solved, self._waiting[0]])
            yield self._waiting.popleft().result()

    def _in_background(self, task: Callable[[], Any], share: float | None) -> Future[Any]:
        def run() -> Any:
            schedule, now = self._schedule, self._clock()
            seconds = (
                schedule.allowance(share, _SECONDS, now) if share else schedule.limit(_SECONDS)
            )
            with stopping.stop_on(self._closing), stopping.within(seconds):
                return task()

        return self._thread.submit(run)

    def close(self) -> None:
        self._closing.set()
        self._thread.shutdown(cancel_futures=True)

    def _evaluator(self, checkpoint: Checkpoint) -> Evaluator:
        return load_evaluator(checkpoint.agent_file(self._config), self._config.network_spec.kind)

    def _evaluate(self, checkpoint: Checkpoint, is_last: bool) -> EvaluationResult:
        network, best = self._evaluator(checkpoint), self._best
        started, is_start = self._clock(), not checkpoint.record["games"]

        def measure() -> Measurement:
            return self._matches.measure(network)

        def gate_match() -> Match | None:
            if best is None:
                return None
            return self._matches.gate_match(network, self._evaluator(best), is_last)

        tasks: list[Callable[[], Any]] = [measure, gate_match]
        with threads.sharing_among(len(tasks)):
            (figures, matches), gate = threads.share(lambda task: task(), tasks)
        if best is None:  # an untrained start is measured only to be compared with
            passes = not is_start or self._config.init is not None
        else:
            passes = passes_gate(gate, best_is_init=not best.record["games"])
        results = {
            "scores": {name: match.score for name, match in matches.items()},
            "ci95": {name: match.ci95 for name, match in matches.items()},
        }
        checkpoint = replace(checkpoint, record=checkpoint.record | results)
        self._best = checkpoint if passes else best
        self._seconds += 0 if is_start else self._clock() - started
        is_setback = gate is not None and gate.score + gate.ci95 < 0.5
        return EvaluationResult(checkpoint, figures, network, self._best, is_setback)
