"""Print balanced gomoku openings, one a line, for `c3d arena --openings`.

From the empty board gomoku is a win for X, and so says little about who plays it better.
"""

import argparse

import numpy as np

import c3d
from c3d.games.layout import Layout
from c3d.games.notation import format_position

_STONES, _WINDOW = 6, 6  # placed at random, in a square of this side that is anywhere on the board
_DRAWN_FOR_EACH = 10
_NETWORK = "gomoku:sims=400,noise=0"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    network, rng = c3d.load_agent(_NETWORK), np.random.default_rng(arguments.seed)
    side = network.game.shape[0]
    boards = np.zeros((_DRAWN_FOR_EACH * arguments.count, side * side), np.int8)
    for board in boards:
        left, top = rng.integers(side - _WINDOW + 1, size=2)
        down, across = np.divmod(rng.permutation(_WINDOW**2)[:_STONES], _WINDOW)
        board[left + across + side * (top + down)] = np.resize([1, -1], _STONES)
    values = network.label(boards, rng).values
    assert values is not None
    for board in boards[np.sort(np.argsort(abs(values))[: arguments.count])]:
        print(format_position(Layout(len(board)), board, 1))


if __name__ == "__main__":
    main()
