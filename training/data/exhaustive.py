"""Every reachable position of a small game, labelled with all its optimal moves."""

import functools
from collections.abc import Iterator

import numpy as np

from c3d.game.batch import Batch
from c3d.game.lines import legal_cells
from c3d.game.rules import Game
from c3d.game.values import final_values
from c3d.solver.solver import FULL_SLACK, Solver
from c3d.solver.tie_breaks import preferred_moves
from c3d.solver.utility import result_of
from c3d.support import limits
from c3d.support.arrays import Array
from c3d.support.errors import C3DError
from c3d.training.data.examples import Examples


def _check_size(game: Game) -> None:
    game.check_has_lines('source = "exhaustive"')
    if game.cells > limits.EXHAUSTIVE_CELLS:
        raise C3DError(
            f"{game} is too large to enumerate: it has {game.cells} cells, and "
            f'source = "exhaustive" takes at most {limits.EXHAUSTIVE_CELLS}'
        )


def positions_by_ply(game: Game) -> Iterator[tuple[Batch, Array]]:
    """The distinct positions after each number of moves, and how many games reach each."""
    _check_size(game)
    batch, ways = Batch(game, 1), np.ones(1, np.int64)
    while True:
        yield batch, ways
        parents, moves = np.nonzero(batch.legal)
        if not len(moves):
            return
        boards = batch.boards[parents]
        boards[np.arange(len(moves)), moves] = batch.turn[0]
        boards, same = np.unique(boards, axis=0, return_inverse=True)
        ways = np.bincount(same, ways[parents]).astype(np.int64)
        batch = Batch.from_boards(game, boards, -batch.turn[0])


@functools.cache
def label_all_positions(game: Game) -> Examples:
    boards = np.concatenate([batch.observe()[~batch.done] for batch, _ in positions_by_ply(game)])
    legal = legal_cells(game, boards)
    utilities = Solver(game).to_depth(boards, np.full(len(boards), game.cells), FULL_SLACK)
    logits = np.where(preferred_moves(game, boards, utilities), 0, -np.inf)
    values = final_values(game, result_of(game, utilities.max(axis=1)))
    return Examples.of(boards, logits, values, legal)
