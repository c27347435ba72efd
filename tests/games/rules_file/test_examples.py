"""The example rules files, against published counts, OpenSpiel and a plain count of rows."""

import functools
import itertools
import time

import numpy as np
import pytest

import c3d
from benchmarks.open_spiel_games import COUNTERPARTS
from c3d.analysis.proofs import Proofs
from c3d.games.state import GameState


def test_othellos_published_counts():
    """The numbers of games of up to seven moves, known as perft."""
    batch, counts = c3d.Batch("othello.py", 1), []
    for _ in range(7):
        parents, moves = np.nonzero(batch.legal)
        batch = c3d.Batch.from_boards(batch.game, batch.boards[parents], batch.turn[parents])
        batch.step(moves)
        counts.append(len(batch))
    assert counts == [4, 12, 56, 244, 1396, 8200, 55092]


@pytest.mark.parametrize("name", COUNTERPARTS)
def test_random_games_follow_open_spiels_rules(name, rng):
    their_spec, our_move = COUNTERPARTS[name]
    their_game, game = (
        pytest.importorskip("pyspiel").load_game(their_spec),
        c3d.load_game(f"{name}.py"),
    )
    results = []
    for _ in range(20 if game.layout.parts > 1 else 30):
        theirs, ours = their_game.new_initial_state(), GameState.start(game)
        while not (theirs.is_terminal() or ours.done):
            actions = {our_move(theirs, action): action for action in theirs.legal_actions()}
            if None in actions:
                theirs.apply_action(actions[None])
                continue
            moves = list(ours.legal_moves())
            assert (sorted(actions), 1 - 2 * theirs.current_player()) == (moves, ours.turn)
            move = moves[rng.integers(len(moves))]
            theirs.apply_action(actions[move])
            ours = ours.after(move)
        # OpenSpiel calls a game of Go drawn as soon as a board comes again, and we play on.
        if ours.done or name != "go" or theirs.returns()[0]:
            assert ours.done
            assert theirs.is_terminal()
            results.append((ours.value, theirs.returns()[0]))
    assert len(results) > 15
    assert {1, -1} <= {ours for ours, _ in results}
    assert all(ours == theirs for ours, theirs in results)


def test_checkers_published_counts():
    """Perft again, in which all the jumps of one piece are one move."""
    batch, counts = c3d.Batch("checkers.py", 1), []
    for _ in range(7):
        boards, turn, ended = batch.seen_by_x(), batch.turn[0], []
        while len(boards):
            parents, actions = np.nonzero(c3d.Batch.from_boards(batch.game, boards, turn).legal)
            batch = c3d.Batch.from_boards(batch.game, boards[parents], turn)
            batch.step(actions)
            ended.append(batch.seen_by_x()[batch.turn != turn])
            boards = batch.seen_by_x()[batch.turn == turn]
        batch = c3d.Batch.from_boards(batch.game, np.concatenate(ended), -turn)
        counts.append(len(batch))
    assert counts == [7, 49, 302, 1469, 7361, 36768, 179740]


def pylos_outcomes(balls, side):
    """The pyramids that one move can leave, with each ball at (level, x, y) from the bottom."""

    def beneath(level, x, y):
        return [(level - 1, x + dx, y + dy) for dx in (0, 1) for dy in (0, 1) if level]

    def free(balls):
        carrying = {place for above in balls for place in beneath(*above)}
        return [place for place in balls if balls[place] == side and place not in carrying]

    def without(balls, place):
        return {other: owner for other, owner in balls.items() if other != place}

    places = [
        (level, x, y) for level in range(4) for x in range(4 - level) for y in range(4 - level)
    ]
    lifted = [(without(balls, place), place[0]) for place in free(balls)]
    for rest, level in [(balls, -1)] * (list(balls.values()).count(side) < 15) + lifted:
        for place in places:
            if place not in rest and place[0] > level and all(x in rest for x in beneath(*place)):
                placed = rest | {place: side}
                squares = [beneath(*top) for top in places if place in beneath(*top)]
                if not any(all(placed.get(x) == side for x in square) for square in squares):
                    yield placed
                    continue
                for one_back in (without(placed, x) for x in free(placed)):
                    yield from [one_back, *(without(one_back, x) for x in free(one_back))]


def test_pylos_follows_a_second_account_of_its_rules(rng):
    def balls(state):
        return {(3 - c // 16, c % 4, c // 4 % 4): int(x) for c, x in enumerate(state.board) if x}

    lengths = set()
    for _ in range(5):
        state = GameState.start(c3d.load_game("pylos.py"))
        while not state.done:
            moves = list(state.legal_moves())
            ours = {frozenset(balls(state.after(move)).items()) for move in moves}
            assert ours == {frozenset(x.items()) for x in pylos_outcomes(balls(state), state.turn)}
            lengths.update(map(len, moves))
            state = state.after(moves[rng.integers(len(moves))])
        assert (3, 0, 0) in balls(state) or not list(pylos_outcomes(balls(state), state.turn))
        assert state.value == -state.turn
    assert lengths == {1, 2, 3, 4}


@pytest.mark.parametrize(
    ("name", "symmetries", "has_mirror"),
    [
        ("othello", 8, False),
        ("hex", 2, True),
        ("breakthrough", 2, True),
        ("kalah", 1, True),
        ("go", 8, False),
        ("checkers", 1, True),
        ("pylos", 8, False),
    ],
)
def test_the_symmetries_that_are_found(name, symmetries, has_mirror):
    game = c3d.load_game(f"{name}.py")
    assert len(game.symmetries.entries) == symmetries
    assert (game.observation.mirror is not None) == has_mirror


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


def test_a_line_that_the_tree_search_has_proved_goes_on_to_the_end():
    """As on Hex 4x4, where the first player wins from the short diagonal."""
    state = GameState.start(game := c3d.load_game("hex.py:size=4")).after(6).after(0)
    proofs, deadline = Proofs(game, lambda: None, 600), time.perf_counter() + 600
    (first, *_) = proofs.best_moves(state, 1, deadline)
    line = proofs.line(state, first, 1, deadline, is_shallow=False)
    assert functools.reduce(GameState.after, line, state).value == 1
