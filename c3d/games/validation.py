"""Refusing boards that break the rules, before they reach a kernel. Kernels check nothing."""

import functools

import numpy as np
from numpy.typing import ArrayLike

from c3d.games.line_game import Game
from c3d.games.lines import LineTable, coordinates, line_counts, line_table
from c3d.jit.compiler import kernel
from c3d.utils import arguments
from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError, error_prefix


def checked_boards(game: Game, given: ArrayLike) -> Array:
    """The boards as contiguous int8 `[B, cells]`, if play could have led to each."""
    boards = arguments.array("boards", given)
    if boards.shape[1:] != (game.cells,) or not np.isin(boards, (-1, 0, 1)).all():
        raise C3DError(f"boards must have the shape [B, {game.cells}], and hold 1, -1 and 0")
    boards = np.ascontiguousarray(boards, np.int8)
    if game.drop:
        floating = ((boards[:, : -game.drop] != 0) & (boards[:, game.drop :] == 0)).any(axis=0)
        if floating.any():
            place = ",".join(map(str, coordinates(game)[floating.argmax()] + 1))
            raise C3DError(f"the stone at {place} floats, but {game} has gravity")
    if game.first_line_wins:
        _check_one_winning_move(game, boards)
    return boards


def _check_one_winning_move(game: Game, boards: Array) -> None:
    own, other = (counts == game.connect for counts in line_counts(game, boards))
    impossible = f"that position is impossible: {game} ends at the first line, but"
    if (own.any(axis=1) & other.any(axis=1)).any():
        raise C3DError(f"{impossible} both sides have one")
    complete = own | other
    for lines in complete[complete.sum(axis=1) > 1]:
        if np.bincount(line_table(game).lines[lines].ravel()).max() < lines.sum():
            raise C3DError(f"{impossible} no one move made all of its lines")


@functools.singledispatch
def unfinished_boards(game: Game, given: ArrayLike, first_number: int = 0) -> Array:
    """`checked_boards`, where each must also have a move. Agents call this at every move."""
    table, boards = line_table(game), given
    is_plain = isinstance(boards, np.ndarray) and boards.dtype == np.int8 and boards.flags.carray
    if not (is_plain and np.shape(boards)[1:] == (game.cells,)):
        boards = checked_boards(game, given).copy()  # kernels are compiled for writable arrays
    assert isinstance(boards, np.ndarray)
    if (faulty := _first_with_no_move(table, boards)) >= 0:
        name = f"board {first_number + faulty}"
        with error_prefix(name):
            checked_boards(game, boards[faulty, None])
        cause = "is full" if boards[faulty].all() else "has a complete line"
        raise C3DError(f"{name} {cause}, so its game is over; pass only unfinished games")
    return boards


@kernel
def _first_with_no_move(table: LineTable, boards: Array) -> int:
    """The first board that is finished or unsound, or -1."""
    connect, drop = table.lines.shape[1], table.drop
    for b in range(len(boards)):
        board, empties, faults = boards[b], 0, 0
        for cell in range(len(board)):
            empties += board[cell] == 0
            faults += (board[cell] > 1) | (board[cell] < -1)
        for cell in range(len(board) - drop if drop else 0):
            faults += (board[cell] != 0) & (board[cell + drop] == 0)
        for line in range(len(table.lines) if table.first_line_wins else 0):
            balance = 0
            for k in range(connect):
                balance += board[table.lines[line, k]]
            faults += abs(balance) == connect
        if faults or not empties:
            return b
    return -1
