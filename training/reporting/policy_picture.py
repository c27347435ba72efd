"""A picture of a network's policy, for TensorBoard."""

import numpy as np

from c3d.arena.openings import random_openings
from c3d.game.rules import Game
from c3d.nets.evaluator import Evaluator
from c3d.support.arrays import Array

_PIXELS = 24
_PAPER, _LIKELY = np.array([235, 235, 235]), np.array([0, 140, 70])
_OWN, _OTHER = (215, 70, 40), (40, 100, 210)


def policy_picture(network: Evaluator) -> Array:
    """`[height, width, 3]` a row for the empty board, and one for each of two later positions."""
    game, rows = network.game, []
    for plies in (0, game.cells // 8, game.cells // 4):
        board = random_openings(game, 1, plies, np.random.default_rng(0)).observe()
        logits = network(board).logits[0]
        rows.append(_picture(game, board[0], np.exp(logits - logits.max())))
    return np.concatenate(rows)


def _picture(game: Game, board: Array, likelihood: Array) -> Array:
    """The layers side by side: squares shaded by the policy, and stones as discs."""
    tiles = np.full((game.cells, _PIXELS, _PIXELS, 3), 255, np.uint8)
    tiles[:, 1:-1, 1:-1] = (_PAPER + likelihood[:, None] * (_LIKELY - _PAPER))[:, None, None]
    disc = np.hypot(*np.indices((_PIXELS, _PIXELS)) - (_PIXELS - 1) / 2) < _PIXELS * 0.35
    for cell in np.flatnonzero(board):
        tiles[cell, disc] = _OWN if board[cell] > 0 else _OTHER
    nx, ny, nz = game.shape
    layers, rows = (1, nz) if ny == 1 else (nz, ny)  # an upright board is one layer
    grid = tiles.reshape(layers, rows, nx, _PIXELS, _PIXELS, 3).transpose(1, 3, 0, 2, 4, 5)
    grid = grid.reshape(rows * _PIXELS, layers, nx * _PIXELS, 3)
    grid = np.pad(grid, ((6, 6), (0, 0), (6, 6), (0, 0)), constant_values=255)
    return grid.reshape(len(grid), -1, 3)
