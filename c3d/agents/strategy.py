"""An agent that plays a proved winning strategy from a strategy file.

The file leaves out positions in which the move is a forced block, or in which the winner has a VCF
(victory by continuous fours: a win by threats that each leave one reply; see `c3d.solvers`). The
agent works those moves out for itself.
"""

import threading
from collections.abc import Callable
from functools import cached_property

import numpy as np

from c3d.agents.base import Agent, BuiltInAgent, Labels
from c3d.games.base import Positions
from c3d.games.lines import completing_cells
from c3d.solvers.proof_number.oracles import ThreatOracle
from c3d.solvers.shared_table import new_table
from c3d.solvers.strategy import Strategy
from c3d.utils.arrays import Array

_VCF_NODES = 20_000_000  # far more than it took to find any VCF that a strategy leaves out
_PASSED_OVER = np.float32(-8)  # the logit of every move but the one that it plays
_LEAST_TABLE_BYTES = 16  # the oracle requires a table, but its VCF search does not use it


class StrategyAgent(BuiltInAgent):
    """In a position that the strategy does not cover, the agent that `searcher` loads plays."""

    def __init__(self, strategy: Strategy, searcher: Callable[[], Agent]) -> None:
        super().__init__(strategy.game)
        self._strategy, self._load_searcher = strategy, searcher
        self._oracle = ThreatOracle(self.game.require_lines(), new_table(_LEAST_TABLE_BYTES))
        self._lock = threading.Lock()

    @cached_property
    def _searcher(self) -> Agent:
        return self._load_searcher()

    def _known_move(self, board: Array) -> tuple[int, str] | None:
        """The strategy's move and the reason for it, or None if it does not cover the position."""
        if (cell := self._strategy.move(board)) is not None:
            return cell, "the strategy lists it"
        with self._lock:
            cell = self._oracle.vcf_move(board, _VCF_NODES)
        if cell is not None:
            return cell, "it wins by a series of threats"
        blocks = completing_cells(self.game.require_lines(), -board)
        return (int(blocks.argmax()), "it must block") if blocks.any() else None

    def label_positions(self, positions: Positions, rng: np.random.Generator) -> Labels:
        boards = positions.boards
        moves = np.array([(self._known_move(board) or (-1,))[0] for board in boards], np.int64)
        if (is_unknown := moves < 0).any():
            moves[is_unknown] = self._searcher.pick_actions(positions[is_unknown], rng)
        is_played = np.arange(self.game.cells) == moves[:, None]
        return Labels(np.where(is_played, 0, _PASSED_OVER), moves=moves)

    def explain(self, board: Array, move: int) -> str | None:
        known = self._known_move(board)
        return known[1] if known else "the position is outside the strategy, so it searched"
