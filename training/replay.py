"""The replay buffer, which keeps the latest examples, packed."""

from typing import NamedTuple

import numpy as np

from c3d.support.arrays import Array
from c3d.training.examples import NEVER_PLAYED, Examples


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


_SPARE_ROOM = 1.25  # so that an item is moved about four times before it is dropped


class _Queue:
    """First in, first out, with the items side by side in memory."""

    def __init__(self, items: Array) -> None:
        self._room, self._start, self._end = items, 0, len(items)

    @property
    def items(self) -> Array:
        return self._room[self._start : self._end]

    def push(self, new: Array) -> None:
        if self._end + len(new) > len(self._room):
            kept = self.items
            length = int(_SPARE_ROOM * (len(kept) + len(new)))
            self._room = np.empty((length, *kept.shape[1:]), kept.dtype)
            self._room[: len(kept)], self._start, self._end = kept, 0, len(kept)
        self._room[self._end : self._end + len(new)] = new
        self._end += len(new)

    def drop(self, count: int) -> None:
        self._start += count


class ReplayBuffer:
    """A change of `capacity` takes effect when examples are next added."""

    def __init__(self, packed: Packed, cells: int, capacity: int) -> None:
        self.capacity, self._cells = capacity, cells
        *by_example, logits = packed
        self._by_example, self._logits = [_Queue(x) for x in by_example], _Queue(logits)
        # Where each example's logits start, among all that were ever added, and then their end.
        self._offsets = _Queue(np.concatenate([[0], packed.counts.cumsum(dtype=np.int64)]))

    @classmethod
    def empty(cls, cells: int, capacity: int) -> "ReplayBuffer":
        return cls(Packed.of(Examples.blank(0, cells)), cells, capacity)

    @classmethod
    def of(cls, examples: Examples) -> "ReplayBuffer":
        """One that is full with these."""
        return cls(Packed.of(examples), examples.boards.shape[1], examples.size)

    @property
    def size(self) -> int:
        return len(self._offsets.items) - 1

    @property
    def packed(self) -> Packed:
        """Everything, oldest first. It is no copy."""
        return Packed(*(queue.items for queue in (*self._by_example, self._logits)))

    def contents(self) -> Examples:
        return self.packed.unpack(self._cells)

    def add(self, examples: Examples) -> None:
        new = Packed.of(examples)
        for queue, items in zip((*self._by_example, self._logits), new, strict=True):
            queue.push(items)
        self._offsets.push(self._offsets.items[-1] + new.counts.cumsum(dtype=np.int64))

        excess = max(self.size - self.capacity, 0)
        self._logits.drop(self._offsets.items[excess] - self._offsets.items[0])
        for queue in (*self._by_example, self._offsets):
            queue.drop(excess)

    def sample(self, count: int, rng: np.random.Generator) -> Examples:
        rows, offsets = rng.integers(self.size, size=count), self._offsets.items
        return self.packed.take(rows, offsets[rows] - offsets[0]).unpack(self._cells)
