"""Breakthrough. Step straight or diagonally ahead, capture diagonally, and reach the far row.

X starts at the top. A side that has lost all its pieces loses too.
"""

SIZE = 6
shape = (SIZE, SIZE)


def start():
    return [1] * (2 * SIZE) + [0] * (SIZE * (SIZE - 4)) + [-1] * (2 * SIZE)


def moves(board, state):
    for source in range(len(board)):
        x, ahead = source % SIZE, source + SIZE * state.side
        if board[source] == 1:
            if board[ahead] == 0:
                yield source, ahead
            for dx in (-1, 1):
                if 0 <= x + dx < SIZE and board[ahead + dx] != 1:
                    yield source, ahead + dx


def play(board, move):
    source, target = move
    board[source], board[target] = 0, 1


def result(board, state):
    """Only the side that has just moved can have won."""
    own_row = 0 if state.side == 1 else SIZE - 1
    is_invaded = -1 in board[SIZE * own_row : SIZE * (own_row + 1)]
    return -1 if is_invaded or 1 not in board else None
