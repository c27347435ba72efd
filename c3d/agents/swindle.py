"""Swindling: playing on in a lost first-line game, against an opponent who may not see the win.

To a search all lost moves are alike, so it spends its threats just to put off the end.
"""

import numpy as np

from c3d.game.lines import legal_cells
from c3d.solver.solver import Solver
from c3d.solver.utility import WIN
from c3d.support.arrays import Array

HOPELESS = -0.85  # a value
_NODES = 200
_PLAIN = 3  # anyone sees a win in this many plies...
_HIDDEN = 7  # ...and few see one in this many
_COUNTERPLAY = 1.5  # preparing a win of our own is worth hiding theirs by this many plies
_TIE_BREAK = 0.01


def swindle_move(solver: Solver, board: Array, logits: Array) -> int | None:
    """A quiet move that leaves the opponent's win hard to find, and prepares a win of our own."""
    cells = np.flatnonzero(legal_cells(solver.game, board))
    after = np.tile(board, (len(cells), 1))
    after[np.arange(len(cells)), cells] = 1

    def plies_to_win(boards: Array) -> Array:
        utilities = solver.prove_positions(boards, _NODES)
        return np.where(utilities >= WIN, (boards == 0).sum(axis=1) - (utilities - WIN), np.inf)

    theirs, ours = plies_to_win(-after), plies_to_win(after)  # ours, if they let us move again
    useful = (theirs > _PLAIN) & (ours > 1)
    if not useful.any():
        return None
    merit = np.minimum(theirs, _HIDDEN) + _COUNTERPLAY * np.isfinite(ours)
    merit += _TIE_BREAK * (logits[cells] + np.minimum(theirs, 2 * _HIDDEN))
    return int(cells[useful][merit[useful].argmax()])
