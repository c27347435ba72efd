"""Forced wins in first-line games: threat after threat, each with one answer, until a fork."""

from c3d.solver.evaluation import WIN
from c3d.solver.position import (
    EMPTIES,
    KEY,
    Position,
    landing,
    lines_through,
    place,
    take_back,
    threats,
)
from c3d.solver.workspace import (
    CUTS,
    EXAMPLES,
    NODES,
    Workspace,
    entry_for,
    exhausted,
    next_move,
    ranked,
    store,
)
from c3d.support.jit import helper, inline, recursive

_SALT = 0x2545F4914F6CDD1D  # keeps these entries apart from alpha-beta's
_ANY_LENGTH = 255
_LENGTHS = (1, 2, 3, 5, 8, _ANY_LENGTH)


@inline
def _threatens(pos: Position, side: int, cell: int) -> bool:
    """Whether the cell may make a threat: by adding to a line, or by supporting a winning cell."""
    drop = pos.rules.drop
    return bool(
        lines_through(pos, side, 2, cell)
        or (0 < drop <= cell and lines_through(pos, side, 1, cell - drop))
    )


@recursive(*EXAMPLES, 0, 0)
def win_within(pos: Position, work: Workspace, side: int, length: int) -> int:
    """The score of a win by at most `length` threats for `side`, to move, or 0 if there is none."""
    empties = pos.state[EMPTIES]
    if threats(pos, side)[0]:
        return int(WIN + empties - 1)
    against, block = threats(pos, 1 - side)
    if against > 1 or (against and not _threatens(pos, side, block)):
        return 0
    if length == 0:
        work.budget[CUTS] += 1
        return 0
    key = pos.state[KEY] ^ (_SALT + side)
    entry = entry_for(work, key)
    if entry.key == key and (entry.score or entry.depth >= length):
        work.budget[CUTS] += entry.depth < _ANY_LENGTH
        return int(entry.score)

    moves, count = work.moves[empties], 0
    for column in range(1 if against else pos.rules.columns):
        # A counter-threat must be blocked, so the attack goes on only if the block threatens too.
        cell = block if against else landing(pos, column)
        if cell >= 0 and _threatens(pos, side, cell):
            promise = 8 * lines_through(pos, side, 2, cell) + lines_through(pos, side, 3, cell)
            moves[count] = ranked(promise, cell)
            count += 1
    score, cuts = 0, work.budget[CUTS]
    for tried in range(count):
        work.budget[NODES] -= 1
        if exhausted(work):
            return 0
        cell = next_move(moves, tried, count)
        place(pos, side, cell)
        made, answer = threats(pos, side)
        if made and not threats(pos, 1 - side)[0]:  # under gravity, a move can hand over a win
            if made > 1:
                score = WIN + empties - 3
            else:
                place(pos, 1 - side, answer)
                score = win_within(pos, work, side, length - 1)
                take_back(pos, 1 - side, answer)
        take_back(pos, side, cell)
        if score:
            break
    if score or not exhausted(work):
        store(entry, key, _ANY_LENGTH if work.budget[CUTS] == cuts else length, score, -1, 0, 1)
    return score


@helper
def forced_win(pos: Position, work: Workspace, side: int, short_first: bool) -> int:
    """`win_within` for any length. Looking for short wins first finds fewer on a small budget."""
    if not short_first:
        return win_within(pos, work, side, _ANY_LENGTH)
    for length in _LENGTHS:
        cuts = work.budget[CUTS]
        score = win_within(pos, work, side, length)
        if score or exhausted(work) or work.budget[CUTS] == cuts:  # no longer one to look for
            return score
    return 0
