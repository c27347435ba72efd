"""The rules again, as naively as possible, sharing no code with the engine."""

import functools
import itertools
import random

import numpy as np

from c3d.games.line_game import PRESETS

GAMES = [
    *(name for name in PRESETS if name != "gomoku"),  # the naive rules are too slow for 15x15
    "connect3d:size=3",
    "connect3d:shape=5x3x2,connect=3",
    "connect3d:gravity=true",
    "connect3d:wrap=true",
    "tictactoe:wrap=true",
    "score-four:wrap=true",
    "qubic:size=5,connect=4",
    "connect4:shape=9x1x6",
]


@functools.cache
def lines(game):
    nx, ny, nz = game.shape
    found = set()
    for x, y, z in itertools.product(range(nx), range(ny), range(nz)):
        for dx, dy, dz in itertools.product((-1, 0, 1), repeat=3):
            cells = set()
            for i in range(game.line_rules.connect):
                a, b, c = x + i * dx, y + i * dy, z + i * dz
                if game.line_rules.wrap:
                    a, b, c = a % nx, b % ny, c if game.gravity else c % nz
                if 0 <= a < nx and 0 <= b < ny and 0 <= c < nz:
                    cells.add(a + nx * (b + ny * c))
            if len(cells) == game.line_rules.connect:
                found.add(frozenset(cells))
    return found


def points(game, board, side):
    held = {cell for cell, stone in enumerate(board) if stone == side}
    return sum(line <= held for line in lines(game))


def margin(game, board):
    return points(game, board, 1) - points(game, board, -1)


def legal(game, board):
    """No cells once the game is over."""
    if game.line_rules.win == "first" and (points(game, board, 1) or points(game, board, -1)):
        return []
    layer = game.shape[0] * game.shape[1]
    return [
        cell
        for cell, stone in enumerate(board)
        if stone == 0 and not (game.gravity and 0 in board[cell + layer :: layer])
    ]


def after(board, cell):
    """The board once the mover (1) has played, as the other side then sees it."""
    return tuple(-1 if index == cell else -stone for index, stone in enumerate(board))


@functools.lru_cache(500_000)
def result(game, board):
    """By brute force, for the mover: the final margin, or 1, 0 and -1 in a first-line game."""
    if moves := legal(game, board):
        return max(-result(game, after(board, cell)) for cell in moves)
    return (
        int(np.sign(margin(game, board))) if game.line_rules.win == "first" else margin(game, board)
    )


def move_results(game, board):
    return {cell: -result(game, after(board, cell)) for cell in legal(game, board)}


def completes(game, board, cell):
    """Whether the mover makes a line there."""
    return not board[cell] and points(game, after(board, cell), -1) > points(game, board, 1)


def most_urgent(game, board, cells):
    """Those that complete a line, or else those that block one, or else all."""
    for view in (board, tuple(-stone for stone in board)):
        if found := {cell for cell in cells if completes(game, view, cell)}:
            return found
    return cells


@functools.lru_cache(500_000)
def timed_result(game, board):
    """`result` in a first-line game, further from 0 the sooner it ends."""
    if moves := legal(game, board):
        return max(-timed_result(game, after(board, cell)) for cell in moves)
    return result(game, board) * (1 + board.count(0))


def preferred_moves(game, board):
    found = {cell: -timed_result(game, after(board, cell)) for cell in legal(game, board)}
    return most_urgent(game, board, {cell for cell in found if found[cell] == max(found.values())})


def positions(game, empties, count, seed=0):
    """Unfinished positions from random play that avoids ending the game, for the mover."""
    rng, found = random.Random(seed), []
    for _ in range(3000):
        board = (0,) * game.cells
        while board and board.count(0) > empties:
            moves = legal(game, board)
            rng.shuffle(moves)
            boards = (after(board, cell) for cell in moves)
            board = next((later for later in boards if legal(game, later)), None)
        if board:
            found.append(board)
        if len(found) == count:
            return found
    raise AssertionError(f"found too few positions of {game} with {empties} empty cells")


def place(game, own=(), other=()):
    """A batch of one board, as an agent sees it."""
    boards = np.zeros((1, game.cells), np.int8)
    boards[0, list(own)], boards[0, list(other)] = 1, -1
    return boards
