"""Othello. Place a disc so that it traps a row of the other side's, which turn over.

A side that cannot do so must pass. Once neither can, the most discs win.
"""

import numpy as np

SIZE = 8
shape = (SIZE, SIZE)
DIRECTIONS = [(dx, dy) for dx in (-1, 0, 1) for dy in (-1, 0, 1) if dx or dy]


def start():
    board, middle = np.zeros(shape, np.int8), slice(SIZE // 2 - 1, SIZE // 2 + 1)
    board[middle, middle] = [[-1, 1], [1, -1]]
    return board.ravel()


def trapped(board, cell, side, dx, dy):
    """How many of the other side's discs a disc on this cell would turn over, in one direction."""
    x, y, count = cell % SIZE + dx, cell // SIZE + dy, 0
    while 0 <= x < SIZE and 0 <= y < SIZE:
        if board[x + SIZE * y] != -side:
            return count if board[x + SIZE * y] == side else 0
        x, y, count = x + dx, y + dy, count + 1
    return 0


def can_take(board, cell, side):
    if board[cell] == 0:
        for dx, dy in DIRECTIONS:
            if trapped(board, cell, side, dx, dy):
                return True
    return False


def can_move(board, side):
    cell = 0
    while cell < len(board) and not can_take(board, cell, side):
        cell += 1
    return cell < len(board)


def moves(board):
    for cell in range(len(board)):
        if can_take(board, cell, 1):
            yield cell


def play(board, cell):
    for dx, dy in DIRECTIONS:
        for step in range(1, trapped(board, cell, 1, dx, dy) + 1):
            board[cell + step * (dx + SIZE * dy)] = 1
    board[cell] = 1
    return not can_move(board, -1)  # the other side must pass


def score(board):
    return (board == 1).sum(), (board == -1).sum()


def result(board):
    return None if can_move(board, 1) or can_move(board, -1) else board.sum()
