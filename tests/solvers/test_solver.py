import time

import numpy as np
import pytest
import reference

from c3d import load_game
from c3d.arena.solved_positions import read_positions, sensible_positions
from c3d.solvers.solver import Solver, solver_for_tree_search
from c3d.solvers.utility import UNKNOWN, WIN, result_of

# Random play on these cannot get near the end without making a line.
TOO_CROWDED = ("score-four:wrap=true", "qubic:size=5,connect=4", "tictactoe:wrap=true")


@pytest.mark.parametrize("spec", [spec for spec in reference.GAMES if spec not in TOO_CROWDED])
def test_exact_results_match_brute_force(spec):
    game = load_game(spec)
    solver = Solver(game.require_lines())
    for board in reference.positions(game, 9 if game.gravity else 7, 12):
        truth, array = reference.move_results(game, board), np.array(board, np.int8)
        solved = result_of(game, solver.solve(array, 10**8))
        assert {cell: solved[cell] for cell in truth} == truth

        found = solver.analyze(array, ms=60_000)
        assert found.exact
        assert result_of(game, found.utility) == max(truth.values())
        assert {truth[c] for c in np.flatnonzero(found.utilities == found.utility)} == {
            max(truth.values())
        }

        proofs = solver.prove_moves(array[None], 10**6)[0]
        for cell in np.flatnonzero(proofs != UNKNOWN):
            assert result_of(game, proofs[cell]) == truth[cell]


@pytest.mark.parametrize(
    "spec", ["connect3d:shape=4x3x1,connect=3", "connect3d:shape=10x1x1,connect=2"]
)
def test_endgame_shortcuts_hold_where_lines_overlap(spec):
    game = load_game(spec)
    for board in reference.positions(game, 9, 10):
        solved = result_of(
            game, Solver(game.require_lines()).solve(np.array(board, np.int8), 10**8)
        )
        truth = reference.move_results(game, board)
        assert {cell: solved[cell] for cell in truth} == truth


@pytest.mark.parametrize("spec", ["qubic", "score-four", "connect4", *TOO_CROWDED[:2]])
def test_forced_wins_stand_against_every_defence(spec, rng):
    game = load_game(spec)
    solver = Solver(game.require_lines())

    def winning_moves(board):
        return [
            c
            for c in reference.legal(game, board)
            if reference.margin(game, reference.after(board, c))
        ]

    def wins(board):
        """Follow the solver's moves, and try every reply that does not lose at once."""
        if winning_moves(board):
            return True
        utilities = solver.prove_moves(np.array([board], np.int8), 10**6)[0]
        board = reference.after(board, utilities.argmax())
        replies = [reference.after(board, cell) for cell in reference.legal(game, board)]
        return (
            utilities.max() >= WIN
            and not winning_moves(board)
            and bool(replies)
            and all(map(wins, replies))
        )

    boards = sensible_positions(game, 30, rng)
    best = solver.prove_moves(boards, 10**4).max(axis=1)
    plies = (boards == 0).sum(axis=1) - (best - WIN)
    claimed = boards[(best >= WIN) & (plies >= 5)][:3]
    assert len(claimed) == 3
    for board in claimed:
        assert wins(tuple(board.tolist()))


@pytest.mark.parametrize(
    "spec", ["connect4:shape=5x4", "connect4:shape=4x5,wrap=true", "score-four:shape=4x2x3"]
)
def test_the_tree_searchs_solver_proves_every_endgame_under_gravity(spec, rng):
    game = load_game(spec)
    boards = sensible_positions(game, 30, rng)
    boards = boards[np.isin((boards == 0).sum(axis=1), (8, 9))]
    proofs = solver_for_tree_search(game, 1000).prove_moves(boards, 10**5)
    for board, row in zip(boards.tolist(), proofs, strict=True):
        results = {cell: np.sign(row[cell]) for cell in np.flatnonzero(row != UNKNOWN)}
        assert results == reference.move_results(game, tuple(board))
    assert (Solver(game.require_lines()).prove_positions(boards, 10**5) == UNKNOWN).sum() > 5


def test_proofs_of_middle_games_agree_with_pons(public_data):
    data = read_positions(public_data / "connect4" / "Test_L2_R2")
    utilities = solver_for_tree_search(data.game, 500).prove_positions(data.boards, 500)
    is_proved = utilities != UNKNOWN
    assert 0.3 < is_proved.mean() < 1  # so some searches ran out of nodes
    assert (np.sign(utilities) == data.results)[is_proved].all()


def test_a_deadline_halts_a_proof_that_would_never_end():
    game = load_game("score-four")
    solver, boards = solver_for_tree_search(game, 1000), game.start()[None]
    assert solver.prove_moves(boards, 10**15, time.perf_counter() + 0.05).max() == UNKNOWN


def test_pruning_remote_moves_leaves_proofs_sound(rng):
    game = load_game("gomoku:shape=10x10")
    solver, boards = Solver(game.require_lines()), sensible_positions(game, 12, rng)
    utilities = solver.to_depth(boards, np.full(len(boards), 2), slack=10**6)
    lost = [(b, c) for b, c in np.argwhere((utilities <= -WIN) & (boards == 0))]
    assert len(lost) > 100
    afterwards = np.array([reference.after(tuple(boards[b]), c) for b, c in lost], np.int8)
    # The prover searches threats alone, and shares nothing of the pruning.
    assert (Solver(game.require_lines()).prove_positions(afterwards, 10**5) >= WIN).all()


def test_remote_moves_are_all_labelled_alike_and_below_those_that_build():
    game = load_game("gomoku")
    board = reference.place(game, [112], [113])
    utilities = Solver(game.require_lines()).to_depth(board, np.array([2]), slack=10**6)[0]
    assert utilities[0] == utilities[14] == utilities[224] < utilities.max()


def test_a_counter_threat_stops_a_fork():
    game = load_game("qubic")
    fork = reference.place(game, [1, 2, 4, 8], [62, 45, 27])
    assert Solver(game.require_lines()).prove_moves(fork, 1000)[0, 0] >= WIN
    countered = reference.place(game, [1, 2, 4, 8], [62, 61, 60])
    assert Solver(game.require_lines()).prove_moves(countered, 1000)[0, 0] < WIN


def test_x_wins_the_small_cube():
    found = Solver(load_game("qubic:size=3").require_lines()).analyze(
        np.zeros(27, np.int8), ms=60_000
    )
    assert found.exact
    assert found.utility >= WIN


def test_an_unfinished_search_claims_nothing():
    game, empty = load_game("connect3d"), np.zeros(64, np.int8)
    found = Solver(game.require_lines()).analyze(empty, ms=5)
    assert not found.exact
    assert game.legal(empty)[found.utilities.argmax()]
    assert Solver(game.require_lines()).solve(empty, 1000) is None


@pytest.mark.parametrize("name", ["Test_L3_R1", "Test_L2_R1"])
def test_pons_positions(public_data, name):
    data = read_positions(public_data / "connect4" / name)
    solver = Solver(data.game.require_lines())
    for board, result in zip(data.boards[::4], data.results[::4], strict=True):
        found = solver.analyze(board, ms=60_000)
        assert (found.exact, result_of(data.game, found.utility)) == (True, result)
