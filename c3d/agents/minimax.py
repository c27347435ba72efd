"""The alpha-beta search of `c3d.solvers` as an agent and a teacher.

The solver gives each move an integer *utility* (see `solvers/utility.py`). This file chooses how
deep to search, and turns those utilities into logits and values.
"""

import threading

import numpy as np

from c3d.agents.base import BuiltInAgent, Labels
from c3d.games.base import Game, Positions
from c3d.games.lines import LineRules
from c3d.solvers.memory import UNLIMITED
from c3d.solvers.solver import Solver
from c3d.solvers.utility import POINT, UNKNOWN, WIN, preferred_moves, utility_value
from c3d.utils.arrays import Array

# These three apply when neither `depth` nor `ms` is given.
_DEPTH = 4  # the depth to search to, unless that is more than _MOST_WORK
_SOLVED_CELLS = 12  # with at most this many empty cells, it searches to the end of the game
_MOST_WORK = 64 ** (_DEPTH + 1)  # unpruned positions times cells: that of _DEPTH on 4x4x4
_NODES_PER_PLY = 10  # about the effective branching factor
_UTILITY_PER_LOGIT = 16
_SLACK = 6 * _UTILITY_PER_LOGIT  # a move further than this below the best needs no exact utility
# The utility that a move loses for each ply by which it wins later, or loses sooner.
_UTILITY_PER_PLY = 2 * _UTILITY_PER_LOGIT
_LARGEST_GAP = 4 * POINT  # moves further than this below the best all get the same logit
_PASSED_OVER = -4.0  # the logit of a move that is as good as the best, but not preferred


def logits_from_utilities(game: Game, boards: Array, utilities: Array) -> Array:
    """`[B, cells]` logits: 0 for the moves to play, and lower the worse another move is."""
    best = utilities.max(axis=1, keepdims=True)
    gaps = (best - utilities) * np.where(abs(best) >= WIN, _UTILITY_PER_PLY, 1)
    logits = -np.minimum(gaps, _LARGEST_GAP) / _UTILITY_PER_LOGIT
    logits[(gaps == 0) & ~preferred_moves(game, boards, utilities)] = _PASSED_OVER
    return np.where(utilities > UNKNOWN, logits, -np.inf)


def values_from_utilities(utilities: Array) -> Array:
    """`[B]` the value of each row's best move."""
    return np.array([utility_value(best) for best in utilities.max(axis=1).tolist()], np.float32)


def _default_depth(rules: LineRules) -> int:
    fitting = (d for d in range(1, _DEPTH + 1) if rules.columns**d * rules.cells <= _MOST_WORK)
    return max(fitting)


class Minimax(BuiltInAgent):
    """Searches to `depth`, or for `ms` milliseconds a position, or until either is reached.

    `most_ms` cuts a search short like `ms`, but never makes one deeper.
    """

    def __init__(
        self,
        game: Game,
        depth: int | None = None,
        ms: float | None = None,
        most_ms: float | None = None,
    ) -> None:
        super().__init__(game)
        self.depth = depth or (None if ms is None else game.cells)
        self.ms = min(filter(None, (ms, most_ms)), default=None)
        self._deepens = ms is not None
        nodes = min(_NODES_PER_PLY ** (1 + (depth or game.cells)), UNLIMITED)
        # A shallow search gets a small table, which is quicker to set up and to read.
        self._solver = Solver(game.require_lines(), nodes)
        self._lock = threading.Lock()

    def label_positions(self, positions: Positions, rng: np.random.Generator) -> Labels:
        return self._search(positions.boards, _SLACK)

    def pick_actions(self, positions: Positions, rng: np.random.Generator) -> Array:
        labels = self._search(positions.boards, slack=0)
        return labels.pick(positions.legal, rng)

    def _search(self, boards: Array, slack: int) -> Labels:
        empties = (boards == 0).sum(axis=1)
        if self.depth is None:
            depths = np.where(empties <= _SOLVED_CELLS, empties, _default_depth(self._solver.rules))
        else:
            depths = np.full(len(boards), self.depth)
        with self._lock:
            if self.ms is None:
                utilities = self._solver.to_depth(boards, depths, slack)
                exact = (depths >= empties) | (abs(utilities.max(axis=1)) >= WIN)
            else:
                found = [
                    self._solver.analyze(board, self.ms, slack, depth)
                    if self._deepens
                    else self._solver.to_depth_within(board, depth, slack, self.ms)
                    for board, depth in zip(boards, depths.tolist(), strict=True)
                ]
                utilities = np.array([one.utilities for one in found], int).reshape(boards.shape)
                exact = np.array([one.exact for one in found], bool)
        logits = logits_from_utilities(self.game, boards, utilities)
        return Labels(logits, values_from_utilities(utilities), exact=exact)
