"""Depth-limited alpha-beta, which is exact when the depth reaches the end of the game.

The likeliest answer to a threat costs no depth, and past its depth the search follows the
likeliest moves until no threat stands.
"""

from c3d.game.rules import Game
from c3d.solver.endgame import final_margin, has_endgame
from c3d.solver.evaluation import POINT, WIN, evaluate, gain
from c3d.solver.open_lines import Tally, new_tally, play, recount
from c3d.solver.position import (
    EMPTIES,
    KEY,
    Position,
    lead,
    load,
    playable,
    threats,
)
from c3d.solver.threat_space import win_within
from c3d.solver.workspace import (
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
from c3d.support.arrays import Array
from c3d.support.jit import helper, inline, kernel, recursive

_HORIZON_THREATS = 2  # the longest forced win looked for where the depth runs out
_WIDTH = 7  # the moves tried where not all are...
_ROOT_WIDTH = 5  # ...and at the root, this many for each ply of depth


@inline
def _full_width(pos: Position, depth: int) -> bool:
    """Whether a result can be a proof, so that every move must be tried."""
    return bool(pos.rules.first_line_wins or depth >= pos.state[EMPTIES])


@inline
def _urgent(tally: Tally, cell: int) -> bool:
    return bool(tally.open[0, 1, cell] or tally.open[1, 1, cell])


@inline
def _worth_trying(
    pos: Position, tally: Tally, side: int, cell: int, depth: int, threatened: bool
) -> bool:
    if pos.rules.first_line_wins:
        return not threatened or _urgent(tally, cell)
    if depth >= pos.state[EMPTIES]:
        return True
    if threatened:  # score, block, or make a threat in return
        return bool(_urgent(tally, cell) or (depth > 0 and tally.open[side, 2, cell]))
    return bool(depth > 0 or tally.open[side, 2, cell] > 1)  # past the depth, only forks


@recursive(*EXAMPLES, new_tally(Game()), 0, 0, 0, 0)
def _search(
    pos: Position, work: Workspace, tally: Tally, side: int, depth: int, alpha: int, beta: int
) -> int:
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
            return win_within(pos, work, side, _HORIZON_THREATS) or evaluate(pos, tally, side)
    elif depth == 0 and not threatened:
        best = evaluate(pos, tally, side)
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
        if _worth_trying(pos, tally, side, cell, depth, threatened) and playable(pos, cell):
            moves[count] = ranked(INFINITY if cell == first else gain(tally, side, cell), cell)
            count += 1
    width = count if _full_width(pos, depth) else min(count, _WIDTH)
    for tried in range(width if depth else min(count, 1)):
        cell = next_move(moves, tried, count)
        left = depth if tried == 0 and _urgent(tally, cell) else max(depth - 1, 0)
        play(pos, tally, side, cell, 1)
        score = -_search(pos, work, tally, 1 - side, left, -beta, -max(alpha, best))
        play(pos, tally, side, cell, -1)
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
def _score_move(
    pos: Position, work: Workspace, tally: Tally, cell: int, depth: int, floor: int
) -> int:
    by_endgame = depth >= pos.state[EMPTIES] and has_endgame(pos)
    play(pos, tally, 0, cell, 1)
    if pos.rules.first_line_wins and lead(pos, 0):
        score = WIN + pos.state[EMPTIES]
    elif by_endgame:
        score = -POINT * final_margin(pos, work, 1)
    else:
        score = -_search(pos, work, tally, 1, depth - 1, -INFINITY, -floor)
    play(pos, tally, 0, cell, -1)
    return int(score)


@kernel
def score_moves(
    pos: Position,
    work: Workspace,
    tally: Tally,
    boards: Array,
    depths: Array,
    slack: int,
    scores: Array,
) -> None:
    """Fill `scores`, `[B, cells]`, with each move's score; illegal cells get -INFINITY.

    Scores within `slack` of the best are accurate, and the rest only known to be worse.
    On the way in, `scores` holds those of a shallower search, or zeros, to order the moves.
    """
    for b in range(len(boards)):
        load(pos, boards[b])
        recount(pos, tally)
        moves, count = work.moves[-1], 0
        for cell in range(len(pos.board)):
            if playable(pos, cell):
                moves[count] = ranked(scores[b, cell] or gain(tally, 0, cell), cell)
                count += 1
            scores[b, cell] = -INFINITY
        best = -INFINITY
        width = count if _full_width(pos, depths[b]) else _ROOT_WIDTH * depths[b]
        for tried in range(count):
            cell = next_move(moves, tried, count)
            if tried >= width:
                scores[b, cell] = best - 2 * POINT + min(gain(tally, 0, cell), POINT)
                continue
            floor = best - 1 - min(slack, best + INFINITY)
            scores[b, cell] = _score_move(pos, work, tally, cell, depths[b], floor)
            if exhausted(work):
                return
            best = max(best, scores[b, cell])
