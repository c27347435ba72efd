"""Running the alpha-beta and exact searches, to a depth or against the clock."""

import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from c3d.game.lines import legal_cells
from c3d.game.rules import Game
from c3d.solver.alphabeta import score_moves
from c3d.solver.evaluation import POINT, WIN
from c3d.solver.open_lines import new_tally
from c3d.solver.position import new_position
from c3d.solver.proofs import UNPROVED, prove_each, prove_moves, within_reach
from c3d.solver.workspace import HALT, INFINITY, NODES, UNLIMITED, new_workspace
from c3d.support import stopping
from c3d.support.arrays import Array

FULL_SLACK = 2 * INFINITY  # makes every move's score accurate
_TABLE_BITS = 21  # 32 MB at most
_NODES_PER_MS = 10_000  # a generous guess, to judge whether a proof is worth trying
_PROOF_SHARE = 0.4  # of the time, for a proof before deepening
_PROOF_NODES = 10**6


@dataclass(frozen=True)
class Analysis:
    scores: Array  # [cells] each move's score; -INFINITY where illegal or unknown
    depth: int
    exact: bool

    @property
    def score(self) -> int:
        return int(self.scores.max())


def _judge(scores: Array, depth: int, empties: int) -> Analysis:
    return Analysis(scores, depth, exact=bool(depth >= empties or abs(scores.max()) >= WIN))


def result_of(game: Game, scores: Any) -> Any:
    """Exact scores as results: the final margin, or 1, 0 and -1 in a first-line game."""
    return np.sign(scores) if game.first_line_wins else scores // POINT


class Solver:
    """The searches of one game, with a table that lasts between calls. One thread at a time.

    Boards hold 1 for the side to move, and must be unfinished.
    """

    def __init__(self, game: Game, nodes: int = UNLIMITED) -> None:
        """With few `nodes` to a search, a smaller table that fits the cache is faster."""
        self.game = game
        self.pos = new_position(game)
        self.work = new_workspace(game, min(nodes.bit_length() + 6, _TABLE_BITS))
        self._tally = new_tally(game)
        self._thread = ThreadPoolExecutor(1)

    def to_depth(self, boards: Array, depths: Array, slack: int = 0) -> Array:
        """`[B, cells]` each move's score, accurate within `slack` of the best."""
        scores = np.zeros(boards.shape, np.int64)
        self._score(math.inf, boards, depths, slack, scores)
        return scores

    def prove(self, boards: Array, nodes: int, deadline: float = math.inf) -> Array:
        """`[B, cells]` as from `prove_moves`."""
        scores = np.empty(boards.shape, np.int64)
        self._run(deadline, prove_moves, boards, nodes, scores)
        return scores

    def prove_positions(self, boards: Array, nodes: int) -> Array:
        """`[B]` as from `prove_each`."""
        scores = np.empty(len(boards), np.int64)
        self._run(math.inf, prove_each, boards, nodes, scores)
        return scores

    def solve(self, board: Array, nodes: int) -> Array | None:
        """`[cells]` every move's exact result, or None if that takes over `nodes` nodes."""
        empties, legal = int((board == 0).sum()), legal_cells(self.game, board)
        scores = np.zeros((1, len(board)), np.int64)
        forced, depths = np.full(len(board), UNPROVED), [empties]
        if self.game.first_line_wins:  # it often ends long before the board is full
            forced, depths = (
                self.prove(board[None], nodes // 100)[0],
                [*range(2, empties, 2), empties],
            )
        for depth in depths:
            self._score(math.inf, board[None], [depth], FULL_SLACK, scores, nodes)
            if (nodes := int(self.work.budget[NODES])) < 0:
                return None
            known = np.where(forced == UNPROVED, scores[0], forced)
            if (abs(known[legal]) >= WIN).all():
                break
        return known

    def analyze(self, board: Array, ms: float, slack: int = 0, most_depth: int = 512) -> Analysis:
        """Search deeper and deeper, until the result is proved or the time is up."""
        boards, empties = board[None], int((board == 0).sum())
        found = _judge(self.to_depth(boards, np.array([1]), slack)[0], 1, empties)
        self.prove(boards[:0], 0)  # both kernels are now compiled, off the clock
        start = time.perf_counter()

        def deepen(depth: int, deadline: float) -> Analysis:
            scores = found.scores[None].copy()
            if self._score(deadline, boards, [depth], slack, scores):
                return _judge(scores[0], depth, empties)
            return found

        proof_deadline = start + _PROOF_SHARE * ms / 1000
        may_prove = most_depth >= empties and not found.exact
        if may_prove and self.game.first_line_wins:
            proved = self.prove(boards, _PROOF_NODES, proof_deadline)[0]
            if proved.max() != UNPROVED:
                return Analysis(proved, 1, exact=True)
        elif (
            may_prove
            and not self.game.gravity
            and within_reach(empties, int(ms * _NODES_PER_MS) + 1)
        ):
            found = deepen(empties, proof_deadline)
        deadline = start + ms / 1000
        while not found.exact and found.depth < most_depth and time.perf_counter() < deadline:
            found = deepen(found.depth + 1, deadline)
        return found

    def _score(
        self,
        deadline: float,
        boards: Array,
        depths: ArrayLike,
        slack: int,
        scores: Array,
        nodes: int = UNLIMITED,
    ) -> bool:
        arguments = self._tally, boards, np.array(depths, np.int64), slack, scores
        return self._run(deadline, score_moves, *arguments, nodes=nodes)

    def _run(
        self, deadline: float, search: Callable[..., None], *arguments: Any, nodes: int = UNLIMITED
    ) -> bool:
        """Run a kernel, halting it at the deadline or on Ctrl-C; return whether it finished.

        A kernel sees neither clock nor signals, so it runs in a thread while this one watches.
        """
        self.work.budget[NODES], self.work.budget[HALT] = nodes, 0
        running = self._thread.submit(search, self.pos, self.work, *arguments)
        try:
            while not running.done() and (left := deadline - time.perf_counter()) > 0:
                wait([running], min(left, 0.05))
                stopping.check()
            return running.done()
        finally:
            self.work.budget[HALT] = 1
            running.result()
            self.work.budget[HALT] = 0
