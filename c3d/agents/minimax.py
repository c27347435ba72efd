"""Alpha-beta as an agent and a teacher."""

import numpy as np

from c3d.agents.base import Agent, Labels
from c3d.game.rules import Game
from c3d.solver.solver import Solver
from c3d.solver.utility import POINT, UNKNOWN, WIN, utility_value
from c3d.support.arrays import Array

_DEPTH = 4  # with neither depth nor ms given...
_SOLVED_CELLS = 12  # ...until this few cells are empty, and it searches to the end
_UTILITY_PER_LOGIT = 16
_SLACK = 6 * _UTILITY_PER_LOGIT  # a move that is worse by more needs no accurate utility
_UTILITY_PER_PLY = 2 * _UTILITY_PER_LOGIT  # between a quicker win and a slower one
_LARGEST_GAP = 4 * POINT


def logits_from_utilities(utilities: Array) -> Array:
    """`[B, cells]` 0 for the best moves, and less for the others by how much worse they are."""
    best = utilities.max(axis=1, keepdims=True)
    gaps = (best - utilities) * np.where(abs(best) >= WIN, _UTILITY_PER_PLY, 1)
    logits = -np.minimum(gaps, _LARGEST_GAP) / _UTILITY_PER_LOGIT
    return np.where(utilities > UNKNOWN, logits, -np.inf)


def values_from_utilities(utilities: Array) -> Array:
    """`[B]` the value of each row's best move."""
    return np.array([utility_value(best) for best in utilities.max(axis=1).tolist()], np.float32)


class Minimax(Agent):
    """Searches to `depth`, or for `ms` milliseconds a position, or until either is reached."""

    def __init__(self, game: Game, depth: int | None = None, ms: float | None = None) -> None:
        super().__init__(game)
        self.depth, self.ms = depth, ms
        self._solver = Solver(game)

    def label(self, boards: Array, rng: np.random.Generator) -> Labels:
        return self._search(boards, _SLACK)

    def moves(self, boards: Array, rng: np.random.Generator) -> Array:
        labels = self._search(boards, slack=0)
        return labels.pick(labels.scores > -np.inf, rng)

    def _search(self, boards: Array, slack: int) -> Labels:
        boards = self._checked(boards)
        if self.ms is not None:
            depth = self.depth or self.game.cells
            found = [self._solver.analyze(board, self.ms, slack, depth) for board in boards]
            utilities = np.array([one.utilities for one in found]).reshape(boards.shape)
            exact = np.array([one.exact for one in found], bool)
        else:
            empties = (boards == 0).sum(axis=1)
            if self.depth is None:
                depths = np.where(empties <= _SOLVED_CELLS, empties, _DEPTH)
            else:
                depths = np.full(len(boards), self.depth)
            utilities = self._solver.to_depth(boards, depths, slack)
            exact = (depths >= empties) | (abs(utilities.max(axis=1)) >= WIN)
        logits = logits_from_utilities(utilities)
        return Labels(logits, values_from_utilities(utilities), exact=exact)
