"""Positions with the exact result of every move, made from sensible play."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from c3d.agents.heuristic import Heuristic
from c3d.agents.minimax import Minimax
from c3d.arena.match import OPENING, random_openings
from c3d.game.lines import legal_cells, line_table
from c3d.game.rules import Game
from c3d.solver.solver import Solver
from c3d.solver.utility import result_of
from c3d.support import progress, stopping
from c3d.support.arrays import Array

_RANDOM_SHARE = 0.25
_MOST_MINIMAX_WORK = 100_000  # the cells of all lines, times the board's; 5x5x5 has 68,125


@dataclass(frozen=True)
class Solved:
    """Positions in which the move matters, and a count of those that were passed over."""

    boards: Array  # [N, cells] 1 for the side to move
    best: Array  # [N, cells] the moves that keep the exact result
    results: Array  # [N] that result
    all_equal: int
    unsolved: int


def sensible_positions(game: Game, games: int, rng: np.random.Generator) -> Array:
    """`[N, cells]` every unfinished position of games between imperfect players.

    A game is 4 random moves, then depth-2 minimax moves, a quarter of them random. On a large
    board, where minimax would take minutes, the heuristic plays instead.
    """
    batch = random_openings(game, games, min(OPENING, game.cells // 4), rng)
    is_large = line_table(game).lines.size * game.cells > _MOST_MINIMAX_WORK
    player = Heuristic(game) if is_large else Minimax(game, depth=2)
    found = [np.empty((0, game.cells), np.int8)]
    with progress.step("Playing games for positions, moves made", game.cells) as advance:
        while (live := ~batch.done).any():
            stopping.check()
            found.append(batch.observe()[live])
            moves = batch.random_moves(rng)
            careful = rng.random(len(found[-1])) >= _RANDOM_SHARE
            moves[np.flatnonzero(live)[careful]] = player.moves(found[-1][careful], rng)
            batch.step(moves)
            advance()
    return np.concatenate(found)


def solve_positions(game: Game, boards: Array, nodes: int) -> Solved:
    """Solve every move of each board, giving up on a board after `nodes` nodes of search."""
    solver = Solver(game)
    kept, best, exact, all_equal = [], [], [], 0
    solutions = []
    with progress.step("Solving positions", len(boards)) as advance:
        for board in boards:
            solutions.append(solver.solve(board, nodes))
            advance()
    for index, (board, utilities) in enumerate(zip(boards, solutions, strict=True)):
        if utilities is None:
            continue
        legal = legal_cells(game, board)
        results = result_of(game, utilities)
        good = legal & (results == results[legal].max())
        if (good == legal).all():
            all_equal += 1
        else:
            kept.append(index)
            best.append(good)
            exact.append(results[good][0])
    unsolved = len(boards) - len(kept) - all_equal
    moves = np.array(best, bool).reshape(-1, game.cells)
    return Solved(boards[kept], moves, np.array(exact), all_equal, unsolved)


def sample_positions(
    game: Game, count: int, seed: int | None, empties: Sequence[int] | None = None
) -> Array:
    """Up to `count` different positions from sensible play, with these numbers of empty cells.

    By default they come from the part of the game that the solver can usually reach.
    """
    rng = np.random.default_rng(seed)
    games = count if empties else count // 4 + 1
    boards = np.unique(sensible_positions(game, games, rng), axis=0)
    left = (boards == 0).sum(axis=1)
    if empties:
        boards = boards[np.isin(left, empties)]
    elif len(boards):
        reach = 12 if game.gravity and not game.first_line_wins else 24
        boards = boards[left <= max(reach, np.median(left) * game.first_line_wins)]
    return rng.permutation(boards)[:count]
