"""Measuring the network as it learns: against fixed agents, ground truth and its own best."""

import functools
import itertools

import numpy as np

from c3d.agents.base import Agent
from c3d.agents.neural import NeuralAgent
from c3d.arena.match import Match, play_match, play_out
from c3d.arena.mistakes import mistaken
from c3d.arena.ratings import fit_elo
from c3d.arena.solved import Solved, generate_solved
from c3d.game.batch import Batch
from c3d.game.lines import line_counts
from c3d.game.rules import Game
from c3d.nets.base import Network
from c3d.support import limits
from c3d.support.arrays import Array
from training.config import Config
from training.examples import Examples

_SEED = 2**32 - 1  # the same openings and positions in every run, so that curves compare
_SOLVE_NODES = 20_000
_VARIETY_GAMES = 50


def _fingerprints(game: Game, boards: Array) -> Array:
    """A number for each board that no symmetry changes: a hash of how its lines are filled."""
    codes = np.random.default_rng(0).integers(2**48, size=(game.connect + 1,) * 2)
    return np.asarray(codes[line_counts(game, boards)].sum(axis=1))


class Examiner:
    def __init__(self, config: Config) -> None:
        self._game, self._settings = config.rules, config.evaluation

    @functools.cached_property
    def _solved(self) -> Solved:
        return generate_solved(self._game, self._settings.positions, _SOLVE_NODES, _SEED)

    def without_test_positions(self, examples: Examples) -> Examples:
        """Drop the positions that the mistake rate is measured on, and their mirror images.

        A very small game has too few positions to spare any.
        """
        if self._game.cells <= limits.EXHAUSTIVE_CELLS or not self._settings.positions:
            return examples
        return examples.take(~np.isin(_fingerprints(self._game, examples.boards), self._held))

    @functools.cached_property
    def _held(self) -> Array:
        return _fingerprints(self._game, self._solved.boards)

    def _match(self, first: Agent | str, second: Agent | str) -> Match:
        # Agents named by spec are made afresh, so no result depends on an earlier match's cache.
        return play_match(first, second, self._settings.games, game=self._game, seed=_SEED)

    @functools.cached_property
    def _between_opponents(self) -> dict[tuple[int, int], Match]:
        pairs = itertools.combinations(enumerate(self._settings.opponents), 2)
        return {(i, j): self._match(a, b) for (i, a), (j, b) in pairs}

    def measure(self, network: Network) -> dict[str, float]:
        """Figures by their TensorBoard tags."""
        agent, opponents = NeuralAgent(network), self._settings.opponents
        rng = np.random.default_rng(_SEED)
        figures, matches = {}, dict(self._between_opponents)
        for index, opponent in enumerate(opponents):
            matches[len(opponents), index] = match = self._match(agent, opponent)
            figures[f"score/{opponent}"], figures[f"margin/{opponent}"] = match.score, match.margin
        figures["strength/elo"] = float(fit_elo(matches)[0][-1])
        if self._settings.positions and len(self._solved.boards):
            moves = agent.moves(self._solved.boards, rng)
            figures["strength/mistake_rate"] = float(mistaken(self._solved, moves).mean())
        games = Batch(self._game, _VARIETY_GAMES)
        play_out(games, agent, NeuralAgent(network, noise=0), rng)
        figures["variety/distinct_games"] = len(np.unique(games.boards, axis=0)) / len(games)
        return figures

    def is_as_good(self, network: Network, best: Network) -> bool:
        """Whether the network should replace the best so far.

        The newer one usually is better, so it gives way only to a result beyond one standard error.
        """
        match = self._match(NeuralAgent(network), NeuralAgent(best))
        return match.score + match.ci95 / 1.96 >= 0.5
