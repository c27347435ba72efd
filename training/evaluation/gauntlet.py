"""Measuring the network as it learns: against fixed agents, ground truth and its own best.

If time runs out, the figures rest on the games played until then, and may be missing.
"""

import contextlib
import itertools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from c3d.agents.base import Agent
from c3d.agents.neural import NeuralAgent
from c3d.arena.match import Match, play_match, play_out
from c3d.arena.mistakes import mistaken
from c3d.arena.ratings import fit_elo
from c3d.game.batch import Batch
from c3d.game.rules import Game
from c3d.nets.evaluator import Evaluator
from c3d.support import stopping, threads
from c3d.training.config.keys import Config
from c3d.training.evaluation.held_out import SEED, HeldOut

_VARIETY_GAMES = 50
# Under a deadline a match is played in parts, of this many openings over the square of the cells.
_PART_WORK = 2**18
_RULES_FILE_SLOWNESS = 32  # its opponents play out whole games for each move


def play_in_parts(first: Agent | str, second: Agent | str, games: int, game: Game) -> Match | None:
    """A match or, under a deadline, as much of it as there is time for."""
    opening_work = game.cells**2 * (1 if game.has_lines else _RULES_FILE_SLOWNESS)
    size, parts = 2 * max(_PART_WORK // opening_work, 1) if stopping.has_deadline() else games, []
    with contextlib.suppress(stopping.OutOfTime):
        for done in range(0, games, size):
            # Agents named by spec are made afresh, so no result depends on an earlier one's cache.
            parts.append(
                play_match(first, second, min(size, games - done), game=game, seed=SEED + done)
            )
    return Match.joined(parts) if parts else None


class Measurement(NamedTuple):
    figures: dict[str, float]  # by their TensorBoard tags
    matches: dict[str, Match]  # by opponent


class Gauntlet:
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

    def passes_gate(self, network: Evaluator, best: Evaluator, best_is_init: bool) -> bool:
        """Whether the network should replace the best so far: gating, as in AlphaGo Zero.

        The newer one usually is better, so it gives way only to a loss beyond the 95% interval.
        But the agent that a run started from is known to be good, and has to be clearly beaten.
        """
        match = self._match(NeuralAgent(network), NeuralAgent(best))
        if best_is_init:
            return match is not None and match.score - match.ci95 > 0.5
        return match is None or match.score + match.ci95 >= 0.5
