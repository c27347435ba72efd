"""Threat-space search (Allis, van den Herik and Huntjens, 1993), for first-line games.

It looks for a forced win: threat after threat, each with one answer, until a fork. This is the
plain depth-first form, which Gomoku players call victory by continuous fours.
"""

from c3d.solver.memory import LENGTH_CUTOFFS, NODES_LEFT, Memory, exhausted
from c3d.solver.ordering import next_move, prioritised
from c3d.solver.position import (
    EMPTIES,
    HASH,
    MAKE,
    UNMAKE,
    Position,
    landing,
    lines_through,
    move,
    threats,
)
from c3d.solver.transposition import MOST_DEPTH, probe, store
from c3d.solver.utility import WIN
from c3d.support.jit import helper, inline

ANY_LENGTH = MOST_DEPTH
_SALT = 0x2545F4914F6CDD1D  # keeps these entries of the table apart from alpha-beta's
_THREAT_PRIORITY = 8  # a threat made now, against a line that is brought a step nearer to one


@inline
def _may_threaten(position: Position, player: int, cell: int) -> bool:
    """Whether the cell may make a threat: by adding to a line, or by supporting a winning cell."""
    drop = position.table.drop
    return bool(
        lines_through(position, player, 2, cell)
        or (0 < drop <= cell and lines_through(position, player, 1, cell - drop))
    )


@helper
def win_within(position: Position, memory: Memory, player: int, length: int) -> int:
    """The utility of a win by at most `length` threats for `player`, to move, or else 0."""
    empties, budget = position.state[EMPTIES], memory.budget
    if threats(position, player).number:
        return int(WIN + empties - 1)
    # A counter-threat must be blocked, so the attack goes on only if the block threatens too.
    against, block = threats(position, 1 - player)
    if against > 1 or (against and not _may_threaten(position, player, block)):
        return 0
    if length == 0:
        budget[LENGTH_CUTOFFS] += 1
        return 0
    key = position.state[HASH] ^ (_SALT + player)
    entry = probe(memory.transpositions, key)
    if entry.key == key and (entry.utility or entry.depth >= length):
        budget[LENGTH_CUTOFFS] += entry.depth < ANY_LENGTH
        return int(entry.utility)

    moves, count = memory.move_lists[empties], 0
    for column in range(1 if against else position.table.columns):
        cell = block if against else landing(position, column)
        if cell >= 0 and _may_threaten(position, player, cell):
            priority = _THREAT_PRIORITY * lines_through(position, player, 2, cell)
            priority += lines_through(position, player, 3, cell)
            moves[count] = prioritised(priority, cell)
            count += 1

    utility, cutoffs_before = 0, budget[LENGTH_CUTOFFS]
    for tried in range(count):
        budget[NODES_LEFT] -= 1
        if exhausted(budget):
            return 0
        cell = next_move(moves, tried, count)
        move(position, player, cell, MAKE)
        made, answer = threats(position, player)
        # Under gravity, a move can hand the other player a win.
        if made and not threats(position, 1 - player).number:
            if made > 1:
                utility = WIN + empties - 3
            else:
                move(position, 1 - player, answer, MAKE)
                utility = win_within(position, memory, player, length - 1)
                move(position, 1 - player, answer, UNMAKE)
        move(position, player, cell, UNMAKE)
        if utility:
            break
    if utility or not exhausted(budget):
        holds_for = ANY_LENGTH if budget[LENGTH_CUTOFFS] == cutoffs_before else length
        store(entry, key, holds_for, utility, -1, 0, 1)
    return utility
