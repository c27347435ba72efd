"""Counting the stones in many lines at once: SIMD within a register (SWAR).

Each line has a counter of a few bits, and many counters are packed into one 64-bit word. So one
addition updates all the lines of a word for a new stone, and a few more operations find the lines
that hold a given number of stones.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from c3d.games.lines import LineRules, line_table
from c3d.jit.compiler import inline
from c3d.utils.arrays import Array

GROUP = 4  # words are added this many at a time, by one vector instruction


class Packing(NamedTuple):
    increments: Array  # [cells, words] 1 in the counter of each line through the cell
    line_at: Array  # [words, 64] the line that each bit belongs to
    ones: int  # a word with 1 in every counter
    tops: int  # a word with the highest bit of every counter set
    top: int  # the index of the highest bit within a counter
    connect: int


@functools.cache
def packing(rules: LineRules) -> Packing:
    lines, bits = line_table(rules).lines, (rules.connect - 1).bit_length() + 1
    per_word = 63 // bits  # the sign bit stays clear
    words = math.ceil(len(lines) / (per_word * GROUP)) * GROUP
    increments = np.zeros((rules.cells, words), np.int64)
    for line, cells in enumerate(lines):
        increments[cells, line // per_word] += 1 << line % per_word * bits
    line_at = per_word * np.arange(words)[:, None] + np.arange(64) // bits
    ones = sum(1 << place * bits for place in range(per_word))
    return Packing(
        increments, line_at.astype(np.uint16), ones, ones << bits - 1, bits - 1, rules.connect
    )


@inline
def lines_lacking(packing: Packing, stones: int, own: Any, other: Any) -> Any:
    """A word with 1 for each line where `own` is `stones` short, and `other` has none."""
    wanted = packing.ones * (packing.connect - stones)
    mismatch = (own ^ wanted) | other  # a counter is 0 just where its line is as wanted
    low_bits = packing.tops - packing.ones
    # Adding `low_bits` carries into a counter's highest bit if any of its lower ones is set.
    is_nonzero = ((mismatch & low_bits) + low_bits) | mismatch
    return (~is_nonzero >> packing.top) & packing.ones


@intrinsic
def count_bits(typing: Any, word: Any) -> Any:
    """The number of set bits in a word (popcount), for which Numba has no built-in."""
    return types.int64(types.int64), lambda _, builder, __, words: builder.ctpop(words[0])


@intrinsic
def add_group(typing: Any, counters: Any, increments: Any, first: Any) -> Any:
    """Add GROUP words of `increments` to `counters`, starting at the word `first`.

    Return one word that has each bit set that changed in any of those words.
    """

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        group = ir.VectorType(ir.IntType(64), GROUP)

        def address(i: int) -> Any:
            words = context.make_array(signature.args[i])(context, builder, arguments[i]).data
            return builder.bitcast(builder.gep(words, [arguments[2]]), group.as_pointer())

        old = builder.load(address(0), align=8)
        new = builder.add(old, builder.load(address(1), align=8))
        builder.store(new, address(0), align=8)
        shape = ir.FunctionType(group.element, [group])
        name = f"llvm.vector.reduce.or.v{GROUP}i64"
        either = cgutils.get_or_insert_function(builder.module, shape, name)
        return builder.call(either, [builder.xor(old, new)])

    return types.int64(counters, increments, types.intp), build
