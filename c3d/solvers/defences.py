"""The few moves that may stop a fork, such as the open four that an open three is about to become.

Any other move loses within four plies, so a tree search need not refute those one by one. That is
what lets it prove wins by threes on a large board. It holds only without gravity.
"""

from c3d.jit.compiler import helper, inline
from c3d.solvers.ordering import cell_of
from c3d.solvers.position import MAKE, MOVER, OTHER, UNMAKE, Position, lines_through, move, threats
from c3d.solvers.threat_space import list_threats
from c3d.utils.arrays import Array


@inline
def _list_blocks(position: Position, cell: int, moves: Array) -> int:
    """If the other side would fork in this cell, list the cells where a stone spoils that."""
    move(position, OTHER, cell, MAKE)
    made, first_threat = threats(position, OTHER)
    count = 0
    if made > 1:
        move(position, MOVER, first_threat, MAKE)
        left, second_threat = threats(position, OTHER)
        move(position, MOVER, first_threat, UNMAKE)
        moves[0], count = cell, 1
        if left == 1:  # with more, it would still be a fork after either block
            moves[1], moves[2], count = first_threat, second_threat, 3
    move(position, OTHER, cell, UNMAKE)
    return count


@helper
def list_defences(position: Position, scratch: Array, moves: Array) -> int:
    """List the blocks of a coming fork and the counter-threats. Return 0 if no fork is coming.

    Neither side may have a threat yet.
    """
    blocks = 0
    for i in range(list_threats(position, OTHER, scratch)):
        cell = cell_of(scratch[i])
        if not blocks and lines_through(position, OTHER, 2, cell) > 1:
            blocks = _list_blocks(position, cell, moves)
    if not blocks:
        return 0
    count = blocks
    for i in range(list_threats(position, MOVER, scratch)):
        cell, is_new = cell_of(scratch[i]), True
        for block in moves[:blocks]:
            is_new &= block != cell
        if is_new:
            moves[count] = cell
            count += 1
    return count
