"""Checkers. Men move one step diagonally ahead, and kings also back. X starts at the bottom.

You must jump over a piece if you can, which captures it, and go on jumping with the same piece. A
man that reaches the far row is crowned, which ends the turn. A side that cannot move loses, and 40
moves with no capture are a draw. XX and OO are kings, and ! marks a piece that must jump again.
"""

SIZE = 8
QUIET_MOVES = 40
shape = (SIZE, SIZE)
variables = {"quiet": 0}

MAN, KING, JUMPING = 1, 2, 2  # JUMPING is added to a piece that must jump again
pieces = {2: "XX", 3: "X!", 4: "XX!", -2: "OO", -3: "O!", -4: "OO!"}


def start():
    def piece(x, y):
        return (x + y) % 2 * (MAN if y > SIZE // 2 else -MAN if y < SIZE // 2 - 1 else 0)

    return [piece(x, y) for y in range(SIZE) for x in range(SIZE)]


def targets(board, source, side, distance):
    """Where the piece can step to, if the distance is 1, or jump to, if it is 2."""
    is_king = board[source] % JUMPING == KING % JUMPING
    for dx, dy in ((-1, -1), (1, -1), (-1, 1), (1, 1)):
        x, y = source % SIZE + distance * dx, source // SIZE + distance * dy
        if (is_king or dy == -side) and 0 <= x < SIZE and 0 <= y < SIZE:
            target = x + SIZE * y
            if board[target] == 0 and (distance == 1 or board[(source + target) // 2] < 0):
                yield target


def moves(board, state):
    least_piece = MAN + JUMPING if board.max() > KING else MAN
    can_jump = False
    for distance in (2, 1):
        for source in range(len(board)):
            if board[source] >= least_piece and not (distance == 1 and can_jump):
                for target in targets(board, source, state.side, distance):
                    can_jump = can_jump or distance == 2
                    yield source, target


def play(board, move, state):
    source, target = move
    piece = board[source] - JUMPING if board[source] > KING else board[source]
    is_crowned = piece == MAN and target // SIZE in (0, SIZE - 1)
    board[source], board[target] = 0, KING if is_crowned else piece
    if abs(target // SIZE - source // SIZE) == 1:
        state.quiet += 1
        return False
    board[(source + target) // 2], state.quiet = 0, 0
    if is_crowned or not list(targets(board, target, state.side, 2)):
        return False
    board[target] += JUMPING
    return True


def score(board):
    return (board > 0).sum(), (board < 0).sum()


def result(board, state):
    for source in range(len(board)):
        for distance in (1, 2):
            if board[source] > 0 and len(list(targets(board, source, state.side, distance))):
                return 0 if state.quiet >= QUIET_MOVES else None
    return -1
