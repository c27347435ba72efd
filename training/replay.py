"""The replay buffer, which keeps the latest examples on the learner's device.

Examples are compressed without loss. Each entry of a position takes only as many bits as the game's
pieces need, and the mask of legal actions takes one bit for each action. On a large board most
legal actions are far from the stones and have the same logit. That logit is stored once, as the
example's *background*, and only the logits that differ from it are *listed*.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from c3d.games.base import Game
from c3d.training.examples import NEVER_PLAYED, Examples
from c3d.utils.arrays import Array

# A queue allocates this many times the room that it needs. An item is then copied about four times
# before it is dropped.
_SPARE_ROOM = 1.25


class ExampleTensors(NamedTuple):
    """`Examples`, on the learner's device."""

    boards: Tensor
    legal: Tensor
    logits: Tensor
    values: Tensor


class Packed(NamedTuple):
    boards: Array  # [N, bits, position_size / 8] each entry's two's complement, the low bit first
    masks: Array  # [N, 2, actions / 8] the legal actions, and those whose logits are listed
    backgrounds: Array  # [N] the logit of each legal action that is not listed
    values: Array  # [N]
    counts: Array  # [N] how many logits are listed
    logits: Array  # the listed logits of all the examples, concatenated

    @classmethod
    def of(cls, examples: Examples, game: Game) -> "Packed":
        boards, legal, logits, values = examples
        places = np.arange(game.entry_bits, dtype=np.int8)[:, None]
        bits = np.packbits(boards[:, None] >> places & 1, axis=2)
        # The first legal action is usually in a corner, far from the stones, so its logit is likely
        # to be the most common one.
        backgrounds = logits[np.arange(examples.size), legal.argmax(axis=1)]
        is_listed = legal & (logits != backgrounds[:, None])
        masks = np.packbits(np.stack([legal, is_listed], axis=1), axis=2)
        counts = is_listed.sum(axis=1, dtype=np.uint16)
        return cls(bits, masks, backgrounds, values, counts, logits[is_listed])


def _unpacked(bitmaps: Tensor, size: int) -> Tensor:
    """`numpy.unpackbits` over the last axis, as int8."""
    places = torch.arange(7, -1, -1, dtype=torch.uint8, device=bitmaps.device)
    return (bitmaps[..., None] >> places & 1).flatten(-2)[..., :size].view(torch.int8)


class _Queue:
    """A first-in, first-out queue whose items are contiguous, so they can be used as a tensor."""

    def __init__(self, items: Array) -> None:
        self._storage, self._start, self._end = torch.as_tensor(items), 0, len(items)

    @property
    def items(self) -> Tensor:
        return self._storage[self._start : self._end]

    def move_to(self, device: torch.device) -> None:
        self._storage = self._storage.to(device)

    def push(self, new: Array) -> None:
        if self._end + len(new) > len(self._storage):
            kept = self.items
            length = int(_SPARE_ROOM * (len(kept) + len(new)))
            self._storage = kept.new_empty((length, *kept.shape[1:]))
            self._storage[: len(kept)], self._start, self._end = kept, 0, len(kept)
        self._storage[self._end : self._end + len(new)] = torch.as_tensor(new)
        self._end += len(new)

    def drop(self, count: int) -> None:
        self._start += count


class ReplayBuffer:
    """Holds the latest `capacity` examples. A new capacity takes effect at the next `add`."""

    def __init__(self, packed: Packed, game: Game, capacity: int) -> None:
        self.capacity, self.game = capacity, game
        self._by_example = list(map(_Queue, packed[:4]))
        self._logits = _Queue(packed.logits)
        # Where each example's listed logits start, counted from the first that was ever added. One
        # more entry marks the end of the last example's.
        self._offsets = _Queue(np.concatenate([[0], packed.counts.cumsum(dtype=np.int64)]))

    @classmethod
    def empty(cls, game: Game, capacity: int) -> "ReplayBuffer":
        return cls(Packed.of(Examples.blank(0, game), game), game, capacity)

    @classmethod
    def of(cls, examples: Examples, game: Game) -> "ReplayBuffer":
        """A buffer that holds exactly these examples."""
        return cls(Packed.of(examples, game), game, examples.size)

    def move_to(self, device: torch.device) -> None:
        for queue in (*self._by_example, self._logits, self._offsets):
            queue.move_to(device)

    @property
    def size(self) -> int:
        return len(self._offsets.items) - 1

    @property
    def packed(self) -> Packed:
        """All the examples, oldest first. On a CPU the large arrays are views, not copies."""
        queues = *self._by_example, self._offsets, self._logits
        *by_example, offsets, logits = (x.items.numpy(force=True) for x in queues)
        return Packed._make([*by_example, np.diff(offsets).astype(np.uint16), logits])

    def contents(self) -> Examples:
        rows = torch.arange(self.size, device=self._offsets.items.device)
        return Examples(*(x.numpy(force=True) for x in self.take(rows)))

    def add(self, examples: Examples) -> None:
        new = Packed.of(examples, self.game)
        for queue, items in zip(self._by_example, new, strict=False):
            queue.push(items)
        self._logits.push(new.logits)
        self._offsets.push(int(self._offsets.items[-1]) + new.counts.cumsum(dtype=np.int64))

        excess = max(self.size - self.capacity, 0)
        self._logits.drop(int(self._offsets.items[excess] - self._offsets.items[0]))
        for queue in (*self._by_example, self._offsets):
            queue.drop(excess)

    def take(self, rows: Tensor) -> ExampleTensors:
        """Unpack the examples at these indices. Nothing is read back from a GPU."""
        bits, masks, backgrounds, values = (x.items.index_select(0, rows) for x in self._by_example)
        *low_bits, boards = _unpacked(bits, self.game.position_size).unbind(1)
        boards = -boards  # the highest bit of a two's complement counts negatively
        for bit in reversed(low_bits):
            boards = 2 * boards + bit
        legal, is_listed = _unpacked(masks, self.game.actions).bool().unbind(1)
        logits = torch.where(legal, backgrounds[:, None], NEVER_PLAYED)
        if len(listed := self._logits.items):
            offsets = self._offsets.items
            places = (offsets[rows] - offsets[0] - 1)[:, None] + is_listed.cumsum(1)
            logits = torch.where(is_listed, listed[places.clamp_(min=0)], logits)
        return ExampleTensors(boards, legal, logits, values)
