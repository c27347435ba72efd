"""Threat-space search (Allis, van den Herik and Huntjens, 1993), for first-line games.

It looks for a *VCF*: a forced win in which every move of the attacker makes a threat, so that the
defender always has just one reply, until the attacker makes a fork. The name comes from Gomoku,
where a threat is a four and this is a "victory by continuous fours". The search is plain
depth-first search. It is fast because it tries only the moves that make threats.
"""

from numba.cpython.unsafe.numbers import trailing_zeros

from c3d.games.lines import landing
from c3d.jit.compiler import helper, inline
from c3d.solvers.memory import (
    LENGTH_CUTOFFS,
    MOST_DEPTH,
    NODES_LEFT,
    Memory,
    cell_of,
    exhausted,
    next_move,
    prioritised,
    probe,
    store,
)
from c3d.solvers.position import (
    EMPTIES,
    HASH,
    MAKE,
    MOVER,
    OTHER,
    UNMAKE,
    Position,
    lines_through,
    move,
    open_lines_in,
    threats,
    words_with,
)
from c3d.solvers.utility import WIN
from c3d.utils.arrays import Array

ANY_LENGTH = MOST_DEPTH
_SALT = 0x2545F4914F6CDD1D  # keeps these keys in the transposition table apart from alpha-beta's
# In move ordering, each threat that a move makes counts this much, and each line that it leaves two
# stones short counts 1.
_THREAT_PRIORITY = 8


@inline
def _may_threaten(position: Position, player: int, cell: int) -> bool:
    """Whether playing the cell may make a threat.

    It can leave a line one stone short or, under gravity, make a winning cell above it playable.
    """
    drop = position.table.drop
    return bool(
        lines_through(position, player, 2, cell)
        or (0 < drop <= cell and lines_through(position, player, 1, cell - drop))
    )


@inline
def _add_threats(
    position: Position, player: int, cell: int, threats_made: int, moves: Array, count: int
) -> int:
    """Add the cell to the `count` moves, or raise its priority if listed. Return the new count."""
    for i in range(count):
        if cell_of(moves[i]) == cell:
            moves[i] += prioritised(_THREAT_PRIORITY * threats_made, 0)
            return count
    priority = _THREAT_PRIORITY * threats_made + lines_through(position, player, 3, cell)
    moves[count] = prioritised(priority, cell)
    return count + 1


@inline
def list_threats(position: Position, player: int, moves: Array) -> int:
    """List the playable cells for which `_may_threaten` holds, and return their number."""
    count = 0
    for column in range(position.table.drop):  # under gravity there are few moves to try
        cell = landing(position.table, position.board, column)
        if cell >= 0 and _may_threaten(position, player, cell):
            made = lines_through(position, player, 2, cell)
            count = _add_threats(position, player, cell, made, moves, count)
    if position.table.drop:
        return count
    # Without gravity it is quicker to scan the lines, so empty parts of the board cost nothing.
    for word in words_with(position, player, 2):
        lines = open_lines_in(position, player, 2, word)
        while lines:
            line = position.packing.line_at[word, trailing_zeros(lines)]
            lines &= lines - 1
            # The unused counters after the last line look like empty lines when `connect` is 2.
            if line >= len(position.table.lines):
                break
            for cell in position.table.lines[line]:
                if position.board[cell] == 0:
                    count = _add_threats(position, player, cell, 1, moves, count)
    return count


@helper
def win_within(position: Position, memory: Memory, player: int, length: int) -> int:
    """The utility of a VCF of at most `length` threats for `player`, to move, or 0 if not found."""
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

    moves = memory.move_lists[empties]
    if against:
        moves[0], count = prioritised(0, block), 1
    else:
        count = list_threats(position, player, moves)

    utility, cell, cutoffs_before = 0, -1, budget[LENGTH_CUTOFFS]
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
        store(entry, key, holds_for, utility, cell, 0, 1)
    return utility


@inline
def first_threat(position: Position, memory: Memory, player: int) -> int:
    """The first move of a win that `win_within` has found, or -1 if the table has lost it."""
    at_once, cell = threats(position, player)
    if at_once:
        return cell
    key = position.state[HASH] ^ (_SALT + player)
    entry = probe(memory.transpositions, key)
    return int(entry.move) if entry.key == key and entry.utility else -1


# Defences against a coming fork, such as an open three in Gomoku that is about to become an open
# four.
#
# Any move that neither prevents the fork nor makes a threat loses within four plies, so the tree
# search need not refute those moves one by one. That is what lets it prove a VCT (see `vct.py`) on
# a large board. The argument holds only without gravity.


@inline
def _list_blocks(position: Position, cell: int, moves: Array) -> int:
    """If the opponent could fork in `cell`, list the moves that prevent it. Return their number."""
    move(position, OTHER, cell, MAKE)
    made, first_threat = threats(position, OTHER)
    count = 0
    if made > 1:
        move(position, MOVER, first_threat, MAKE)
        left, second_threat = threats(position, OTHER)
        move(position, MOVER, first_threat, UNMAKE)
        moves[0], count = cell, 1
        if left == 1:  # with three or more threats, blocking one would still leave a fork
            moves[1], moves[2], count = first_threat, second_threat, 3
    move(position, OTHER, cell, UNMAKE)
    return count


@helper
def list_defences(position: Position, scratch: Array, moves: Array) -> int:
    """List the moves that prevent a coming fork or make a threat, and return their number.

    Return 0 if the opponent has no fork to play. Neither side may have a threat yet.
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
