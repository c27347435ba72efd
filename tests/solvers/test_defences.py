"""The moves that the tree search leaves out against a coming fork, by the naive rules."""

import numpy as np
import pytest
import reference

import c3d
from c3d.games.base import list_actions
from c3d.jit.compiler import kernel
from c3d.solvers.solver import Solver


@kernel
def _list_moves(prover, board, moves):
    return list_actions(prover, board, moves)


def winning_cells(game, board, side):
    lacking = ([cell for cell in line if board[cell] != side] for line in reference.lines(game))
    return {cells[0] for cells in lacking if len(cells) == 1 and not board[cells[0]]}


def wins_by_a_fork(game, board):
    return not winning_cells(game, board, -1) and any(
        len(winning_cells(game, reference.after(board, cell), -1)) > 1
        for cell in reference.legal(game, board)
    )


@pytest.mark.parametrize(
    ("spec", "empties"),
    [
        ("gomoku:shape=7x6,connect=4", 32),
        ("gomoku:shape=5x5,connect=4,wrap=true", 17),
        ("gomoku:shape=7x7", 27),
        ("qubic", 52),
    ],
)
def test_each_move_that_is_left_out_loses_to_a_fork(spec, empties):
    game, narrowed = c3d.load_game(spec), 0
    prover, moves = Solver(game.require_lines()).search_rules, np.zeros(game.cells, np.int16)
    for board in map(tuple, np.array(reference.positions(game, empties, 80)).tolist()):
        if winning_cells(game, board, 1) or winning_cells(game, board, -1):
            continue
        listed = moves[: _list_moves(prover, np.array(board, np.int8), moves)].tolist()
        legal = set(reference.legal(game, board))
        assert len(set(listed)) == len(listed) > 0
        assert set(listed) <= legal
        for cell in legal - set(listed):
            assert wins_by_a_fork(game, reference.after(board, cell))
        narrowed += len(listed) < len(legal)
    assert narrowed >= 3


def test_two_open_threes_are_proved_lost_in_a_few_simulations():
    agent = c3d.load_agent("gomoku:sims=20,noise=0")
    threes = [15 * row + column for row in (4, 10) for column in (6, 7, 8)]
    board = reference.place(agent.game, own=[0, 14, 105, 210, 224], other=threes)
    labels = agent.label(board, np.random.default_rng(0))
    assert (labels.exact[0], labels.values[0]) == (True, -1)
