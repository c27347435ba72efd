"""The kernels behind `Batch`. A move costs a few operations, whatever the board holds."""

import functools
from typing import NamedTuple

import numpy as np

from c3d.arrays import Array
from c3d.game.lines import legal_cells, line_counts, tables
from c3d.game.rules import Game
from c3d.jit import kernel

STRIDE = 64  # `observe` reads and writes this many cells at a time


class Slots(NamedTuple):
    """The state of each game. The first five are described at `Batch`."""

    boards: Array
    turn: Array
    legal: Array
    margin: Array
    done: Array
    counters: Array  # [B, side, words] the stones in each line, packed as `Counting` says
    options: Array  # [B, cells] the legal cells, in any order...
    choices: Array  # [B] ...how many there are...
    places: Array  # [B, cells] ...and where in `options` each one is


class Counting(NamedTuple):
    """Each line has a few bits of a word, so one addition counts a stone in many lines.

    A counter starts so that its top bit is set by exactly `connect` stones.
    """

    adds: Array  # [cells, words] 1 in the counter of each line through the cell
    top: int  # the top bit's place in a counter
    drop: int
    first_line_wins: bool


def _top_bit(game: Game) -> int:
    return (game.connect - 1).bit_length()


def _pack(game: Game, counts: Array) -> Array:
    """`[..., lines]` to `[..., words]`."""
    shifts = np.arange(0, 63 - _top_bit(game), _top_bit(game) + 1)
    spare = [(0, 0)] * (counts.ndim - 1) + [(0, -counts.shape[-1] % len(shifts))]
    padded = np.pad(counts.astype(np.int64), spare)
    words = padded.reshape(*counts.shape[:-1], padded.shape[-1] // len(shifts), len(shifts))
    return np.ascontiguousarray((words << shifts).sum(axis=-1))


@functools.cache
def counting(game: Game) -> Counting:
    through = (tables(game).lines == np.arange(game.cells)[:, None, None]).any(axis=2)
    return Counting(_pack(game, through), _top_bit(game), game.drop, game.first_line_wins)


def describe(game: Game, boards: Array, turn: Array) -> Slots:
    """The state of these positions, worked out from scratch."""
    held = np.stack(line_counts(game, boards), axis=1)
    x, o = (held == game.connect).sum(axis=2, dtype=np.int32).T
    done = boards.all(axis=1) | (game.first_line_wins & (x + o > 0))
    legal = legal_cells(game, boards) & ~done[:, None]
    counters = _pack(game, held + (1 << _top_bit(game)) - game.connect)
    options = np.argsort(~legal, axis=1, kind="stable").astype(np.uint16)
    places = np.argsort(options, axis=1).astype(np.uint16)
    choices = legal.sum(axis=1, dtype=np.uint16)
    return Slots(boards, turn, legal, x - o, done, counters, options, choices, places)


@kernel
def step(rules: Counting, slots: Slots, live: Array, moves: Array) -> int:
    """Play in the `live` slots, and move those still going to its front; return their number.

    If a move is illegal, play none, and return -1 less its slot.
    """
    for b in live:
        if not (0 <= moves[b] < slots.legal.shape[1] and slots.legal[b, moves[b]]):
            return -1 - int(b)
    going = 0
    for b in live:
        cell, side = np.uint16(moves[b]), slots.turn[b]
        slots.boards[b, cell], slots.legal[b, cell], slots.turn[b] = side, False, -side

        # The cell above takes this one's place among the options, or else the last option does.
        last = np.uint16(slots.choices[b] - 1)
        uncovers = 0 < rules.drop <= int(cell)
        heir = np.uint16(cell - rules.drop) if uncovers else slots.options[b, last]
        place = slots.places[b, cell]
        slots.options[b, place], slots.places[b, heir] = heir, place
        slots.legal[b, heir] = heir != cell
        slots.choices[b] = last + uncovers

        made, counters, adds = 0, slots.counters[b, np.uint8(side < 0)], rules.adds[cell]
        for word in range(len(adds)):
            counters[word] += adds[word]
            made |= counters[word] >> rules.top & adds[word]
        if made:
            for word in range(len(adds)):
                complete = counters[word] >> rules.top & adds[word]
                while complete:
                    slots.margin[b] += side
                    complete &= complete - 1
        if slots.choices[b] == 0 or (made and rules.first_line_wins):
            slots.done[b] = True
            slots.legal[b] = False
        else:
            live[going] = b
            going += 1
    return going


@kernel
def pick(options: Array, choices: Array, live: Array, draws: Array, moves: Array) -> None:
    """Choose among each live game's options by its draw, from 0 to 1."""
    for i, b in enumerate(live):
        moves[b] = options[b, np.uint32(draws[i] * choices[b])]


@kernel
def observe(stones: Array, turn: Array, cells: int, views: Array) -> None:
    """Multiply each board by its turn. Both arrays are flat, with STRIDE spare entries.

    Whole strides compile to vector instructions. What spills into the next board is then redone.
    """
    for b, side in enumerate(turn):
        for start in range(b * cells, (b + 1) * cells, STRIDE):
            for i in range(STRIDE):
                views[np.uint64(start + i)] = stones[np.uint64(start + i)] * side
