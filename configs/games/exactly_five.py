"""Gomoku on 15x15 by the standard rule: exactly five in a row win, and six or more do not."""

SIZE = 15
shape = (SIZE, SIZE)
grid = "points"


def has_moved_at(board, x, y):
    """Whether the side that has just moved has a stone there."""
    return 0 <= x < SIZE and 0 <= y < SIZE and board[x + SIZE * y] == -1


def result(board):
    for cell in range(len(board)):
        x, y = cell % SIZE, cell // SIZE
        for dx, dy in ((1, 0), (0, 1), (1, 1), (1, -1)):
            if board[cell] == -1 and not has_moved_at(board, x - dx, y - dy):  # a row starts here
                length = 1
                while has_moved_at(board, x + length * dx, y + length * dy):
                    length += 1
                if length == 5:
                    return -1
    return None if (board == 0).any() else 0
