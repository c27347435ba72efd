"""Games and positions in other programs' notations."""

import json
import os

import numpy as np
import pytest

import c3d
from c3d.arena.openings import read_openings
from c3d.games.reading import parse_record, parse_state, read_record

H8_I9_G7 = [(7, 7), (8, 8), (6, 6)]
PSQ = "Piskvorky 20x20, 11:11, 0\n8,8,250\n9,9,0\n7,7,1031\npbrain-a.exe\npbrain-b.exe\n-1\n"
SGF = "(;GM[4]SZ[15]PB[Black]PW[Wh\\]ite];B[hh](;W[ii]C[a ;B[aa\\] remark];B[gg])(;W[aa]))"


@pytest.mark.parametrize(
    ("text", "side", "players"),
    [
        ("h8i9g7", 15, ("human", "human")),
        ("H8, I9, G7\n", 15, ("human", "human")),
        ("1. h8 i9 2. g7", 15, ("human", "human")),
        ("game: gomoku\nh8 i9\ng7", 15, ("human", "human")),
        (PSQ, 20, ("pbrain-a.exe", "pbrain-b.exe")),
        ("one\ntwo\n7,7,250\n8,8,0\n6,6,1031\n-1\n", 20, ("one", "two")),
        (
            PSQ.replace("9,9,0\n", "\n9,9,0\n") + "1,Fastgame",
            20,
            ("pbrain-a.exe", "pbrain-b.exe"),
        ),
        (SGF.replace(";B[gg]", ";B[gg];W[]"), 15, ("Black", "Wh]ite")),
        (
            SGF.replace(";B[gg]", ";B[gg];W[resign]").replace("PB", "RU[0]PB"),
            15,
            ("Black", "Wh]ite"),
        ),
        (SGF.replace("a ;B", "a\nGame: one of the best\n;B"), 15, ("Black", "Wh]ite")),
        (SGF, 15, ("Black", "Wh]ite")),
    ],
)
def test_one_game_of_gomoku_in_each_notation(text, side, players):
    record = parse_record(text)
    assert record.now.game.shape == (side, side, 1)
    assert [move.move for move in record.moves] == [y * side + x for x, y in H8_I9_G7]
    assert record.players == players


def test_the_letter_is_x_and_the_number_is_y():
    assert parse_record("c1").moves[0].move == 2
    assert parse_record("(;GM[4];B[ca])").moves[0].move == 2


def test_connect_four_as_columns_and_as_kaggles_board():
    record = parse_record("4453\n")
    assert [move.move for move in record.moves] == [38, 31, 39, 37]
    board = [0] * 42
    board[38] = board[39] = 1
    board[31] = board[37] = 2
    assert str(parse_state(record.now.game, str(board))) == str(record.now)
    assert c3d.analyze(str(board), ms=1)["position"] == str(record.now)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("h8h8", "move 2: .*taken"),
        ("4444444", "move 7: .*full"),
        ("game: gomoku\nz9", "off the board"),
        ("(;GM[1];B[aa])", "another game"),
        ("(;GM[4];B[aa]", "not sound SGF"),
        ("(;GM[4];B[];W[aa])", r"move 1 is B\[\], but there is no passing"),
        ("(;SZ[15];B[aa])", "no GM, which means Go"),
        ("(;GM[4]RU[Renju];B[aa])", r"its rules are RU\[Renju\]"),
        ("(;GM[4]RU[1];B[aa])", r"its rules are RU\[1\]"),
        ("(;GM[4];B[aa];AB[cc];W[bb])", "AB changes the board after move 1"),
        ("(;GM[4];B[aa];W[bb];AE[aa])", "AE changes the board after move 2"),
        ("(;GM[4];B[aa];PL[B])", "PL gives X a second move"),
        ("(;GM[4]PL[W];B[aa])", "it is O's turn"),
        ("(;GM[4];B[a1])", r"B\[a1\] is not a point"),
        ("(;GM[4];B[aa])(;GM[4];B[bb])", "it holds 2 games"),
        (PSQ.replace("9,9,0", "9,9"), "line 3: '9,9' is not a move"),
        (PSQ.replace("9,9,0", "nine"), "line 3: 'nine' is not a move"),
        (PSQ.replace("7,7,1031", "7,7,1O31"), "line 4: '7,7,1O31' is not a move"),
        (PSQ + "4,Renju", "its rules are Renju"),
        ("1,2,3\n4,5,6\n", "not a game record"),
        ("10,20,30", "not a game record"),
        ("1,2,\n3,4,\n", "not a game record"),
        ("title\nx,y\n1,2,3\n4,5,6", "not a game record"),
        (PSQ.replace("7,7,1031", "x7,7"), "line 4: 'x7,7' is not a move"),
        ("(;GM[4];B[hh]);W[ii];B[jj])", "outside its game"),
        ("(;GM[4]" + ";AB[aa:oo]" * 3 + ")", "far more stones"),
        ("run,step,games\nloss,0.5,0.25\n3,4,100\n5,6,200", "not a game record"),
        ("format: 1\ngame: qubic\nX: Ali", "cut off in its header"),
        ("game: connect3d\nflips: abc", "flips must be"),
    ],
)
def test_what_is_no_game_is_refused_by_cause(text, cause):
    with pytest.raises(c3d.C3DError, match=cause):
        parse_record(text)


def test_a_position_in_curly_quotes():
    assert str(parse_state(c3d.load_game("tictactoe"), "“X---O----”")) == "X---O----.0"


def test_the_terminal_takes_letters_and_shows_them(cli):
    played = cli("play", "--game", "gomoku", "--x", "human", "--o", "human", stdin="h8\nH8\nq\n")
    assert "taken" in played.stdout
    assert "a b c" in " ".join(played.stdout.split())
    answer = cli("analyze", "h8a1i8a2j8a3k8a5", "--ms", 200, "--json")
    assert json.loads(answer.stdout)["value"] == 1


def test_a_folder_of_records_is_labelled(cli, tmp_path):
    (folder := tmp_path / "played").mkdir()
    (folder / "a.txt").write_text("4453")
    (folder / "b.txt").write_text("game: connect4\n1\n2")
    (folder / "notes.txt").write_text("Games from the club")
    labelled = cli("label", "played.npz", "--teacher", "minimax:depth=1", "--records", "played")
    assert "notes.txt" in labelled.stderr
    boards = np.load(tmp_path / "played.npz")["boards"]
    assert sorted((boards != 0).sum(axis=1)) == [0, 0, 1, 1, 2, 3]


@pytest.mark.parametrize(
    ("setup", "position"),
    [
        ("AB[aa:ac]", "X----" * 3 + "-" * 10 + ".1"),
        ("AB[aa][ba]AW[ca];AE[ba]PL[W]", "X-O" + "-" * 22 + ".1"),
        ("AB[aa]PL[B]", "X" + "-" * 24 + ".0"),
        ("AB[aa];AW[aa][bb];B[cb];W[tt]", "O-----OX" + "-" * 17 + ".1"),
    ],
)
def test_sgf_sets_up_the_position_that_it_says(setup, position):
    assert str(parse_record(f"(;GM[4]SZ[5]{setup})").now) == position


@pytest.mark.parametrize("encoding", ["Shift_JIS", "GB2312", "UTF-8"])
def test_sgf_names_are_read_in_its_own_encoding(encoding, tmp_path):
    """In Shift JIS the second byte of the first character is that of SGF's backslash."""
    (path := tmp_path / "a.sgf").write_text(
        f"(;GM[4]C[see CA[x\\] here]CA[{encoding}]PB[十表]PW[山田];B[hh])", encoding
    )
    assert read_record(path).players == ("十表", "山田")
    path.write_text("(;GM[4]CA[Klingon];B[hh])")
    with pytest.raises(c3d.C3DError, match=r"CA\[KLINGON\]"):
        read_record(path)


def test_every_game_of_an_sgf_collection_is_labelled(tmp_path):
    (path := tmp_path / "all.sgf").write_text("(;GM[4];B[aa];W[bb])\n(;GM[4];B[cc];W[dd];B[ee])")
    assert c3d.label("minimax:depth=1", path, tmp_path / "out.npz") == 5


def test_openings_as_gomocups_offsets_from_the_centre(tmp_path):
    (path := tmp_path / "openings.txt").write_text("-7,-8, -6,-9\n0,0, 1,0, 1,3\n")
    first, second = read_openings(path, c3d.load_game("gomoku:shape=20x20"))
    assert [np.flatnonzero(first.board == x).tolist() for x in (1, -1)] == [[43], [24]]
    assert (np.flatnonzero(second.board == 1).tolist(), second.turn) == ([210, 271], -1)
    with pytest.raises(c3d.C3DError, match="line 1: -7,-8 from the centre is off the board"):
        read_openings(path, c3d.load_game("gomoku"))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: "#\n" * 200_000, "limit of 100,000 lines"),
        (lambda: "game: qubic\nX: a" + " " * 200_000 + "b", "limit of 10,000 characters"),
        (lambda: "(;GM[4]" + "(;" * 7_500_000, "limit for SGF"),
        (lambda: "(" + ";" * 900_000 + ")", "limit for SGF"),
        (lambda: "h8" * 7_500_000, "limit of 10,000 characters"),
        (lambda: "a112." * 1000 + "!", "not a game record"),
        (lambda: "game: connect4\n" + "1" * 5000, "move 7: .*full"),
        (lambda: "game: qubic\nstart: " + '"' * 9000 + "x", "start: "),
    ],
)
def test_huge_input_is_refused_by_cause(make, cause):
    with pytest.raises(c3d.C3DError, match=cause):
        parse_record(make())


@pytest.mark.parametrize("typed", ["save", "save notes.sgf"])
def test_saving_leaves_another_programs_file_alone(cli, tmp_path, typed):
    (path := tmp_path / "notes.sgf").write_text(SGF)
    done = cli("play", "--load", path.name, "--x", "human", "--o", "human", stdin=f"{typed}\na1\n")
    assert path.read_text() == SGF
    assert ("Saved in game.txt" if typed == "save" else "so it is not overwritten") in done.stdout


def test_saving_keeps_the_comments_of_our_own_record(cli, tmp_path):
    (tmp_path / "mine.txt").write_text(text := "game: tictactoe\n2,2  # the only good start\n")
    cli("play", "--load", "mine.txt", "--save", "mine.txt", stdin="1,1\n")
    assert (tmp_path / "mine-2.txt").read_text() == text
    cli("play", "--load", "mine.txt", stdin="save\n1,2\n")
    assert len(read_record(tmp_path / "mine.txt").moves) == 3
    assert len(list(tmp_path.glob("*.txt"))) == 2


@pytest.mark.parametrize(
    "name", [r"\\host\x", "//host/x:sims=4", r"\??\UNC\host\x", r"a, then \\host"]
)
def test_a_players_name_is_never_looked_for_on_another_machine(name, cli, tmp_path, monkeypatch):
    (tmp_path / "a.txt").write_text(f"game: tictactoe\nO: {name}\n")
    looked_at, stat = [], os.stat
    monkeypatch.setattr(
        os, "stat", lambda x, **more: (looked_at.append(str(x)), stat(x, **more))[1]
    )
    assert "on another machine" in cli("play", "--load", "a.txt").stdout
    assert looked_at
    assert not [path for path in looked_at if "host" in path]
