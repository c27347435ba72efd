"""Game records, and reviewing them."""

import json

import pytest
import reference
from typed import TYPED_RECORDS

import c3d
from c3d.games.line_game import PRESETS
from c3d.games.reading import parse_record, read_record
from c3d.games.record import GameRecord, RecordedMove
from c3d.games.state import GameState

PEOPLE = ["play", "--x", "human", "--o", "human", "--game", "tictactoe"]


@pytest.fixture
def sample(root):
    return root / "tests" / "fixtures" / "record-1.txt"


def random_game(game, rng, start=None, flip_chance=0.3):
    record = GameRecord(("a:#b", "human"), flip_chance, (start or GameState.start(game, -1),))
    while not record.now.done:
        cell = int(rng.choice(record.now.legal.nonzero()[0]))
        record = record.after(
            RecordedMove(cell, record.now.after(cell).random_flip(flip_chance, rng))
        )
    return record


def test_record_format_1(sample):
    record = read_record(sample)
    assert str(record.now) == "--X-X-OOX.1"
    assert str(record) == sample.read_text()


@pytest.mark.parametrize("spec", [*PRESETS, "connect4:shape=1x5x4", "tictactoe:shape=7x1x1"])
def test_a_record_reads_back(spec, rng, tmp_path):
    record = random_game(c3d.load_game(spec), rng)
    record.save(tmp_path / "game.txt")
    again = read_record(tmp_path / "game.txt")
    assert (again.moves, again.players, str(again.now)) == (
        record.moves,
        record.players,
        str(record.now),
    )


def test_a_record_as_people_edit_it(sample, tmp_path):
    text = "Game = TicTacToe  # 3x3\r\n\r\n"
    text += " 2 2\r\n2) o (2, 1) FLIP Y  # oops\r\n0\r\n4.O 3.3\r\n1,3 flip x"
    (tmp_path / "game.txt").write_bytes(text.encode("utf-16"))
    assert read_record(tmp_path / "game.txt").moves == read_record(sample).moves


@pytest.mark.parametrize(("game", "lines", "cells"), TYPED_RECORDS)
def test_moves_as_people_type_them(game, lines, cells, tmp_path):
    (tmp_path / "game.txt").write_text(f"game: {game}\n{lines}")
    assert [move.move for move in read_record(tmp_path / "game.txt").moves] == cells


def test_a_player_whose_name_is_a_number_keeps_it(tmp_path):
    GameRecord(("4", "1,2"), 0, (GameState.start(PRESETS["connect4"]),)).save(tmp_path / "a.txt")
    assert read_record(tmp_path / "a.txt").players == ("4", "1,2")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            "game: connect4:shape=6x2\n4\n9",
            "move 2: the columns run from 1 to 6, so 9 is off the board",
        ),
        ("game: connect4:shape=6x2\n1\n0", "the columns run from 1 to 6, so 0 is off the board"),
        ("game: gomoku\n1,8,8", "that is 3 numbers: type x,y"),
        ("game: gomoku\ndate: 2020", r"unknown key 'date' \(choose from"),
    ],
)
def test_a_slip_is_not_taken_for_something_else(text, cause, tmp_path):
    (tmp_path / "game.txt").write_text(text)
    with pytest.raises(c3d.C3DError, match=cause):
        read_record(tmp_path / "game.txt")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("X 1,1", "X 2,3", "line 11, move 3: 2,3 is taken"),
        ("X 1,1", "X 4,1", "line 11, move 3: x runs from 1 to 3"),
        ("X 1,1", "O 1,1", "move 3: it is X's turn"),
        ("flip y", "flip z", "move 2: unknown flip 'z'"),
        ("flip x\n", "\n3,1\n1,2\n2,1\n", "move 8: the game is already over"),
        ("format: 1", "format: 3", "record format 3"),
        ("game: tictactoe", "", "not a game record"),
        ("start", "stat", "line 7: .*did you mean 'start'"),
    ],
)
def test_a_bad_record_is_refused_at_its_fault(old, new, cause, sample, tmp_path):
    (tmp_path / "game.txt").write_text(sample.read_text().replace(old, new))
    with pytest.raises(c3d.C3DError, match=f"game.txt: .*{cause}"):
        read_record(tmp_path / "game.txt")


def test_the_terminal_saves_and_loads(cli, tmp_path):
    first = cli("play", "heuristic", "--flip", 1, "--save", "My Game.txt", stdin="1,2,3\n")
    record = read_record(tmp_path / "My Game.txt")
    assert (record.players, len(record.moves)) == (("human", "heuristic"), 2)
    assert all(move.flip for move in record.moves)
    assert f"Position: {record.now}" in first.stdout
    assert f"Position: {record.now}" in cli("play", "--load", "My Game.txt").stdout
    cli("play", "--load", "My Game.txt", stdin="undo\nsave Other.txt\n")
    assert read_record(tmp_path / "Other.txt").moves == ()
    assert read_record(tmp_path / "My Game.txt").moves == record.moves


def test_saving_loses_no_file(cli, sample, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    (tmp_path / "game.txt").write_text(sample.read_text())
    done = cli(*PEOPLE, "--save", "game.txt", stdin="save notes.txt\nsave none/x\n1,1\n")
    assert done.stdout.count("Not saved") == 2
    assert (tmp_path / "notes.txt").read_text() == "mine"
    assert (tmp_path / "game-2.txt").read_text() == sample.read_text()
    assert read_record(tmp_path / "game.txt").moves == (RecordedMove(0),)


def test_the_moves_are_printed_and_the_last_can_be_undone(cli):
    done = cli(*PEOPLE, stdin="0\n3\n1\n4\n2\nundo\n8\n")
    assert "Moves: 1. X 1,1  2. O 1,2  3. X 2,1  4. O 2,2  5. X 3,1" in done.stdout
    assert "Position: XX-OO---X.1" in done.stdout


def test_the_arena_writes_its_games(cli, tmp_path):
    command = [
        "arena",
        "heuristic",
        "random",
        "--game",
        "connect4",
        "--games",
        10,
        "--save",
        "games",
    ]
    (match,) = json.loads(cli(*command, "--json").stdout)["matches"]
    records = [read_record(path) for path in (tmp_path / "games").iterdir()]
    assert all(record.now.done for record in records)
    for side, key, players in (
        (1, "as_x", ("heuristic", "random")),
        (-1, "as_o", ("random", "heuristic")),
    ):
        values = [side * record.now.value for record in records if record.players == players]
        assert [values.count(x) for x in (1, 0, -1)] == list(match[key].values())
    cli(*command)
    assert len(list((tmp_path / "games").iterdir())) == 20


@pytest.mark.parametrize(("spec", "empties"), [("tictactoe", 9), ("connect3d", 7), ("connect4", 8)])
def test_proved_verdicts_match_brute_force(spec, empties, rng, tmp_path):
    game, losses = c3d.load_game(spec), []

    def worth(result):
        return result if game.first_line_wins else result / (abs(result) + 1)

    for board in reference.positions(game, empties, 4):
        start = GameState(game, c3d.Batch.from_boards(game, [board]).boards[0], 1)
        (record := random_game(game, rng, start)).save(tmp_path / "game.txt")
        for state, move, verdict in zip(
            record.states[:-1], record.moves, c3d.review(tmp_path / "game.txt"), strict=True
        ):
            results = reference.move_results(game, tuple(state.view.tolist()))
            losses.append(worth(max(results.values())) - worth(results[move.move]))
            assert (verdict["move"], verdict["exact"]) == (move.move, True)
            assert verdict["loss"] == pytest.approx(losses[-1], abs=1e-3)
            assert verdict["marked"] == (losses[-1] > 0)
            assert results[verdict["best"]] == max(results.values())
    assert any(losses)


def test_an_estimate_is_not_called_a_proof(cli, sample, tmp_path):
    (tmp_path / "game.txt").write_text(
        "game: connect3d\n0\n21\n1\n22\n2\n63\n3\n"
    )  # O does not block
    verdicts = json.loads(cli("review", "game.txt", "--agent", "minimax:depth=2", "--json").stdout)
    assert not any(verdict["exact"] for verdict in verdicts)
    assert (verdicts[5]["marked"], verdicts[5]["best"]) == (True, 3)
    assert "no values" in cli("review", "game.txt", "--agent", "heuristic").stderr
    assert "proved    ?? it turns a draw into a loss" in cli("review", sample).stdout


def test_a_review_names_the_deciding_move_first_and_keeps_the_names(cli, tmp_path):
    moves = "2,2\n2,1\n1,1\n3,3\n1,3\n3,1\n1,2\n"
    (tmp_path / "game.txt").write_text(f"game: tictactoe\nX: Alice\nO: Bob\n{moves}")
    lines = cli("review", "game.txt").stdout.splitlines()
    assert lines[0] == "Tic-tac-toe. X is Alice, O is Bob. X wins."
    assert lines[1].startswith("The deciding move: 2. O 2,1. Proved: it turns a draw into a loss.")
    assert lines[2].count("(a draw)") == 4
    verdicts = c3d.review(tmp_path / "game.txt")
    assert [ply for ply, x in enumerate(verdicts) if x["deciding"] or x["worst"]] == [1]


def test_a_record_with_variations_is_written_as_it_was_read(root, caplog):
    path = root / "tests" / "fixtures" / "record-2.txt"
    record = read_record(path)
    assert [str(x.now) for x in (record, *record.variations)] == [
        "XO--X----.1",
        "O---X---X.1",
        "O-X-X----.1",
        "XO-OX----.0",
    ]
    assert str(record) == path.read_text()
    assert len(c3d.review(path)) == 3
    assert "only its main line is used" in caplog.text


@pytest.mark.parametrize("heading", ["from move 3", "0", "of two", "1\nvariation: 1"])
def test_a_variation_must_branch_from_the_main_line(heading):
    with pytest.raises(c3d.C3DError, match=r"line 3: a variation begins with .* from 1 to 2"):
        parse_record(f"game: tictactoe\n2,2\nvariation: {heading}\n1,1")
