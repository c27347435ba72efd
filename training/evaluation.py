"""Measuring the strength of a checkpoint during a run.

A checkpoint plays matches against fixed opponents, which give its scores and its Elo rating. Its
mistake rate is measured on solved positions that are held out from training. It also plays the
*gate match* against the best checkpoint so far, from which `gatekeeper.py` decides which to keep.
Once the fixed opponents lose every game they show no more progress, so a checkpoint also plays the
latest ones before it, and is rated against those.

If time runs out, the metrics are based on the games played until then, and some may be missing.
"""

import collections
import contextlib
import functools
import itertools
import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from c3d.agents.base import Agent
from c3d.agents.factory import as_agent
from c3d.agents.mcts import MCTSAgent
from c3d.agents.neural import NeuralAgent
from c3d.agents.spec import AgentSpec
from c3d.arena.match import Match, play_out, run_match
from c3d.arena.ratings import fit_elo
from c3d.arena.scoring import mistaken
from c3d.arena.solved_positions import Solved, sample_positions, solve_positions
from c3d.games.base import Game
from c3d.games.batch import Batch
from c3d.games.state import GameState
from c3d.nets.agent_file import AgentFile
from c3d.nets.inference import Evaluator
from c3d.training.config.keys import Config, Stage
from c3d.training.examples import HeldOutFilter
from c3d.training.self_play import evaluator_of
from c3d.training.starts import level_openings
from c3d.utils import limits, stopping, threads
from c3d.utils.errors import warn_once

SEED = 2**32 - 1  # every run uses the same positions and openings, so curves can be compared
_SOLVE_NODES = 20_000
_PART_POSITIONS = 25


class HeldOut:
    """The positions on which the mistake rate is measured, which training must not see."""

    def __init__(self, game: Game, count: int) -> None:
        self._game, self._count = game, count
        self.boards = np.zeros((0, game.position_size), np.int8)
        self.solved: list[Solved] = []

    def find(self) -> None:
        """Choose the positions. If time runs out first, there are none."""
        if self._count:
            with contextlib.suppress(stopping.OutOfTime):
                self.boards = sample_positions(self._game, self._count, SEED)

    def solve(self) -> None:
        """Solve as many of the positions as there is time for.

        Every evaluation then uses just those, so that the mistake rates can be compared.
        """
        with contextlib.suppress(stopping.OutOfTime):
            for rows in threads.shards(len(self.boards), _PART_POSITIONS):
                self.solved.append(solve_positions(self._game, self.boards[rows], _SOLVE_NODES))
        if self._count and not any(len(part.positions) for part in self.solved):
            warn_once(
                "There will be no curve of mistakes, since no position where the move matters was "
                "solved in time. `c3d evaluate` can measure them afterwards."
            )

    @functools.cached_property
    def filter(self) -> HeldOutFilter | None:
        """The filter that keeps these positions out of training.

        None if there are no positions, or if the game is too small for training to do without them.
        """
        if self._game.cells <= limits.EXHAUSTIVE_CELLS or not len(self.boards):
            return None
        stones = np.unique(np.count_nonzero(self.boards, axis=1))
        return HeldOutFilter(self._game, stones, self._game.fingerprints(self.boards))


_MOST_VARIETY_GAMES = 50
# While the gate match is too close to call, it goes on, in up to this many parts. The first has
# `evaluation.games`, and each later one twice as many as the one before. The last checkpoint gets
# more, since no later one can correct a wrong decision.
_GATE_PARTS, _LAST_GATE_PARTS = 2, 4
# The gate match searches once the run has played this many times `evaluation.games`. By default,
# those matches are then less than a tenth of its games.
_TRAINED_BEFORE_SEARCHING = 200
_MOST_RATING_GAMES = 2000
# Under a deadline a match is played in parts, so that the finished parts count if time runs out. A
# part has `_PART_WORK / cells**2` openings, each of which is played from both sides.
_PART_WORK = 2**18
_RULES_FILE_SLOWNESS = 32  # parts are this much smaller for a rules file, as rollouts are slow


class _Part(NamedTuple):
    start: float  # the share of its match that comes before it
    play: Callable[[], Match]


def _parts(
    first: Agent | str,
    second: Agent | str,
    games: int,
    game: Game,
    seed: int,
    openings: list[GameState] | None,
) -> list[_Part]:
    """`openings` has a position for each pair of games. Without it, the openings are random."""
    opening_work = game.cells**2 * (1 if game.line_rules else _RULES_FILE_SLOWNESS)
    size = 2 * max(_PART_WORK // opening_work, 1) if stopping.has_deadline() else games

    def play(done: int) -> Match:
        # Agents named by spec are made afresh, so no result depends on an earlier one's cache.
        a, b = as_agent(first, game), as_agent(second, game)
        starts = openings[done // 2 :] if openings else None
        return run_match(a, b, min(size, games - done), starts, seed + done)

    return [_Part(done / games, functools.partial(play, done)) for done in range(0, games, size)]


def _play_while_there_is_time(parts: list[_Part]) -> Match | None:
    """If the parts are of several matches, these advance together."""
    played = []
    with contextlib.suppress(stopping.OutOfTime):
        for part in sorted(parts, key=lambda part: part.start):
            played.append(part.play())
    return Match.joined(played) if played else None


def play_in_parts(first: Agent | str, second: Agent | str, games: int, game: Game) -> Match | None:
    """A match or, under a deadline, as much of it as there is time for."""
    return _play_while_there_is_time(_parts(first, second, games, game, SEED, None))


def games_for_rating(config: Config, trained_games: int) -> int:
    """How many games compare two checkpoints that are `trained_games` apart.

    Games with no search cost little next to training games, so a long run can afford more of them.
    """
    return max(config.evaluation.games, min(2 * (trained_games // 8), _MOST_RATING_GAMES))


def _simulations_at_gate(config: Config, trained_games: int) -> int:
    """The search for the gate match: that of self-play, once the run is long enough to afford it.

    People play against a network that searches. Late in training it can gain strength with a search
    while it gains none without, so only a match with a search shows which checkpoint is better.
    """
    teacher = AgentSpec.parse(config.stages[-1].teacher)
    is_long = trained_games >= _TRAINED_BEFORE_SEARCHING * config.evaluation.games
    return teacher.options["sims"] if is_long and teacher.name == "self" else 0


def _level_openings(network: Evaluator, stage: Stage, count: int, seed: int) -> list[GameState]:
    game, rng = network.game, np.random.default_rng(seed)
    boards, turns, _ = level_openings(network, count, stage.opening, stage.openings_tried, rng)
    positions = game.layout.seen_by(boards, turns)
    return [GameState(game, *each) for each in zip(positions, turns.tolist(), strict=True)]


MatchesByPair = dict[tuple[int, int], Match | None]  # by the opponents' indices in the config


class Measurement(NamedTuple):
    figures: dict[str, float]  # by their TensorBoard tags
    matches: dict[str, Match]  # by opponent


class EvaluationMatches:
    """The matches and measurements of one evaluation.

    The Elo rating also needs matches between the fixed opponents. `between_opponents` caches those
    from one evaluation to the next, and any that are missing are played and added to it.
    """

    def __init__(
        self,
        config: Config,
        solved: list[Solved],
        between_opponents: MatchesByPair,
        external_agents: Mapping[str, Agent],
    ) -> None:
        self._config, self._solved, self._between_opponents = config, solved, between_opponents
        self._opponents = [external_agents.get(name, name) for name in config.evaluation.opponents]

    def _match(self, first: Agent | str, second: Agent | str) -> Match | None:
        return play_in_parts(first, second, self._config.evaluation.games, self._config.rules)

    def measure(self, network: Evaluator) -> Measurement:
        agent, names = NeuralAgent(network), self._config.evaluation.opponents
        # These come first, since the matches can use up the time.
        more = {"strength/mistake_rate": self._mistake_rate(agent)}
        with contextlib.suppress(stopping.OutOfTime):
            more["variety/distinct_games"] = self._variety(network)
        # The matches run in parallel, so that a slow opponent does not use up the others' time.
        with threads.sharing_among(len(names)):
            played = threads.share(lambda opponent: self._match(agent, opponent), self._opponents)
        matches = {name: match for name, match in zip(names, played, strict=True) if match}
        figures: dict[str, float] = {}
        for name, match in matches.items():
            figures |= {f"score/{name}": match.score, f"margin/{name}": match.margin}
        with contextlib.suppress(stopping.OutOfTime):
            more["strength/elo"] = self._elo(played)
        figures |= {tag: figure for tag, figure in more.items() if figure is not None}
        return Measurement(figures, matches)

    def _variety(self, network: Evaluator) -> float:
        """The share of distinct final positions when the network plays itself, X with noise."""
        count = min(self._config.evaluation.games, _MOST_VARIETY_GAMES)
        games, rng = Batch(network.game, count), np.random.default_rng(SEED)
        play_out(games, NeuralAgent(network), NeuralAgent(network, noise=0), rng)
        return len(np.unique(games.boards, axis=0)) / len(games)

    def _elo(self, played: list[Match | None]) -> float | None:
        """The network's rating, with the first opponent at 0. None if any match is missing."""
        opponents = self._opponents
        for (i, a), (j, b) in itertools.combinations(enumerate(opponents), 2):
            self._between_opponents[i, j] = self._between_opponents.get((i, j)) or self._match(a, b)
        pairs = self._between_opponents | {(len(opponents), i): x for i, x in enumerate(played)}
        matches = {pair: match for pair, match in pairs.items() if match}
        return float(fit_elo(matches).elo[-1]) if len(matches) == len(pairs) else None

    def _mistake_rate(self, agent: Agent) -> float | None:
        rng, parts = np.random.default_rng(SEED), self._solved
        wrong: list[bool] = []
        with contextlib.suppress(stopping.OutOfTime):
            for part in parts:
                actions = agent.pick_actions(part.positions, rng)
                wrong += mistaken(agent, part, actions, _SOLVE_NODES, rng).tolist()
        is_whole = len(wrong) == sum(len(part.positions) for part in parts)
        return float(np.mean(wrong)) if wrong and is_whole else None

    def checkpoint_match(
        self, network: AgentFile, other: AgentFile, games: int, seed: int = SEED, sims: int = 0
    ) -> Match | None:
        """A match on the boards of the last stage, in the same shares as that stage's games.

        If the stage needs level openings, so does the match: from others, X wins every game.
        """
        stage, variants = self._config.stages[-1], self._config.variants_of(-1)
        parts = []
        for variant, share in collections.Counter(variants).items():
            pairs = math.ceil(games * share / (2 * len(variants)))
            ours, theirs = (evaluator_of(replace(x, game=variant)) for x in (network, other))
            a, b = (MCTSAgent(x, sims) if sims else NeuralAgent(x) for x in (ours, theirs))
            is_level = stage.openings_tried > 1
            openings = _level_openings(theirs, stage, pairs, seed) if is_level else None
            parts += _parts(a, b, 2 * pairs, variant, seed, openings)
        return _play_while_there_is_time(parts)

    def gate_match(self, network: AgentFile, best: AgentFile, is_last: bool) -> Match | None:
        """Play the best checkpoint so far, until the result is significant or a limit is met."""
        match: Match | None = None
        sims = _simulations_at_gate(self._config, network.training["games"])
        for part in range(_LAST_GATE_PARTS if is_last else _GATE_PARTS):
            games = self._config.evaluation.games << part
            if not (more := self.checkpoint_match(network, best, games, SEED + games, sims)):
                break
            match = Match.joined([match, more]) if match else more
            if abs(match.score - 0.5) > match.ci95:
                break
        return match
