"""The exact final margin of a points game without gravity.

Only open lines matter, so the position becomes a list of them: a bit mask of the empty cells
in each, and its owner (1 the side to move, -1 the other, 0 either). Cells on no open line
are never played, since an extra stone never hurts.
"""

from numba.cpython.unsafe.numbers import trailing_zeros

from c3d.solver.position import EMPTIES, Position, lead
from c3d.solver.workspace import (
    ENDGAME_CELLS,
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
from c3d.support.jit import helper, inline, recursive

_ONE = 1 << 12  # a whole line, in the fixed point that chances are summed in


@inline
def _chance(mask: int) -> int:
    """The chance of getting all these cells by tossing coins, rounded up."""
    chance = _ONE
    while mask:
        mask &= mask - 1
        chance = (chance + 1) >> 1
    return chance


@inline
def _hash(mask: int, owner: int) -> int:
    mixed = (mask * 4 + owner) * 0x2545F4914F6CDD1D
    mixed = (mixed ^ mixed >> 32) * 0x5851F42D4C957F2D
    return mixed ^ mixed >> 29


@inline
def _drop_paired(masks: Array, owners: Array, count: int) -> tuple[int, int]:
    """Drop each line that has two cells to itself; return how many remain, and the shared cells.

    Such cells are equivalent: whoever takes one, the other side answers with the other.
    """
    while True:
        used = shared = 0
        for i in range(count):
            shared |= used & masks[i]
            used |= masks[i]
        kept = 0
        for i in range(count):
            private = masks[i] & ~shared
            masks[kept], owners[kept] = masks[i], owners[i]
            kept += private & (private - 1) == 0
        if kept == count:
            return count, shared
        count = kept


@inline
def _list_moves(masks: Array, count: int, shared: int, first: int, moves: Array) -> int:
    """Rank the cells worth trying by the chances of their lines; return how many there are."""
    worth_trying = shared  # a shared cell does all that a private cell of its line does
    for i in range(count):
        if masks[i] & (masks[i] - 1) == 0:
            worth_trying |= masks[i]
    listed = 0
    while worth_trying:
        bit = trailing_zeros(worth_trying)
        worth_trying &= worth_trying - 1
        priority = INFINITY if bit == first else 0
        for i in range(count):
            if masks[i] >> bit & 1:
                priority += _chance(masks[i])
        moves[listed] = ranked(priority, bit)
        listed += 1
    return listed


@inline
def _play(work: Workspace, level: int, count: int, bit: int) -> tuple[int, int]:
    """Write the next level's lines, for the other side; return their number and the points made."""
    kept = points = 0
    for i in range(count):
        mask, owner = work.masks[level, i], work.owners[level, i]
        if mask >> bit & 1:
            if owner < 0:
                continue
            mask, owner = mask ^ 1 << bit, 1
            if mask == 0:
                points += 1
                continue
        work.masks[level + 1, kept], work.owners[level + 1, kept] = mask, -owner
        kept += 1
    return kept, points


@recursive(EXAMPLES[1], 0, 0, 0, 0)
def _solve(work: Workspace, level: int, count: int, alpha: int, beta: int) -> int:
    """The points that the side to move has still to gain, less the other's, by alpha-beta."""
    masks, owners = work.masks[level], work.owners[level]
    count, shared = _drop_paired(masks, owners, count)
    key = mine = theirs = 0
    for i in range(count):
        key += _hash(masks[i], owners[i])
        chance = _chance(masks[i])
        mine += chance * (owners[i] >= 0)
        theirs += chance * (owners[i] <= 0)
    # Erdos and Selfridge: by blocking alone, a side holds the other to the sum of its lines'
    # chances, or to twice that if the other moves first.
    most, least = 2 * mine // _ONE, -(theirs // _ONE)
    if most <= alpha or most == least:
        return most
    if least >= beta:
        return least
    entry = entry_for(work, key)
    if entry.key == key and settles(entry, 0, alpha, beta):
        return int(entry.score)
    work.budget[NODES] -= 1

    moves = work.moves[level]
    listed = _list_moves(masks, count, shared, entry.move if entry.key == key else -1, moves)
    best, best_bit = -INFINITY, -1
    for tried in range(listed):
        bit = next_move(moves, tried, listed)
        kept, points = _play(work, level, count, bit)
        score = points - _solve(work, level + 1, kept, points - beta, points - max(alpha, best))
        if exhausted(work):
            return 0
        if score > best:
            best, best_bit = score, bit
            if best >= min(beta, most):
                break
    store(entry, key, 0, best, best_bit, alpha, beta)
    return best


@inline
def has_endgame(pos: Position) -> bool:
    rules = pos.rules
    return bool(
        not rules.first_line_wins and not rules.drop and pos.state[EMPTIES] <= ENDGAME_CELLS
    )


@helper
def _list_lines(pos: Position, work: Workspace, side: int) -> int:
    bits, used = work.moves[0], 0
    for cell, stone in enumerate(pos.board):
        bits[cell] = 0
        if stone == 0:
            bits[cell] = 1 << used
            used += 1
    count = 0
    for line in range(len(pos.rules.lines)):
        mask = own = other = 0
        for cell in pos.rules.lines[line]:
            mask |= bits[cell]
            own += pos.board[cell] == 1 - 2 * side
            other += pos.board[cell] == 2 * side - 1
        if mask and not (own and other):
            work.masks[0, count], work.owners[0, count] = mask, (own > 0) - (other > 0)
            count += 1
    return count


@helper
def final_margin(pos: Position, work: Workspace, side: int) -> int:
    """The margin that `side`, to move, ends with under best play."""
    low, high, guess = -INFINITY, INFINITY, 0
    while low < high and not exhausted(work):  # yes-or-no questions prune best
        beta = max(guess, low + 1)
        guess = _solve(work, 0, _list_lines(pos, work, side), beta - 1, beta)
        low, high = (guess, high) if guess >= beta else (low, guess)
    return lead(pos, side) + guess
