"""Playing on in a first-line game that looks lost, against an opponent who may not see the win.

A search would spend its threats just to put off the end. Until the loss is proved, it does better
to swindle. A choice that ends after its deadline rests on searches that were cut short.
"""

import numpy as np

from c3d.games.lines import legal_cells
from c3d.solvers.solver import Solver
from c3d.solvers.utility import UNKNOWN, WIN, preferred_moves
from c3d.utils.arrays import Array

HOPELESS = -0.85  # a value
_NODES = 200
_PLAIN = 3  # anyone sees a win in this many plies...
_HIDDEN = 7  # ...and few see one in this many
_COUNTERPLAY = 1.5  # preparing a win of our own is worth hiding theirs by this many plies
_TIE_BREAK = 0.01


def _after_each_move(solver: Solver, board: Array) -> tuple[Array, Array]:
    cells = np.flatnonzero(legal_cells(solver.game, board))
    after = np.tile(board, (len(cells), 1))
    after[np.arange(len(cells)), cells] = 1
    return cells, after


def _plies_to_win(solver: Solver, boards: Array, deadline: float) -> Array:
    """For the side to move; infinite where no win is found."""
    utilities = solver.prove_positions(boards, _NODES, deadline)
    return np.where(utilities >= WIN, (boards == 0).sum(axis=1) - (utilities - WIN), np.inf)


def latest_loss(solver: Solver, board: Array, logits: Array, deadline: float) -> int:
    """In a position that is proved lost, the move that puts off the end longest."""
    cells, after = _after_each_move(solver, board)
    utilities = np.full((1, len(board)), UNKNOWN)
    utilities[0, cells] = np.minimum(_plies_to_win(solver, -after, deadline), len(board))
    preferred = preferred_moves(solver.game, board[None], utilities)[0]
    return int(np.where(preferred, logits, -np.inf).argmax())


def swindle_move(solver: Solver, board: Array, logits: Array, deadline: float) -> int | None:
    """A quiet move that leaves the opponent's win hard to find, and prepares a win of our own."""
    cells, after = _after_each_move(solver, board)
    # Ours is if they let us move again.
    theirs, ours = _plies_to_win(solver, -after, deadline), _plies_to_win(solver, after, deadline)
    useful = (theirs > _PLAIN) & (ours > 1)
    if not useful.any():
        return None
    merit = np.minimum(theirs, _HIDDEN) + _COUNTERPLAY * np.isfinite(ours)
    merit += _TIE_BREAK * (logits[cells] + np.minimum(theirs, 2 * _HIDDEN))
    return int(cells[useful][merit[useful].argmax()])
