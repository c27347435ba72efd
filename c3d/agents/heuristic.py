"""The original Connect3D player: a short list of rules, tried in order.

1. Complete a line, if that wins the game.
2. Block a line that the opponent could complete.
3. Complete a line, in a points game.
4. Extend a line of its own that lacks two stones.
5. Block a line of the opponent's that lacks two stones.
6. Play the cell that lies on the most lines that hold none of the opponent's stones.
"""

import numpy as np

from c3d.agents.base import BuiltInAgent, Labels
from c3d.games.base import Game, Positions
from c3d.games.lines import LineTable, line_table
from c3d.jit.compiler import kernel
from c3d.utils.arrays import Array

_BLOCK_EARLY, _EXTEND, _COMPLETE, _BLOCK, _WIN = range(1, 6)  # the rules, the weakest first
# A cell's rank is this times the strongest rule that applies to it. If none applies, its rank is
# the number of its lines that the mover could still complete.
_RULE = 1 << 16
_PASSED_OVER = np.float32(-8)  # the logit of a move that the rules would not play


class Heuristic(BuiltInAgent):
    """Plays by the rules above. `miss` is the chance that it overlooks each line on each turn."""

    def __init__(self, game: Game, miss: float = 0.0) -> None:
        super().__init__(game)
        self.miss = miss

    def label_positions(self, positions: Positions, rng: np.random.Generator) -> Labels:
        table, boards = line_table(self.game.require_lines()), positions.boards
        shape = (len(boards), len(table.lines))
        seen = rng.random(shape, np.float32) >= self.miss if self.miss else np.ones(shape, bool)
        ranks = np.zeros(boards.shape, np.int32)
        _rank_cells(table, boards, seen, ranks)
        ranks[~positions.legal] = -1
        return Labels(np.where(ranks == ranks.max(axis=1, keepdims=True), 0, _PASSED_OVER))


@kernel
def _rank_cells(table: LineTable, boards: Array, seen: Array, ranks: Array) -> None:
    connect = table.lines.shape[1]
    for b in range(len(boards)):
        board, rank = boards[b], ranks[b]
        for line in range(len(table.lines)):
            own = other = 0
            for cell in table.lines[line]:
                own, other = own + (board[cell] > 0), other + (board[cell] < 0)
            if not seen[b, line] or (own and other):
                continue
            rule = 0
            if other == connect - 1:
                rule = _BLOCK
            elif own == connect - 1:
                rule = _WIN if table.first_line_wins else _COMPLETE
            elif own and own == connect - 2:
                rule = _EXTEND
            elif other and other == connect - 2:
                rule = _BLOCK_EARLY
            for cell in table.lines[line]:
                if rule:
                    rank[cell] = max(rank[cell], rule * _RULE)
                elif other == 0 and rank[cell] < _RULE:
                    rank[cell] += 1
