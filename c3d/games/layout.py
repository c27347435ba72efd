"""Where each part of a position is in its array, how actions are numbered, and what networks see.

A position is, in this order:

    the board          an entry for each cell
    the side to move   1 for X and -1 for O, if the rules depend on it
    the variables      if the rules have any
    the chosen parts   an entry for each action, if a move has several parts

A *move* is one whole play, such as moving a piece from one cell to another. Each of its parts is a
separate action, so a policy needs a logit only for each cell, and not for each pair of cells
(Kowalski et al., 2022, "Split Moves for Monte-Carlo Tree Search"). The same side stays to move
until the last part is chosen. Meanwhile the position records the parts chosen so far: bit k of an
action's entry is set if that action was part k.

The actions are the cells, then the buttons (choices that are not cells, such as "pass"), and then
`end_of_move` if a move has several parts.
"""

from typing import NamedTuple

import numpy as np

from c3d.utils.arrays import Array

Move = int | tuple[int, ...]  # a cell or a button; or a tuple of those, in a game of several parts


class Layout(NamedTuple):
    cells: int
    buttons: tuple[str, ...] = ()  # the names of the choices that are not cells, such as "pass"
    parts: int = 1  # the largest number of parts in a move
    has_side: bool = False
    variables: tuple[tuple[str, int], ...] = ()  # each variable's name and initial value
    swap_signs: bool = True  # whether the board is negated when the other side is to move

    @property
    def end_of_move(self) -> int:
        """The action that ends a move early, when the parts so far could also begin a longer move.

        A move that cannot be extended ends with its last part, and does not need this action.
        """
        return self.cells + len(self.buttons)

    @property
    def actions(self) -> int:
        return self.end_of_move + (self.parts > 1)

    @property
    def variables_start(self) -> int:
        return self.cells + self.has_side

    @property
    def chosen_start(self) -> int:
        return self.variables_start + len(self.variables)

    @property
    def size(self) -> int:
        return self.chosen_start + self.actions * (self.parts > 1)

    def positions(self, boards: Array, sides: Array | int) -> Array:
        """Extend `[B, cells]` boards to `[B, size]` positions.

        The variables get their initial values, and no part of a move has been chosen.
        """
        positions = np.zeros((len(boards), self.size), np.int8)
        positions[:, : self.cells] = boards
        positions[:, self.cells : self.variables_start] = np.reshape(sides, (-1, 1))
        positions[:, self.variables_start : self.chosen_start] = [x for _, x in self.variables]
        return positions

    def seen_by(self, positions: Array, sides: Array | int) -> Array:
        """Convert positions from X's point of view to that of `sides`. It is its own inverse."""
        seen = positions.copy()
        if self.swap_signs:
            seen[..., : self.cells] *= np.asarray(sides, np.int8)[..., None]
        return seen

    def sides(self, positions: Array) -> Array:
        """The side to move in each position. It is given as X if positions do not record it."""
        if self.has_side:
            return positions[..., self.cells].copy()
        return np.ones(positions.shape[:-1], np.int8)

    def is_mid_move(self, positions: Array) -> Array:
        return np.asarray(positions[..., self.chosen_start :].any(axis=-1))

    def chosen(self, position: Array) -> tuple[int, ...]:
        """The parts of a move that have been chosen so far."""
        bits = position[self.chosen_start :]
        return tuple(int(x) for k in range(self.parts - 1) for x in np.flatnonzero(bits >> k & 1))

    def action_orders(self, cell_orders: Array) -> Array:
        """Extend permutations of the cells, `[..., cells]`, to permutations of the actions."""
        orders = np.tile(np.arange(self.actions, dtype=np.int16), (*cell_orders.shape[:-1], 1))
        orders[..., : self.cells] = cell_orders
        return orders

    def entry_orders(self, cell_orders: Array) -> Array:
        """Extend permutations of the cells, `[..., cells]`, to permutations of a whole position."""
        orders = np.tile(np.arange(self.size, dtype=np.int16), (*cell_orders.shape[:-1], 1))
        orders[..., : self.cells] = cell_orders
        if self.parts > 1:
            orders[..., self.chosen_start :] = self.chosen_start + self.action_orders(cell_orders)
        return orders


STONES = (-1, 1)  # the range of a cell in a game with one kind of piece


class Observation(NamedTuple):
    """What a network is shown of a position. `nets/encoding.py` makes its input from this."""

    kinds: tuple[int, int] = STONES  # the lowest and highest value that a cell is expected to hold
    variables: tuple[tuple[int, int], ...] = ()  # the lowest and highest value of each variable
    # A permutation of the cells that turns O's game into X's, if there is one, as in Hex. O's
    # positions are permuted by it before a network sees them. The network then has to learn only
    # one side's game, and is not told the side to move.
    mirror: tuple[int, ...] | None = None


def parts_of(move: Move) -> tuple[int, ...]:
    return move if isinstance(move, tuple) else (move,)
