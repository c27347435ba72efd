"""Quick proofs on a fixed budget of nodes, for a search that is otherwise led by a network.

This is the one door through which the tree search reaches the solver. It holds a `Prover`, never
looks inside it, and calls `list_moves` and `prove_leaf`.
"""

import math
from typing import NamedTuple

from c3d.solver.endgame import LineStack, final_margin, is_endgame
from c3d.solver.memory import LENGTH_CUTOFFS, NODES_LEFT, Memory, exhausted
from c3d.solver.position import (
    EMPTIES,
    MAKE,
    UNMAKE,
    Position,
    landing,
    lead,
    load,
    move,
    playable,
    threats,
)
from c3d.solver.threat_space import ANY_LENGTH, win_within
from c3d.solver.utility import POINT, UNKNOWN, WIN, utility_value
from c3d.support.arrays import Array
from c3d.support.jit import by_type, helper, inline, kernel

_LENGTHS = (1, 2, 3, 5, 8, ANY_LENGTH)  # of sequences of threats, for iterative deepening
_FREE_EMPTIES = 10  # an endgame with this few empty cells is solved in about one node
_NODES_FOR_A_MOVE = 4  # as a multiple of those that proved its position


class ThreatSpaceProver(NamedTuple):
    """For a first-line game."""

    position: Position
    memory: Memory


class EndgameProver(NamedTuple):
    """For a points game."""

    position: Position
    memory: Memory
    line_stack: LineStack


Prover = ThreatSpaceProver | EndgameProver


class Leaf(NamedTuple):
    moves: int  # how many are worth searching; 0 if it is proved...
    value: float  # ...and then its exact value


@inline
def within_reach(empties: int, nodes: int) -> bool:
    """Whether a points game is worth trying to prove: each empty cell about doubles the work."""
    return nodes > 0 and empties <= _FREE_EMPTIES + math.log2(nodes)


@helper
def _forced_win(position: Position, memory: Memory, player: int, shortest: bool) -> int:
    """`win_within` for any length. Looking for short wins first finds fewer on a small budget."""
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
    return _forced_win(position, memory, player, shortest) or UNKNOWN


@helper
def _prove_by_threats(prover: ThreatSpaceProver, player: int, nodes: int, shortest: bool) -> int:
    prover.memory.budget[NODES_LEFT] = nodes
    return _forced_result(prover.position, prover.memory, player, shortest)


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


# The exact utility of the loaded position for `player`, to move, or UNKNOWN if `nodes` nodes do
# not settle it. A finished game is always proved. With `shortest`, quick wins are sought first.
_prove = by_type({ThreatSpaceProver: _prove_by_threats, EndgameProver: _prove_endgame})


@inline
def _list_loaded_moves(position: Position, moves: Array) -> int:
    if position.table.first_line_wins:  # a win must be taken, and a threat blocked
        for player in range(2):
            forced, cell = threats(position, player)
            if forced:
                moves[0] = cell
                return 1
    count = 0
    for column in range(position.table.columns):
        moves[count] = cell = landing(position, column)
        count += cell >= 0
    return count


@inline
def list_moves(prover: Prover, board: Array, moves: Array) -> int:
    """Write the moves worth searching into `moves`, and return how many there are."""
    load(prover.position, board)
    return _list_loaded_moves(prover.position, moves)


@inline
def prove_leaf(prover: Prover, board: Array, nodes: int, moves: Array) -> Leaf:
    """Try for a proof within `nodes` nodes. Failing that, do as `list_moves` does."""
    position = prover.position
    load(position, board)
    utility = _prove(prover, 0, nodes, False)
    if utility != UNKNOWN:
        return Leaf(0, utility_value(utility))
    return Leaf(_list_loaded_moves(position, moves), 0.0)


@kernel
def prove_positions(prover: Prover, boards: Array, nodes: int, utilities: Array) -> None:
    """Fill `utilities`, `[B]`, with each board's exact utility, or UNKNOWN."""
    for b in range(len(boards)):
        load(prover.position, boards[b])
        utilities[b] = _prove(prover, 0, nodes, True)


@kernel
def prove_moves(prover: Prover, boards: Array, nodes: int, utilities: Array) -> None:
    """Write into `utilities`, `[B, cells]` and all UNKNOWN, those of the moves that can be proved.

    A row stays all UNKNOWN unless its position is proved, and a move reaches that result.
    """
    position = prover.position
    for b in range(len(boards)):
        load(position, boards[b])
        result = _prove(prover, 0, nodes, True)
        if result == UNKNOWN:
            continue
        best = UNKNOWN
        for cell in range(len(position.board)):
            if playable(position, cell):
                move(position, 0, cell, MAKE)
                reply = _prove(prover, 1, _NODES_FOR_A_MOVE * nodes, True)
                move(position, 0, cell, UNMAKE)
                if reply != UNKNOWN:
                    utilities[b, cell] = -reply
                    best = max(best, -reply)
        if best < min(result, WIN):
            for cell in range(len(position.board)):
                utilities[b, cell] = UNKNOWN
