"""Depth-limited alpha-beta, which is exact when the depth reaches the end of the game.

The likeliest answer to a threat costs no depth, and past its depth the search follows the
likeliest moves until no threat stands.
"""

from c3d.arrays import Array
from c3d.jit import helper, inline, kernel, recursive
from c3d.search.endgame import final_margin, has_endgame
from c3d.search.evaluation import POINT, WIN, evaluate, gain
from c3d.search.forcing import win_within
from c3d.search.position import (
    EMPTIES,
    KEY,
    Position,
    lead,
    load,
    place,
    playable,
    take_back,
    threats,
)
from c3d.search.workspace import (
    EXAMPLES,
    INFINITY,
    NODES,
    Workspace,
    entry_for,
    exhausted,
    next_move,
    ranked,
    settles,
    store,
)

_HORIZON_THREATS = 2  # the longest forced win looked for where the depth runs out
_WIDTH = 7  # the moves tried where not all are...
_ROOT_WIDTH = 5  # ...and at the root, this many for each ply of depth


@inline
def _full_width(pos: Position, depth: int) -> bool:
    """Whether a result can be a proof, so that every move must be tried."""
    return bool(pos.rules.first_line_wins or depth >= pos.state[EMPTIES])


@inline
def _urgent(pos: Position, cell: int) -> bool:
    return bool(pos.open[0, 1, cell] or pos.open[1, 1, cell])


@inline
def _worth_trying(pos: Position, side: int, cell: int, depth: int, threatened: bool) -> bool:
    if pos.rules.first_line_wins:
        return not threatened or _urgent(pos, cell)
    if depth >= pos.state[EMPTIES]:
        return True
    if threatened:  # score, block, or make a threat in return
        return bool(_urgent(pos, cell) or (depth > 0 and pos.open[side, 2, cell]))
    return bool(depth > 0 or pos.open[side, 2, cell] > 1)  # past the depth, only forks


@recursive(*EXAMPLES, 0, 0, 0, 0)
def _search(pos: Position, work: Workspace, side: int, depth: int, alpha: int, beta: int) -> int:
    """The score for `side`, to move: exact inside (alpha, beta), and a bound outside."""
    empties = pos.state[EMPTIES]
    if empties == 0:
        return POINT * lead(pos, side)
    mine, theirs = threats(pos, side)[0], threats(pos, 1 - side)[0]
    threatened = mine + theirs > 0
    best = -INFINITY
    if pos.rules.first_line_wins:
        if mine:
            return int(WIN + empties - 1)
        if theirs > 1:
            return int(-WIN - empties + 2)
        if depth == 0 and not threatened:
            return win_within(pos, work, side, _HORIZON_THREATS) or evaluate(pos, side)
    elif depth == 0 and not threatened:
        best = evaluate(pos, side)
        if best >= beta:
            return best

    depth = min(depth, empties)
    key = pos.state[KEY] + side
    entry, first = entry_for(work, key), -1
    if depth and entry.key == key:
        if settles(entry, depth, alpha, beta):
            return int(entry.score)
        first = entry.move
    work.budget[NODES] -= 1

    moves, count = work.moves[empties], 0
    for cell in range(len(pos.board)):
        if _worth_trying(pos, side, cell, depth, threatened) and playable(pos, cell):
            moves[count] = ranked(INFINITY if cell == first else gain(pos, side, cell), cell)
            count += 1
    width = count if _full_width(pos, depth) else min(count, _WIDTH)
    for tried in range(width if depth else min(count, 1)):
        cell = next_move(moves, tried, count)
        left = depth if tried == 0 and _urgent(pos, cell) else max(depth - 1, 0)
        place(pos, side, cell)
        score = -_search(pos, work, 1 - side, left, -beta, -max(alpha, best))
        take_back(pos, side, cell)
        if exhausted(work):
            return 0
        if score > best:
            best, first = score, cell
            if best >= beta:
                break
    if depth:
        store(entry, key, depth, best, first, alpha, beta)
    return best


@helper
def _score_move(pos: Position, work: Workspace, cell: int, depth: int, floor: int) -> int:
    by_endgame = depth >= pos.state[EMPTIES] and has_endgame(pos)
    place(pos, 0, cell)
    if pos.rules.first_line_wins and lead(pos, 0):
        score = WIN + pos.state[EMPTIES]
    elif by_endgame:
        score = -POINT * final_margin(pos, work, 1)
    else:
        score = -_search(pos, work, 1, depth - 1, -INFINITY, -floor)
    take_back(pos, 0, cell)
    return int(score)


@kernel
def score_moves(
    pos: Position, work: Workspace, boards: Array, depths: Array, slack: int, scores: Array
) -> None:
    """Fill `scores`, `[B, cells]`, with each move's score; illegal cells get -INFINITY.

    Scores within `slack` of the best are accurate, and the rest only known to be worse.
    On the way in, `scores` holds those of a shallower search, or zeros, to order the moves.
    """
    for b in range(len(boards)):
        load(pos, boards[b])
        moves, count = work.moves[-1], 0
        for cell in range(len(pos.board)):
            if playable(pos, cell):
                moves[count] = ranked(scores[b, cell] or gain(pos, 0, cell), cell)
                count += 1
            scores[b, cell] = -INFINITY
        best = -INFINITY
        width = count if _full_width(pos, depths[b]) else _ROOT_WIDTH * depths[b]
        for tried in range(count):
            cell = next_move(moves, tried, count)
            if tried >= width:
                scores[b, cell] = best - 2 * POINT + min(gain(pos, 0, cell), POINT)
                continue
            floor = best - 1 - min(slack, best + INFINITY)
            scores[b, cell] = _score_move(pos, work, cell, depths[b], floor)
            if exhausted(work):
                return
            best = max(best, scores[b, cell])
