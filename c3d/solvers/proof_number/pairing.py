"""Pairing strategies (Hales and Jewett, 1963): two cells of each line, and no cell in two pairs.

Whenever the attacker takes one cell of a pair, the defender takes the other. Lines are bit masks
of their empty cells.
"""

from numba.cpython.unsafe.numbers import trailing_zeros

from c3d.games.packing import count_bits
from c3d.jit.compiler import inline
from c3d.utils.arrays import Array

NO_PAIRING = 0
_MOST_LINES = 63  # each gets a bit
# What a pair is worth for each line that holds both its cells, against one that it only narrows.
_COVERING = 3


@inline
def drop_private_pairs(lines: Array, count: int) -> tuple[int, int]:
    """Drop each line that has two cells to itself; return how many remain, and those pairs."""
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
        best_worth, best_pair, best_covered = -2 * _MOST_LINES, 0, 0
        while free:
            first = trailing_zeros(free)
            free &= free - 1
            partners = free
            while partners:
                second = trailing_zeros(partners)
                partners &= partners - 1
                covered = lines_at[first] & lines_at[second] & uncovered
                narrowed = (lines_at[first] ^ lines_at[second]) & uncovered
                worth = _COVERING * count_bits(covered) - count_bits(narrowed)
                if worth > best_worth:
                    best_worth, best_pair, best_covered = worth, 1 << first | 1 << second, covered
        paired, uncovered = paired | best_pair, uncovered & ~best_covered
    return paired
