"""Connect6 on 13x13. X puts down one stone, and then each side two. Six in a row or more win."""

SIZE = 13
shape = (SIZE, SIZE)
grid = "points"

groups = [
    [x + step * dx + SIZE * (y + step * dy) for step in range(6)]
    for dx, dy in [(1, 0), (0, 1), (1, 1), (1, -1)]
    for x in range(SIZE)
    for y in range(SIZE)
    if 0 <= x + 5 * dx < SIZE and 0 <= y + 5 * dy < SIZE
]


def play(board, cell):
    board[cell] = 1
    return board.sum() == 0  # after the first of its two stones, a side has drawn level


def result(board):
    for line in groups:
        length = 0
        while length < 6 and board[line[length]] == board[line[0]] != 0:
            length += 1
        if length == 6:
            return board[line[0]]
    return None if (board == 0).any() else 0
