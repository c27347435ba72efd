"""Go. Place a stone or pass. A group with no empty point beside it is captured.

Suicide is not allowed, and nor is taking a ko back at once, on the point marked #. Two passes end
the game. Each side then scores its stones and the empty points that reach only those, and O gets
the komi as well.
"""

import numpy as np

SIZE = 7
KOMI = 7.5
shape = (SIZE, SIZE)
grid = "points"
buttons = ["pass"]
variables = {"passes": 0}

PASS = SIZE * SIZE
KO = 2  # marks the point that may not be played. It is on the board, so that symmetries move it.
pieces = {KO: "#"}


def neighbours_of(x, y):
    """Four for every point. At an edge, the point itself stands in for the missing one."""
    points = (x - 1, y), (x + 1, y), (x, y - 1), (x, y + 1)
    return [a + SIZE * b if 0 <= a < SIZE and 0 <= b < SIZE else x + SIZE * y for a, b in points]


NEIGHBOURS = [neighbours_of(x, y) for y in range(SIZE) for x in range(SIZE)]


def stone(board, cell):
    return board[cell] if abs(board[cell]) == 1 else 0


def region(board, cell):
    """The points that are joined to this one, and hold the same."""
    found, is_found = [cell], np.zeros(len(board), np.bool_)
    is_found[cell], done = True, 0
    while done < len(found):
        for other in NEIGHBOURS[found[done]]:
            if not is_found[other] and stone(board, other) == stone(board, cell):
                is_found[other] = True
                found.append(other)
        done += 1
    return found


def touches(board, cells, wanted):
    for cell in cells:
        for other in NEIGHBOURS[cell]:
            if other != cell and stone(board, other) == wanted:
                return True
    return False


def is_suicide(board, cell):
    if touches(board, (cell,), 0):
        return False
    board[cell], lives = 1, False
    for other in NEIGHBOURS[cell]:  # it needs a liberty of its own group's, or a capture
        lives = lives or touches(board, region(board, other), 0) == (board[other] == 1)
    board[cell] = 0
    return not lives


def moves(board):
    for cell in range(len(board)):
        if board[cell] == 0 and not is_suicide(board, cell):
            yield cell
    yield PASS


def play(board, move, state):
    for cell in range(len(board)):
        board[cell] = stone(board, cell)  # a ko lasts for one move
    state.passes = state.passes + 1 if move == PASS else 0
    if move == PASS:
        return
    is_surrounded = not (touches(board, (move,), 0) or touches(board, (move,), 1))
    board[move], captured = 1, []
    for other in NEIGHBOURS[move]:
        if board[other] == -1 and not touches(board, region(board, other), 0):
            for cell in region(board, other):
                board[cell] = 0
                captured.append(cell)
    if is_surrounded and len(captured) == 1:
        board[captured[0]] = KO


def score(board, state):
    own, other = (0.0, KOMI) if state.side == 1 else (KOMI, 0.0)
    for cell in range(len(board)):
        points = region(board, cell)
        if cell == min(points):  # so that each region counts once
            owner = stone(board, cell) or int(touches(board, points, 1)) - touches(
                board, points, -1
            )
            own, other = own + len(points) * (owner == 1), other + len(points) * (owner == -1)
    return own, other


def result(board, state):
    if state.passes < 2:
        return None
    own, other = score(board, state)
    return own - other
