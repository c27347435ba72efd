"""The example rules files, against published counts, OpenSpiel and a plain count of rows."""

import functools
import itertools
import time

import numpy as np
import pytest

import c3d
from c3d.analysis.proofs import Proofs
from c3d.games.state import GameState
from c3d.utils.files import bundled


def test_othellos_published_counts():
    """The numbers of games of up to seven moves, known as perft."""
    batch, counts = c3d.Batch("othello.py", 1), []
    for _ in range(7):
        parents, moves = np.nonzero(batch.legal)
        batch = c3d.Batch.from_boards(batch.game, batch.boards[parents], batch.turn[parents])
        batch.step(moves)
        counts.append(len(batch))
    assert counts == [4, 12, 56, 244, 1396, 8200, 55092]


@pytest.mark.parametrize(
    ("name", "theirs", "turns"), [("othello.py", "othello", 8), ("hex.py", "hex(board_size=7)", 2)]
)
def test_random_games_follow_open_spiels_rules(name, theirs, turns, rng):
    game, batch = pytest.importorskip("pyspiel").load_game(theirs), c3d.Batch(name, 100)
    states, passes, cells = [game.new_initial_state() for _ in range(100)], 0, batch.game.cells
    while not batch.done.all():
        moves = batch.random_moves(rng)
        for state, legal, turn, move in zip(states, batch.legal, batch.turn, moves, strict=True):
            if state.legal_actions() == [cells]:
                state.apply_action(cells)
                passes += 1
            assert state.legal_actions() == np.flatnonzero(legal).tolist()
            if legal.any():
                assert turn == 1 - 2 * state.current_player()
                state.apply_action(move)
        batch.step(moves)
    assert all(state.is_terminal() for state in states)
    assert batch.values().tolist() == [state.returns()[0] for state in states]
    assert (passes > 0) == (name == "othello.py")
    assert len(batch.game.symmetries.entries) == turns


def rows_through(board, side, cell):
    """The lengths of the unbroken rows through a cell."""
    for dy, dx in [(0, 1), (1, 0), (1, 1), (1, -1)]:
        length = 1
        for sign in (1, -1):
            for step in itertools.count(1):
                y, x = cell // side + sign * step * dy, cell % side + sign * step * dx
                if not (0 <= x < side and 0 <= y < side and board[y * side + x] == board[cell]):
                    break
                length += 1
        yield length


@pytest.mark.parametrize(
    ("name", "order", "wins"),
    [("connect6.py", [1, -1, -1, 1], range(6, 14)), ("exactly_five.py", [1, -1], [5])],
)
def test_games_of_rows_end_where_they_should(name, order, wins, rng):
    batch, longest = c3d.Batch(name, 60), 0
    for turn in itertools.cycle(order):
        if not len(live := np.flatnonzero(~batch.done)):
            break
        assert (batch.turn[live] == turn).all()
        batch.step(moves := batch.random_moves(rng))
        for b in live:
            rows = list(rows_through(batch.boards[b].tolist(), batch.game.shape[0], int(moves[b])))
            has_won, longest = any(row in wins for row in rows), max(longest, *rows)
            assert batch.values()[b] == turn * has_won
            assert batch.done[b] == (has_won or batch.boards[b].all())
    assert longest > wins[0]


def test_a_line_that_the_tree_search_has_proved_goes_on_to_the_end(tmp_path):
    """As on Hex 4x4, where the first player wins from the short diagonal."""
    text = (bundled("configs") / "games/hex.py").read_text().replace("SIZE = 7", "SIZE = 4")
    (tmp_path / "small.py").write_text(text)
    state = GameState.start(game := c3d.load_game(tmp_path / "small.py")).after(6).after(0)
    proofs, deadline = Proofs(game, lambda: None, 600), time.perf_counter() + 600
    (first, *_) = proofs.best_moves(state, 1, deadline)
    line = proofs.line(state, first, 1, deadline, is_shallow=False)
    assert functools.reduce(GameState.after, line, state).value == 1
