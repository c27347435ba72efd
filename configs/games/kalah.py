"""Kalah. Empty one of your pits, and sow its seeds one by one, anticlockwise.

X has the lower row and the store at its right end, and O the upper row and the store at its left
end. Sowing skips the other side's store. If the last seed lands in your store, move again. If it
lands in an empty pit of yours and there are seeds opposite, those and it go to your store. Once a
row is empty, each side keeps the seeds that are left in its own row. The most seeds win.
"""

PITS = 6
SEEDS = 4
WIDTH = PITS + 2
shape = (WIDTH, 2)
swap_signs = False  # a count of seeds is nobody's
pieces = {0: "0"}

# The cells in the order of sowing: X's pits and store, and then O's.
RING = [*range(WIDTH + 1, 2 * WIDTH), *range(PITS, -1, -1)]


def start():
    return ([0] + [SEEDS] * PITS + [0]) * 2


def cell_at(place, side):
    """Places count from the side's first pit. Its store is at PITS, and the other's comes last."""
    return RING[(place if side == 1 else place + PITS + 1) % len(RING)]


def seeds_in_pits(board, side):
    return sum(int(board[cell_at(place, side)]) for place in range(PITS))


def moves(board, state):
    for place in range(PITS):
        if board[cell_at(place, state.side)]:
            yield cell_at(place, state.side)


def play(board, pit, state):
    place = pit - WIDTH - 1 if state.side == 1 else PITS - pit
    seeds, board[pit] = int(board[pit]), 0
    for _ in range(seeds):
        place = (place + 1) % (len(RING) - 1)
        board[cell_at(place, state.side)] += 1
    if place < PITS:
        last, opposite = cell_at(place, state.side), cell_at(2 * PITS - place, state.side)
        if board[last] == 1 and board[opposite]:
            board[cell_at(PITS, state.side)] += 1 + board[opposite]
            board[last] = board[opposite] = 0
    return place == PITS


def score(board, state):
    return board[cell_at(PITS, state.side)], board[cell_at(PITS, -state.side)]


def result(board, state):
    own, other = seeds_in_pits(board, state.side), seeds_in_pits(board, -state.side)
    if own and other:
        return None
    own_store, other_store = score(board, state)
    return own + int(own_store) - other - int(other_store)
