"""The replay buffer, which keeps the latest examples on the learner's device.

They are packed with nothing lost: a cell takes three bits, and a logit only if it is in play. The
cells that are far from the stones of a large board all have one logit, and so have those that
cannot be played under gravity. The first empty cell, in a corner or at the top, is usually such.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from c3d.training.examples import NEVER_PLAYED, Examples
from c3d.utils.arrays import Array

_SPARE_ROOM = 1.25  # so that an item is moved about four times before it is dropped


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
        is_listed = logits != np.where(is_empty, backgrounds[:, None], np.float16(NEVER_PLAYED))
        masks = (boards > 0, boards < 0, is_listed)
        bitmaps = np.stack([np.packbits(mask, axis=1) for mask in masks], axis=1)
        counts = is_listed.sum(axis=1, dtype=np.uint16)
        return cls(bitmaps, backgrounds, values, counts, logits[is_listed])


class _Queue:
    """First in, first out, with the items side by side in memory."""

    def __init__(self, items: Array) -> None:
        self._room, self._start, self._end = torch.as_tensor(items), 0, len(items)

    @property
    def items(self) -> Tensor:
        return self._room[self._start : self._end]

    def move_to(self, device: torch.device) -> None:
        self._room = self._room.to(device)

    def push(self, new: Array) -> None:
        if self._end + len(new) > len(self._room):
            kept = self.items
            length = int(_SPARE_ROOM * (len(kept) + len(new)))
            self._room = kept.new_empty((length, *kept.shape[1:]))
            self._room[: len(kept)], self._start, self._end = kept, 0, len(kept)
        self._room[self._end : self._end + len(new)] = torch.as_tensor(new)
        self._end += len(new)

    def drop(self, count: int) -> None:
        self._start += count


class ReplayBuffer:
    """A change of `capacity` takes effect when examples are next added."""

    def __init__(self, packed: Packed, cells: int, capacity: int) -> None:
        self.capacity, self._cells = capacity, cells
        self._by_example = [_Queue(x) for x in (packed.bitmaps, packed.backgrounds, packed.values)]
        self._logits = _Queue(packed.logits)
        # Where each example's logits start, among all that were ever added, and then their end.
        self._offsets = _Queue(np.concatenate([[0], packed.counts.cumsum(dtype=np.int64)]))

    @classmethod
    def empty(cls, cells: int, capacity: int) -> "ReplayBuffer":
        return cls(Packed.of(Examples.blank(0, cells)), cells, capacity)

    @classmethod
    def of(cls, examples: Examples) -> "ReplayBuffer":
        """One that is full with these."""
        return cls(Packed.of(examples), examples.boards.shape[1], examples.size)

    def move_to(self, device: torch.device) -> None:
        for queue in (*self._by_example, self._logits, self._offsets):
            queue.move_to(device)

    @property
    def size(self) -> int:
        return len(self._offsets.items) - 1

    @property
    def packed(self) -> Packed:
        """Everything, oldest first. On a CPU it is no copy."""
        queues = *self._by_example, self._offsets, self._logits
        bitmaps, backgrounds, values, offsets, logits = (x.items.numpy(force=True) for x in queues)
        return Packed(bitmaps, backgrounds, values, np.diff(offsets).astype(np.uint16), logits)

    def contents(self) -> Examples:
        rows = torch.arange(self.size, device=self._offsets.items.device)
        return Examples(*(x.numpy(force=True) for x in self.take(rows)))

    def add(self, examples: Examples) -> None:
        new = Packed.of(examples)
        for queue, items in zip(self._by_example, new, strict=False):
            queue.push(items)
        self._logits.push(new.logits)
        self._offsets.push(int(self._offsets.items[-1]) + new.counts.cumsum(dtype=np.int64))

        excess = max(self.size - self.capacity, 0)
        self._logits.drop(int(self._offsets.items[excess] - self._offsets.items[0]))
        for queue in (*self._by_example, self._offsets):
            queue.drop(excess)

    def take(self, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The boards, logits and values of these examples. It reads nothing back from a GPU."""
        bitmaps, backgrounds, values = (x.items.index_select(0, rows) for x in self._by_example)
        bits = bitmaps[..., None] >> torch.arange(7, -1, -1, dtype=torch.uint8, device=rows.device)
        own, other, is_listed = (bits & 1).flatten(2)[..., : self._cells].to(torch.int8).unbind(1)
        boards = own - other
        logits = torch.where(boards == 0, backgrounds[:, None], NEVER_PLAYED)
        if len(listed := self._logits.items):
            offsets = self._offsets.items
            places = (offsets[rows] - offsets[0] - 1)[:, None] + is_listed.cumsum(1)
            logits = torch.where(is_listed.bool(), listed[places.clamp_(min=0)], logits)
        return boards, logits, values
