"""Finding the moves that do not lose to a VCF, which is how a VCT is proved.

A *VCT*, or "victory by continuous threats", is a forced win that is more general than the VCF of
`threat_space.py`. The attacker may also play moves that only threaten a VCF, such as an open three
in Gomoku. The defender then has more than one possible reply. This file tests every reply,
counter-threats included, and keeps the few after which it finds no VCF. The proof-number search has
to consider only those.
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
_SHORT_VCF_SHARE = 4  # the search for the shortest VCF comes first, with the nodes divided by this


@inline
def _finds_vcf(prover: ThreatSpaceProver, player: int, nodes: int) -> bool:
    position, memory = prover.position, prover.memory
    memory.budget[NODES_LEFT] = nodes // _SHORT_VCF_SHARE
    if forced_win(position, memory, player, True):
        return True
    if memory.budget[NODES_LEFT] >= 0:
        return False
    memory.budget[NODES_LEFT] = nodes
    return forced_win(position, memory, player, False) != 0


@helper
def _wins_by(position: Position, vcf: Array) -> bool:
    """Whether the opponent wins by playing the threats in `vcf` in order, or just the first few."""
    if threats(position, OTHER).number:
        return True
    if vcf[0] == NO_MOVE or not playable(position, vcf[0]):
        return False
    move(position, OTHER, vcf[0], MAKE)
    made, block = threats(position, OTHER)
    wins = made > 0 and not threats(position, MOVER).number
    if wins and made == 1:
        move(position, MOVER, block, MAKE)
        wins = _wins_by(position, vcf[1:])
        move(position, MOVER, block, UNMAKE)
    move(position, OTHER, vcf[0], UNMAKE)
    return wins


@helper
def _copy_vcf(prover: ThreatSpaceProver, vcf: Array) -> None:
    """Copy the VCF that was just found out of the table, as far as its entries are still there."""
    position = prover.position
    vcf[0], vcf[1] = first_threat(position, prover.memory, OTHER), NO_MOVE
    if vcf[0] == NO_MOVE or threats(position, OTHER).number or not playable(position, vcf[0]):
        return
    move(position, OTHER, vcf[0], MAKE)
    made, block = threats(position, OTHER)
    if made == 1:
        move(position, MOVER, block, MAKE)
        _copy_vcf(prover, vcf[1:])
        move(position, MOVER, block, UNMAKE)
    move(position, OTHER, vcf[0], UNMAKE)


@kernel
def drop_losing_moves(
    prover: ThreatSpaceProver, board: Array, nodes: int, vcfs: Array, moves: Array
) -> None:
    """Clear each entry of the mask `moves`, `[cells]`, after which the opponent has a VCF.

    Only VCFs that are found within `nodes` nodes count. The side to move must have no immediate
    win. `vcfs`, `[2, cells + 2]`, is scratch space for the VCF that the opponent threatens now, and
    for the one found most recently. One of those two refutes nearly every move, with no search.
    """
    position = prover.position
    load(position, board)
    vcfs[0, 0] = vcfs[1, 0] = NO_MOVE
    if _finds_vcf(prover, OTHER, nodes):
        _copy_vcf(prover, vcfs[0])
    elif not position.table.drop:  # without gravity, no move allows a VCF that a pass does not
        return
    for cell in range(len(board)):
        if moves[cell]:
            move(position, MOVER, cell, MAKE)
            if _wins_by(position, vcfs[0]) or _wins_by(position, vcfs[1]):
                moves[cell] = False
            elif _finds_vcf(prover, OTHER, nodes):
                moves[cell] = False
                _copy_vcf(prover, vcfs[1])
            move(position, MOVER, cell, UNMAKE)


@kernel
def vcf_move(prover: ThreatSpaceProver, board: Array, nodes: int) -> int:
    """The first move of a VCF for the side to move, or NO_MOVE."""
    load(prover.position, board)
    if not _finds_vcf(prover, MOVER, nodes):
        return NO_MOVE
    return first_threat(prover.position, prover.memory, MOVER)
