"""The moves that do not lose to a run of threats, which is how wins by threes are proved.

A *three* is any move that threatens such a run. Every reply to it is tried, counter-threats too,
and the few that stop the run are all that the proof-number search has to go on with.
"""

from c3d.jit.compiler import helper, inline, kernel
from c3d.solvers.memory import NODES_LEFT
from c3d.solvers.position import (
    MAKE,
    MOVER,
    OTHER,
    UNMAKE,
    Position,
    load,
    move,
    playable,
    threats,
)
from c3d.solvers.prover import ThreatSpaceProver, forced_win
from c3d.solvers.threat_space import first_threat
from c3d.utils.arrays import Array

NO_MOVE = -1
_SHORT_VCF_SHARE = 4  # this part of the nodes goes on looking for a short run first


@inline
def _finds_vcf(prover: ThreatSpaceProver, player: int, nodes: int) -> bool:
    position, memory = prover
    memory.budget[NODES_LEFT] = nodes // _SHORT_VCF_SHARE
    if forced_win(position, memory, player, True):
        return True
    if memory.budget[NODES_LEFT] >= 0:
        return False
    memory.budget[NODES_LEFT] = nodes
    return forced_win(position, memory, player, False) != 0


@helper
def _wins_by(position: Position, run: Array) -> bool:
    """Whether these moves, as far as they are needed, are a winning run for the other side."""
    if threats(position, OTHER).number:
        return True
    if run[0] == NO_MOVE or not playable(position, run[0]):
        return False
    move(position, OTHER, run[0], MAKE)
    made, block = threats(position, OTHER)
    wins = made > 0 and not threats(position, MOVER).number
    if wins and made == 1:
        move(position, MOVER, block, MAKE)
        wins = _wins_by(position, run[1:])
        move(position, MOVER, block, UNMAKE)
    move(position, OTHER, run[0], UNMAKE)
    return wins


@helper
def _copy_vcf(prover: ThreatSpaceProver, run: Array) -> None:
    """Copy the run that was just found out of the table, as far as it is still there."""
    position = prover.position
    run[0], run[1] = first_threat(position, prover.memory, OTHER), NO_MOVE
    if run[0] == NO_MOVE or threats(position, OTHER).number or not playable(position, run[0]):
        return
    move(position, OTHER, run[0], MAKE)
    made, block = threats(position, OTHER)
    if made == 1:
        move(position, MOVER, block, MAKE)
        _copy_vcf(prover, run[1:])
        move(position, MOVER, block, UNMAKE)
    move(position, OTHER, run[0], UNMAKE)


@kernel
def drop_losing_moves(
    prover: ThreatSpaceProver, board: Array, nodes: int, runs: Array, moves: Array
) -> None:
    """Clear in `moves`, `[cells]`, those after which the other side is found to have a run.

    The side to move must have no win at once. `runs`, `[2, cells + 2]`, is scratch: the run that
    is threatened, and the one found last. Trying those first spares nearly every search.
    """
    position = prover.position
    load(position, board)
    runs[0, 0] = runs[1, 0] = NO_MOVE
    if _finds_vcf(prover, OTHER, nodes):
        _copy_vcf(prover, runs[0])
    elif not position.table.drop:  # only under gravity can a move be worse than a pass
        return
    for cell in range(len(board)):
        if moves[cell]:
            move(position, MOVER, cell, MAKE)
            if _wins_by(position, runs[0]) or _wins_by(position, runs[1]):
                moves[cell] = False
            elif _finds_vcf(prover, OTHER, nodes):
                moves[cell] = False
                _copy_vcf(prover, runs[1])
            move(position, MOVER, cell, UNMAKE)


@kernel
def vcf_move(prover: ThreatSpaceProver, board: Array, nodes: int) -> int:
    """The first move of a winning run of threats for the side to move, or NO_MOVE."""
    load(prover.position, board)
    if not _finds_vcf(prover, MOVER, nodes):
        return NO_MOVE
    return first_threat(prover.position, prover.memory, MOVER)
