"""The open lines through every cell, kept current for the evaluation to read.

Proofs do without this, which makes their moves several times cheaper.
"""

from typing import NamedTuple

import numpy as np

from c3d.game.lines import tables
from c3d.game.rules import Game
from c3d.solver.position import Position, place
from c3d.support.arrays import Array
from c3d.support.jit import helper, inline

FAR = 4  # lines that lack this many stones or more are counted together


class Tally(NamedTuple):
    held: Array  # [side, lines] stones in each line
    open: Array  # [side, lacking, cells] open lines through each cell, by the stones they lack
    totals: Array  # [side, lacking] the same over the board; lines that lack 0 are complete


def new_tally(game: Game) -> Tally:
    return Tally(
        held=np.zeros((2, len(tables(game).lines)), np.int16),
        open=np.zeros((2, FAR + 1, game.cells), np.int16),
        totals=np.zeros((2, FAR + 1), np.int32),
    )


@inline
def _count(pos: Position, tally: Tally, side: int, line: int, stones: int, change: int) -> None:
    lacking = min(pos.rules.lines.shape[1] - stones, FAR)
    tally.totals[side, lacking] += change
    counts = tally.open[side, lacking]
    for cell in pos.rules.lines[line]:
        counts[cell] += change


@helper
def recount(pos: Position, tally: Tally) -> None:
    tally.open.fill(0)
    tally.totals.fill(0)
    for line in range(len(pos.rules.lines)):
        own = other = 0
        for cell in pos.rules.lines[line]:
            own += pos.board[cell] == 1
            other += pos.board[cell] == -1
        tally.held[0, line], tally.held[1, line] = own, other
        if other == 0:
            _count(pos, tally, 0, line, own, 1)
        if own == 0:
            _count(pos, tally, 1, line, other, 1)


@inline
def play(pos: Position, tally: Tally, side: int, cell: int, change: int) -> None:
    """Add a stone to the position and the tally, or with a `change` of -1 take it back."""
    place(pos, side, cell, change)
    for k in range(pos.rules.degree[cell]):
        line = pos.rules.through[cell, k]
        own = tally.held[side, line] + min(change, 0)  # without this stone
        other = tally.held[1 - side, line]
        tally.held[side, line] += change
        if other == 0:
            _count(pos, tally, side, line, own, -change)
            _count(pos, tally, side, line, own + 1, change)
        if own == 0:
            _count(pos, tally, 1 - side, line, other, -change)
