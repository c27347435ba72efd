"""Alpha-beta as an agent and a teacher."""

import numpy as np

from c3d.agents.base import Agent, Labels
from c3d.game.rules import Game
from c3d.solver.evaluation import POINT, WIN, score_value
from c3d.solver.solver import Solver
from c3d.solver.workspace import INFINITY
from c3d.support.arrays import Array

_DEPTH = 4  # with neither depth nor ms given...
_SOLVED_CELLS = 12  # ...until this few cells are empty, and it searches to the end
_SCORE_PER_LOGIT = 16
_SLACK = 6 * _SCORE_PER_LOGIT  # a move that is worse by more than this needs no accurate score
_QUICKER_WIN = 2 * _SCORE_PER_LOGIT  # for each ply


def labels_from_scores(scores: Array, exact: Array) -> Labels:
    """Search scores, `[B, cells]`, as labels."""
    best = scores.max(axis=1, keepdims=True)
    gaps = np.where(abs(best) >= WIN, (scores - best) * _QUICKER_WIN, scores - best)
    logits = np.where(scores > -INFINITY, np.maximum(gaps, -4 * POINT) / _SCORE_PER_LOGIT, -np.inf)
    values = np.array([score_value(score) for score in best[:, 0].tolist()], np.float32)
    return Labels(logits, values, exact=exact)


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
            scores = np.array([one.scores for one in found]).reshape(boards.shape)
            return labels_from_scores(scores, np.array([one.exact for one in found], bool))
        empties = (boards == 0).sum(axis=1)
        if self.depth is None:
            depths = np.where(empties <= _SOLVED_CELLS, empties, _DEPTH)
        else:
            depths = np.full(len(boards), self.depth)
        scores = self._solver.to_depth(boards, depths, slack)
        return labels_from_scores(scores, (depths >= empties) | (abs(scores.max(axis=1)) >= WIN))
