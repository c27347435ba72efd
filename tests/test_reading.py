"""Games and positions in other programs' notations."""

import json

import numpy as np
import pytest

import c3d
from c3d.game.reading import parse_record, parse_state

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
        ("one\ntwo\n8,8,250\n9,9,0\n7,7,1031\n", 20, ("one", "two")),
        (SGF, 15, ("Black", "Wh]ite")),
    ],
)
def test_one_game_of_gomoku_in_each_notation(text, side, players):
    record = parse_record(text)
    assert record.now.game.shape == (side, side, 1)
    assert [move.cell for move in record.moves] == [y * side + x for x, y in H8_I9_G7]
    assert record.players == players


def test_the_letter_is_x_and_the_number_is_y():
    assert parse_record("c1").moves[0].cell == 2
    assert parse_record("(;GM[4];B[ca])").moves[0].cell == 2


def test_connect_four_as_columns_and_as_kaggles_board():
    record = parse_record("4453\n")
    assert [move.cell for move in record.moves] == [38, 31, 39, 37]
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
        ("(;GM[4];B[])", "no passing"),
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
