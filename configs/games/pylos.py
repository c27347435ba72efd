"""Pylos. Build a pyramid from 15 balls each. Whoever cannot move loses, and the top ball wins.

Place a ball from your reserve on the lowest layer, z=4, or on a square of four balls. Or raise one
of yours that carries nothing to a higher layer: name it, and then its new place. If you complete a
square of your own colour, go on to name one or two of your balls that carry nothing, and take them
back.
"""

SIZE = 4
shape = (SIZE, SIZE, SIZE)  # layer z has (z + 1) by (z + 1) places, and the other cells are unused


def cell_at(x, y, z):
    return x + SIZE * (y + SIZE * z)


POINTS = [(x, y, z) for z in range(SIZE) for y in range(z + 1) for x in range(z + 1)]
PLACES = [cell_at(x, y, z) for x, y, z in POINTS]
BALLS = len(PLACES) // 2
# Each place above the lowest layer, and then the square of four that it rests on.
groups = [
    [cell_at(x, y, z)] + [cell_at(x + dx, y + dy, z + 1) for dy in (0, 1) for dx in (0, 1)]
    for x, y, z in POINTS
    if z < SIZE - 1
]


def rearranged(flips_x, flips_y, swaps):
    """The pyramid's symmetries are not those of the box that holds it."""
    order = list(range(SIZE**3))
    for x, y, z in POINTS:
        a, b = z - x if flips_x else x, z - y if flips_y else y
        order[cell_at(x, y, z)] = cell_at(b, a, z) if swaps else cell_at(a, b, z)
    return order


symmetries = [rearranged(i & 1, i & 2, i & 4) for i in range(8)]


def is_open(board, cell):
    for top, a, b, c, d in groups:
        if top == cell and not (board[a] and board[b] and board[c] and board[d]):
            return False
    return board[cell] == 0


def free_balls(board):
    """The mover's balls that carry nothing."""
    carries = board == 0
    for top, a, b, c, d in groups:
        if board[top]:
            carries[a] = carries[b] = carries[c] = carries[d] = True
    return [cell for cell in PLACES if board[cell] == 1 and not carries[cell]]


def take_backs(board, target):
    """The pairs of balls that may be taken back after one is put on `target`, with -1 for none."""
    board[target], has_square = 1, False
    for _, a, b, c, d in groups:
        if target in (a, b, c, d) and board[a] == board[b] == board[c] == board[d] == 1:
            has_square = True
    if has_square:
        for first in free_balls(board):
            yield first, -1
            board[first] = 0
            for second in free_balls(board):
                yield first, second
            board[first] = 1
    else:
        yield -1, -1
    board[target] = 0


def moves(board):
    if (board == 1).sum() < BALLS:
        for target in PLACES:
            if is_open(board, target):
                for first, second in take_backs(board, target):
                    yield target, first, second, -1
    for source in free_balls(board):
        board[source] = 0
        for target in PLACES:
            if target // SIZE**2 < source // SIZE**2 and is_open(board, target):
                for first, second in take_backs(board, target):
                    yield source, target, first, second
        board[source] = 1


def play(board, move):
    for cell in move:  # each part takes a ball of the mover's away, or else puts one down
        if cell >= 0:
            board[cell] = 1 - board[cell]


def score(board):
    """The balls in reserve."""
    return BALLS - (board == 1).sum(), BALLS - (board == -1).sum()


def result(board):
    has_reserve = (board == 1).sum() < BALLS
    return None if board[0] == 0 and (has_reserve or list(moves(board))) else -1
