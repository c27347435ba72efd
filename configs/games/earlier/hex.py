"""Hex on 7x7. X joins the top row to the bottom one, and O the left column to the right one."""

import numpy as np

SIZE = 7
shape = (SIZE, SIZE)
NEIGHBOURS = [(1, 0), (-1, 0), (0, 1), (0, -1), (1, -1), (-1, 1)]


def result(board):
    """Only the side that has just moved can have won, so follow its stones from its first edge."""
    was_x = board.sum() < 0  # X starts, so it then has one stone more
    reached = np.zeros(len(board), np.bool_)
    stack = [(i, -1) if was_x else (-1, i) for i in range(SIZE)]  # just outside that edge
    while stack:
        x, y = stack.pop()
        if (y if was_x else x) == SIZE - 1:
            return -1
        for dx, dy in NEIGHBOURS:
            cell = x + dx + SIZE * (y + dy)
            is_on_board = 0 <= x + dx < SIZE and 0 <= y + dy < SIZE
            if is_on_board and board[cell] == -1 and not reached[cell]:
                reached[cell] = True
                stack.append((x + dx, y + dy))
    return None
