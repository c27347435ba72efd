"""Quick proofs on a fixed budget of nodes, for a search that is otherwise led by a network."""

import math
from typing import Any

from c3d.solver.endgame import final_margin, has_endgame
from c3d.solver.evaluation import POINT, WIN
from c3d.solver.position import EMPTIES, Position, lead, load, place, playable, take_back, threats
from c3d.solver.threat_space import forced_win
from c3d.solver.workspace import EXAMPLES, INFINITY, NODES, Workspace, exhausted
from c3d.support.arrays import Array
from c3d.support.jit import helper, inline, kernel, recursive

UNPROVED = -INFINITY


@inline
def within_reach(empties: Any, nodes: int) -> Any:
    """Whether a points game is worth trying to prove: each empty cell about doubles the work."""
    return empties <= 10 + math.log2(nodes)


@recursive(*EXAMPLES, 0, True)
def _prove_first_line(pos: Position, work: Workspace, side: int, short_first: bool) -> int:
    empties = pos.state[EMPTIES]
    if lead(pos, side):
        return int(-WIN - empties)
    if empties == 0:
        return 0
    against, block = threats(pos, 1 - side)
    if against and not threats(pos, side)[0]:
        place(pos, side, block)
        score = _prove_first_line(pos, work, 1 - side, short_first)
        take_back(pos, side, block)
        return UNPROVED if score == UNPROVED else -score
    return forced_win(pos, work, side, short_first) or UNPROVED


@helper
def prove(pos: Position, work: Workspace, side: int, nodes: int, short_first: bool = True) -> int:
    """The exact score for `side`, to move, or UNPROVED. A finished game is always proved."""
    work.budget[NODES] = nodes
    if pos.rules.first_line_wins:
        return _prove_first_line(pos, work, side, short_first)
    if pos.state[EMPTIES] == 0:
        return POINT * lead(pos, side)
    if has_endgame(pos):
        margin = final_margin(pos, work, side)
        if not exhausted(work):
            return POINT * margin
    return UNPROVED


@kernel
def prove_each(pos: Position, work: Workspace, boards: Array, nodes: int, scores: Array) -> None:
    """Fill `scores`, `[B]`, with `prove`'s result for each board."""
    for b in range(len(boards)):
        load(pos, boards[b])
        scores[b] = prove(pos, work, 0, nodes)


@kernel
def prove_moves(pos: Position, work: Workspace, boards: Array, nodes: int, scores: Array) -> None:
    """Fill `scores`, `[B, cells]`, with the exact scores of the moves that can be proved.

    A row is left all UNPROVED unless its position is proved, and a move reaches that result.
    """
    scores.fill(UNPROVED)
    for b in range(len(boards)):
        load(pos, boards[b])
        result = prove(pos, work, 0, nodes)
        if result == UNPROVED:
            continue
        best = UNPROVED
        for cell in range(len(pos.board)):
            if playable(pos, cell):
                place(pos, 0, cell)
                reply = prove(pos, work, 1, 4 * nodes)
                take_back(pos, 0, cell)
                if reply != UNPROVED:
                    scores[b, cell] = -reply
                    best = max(best, -reply)
        if best < min(result, WIN):
            scores[b] = UNPROVED
