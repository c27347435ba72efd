"""Proving that a side cannot win, by solving the Maker-Breaker version of the game.

In that version only Maker can win by completing a line, and Breaker only blocks. If Breaker can
stop Maker there (Breaker *holds*), it can in the real game too. The converse is false, because
Breaker's own threats can force Maker's moves in the real game. So a failure here proves nothing.

A proof comes with its relevance *zone*: the cells that Breaker's strategy needs. The strategy would
work even if Maker had all the other cells, so Maker's moves outside the zone need not be tried (Hsu
et al., 2020). Potentials are sums of the lines' chances, as in `solvers/endgame.py`.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from c3d.games.lines import LineRules, LineTable, line_table
from c3d.games.packing import count_bits
from c3d.jit.compiler import helper, inline, kernel
from c3d.solvers.gravity.bitboards import BITS
from c3d.solvers.memory import next_move, prioritised
from c3d.solvers.shared_table import NO, OPEN, YES, Key, key_of, place_of
from c3d.utils.arrays import Array

_CERTAIN = 1 << 16  # chances are fixed-point integers, and this is a chance of 1
_HOPELESS_POTENTIAL = 3 * _CERTAIN  # in our trials, Breaker never held against a higher potential
_BREAKER_MOVES = 3  # only this many of Breaker's most promising moves are tried
_PLIES = BITS + 3
_FAILED = 0  # stored in the table instead of a zone, if no defence was found


class Stack(NamedTuple):
    lines: Array  # [ply, lines] the lines still open to Maker, as masks of their empty cells
    moves: Array  # [ply, BITS]
    scratch: Array  # [cells, or BITS if that is more]
    nodes_left: Array  # [1]


class Defence(NamedTuple):
    holds: int  # YES, NO or OPEN
    zone: int


def new_stack(rules: LineRules) -> Stack:
    sizes = (_PLIES, len(line_table(rules).lines)), (_PLIES, BITS), max(rules.cells, BITS), 1
    return Stack(*(np.zeros(size, np.int64) for size in sizes))


@inline
def _chance(line: int) -> int:
    """The chance of getting all the line's empty cells by tossing coins, rounded up."""
    return max(_CERTAIN >> min(count_bits(line), 16), 1)


@inline
def _rank_cells(stack: Stack, ply: int, count: int, cells: int) -> int:
    """List `cells` in `stack.moves`, with their potentials as priorities. Return their number."""
    potentials, listed = stack.scratch, 0
    potentials[:BITS].fill(0)
    for line in stack.lines[ply, :count]:
        chance, rest = _chance(line), line
        while rest:
            potentials[trailing_zeros(rest)] += chance
            rest &= rest - 1
    while cells:
        bit = trailing_zeros(cells)
        cells &= cells - 1
        stack.moves[ply, listed] = prioritised(potentials[bit], bit)
        listed += 1
    return listed


@inline
def _key_of_lines(lines: Array) -> Key:
    """Hash a set of lines. The lines' hashes are summed, so that their order does not matter."""
    place = check = 0
    for line in lines:
        of_line = key_of(line)
        place, check = place + of_line.place, check + of_line.check
    return Key(place, check)


@inline
def _block(lines: Array, move: int, following: Array) -> int:
    """Copy the lines that the move leaves open, and return their number."""
    kept = 0
    for line in lines:
        following[kept] = line
        kept += line & move == 0
    return kept


@helper
def _defend(stack: Stack, table: Array, ply: int, count: int) -> Defence:
    """Whether Breaker holds against the `count` lines of this ply. Maker moves at even plies."""
    is_makers_turn = ply % 2 == 0
    lines, following = stack.lines[ply], stack.lines[ply + 1]
    count, paired = drop_private_pairs(lines, count)
    live = last_cells = potential = 0
    for line in lines[:count]:
        live |= line
        last_cells |= line if line & line - 1 == 0 else 0
        potential += _chance(line)
    if count_bits(last_cells) > (0 if is_makers_turn else 1):
        return Defence(NO, 0)

    if not is_makers_turn:
        if not count:
            return Defence(YES, paired)
        listed = _rank_cells(stack, ply, count, last_cells or live)
        for tried in range(min(listed, _BREAKER_MOVES)):
            move = 1 << next_move(stack.moves[ply], tried, listed)
            holds, zone = _defend(stack, table, ply + 1, _block(lines[:count], move, following))
            if holds != NO:
                return Defence(holds, zone | move | paired)
        return Defence(NO, 0)

    # A bucket holds the zone, and the zone xor the key's check. If another thread has written only
    # one of the two words so far, the check fails, so no lock is needed.
    key = _key_of_lines(lines[:count])
    bucket = table[place_of(table, key)]
    seal, zone = bucket[0], bucket[1]
    if count and seal ^ zone == key.check:
        return Defence(NO if zone == _FAILED else YES, zone | paired)
    zone = find_pairing(lines, count, stack.scratch[:BITS])
    if zone != NO_PAIRING:
        return Defence(YES, zone | paired)
    if 2 * potential < _CERTAIN:  # Breaker holds, by Erdős and Selfridge (1973)
        return Defence(YES, live | paired)
    stack.nodes_left[0] -= 1
    if stack.nodes_left[0] < 0:
        return Defence(OPEN, 0)

    listed, unanswered, whole_zone = _rank_cells(stack, ply, count, live), live, 0
    for tried in range(listed):
        move = 1 << next_move(stack.moves[ply], tried, listed)
        if move & unanswered:
            for i in range(count):
                following[i] = lines[i] & ~move
            holds, zone = _defend(stack, table, ply + 1, count)
            if holds == OPEN:
                return Defence(OPEN, 0)
            if holds == NO:
                whole_zone = _FAILED
                break
            unanswered, whole_zone = unanswered & zone, whole_zone | zone
    bucket[0], bucket[1] = key.check ^ whole_zone, whole_zone
    return Defence(NO if whole_zone == _FAILED else YES, whole_zone | paired)


@kernel
def breaker_holds(
    lines: LineTable, stack: Stack, table: Array, board: Array, maker: int, nodes: int
) -> bool:
    """Whether it is proved that the side whose stones are `maker` cannot complete a line."""
    bits, used, count, potential = stack.scratch, 0, 0, 0
    ply = 0 if maker == 1 else 1
    for cell in range(len(board)):  # on a small board, fixed bits give more hits in the table
        bits[cell] = 1 << cell if len(board) <= BITS else 0
    for cells in lines.lines:
        is_open = True
        for cell in cells:
            is_open &= board[cell] != -maker
        line = 0
        for cell in cells[: len(cells) * is_open]:
            if board[cell] == 0:
                if not bits[cell]:
                    if used == BITS:
                        return False
                    bits[cell], used = 1 << used, used + 1
                line |= bits[cell]
        if is_open:
            stack.lines[ply, count], count, potential = line, count + 1, potential + _chance(line)
    if potential >= _HOPELESS_POTENTIAL:
        return False
    stack.nodes_left[0] = nodes
    return _defend(stack, table, ply, count).holds == YES


# Pairing strategies (Hales and Jewett, 1963): choose a pair of cells in each line, with no cell in
# two different pairs.
#
# Whenever Maker takes one cell of a pair, Breaker takes the other, so no line is ever completed.
# Lines are bit masks of their empty cells.

NO_PAIRING = 0
_MOST_LINES = 63  # each line gets one bit of an int64
# The greedy search scores a pair this much for each line that contains both of its cells, and -1
# for each line that contains only one, since that line is left with fewer cells for its own pair.
_COVERING = 3


@inline
def drop_private_pairs(lines: Array, count: int) -> tuple[int, int]:
    """Drop each line that has two cells on no other line, since those two can be its pair.

    Return how many lines remain, and a mask of the paired cells.
    """
    paired = 0
    while True:
        used = shared = kept = 0
        for i in range(count):
            shared |= used & lines[i]
            used |= lines[i]
        for i in range(count):
            private = lines[i] & ~shared
            but_first = private & private - 1
            if but_first:
                paired |= private ^ (but_first & but_first - 1)
            else:
                lines[kept] = lines[i]
                kept += 1
        if kept == count:
            return count, paired
        count = kept


@inline
def find_pairing(lines: Array, count: int, lines_at: Array) -> int:
    """The cells of a pairing of all the lines, if a greedy search finds one, or NO_PAIRING.

    `lines_at`, `[64]`, is scratch.
    """
    if count > _MOST_LINES:
        return NO_PAIRING
    lines_at.fill(0)
    for i in range(count):
        cells = lines[i]
        while cells:
            lines_at[trailing_zeros(cells)] |= 1 << i
            cells &= cells - 1
    paired, uncovered = 0, (1 << count) - 1
    while uncovered:
        free, fewest = 0, 65  # the line with the fewest cells left goes first
        rest = uncovered
        while rest:
            cells = lines[trailing_zeros(rest)] & ~paired
            rest &= rest - 1
            if count_bits(cells) < fewest:
                free, fewest = cells, count_bits(cells)
        if fewest < 2:
            return NO_PAIRING
        best_score, best_pair, best_covered = -2 * _MOST_LINES, 0, 0
        while free:
            first = trailing_zeros(free)
            free &= free - 1
            partners = free
            while partners:
                second = trailing_zeros(partners)
                partners &= partners - 1
                covered = lines_at[first] & lines_at[second] & uncovered
                narrowed = (lines_at[first] ^ lines_at[second]) & uncovered
                score = _COVERING * count_bits(covered) - count_bits(narrowed)
                if score > best_score:
                    best_score, best_pair, best_covered = score, 1 << first | 1 << second, covered
        paired, uncovered = paired | best_pair, uncovered & ~best_covered
    return paired
