"""The tree search on games that have no lines: random graphs, with double moves and cycles."""

from typing import NamedTuple

import numpy as np
import pytest
from stand_ins import Function

from c3d.games.base import exact_value, list_actions, play, position_key
from c3d.jit.compiler import implements, inline
from c3d.mcts.puct import Puct, PuctSearch, SearchLimits
from c3d.mcts.search import Settings

STATES, MOVES = 40, 3


class Maze(NamedTuple):
    """A board's first cell holds the number of its state."""

    leads_to: np.ndarray  # [states, moves]
    moves_again: np.ndarray  # [states, moves]
    results: np.ndarray  # [states] NaN where the game goes on


@implements(list_actions, Maze)
@inline
def _list_actions(maze, board, moves):
    for move in range(MOVES):
        moves[move] = move
    return MOVES


@implements(play, Maze)
@inline
def _play(maze, board, move):
    state = board[0]
    board[0] = maze.leads_to[state, move]
    return maze.moves_again[state, move]


@implements(exact_value, Maze)
@inline
def _exact_value(maze, board, proof_nodes):
    return maze.results[board[0]]


@implements(position_key, Maze)
@inline
def _position_key(maze, board):
    return np.int64(board[0]) << 20


def true_values(maze):
    """By value iteration from 0, which leaves an endless game a draw."""
    values, signs = np.nan_to_num(maze.results), np.where(maze.moves_again, 1, -1)
    for _ in range(2 * STATES):
        best = (signs * values[maze.leads_to]).max(axis=1)
        values = np.where(np.isnan(maze.results), best, maze.results)
    return values, signs * values[maze.leads_to]


@pytest.mark.parametrize("seed", range(10))
def test_it_proves_the_true_values_where_a_side_moves_twice_and_positions_repeat(seed):
    rng = np.random.default_rng(seed)
    results = rng.choice([np.nan, -1, 0, 1], STATES, p=[0.7, 0.1, 0.05, 0.15])
    maze = Maze(
        rng.integers(STATES, size=(STATES, MOVES)), rng.random((STATES, MOVES)) < 0.3, results
    )
    starts = np.flatnonzero(np.isnan(results))
    boards = np.zeros((len(starts), 9), np.int8)
    boards[:, 0] = starts
    uniform = Function("tictactoe", lambda x: (np.zeros(x.shape, "f4"), np.zeros(len(x), "f4")))
    search = PuctSearch(uniform, [maze], Puct(), Settings(0, 1.0, transposes=True), 0)
    (found,) = search.run(boards, uniform(boards), SearchLimits(3000))
    values, q_values = true_values(maze)
    assert found.proved[values[starts] == 1].mean() > 0.8
    assert (found.values == values[starts])[found.proved].all()
    assert (q_values[starts, found.actions] == values[starts])[found.proved].all()
