"""Measuring the network as it learns: against fixed agents, ground truth and its own best."""

import functools
import itertools

import numpy as np

from c3d.agents.base import Agent
from c3d.agents.neural import NeuralAgent
from c3d.arena.match import Match, play_match, play_out
from c3d.arena.mistakes import mistaken
from c3d.arena.ratings import fit_elo
from c3d.game.batch import Batch
from c3d.nets.evaluator import Evaluator
from c3d.training.config import Config
from c3d.training.held_out import SEED, HeldOut

_VARIETY_GAMES = 50


class Gauntlet:
    def __init__(self, config: Config, held_out: HeldOut) -> None:
        self._game, self._settings, self._held_out = config.rules, config.evaluation, held_out

    def _match(self, first: Agent | str, second: Agent | str) -> Match:
        # Agents named by spec are made afresh, so no result depends on an earlier match's cache.
        return play_match(first, second, self._settings.games, game=self._game, seed=SEED)

    @functools.cached_property
    def _between_opponents(self) -> dict[tuple[int, int], Match]:
        pairs = itertools.combinations(enumerate(self._settings.opponents), 2)
        return {(i, j): self._match(a, b) for (i, a), (j, b) in pairs}

    def measure(self, network: Evaluator) -> dict[str, float]:
        """Figures by their TensorBoard tags."""
        agent, opponents = NeuralAgent(network), self._settings.opponents
        rng = np.random.default_rng(SEED)
        figures, matches = {}, dict(self._between_opponents)
        for index, opponent in enumerate(opponents):
            matches[len(opponents), index] = match = self._match(agent, opponent)
            figures[f"score/{opponent}"], figures[f"margin/{opponent}"] = match.score, match.margin
        figures["strength/elo"] = float(fit_elo(matches).elo[-1])
        if self._settings.positions and len(self._held_out.solved.boards):
            moves = agent.moves(self._held_out.solved.boards, rng)
            figures["strength/mistake_rate"] = float(mistaken(self._held_out.solved, moves).mean())
        games = Batch(self._game, _VARIETY_GAMES)
        play_out(games, agent, NeuralAgent(network, noise=0), rng)
        figures["variety/distinct_games"] = len(np.unique(games.boards, axis=0)) / len(games)
        return figures

    def passes_gate(self, network: Evaluator, best: Evaluator) -> bool:
        """Whether the network should replace the best so far: gating, as in AlphaGo Zero.

        The newer one usually is better, so it gives way only to a result beyond one standard error.
        """
        match = self._match(NeuralAgent(network), NeuralAgent(best))
        return match.score + match.ci95 / 1.96 >= 0.5
