"""Move ordering for the gravity solver.

Each empty cell gets a score for each side, from the open lines through it. A move's priority is the
sum of its cell's two scores, plus bonuses for the mover's threats after the move.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from c3d.games.packing import count_bits
from c3d.jit.compiler import inline
from c3d.solvers.gravity.bitboards import BITS, Grid, Stones, beneath, playable, threats_through
from c3d.solvers.memory import prioritised
from c3d.solvers.position import MOVER, OTHER
from c3d.utils.arrays import Array

_LINE_SCORES = (0, 40, 24, 8, 3)  # for an open line, by the cells that it lacks, up to four
# Multiplies a line's score for the first player, if the follow-up strategy of `pairing.py` would
# leave that player all of its empty cells. The first player is the side that moves when an even
# number of cells is empty.
_IN_FIRST_PLAYERS_SHARE = 3
# The bonuses: for each threat that cannot be played yet, for each of those in a row that the mover
# gets by zugzwang, for having a threat that must be blocked now, and for threats that win by force.
_THREAT, _OWN_ROW, _FORCES, _WINS = 100, 80, 130, 10**6


@inline
def score_cells(grid: Grid, stones: Stones, cell_scores: Array) -> None:
    """Fill `cell_scores`, `[BITS, 2]`, with the total score of each cell's open lines, by side."""
    filled = stones.own | stones.other
    stops_own, stops_other = stones.other | stones.spent, stones.own | stones.spent
    count = 0
    for i in range(grid.line_count):
        grid.open_lines[np.uint64(count)] = line = grid.lines[np.uint64(i)]
        count += (line & stops_own == 0) | (line & stops_other == 0)

    for bit in range(BITS):
        cell_scores[bit, MOVER] = cell_scores[bit, OTHER] = 0
    is_first_player = count_bits(grid.every & ~filled) % 2 == 0
    share = filled | playable(grid, filled) | grid.even_from_top
    for i in range(count):
        line = grid.open_lines[np.uint64(i)]
        lacking = line & ~filled
        score = _LINE_SCORES[min(count_bits(lacking), len(_LINE_SCORES) - 1)]
        to_first = score if line & ~share else _IN_FIRST_PLAYERS_SHARE * score
        to_own = 0 if line & stops_own else to_first if is_first_player else score
        to_other = 0 if line & stops_other else score if is_first_player else to_first
        while lacking:
            cell = np.uint64(trailing_zeros(lacking))
            lacking &= lacking - 1
            cell_scores[cell, MOVER] += to_own
            cell_scores[cell, OTHER] += to_other


@inline
def _priority(grid: Grid, stones: Stones, cell_scores: Array, bit: int) -> int:
    filled, threats = stones.own | stones.other | 1 << bit, stones.own_threats
    # A cell with a low score has no line that is full enough for this move to make a threat.
    if cell_scores[bit, MOVER] >= _LINE_SCORES[2]:
        threats |= threats_through(grid, bit, stones.own & ~stones.spent | 1 << bit)
    threats &= ~filled
    at_once = threats & playable(grid, filled)
    if at_once & at_once - 1 or at_once & beneath(grid, threats):
        return _WINS
    later = threats & ~at_once
    # The rows that the mover gets by zugzwang, when the opponent runs out of other moves.
    own_rows = grid.even_from_top if count_bits(grid.every & ~filled) % 2 else ~grid.even_from_top
    priority = cell_scores[bit, MOVER] + cell_scores[bit, OTHER] + _FORCES * (at_once != 0)
    return int(priority + _THREAT * count_bits(later) + _OWN_ROW * count_bits(later & own_rows))


@inline
def list_moves(grid: Grid, stones: Stones, cell_scores: Array, moves: int, listed: Array) -> int:
    """List the cells of the mask `moves` with priorities for `next_move`. Return their number."""
    count: int = count_bits(moves)
    for i in range(count):
        bit = trailing_zeros(moves)
        moves &= moves - 1
        listed[i] = prioritised(_priority(grid, stones, cell_scores, bit), bit)
    return count
