"""Examples in less room, with nothing lost: a cell takes three bits, and a logit only if in play.

The cells that are far from the stones of a large board all have one logit, and so have those that
cannot be played under gravity. The first empty cell, in a corner or at the top, is usually such.
"""

from typing import NamedTuple

import numpy as np

from c3d.support.arrays import Array
from c3d.training.data.examples import NEVER_PLAYED, Examples


class Packed(NamedTuple):
    bitmaps: Array  # [N, 3, cells / 8] the mover's stones, the other side's, and the listed cells
    backgrounds: Array  # [N] the logit of each empty cell that is not listed
    values: Array  # [N]
    counts: Array  # [N] of the listed cells
    logits: Array  # those of the listed cells, of one example after another

    @classmethod
    def of(cls, examples: Examples) -> "Packed":
        boards, logits, values = examples
        is_empty = boards == 0
        backgrounds = logits[np.arange(examples.size), is_empty.argmax(axis=1)]
        is_listed = logits != _unlisted_logits(is_empty, backgrounds)
        masks = (boards > 0, boards < 0, is_listed)
        bitmaps = np.stack([np.packbits(mask, axis=1) for mask in masks], axis=1)
        counts = is_listed.sum(axis=1, dtype=np.uint16)
        return cls(bitmaps, backgrounds, values, counts, logits[is_listed])

    def unpack(self, cells: int) -> Examples:
        own, other, is_listed = np.unpackbits(self.bitmaps, axis=2, count=cells).swapaxes(0, 1)
        boards = own.view(np.int8) - other.view(np.int8)
        logits = _unlisted_logits(boards == 0, self.backgrounds)
        logits[is_listed.view(bool)] = self.logits
        return Examples(boards, logits, self.values.copy())

    def take(self, rows: Array, starts: Array) -> "Packed":
        """`starts` says where the logits of each of those rows begin."""
        counts = self.counts[rows]
        new_starts = counts.cumsum(dtype=np.int64) - counts
        shifts = (starts - new_starts).repeat(counts)
        logits = self.logits[shifts + np.arange(len(shifts))]
        return Packed(self.bitmaps[rows], self.backgrounds[rows], self.values[rows], counts, logits)


def _unlisted_logits(is_empty: Array, backgrounds: Array) -> Array:
    return np.where(is_empty, backgrounds[:, None], np.float16(NEVER_PLAYED))
