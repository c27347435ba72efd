import contextlib
import json
import math

import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st

from c3d import C3DError, Match, load_agent, load_game, play_match
from c3d.arena.ratings import fit_elo
from c3d.arena.scoring import Rate, agrees_up_to_symmetry, mistaken
from c3d.arena.solved_positions import read_positions, sample_positions, solve_positions
from c3d.games.reading import read_record


def results(wins, losses):
    games = np.random.default_rng(0).permutation([1] * wins + [-1] * losses)
    return Match(games.reshape(2, -1), 0)


def test_each_opening_is_played_with_both_colours(tiny_run):
    same = f"{tiny_run}:noise=0"
    match = play_match(same, same, 40, seed=1)
    assert (match.margins[0] == -match.margins[1]).all()
    assert match.score == 0.5
    assert 1 < match.distinct <= 20  # two openings may lead to one ending
    assert match.as_x == match.as_o[::-1]


OPENINGS = "# X wins, and then O does\r\nXX-OO----\r\n\r\nXX-/OO-/X--  # as rows\r\n"


def test_a_match_starts_from_a_files_positions(cli, tmp_path):
    (tmp_path / "book.txt").write_bytes(OPENINGS.encode("utf-16"))
    arguments = "arena", "minimax", "minimax", "--game", "tictactoe", "--openings", "book.txt"
    match = json.loads(cli(*arguments, "--json", "--save", "games").stdout)["matches"][0]
    assert match["games"] == 4
    assert match["as_x"] == match["as_o"] == {"wins": 1, "draws": 0, "losses": 1}
    records = [read_record(path) for path in sorted((tmp_path / "games").iterdir())]
    assert [str(x.states[0]) for x in records] == ["XX-OO----.0", "XX-OO-X--.1"] * 2
    assert [x.moves[0].move for x in records] == [2, 5] * 2
    more = json.loads(cli(*arguments, "--json", "--games", 6).stdout)["matches"][0]
    assert more["as_x"] == {"wins": 2, "draws": 0, "losses": 1}


@pytest.mark.parametrize(
    ("text", "more", "cause"),
    [
        ("---------\nXX-\n", (), "book.txt, line 2: a position of tictactoe has 9 cells"),
        ("XXXOO----", (), "line 1: the game is already over"),
        ("# none\n", (), "has no positions"),
        (OPENINGS, ("--opening", 2), "not both"),
    ],
)
def test_bad_openings_are_refused_by_cause(text, more, cause, cli, tmp_path):
    (tmp_path / "book.txt").write_text(text)
    done = cli("arena", "random", "random", "--game", "tictactoe", "--openings", "book.txt", *more)
    assert done.returncode == 1
    assert cause in done.stderr


def test_a_seed_repeats_a_match():
    one, again, other = (play_match("heuristic", "random", 20, seed=s).margins for s in (1, 1, 2))
    assert (one == again).all()
    assert (one != other).any()


def test_elo_of_a_pair_follows_the_formula():
    elo, spread = fit_elo({(0, 1): results(2500, 7500)})
    assert elo == pytest.approx([0, 400 * math.log10(3)], abs=0.1)
    assert spread[1] == pytest.approx(
        1.96 * 400 / math.log(10) / math.sqrt(10_000 * 3 / 16), rel=0.03
    )


def test_clean_sweeps_give_finite_ratings():
    elo, spread = fit_elo(dict.fromkeys([(0, 1), (0, 2), (1, 2)], results(0, 1000)))
    assert np.isfinite([elo, spread]).all()
    assert elo[0] < elo[1] < elo[2]


def test_solved_positions_match_brute_force(rng):
    game = load_game("tictactoe")
    solved = solve_positions(game, sample_positions(game, 200, seed=0), 10**6)
    for board, best in zip(solved.positions.boards, solved.best, strict=True):
        truth = reference.move_results(game, tuple(board.tolist()))
        assert len(set(truth.values())) > 1
        assert np.flatnonzero(best).tolist() == [
            c for c in truth if truth[c] == max(truth.values())
        ]
    assert solved.results.tolist() == [
        reference.result(game, tuple(b)) for b in solved.positions.boards.tolist()
    ]
    for name, least, most in (("minimax", 0, 0), ("random", 0.3, 1)):
        agent = load_agent(name, game)
        moves = agent.moves(solved.positions.boards, rng)
        assert least <= mistaken(agent, solved, moves, 1, rng).mean() <= most


def test_wilson_intervals():
    assert Rate(0, 10).interval == pytest.approx((0, 0.2775), abs=1e-4)
    assert Rate(50, 100).interval == pytest.approx((0.4038, 0.5962), abs=1e-4)


def test_agreement_counts_only_the_boards_own_symmetries():
    game = load_game("tictactoe")
    boards = reference.place(game, [0]).repeat(3, axis=0)
    assert agrees_up_to_symmetry(game, boards, [1, 3, 5], [1, 1, 1]).tolist() == [True, True, False]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_both_formats(tmp_path, encoding):
    (path := tmp_path / "solved").write_bytes("445 -3\r\n\r\n17\t0\r\n".encode(encoding))
    data = read_positions(path)
    assert (data.boards[0] == reference.place(data.game, [31], [38, 39])).all()
    assert data.results.tolist() == [-1, 0]

    path.write_bytes("A header, with an example:\n\txo 2\n 0\n2x10o 5\n".encode(encoding))
    data = read_positions(path)
    assert (data.boards[1] == reference.place(data.game, [2], [13])).all()
    assert (str(data.game), data.moves.tolist()) == ("qubic", [0, 5])


@pytest.mark.parametrize(
    ("line", "cause"),
    [("48 1", "column"), ("1111111 0", "full"), ("1212121 0", "over"), ("44", "expected")],
)
def test_a_bad_line_is_named(tmp_path, line, cause):
    (path := tmp_path / "solved").write_text(f"4 1\n{line}\n")
    with pytest.raises(C3DError, match=f"line 2: .*{cause}"):
        read_positions(path)


@given(st.binary() | st.text("xo0123479 -\n", max_size=40).map(str.encode))
def test_any_file_is_read_or_refused(tmp_path_factory, data):
    (path := tmp_path_factory.getbasetemp() / "fuzzed").write_bytes(data)
    with contextlib.suppress(C3DError):
        found = read_positions(path)
        assert all(reference.legal(found.game, board) for board in found.boards.tolist())


def test_patashniks_dictionary_as_published(public_data):
    data = read_positions(public_data / "qubic.dictionary.txt")
    assert len(data.boards) == 2929
    assert not data.boards.sum(axis=1).any()
