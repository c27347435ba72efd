"""Quick proofs on a small budget of nodes, for a search that is otherwise guided by a network.

A first-line game is proved by finding a VCF (`threat_space.py`), and a points game by solving its
endgame (`endgame.py`). Under gravity, a first-line game's endgame can be solved too
(`gravity/endgame.py`).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from c3d.jit import linking
from c3d.jit.compiler import helper, implements, inline, interface, kernel
from c3d.solvers.endgame import LineStack, final_margin, is_endgame, margin_reaches
from c3d.solvers.memory import LENGTH_CUTOFFS, NODES_LEFT, Memory, exhausted
from c3d.solvers.position import (
    EMPTIES,
    MAKE,
    UNMAKE,
    Position,
    lead,
    load,
    move,
    playable,
    threats,
)
from c3d.solvers.threat_space import ANY_LENGTH, win_within
from c3d.solvers.utility import POINT, UNKNOWN, WIN
from c3d.utils.arrays import Array

_LENGTHS = (1, 2, 3, 5, 8, ANY_LENGTH)  # limits on a VCF's length, for iterative deepening
_FREE_EMPTIES = 10  # an endgame with this few empty cells is solved in about one node
_NODES_FOR_A_MOVE = 4  # the budget for proving each move, as a multiple of the position's budget


class ThreatSpaceProver(NamedTuple):
    """For a first-line game."""

    position: Position
    memory: Memory
    endgame_solver: linking.Closure  # for positions with no VCF; its address is 0 if there is none
    endgame_utility: Array  # [1] where that solver writes its answer


class EndgameProver(NamedTuple):
    """For a points game."""

    position: Position
    memory: Memory
    line_stack: LineStack


Prover = ThreatSpaceProver | EndgameProver


@inline
def within_reach(empties: int, nodes: int) -> bool:
    """Whether `nodes` may solve a points endgame. Each empty cell about doubles the work."""
    return nodes > 0 and empties <= _FREE_EMPTIES + math.log2(nodes)


@helper
def forced_win(position: Position, memory: Memory, player: int, shortest: bool) -> int:
    """`win_within`, with no limit on the length of the VCF.

    With `shortest` it uses iterative deepening, which finds quicker wins. But that spends more
    nodes, so on a small budget it finds fewer wins.
    """
    if not shortest:
        return win_within(position, memory, player, ANY_LENGTH)
    for length in _LENGTHS:
        cutoffs_before = memory.budget[LENGTH_CUTOFFS]
        utility = win_within(position, memory, player, length)
        may_be_longer = memory.budget[LENGTH_CUTOFFS] > cutoffs_before
        if utility or exhausted(memory.budget) or not may_be_longer:
            return utility
    return 0


@helper
def _forced_result(position: Position, memory: Memory, player: int, shortest: bool) -> int:
    empties = position.state[EMPTIES]
    if lead(position, player):
        return int(-WIN - empties)
    if empties == 0:
        return 0
    against, block = threats(position, 1 - player)
    if against and not threats(position, player).number:
        move(position, player, block, MAKE)
        utility = _forced_result(position, memory, 1 - player, shortest)
        move(position, player, block, UNMAKE)
        return UNKNOWN if utility == UNKNOWN else -utility
    return forced_win(position, memory, player, shortest) or UNKNOWN


@interface
def prove(prover: Prover, player: int, nodes: int, shortest: bool) -> int:
    """The exact utility of the loaded position for `player`, to move, or else UNKNOWN.

    It gives up after `nodes` nodes, but a finished game is always proved. With `shortest`, quick
    wins are sought first.
    """
    raise NotImplementedError


@implements(prove, ThreatSpaceProver)
@helper
def _prove_by_threats(prover: ThreatSpaceProver, player: int, nodes: int, shortest: bool) -> int:
    position, memory, endgame_solver, endgame_utility = prover
    memory.budget[NODES_LEFT] = nodes
    utility = _forced_result(position, memory, player, shortest)
    if utility != UNKNOWN or not endgame_solver.address:
        return utility
    memory.budget[NODES_LEFT] = nodes
    arguments = position.board, np.int64(player), memory.budget, endgame_utility
    linking.call_closure(endgame_solver, arguments)
    return int(endgame_utility[0])


@implements(prove, EndgameProver)
@helper
def _prove_endgame(prover: EndgameProver, player: int, nodes: int, shortest: bool) -> int:
    position, memory = prover.position, prover.memory
    memory.budget[NODES_LEFT] = nodes
    if position.state[EMPTIES] == 0:
        return POINT * lead(position, player)
    if not (is_endgame(position) and within_reach(position.state[EMPTIES], nodes)):
        return UNKNOWN
    margin = final_margin(position, prover.line_stack, memory, player)
    return UNKNOWN if exhausted(memory.budget) else POINT * margin


@kernel
def prove_positions(prover: Prover, boards: Array, nodes: int, utilities: Array) -> None:
    """Fill `utilities`, `[B]`, with each board's exact utility, or UNKNOWN."""
    for b in range(len(boards)):
        load(prover.position, boards[b])
        utilities[b] = prove(prover, 0, nodes, True)


@kernel
def reaches_margin(prover: Any, board: Array, target: int, nodes: int) -> tuple[bool, bool]:
    """For a points game: whether it is solved in `nodes` nodes, and whether `target` is reached."""
    position, memory, line_stack = prover
    load(position, board)
    if not is_endgame(position):
        return False, False
    memory.budget[NODES_LEFT] = nodes
    reaches = margin_reaches(position, line_stack, memory, target)
    return not exhausted(memory.budget), reaches


@kernel
def prove_moves(prover: Prover, boards: Array, nodes: int, utilities: Array) -> None:
    """Write the utility of each move that can be proved into `utilities`, `[B, cells]`.

    `utilities` must be all UNKNOWN on entry. A row stays so unless its position is proved. A win
    or a draw also needs a move that is proved to achieve it, whereas in a lost position every move
    loses.
    """
    position = prover.position
    for b in range(len(boards)):
        load(position, boards[b])
        result = prove(prover, 0, nodes, True)
        if result == UNKNOWN:
            continue
        best = UNKNOWN
        for cell in range(len(position.board)):
            if playable(position, cell):
                move(position, 0, cell, MAKE)
                reply = prove(prover, 1, _NODES_FOR_A_MOVE * nodes, True)
                move(position, 0, cell, UNMAKE)
                if reply == UNKNOWN and result <= -WIN:  # in a lost position every move loses
                    reply = -result
                if reply != UNKNOWN:
                    utilities[b, cell] = -reply
                    best = max(best, -reply)
        if result > -WIN and best < min(result, WIN):
            for cell in range(len(position.board)):
                utilities[b, cell] = UNKNOWN
