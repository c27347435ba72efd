"""Strategy files: written by `analyze`, walked by the independent checker, and played."""

import importlib
import subprocess
import sys

import pytest

import c3d
from c3d.games.reading import read_record
from c3d.solvers.strategy import read_strategy


@pytest.fixture(scope="module")
def check(root):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(root / "scripts")
        return importlib.import_module("check_strategy").check


@pytest.fixture(scope="module")
def qubic(root):
    return (root / "models" / "qubic-strategy.txt").read_text()


@pytest.mark.parametrize(
    ("spec", "position", "mark"),
    [
        ("tictactoe", "XO-------.0", "X"),
        ("tictactoe", "XX-OO----.0", "X"),
        ("tictactoe:shape=4x3", "start", "X"),
        ("connect4:shape=4x4,connect=3", "-" * 16 + ".1", "O"),
        ("gomoku", "h8 a1 i8 a15 j9 o1", "X"),
    ],
)
def test_a_written_strategy_passes_the_checker_and_never_fails_to_win(
    cli, check, tmp_path, spec, position, mark
):
    analysed = cli("analyze", position, "--game", spec, "--strategy", "win.txt", "--ms", 600_000)
    assert f"{mark} wins" in analysed.stdout
    path = tmp_path / "win.txt"
    assert check(path.read_text())[1] == len(read_strategy(path).cells)
    (tmp_path / "start.txt").write_text(position)
    played = cli(
        "arena",
        "win.txt",
        "heuristic:miss=0.2",
        "--openings",
        "start.txt",
        "--games",
        8,
        "--save",
        "games",
    )
    assert played.returncode == 0
    records = [read_record(x) for x in (tmp_path / "games").iterdir()]
    as_winner = [x for x in records if x.players["XO".index(mark)] == "win.txt"]
    assert [x.now.outcome for x in as_winner] == [f"{mark} wins"] * 4


def test_qubics_is_smaller_than_patashniks_and_wins_after_one_reply(root, check, qubic):
    """The whole walk takes a minute. The checksum shows that the file is as it was then."""
    assert len(read_strategy(root / "models" / "qubic-strategy.txt").cells) < 2929
    lines = qubic.splitlines()
    first = next(number for number, line in enumerate(lines) if line.startswith("---"))
    start, used = check("\n".join(lines[:first] + lines[first + 10 :]))
    assert (start, used > 10) == (lines[first + 10].split()[0], True)


HEADER = "game: tictactoe:shape=3x3x1,connect=3,win=first,gravity=false,wrap=false\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEADER + "OOOXX----.0 5", "already over at its start"),
        (HEADER + "XXXOO-O--.0 5", "already over at its start"),
        (HEADER + "XX-OO----.0 9", "line 2 plays 9, which is off the board"),
        (HEADER + "XX-OO---.0 2\nXX-OO----.0 2", "line 2 is not a position of 9 cells"),
        ("game: tictactoe:connect=3\nXX-OO----.0 2", "must spell out the game"),
        (HEADER.replace("connect=3", "connect=4") + "XX-OO----.0 2", "lines that fit the board"),
        (HEADER.replace("3x3x1", "3x0x1"), "shape=3x0x1 in its header"),
        (HEADER.replace("3x3x1", "3x1x3").replace("y=false", "y=true") + "XX----OO-.0 8", "floats"),
    ],
)
def test_the_checker_refuses_what_is_no_strategy_by_cause(check, text, cause):
    with pytest.raises(Exception, match=cause) as refused:
        check(text)
    assert type(refused.value).__name__ == "Refuted"


def test_the_checker_says_which_start_it_has_proved(root, tmp_path):
    (path := tmp_path / "late.txt").write_text(HEADER + "XX-OO-X--.1 5", "utf-16")
    said = subprocess.check_output([sys.executable, root / "scripts" / "check_strategy.py", path])
    assert said.startswith(b"O, to move, wins from a start with 5 stones already placed")
    assert said.strip().endswith(b"XX-OO-X--.1")


def test_the_checker_finds_a_missing_line_and_a_bad_move(check, qubic):
    lines = qubic.splitlines()
    first = next(number for number, line in enumerate(lines) if line.startswith("---"))
    start = lines[first].split()[0]
    for changed in (lines[: first + 1], [*lines[:first], f"{start} 1", *lines[first + 1 :]]):
        with pytest.raises(Exception, match="there is no move"):
            check("\n".join(changed))


def test_it_wins_as_x_and_searches_as_o():
    match = c3d.play_match("qubic-strategy:ms=5", "minimax:depth=1", 20, opening=0, seed=0)
    assert (match.margins[0] > 0).all()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[: text.rindex("\n", 0, 5000)], "cut short or changed"),
        (lambda text: text[:5000] + "X", r"line \d+: "),
        (lambda text: text + "X" + "-" * 62 + "O.0 0\n", r"line \d+: cell 0 is not a legal move"),
        (lambda text: text.replace("format: 1", "format: 2"), "format 1, not 2"),
        (lambda text: text.replace("win=first", "win=points"), "that the first line wins"),
        (lambda text: "", "it is not a strategy"),
        (lambda text: text + "x\n" * 7_000_000, "over the limit of 400,100 lines"),
        (lambda text: text + "- " * 7_000_000, "too long to be a position"),
    ],
)
def test_a_damaged_one_is_refused_by_cause(qubic, tmp_path, damage, cause):
    (path := tmp_path / "mine.txt").write_text(damage(qubic))
    with pytest.raises(c3d.C3DError, match=f"mine.txt.*{cause}"):
        c3d.load_agent(path)


def test_format_1_opens_as_windows_saves_it(root, tmp_path):
    text = (root / "tests" / "fixtures" / "strategy-1.txt").read_text()
    (path := tmp_path / "mine.win").write_bytes(text.replace("\n", " \r\n").encode("utf-16"))
    assert (c3d.play_match(path, "minimax", 4, opening=0, seed=0).margins[0] > 0).all()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("start", "--game", "tictactoe"), "X has no win to force"),
        (("start", "--game", "gomoku", "--ms", 20), "nothing was proved"),
        (("start",), "that the first line wins"),
        (("--game", "qubic"), "needs one position"),
    ],
)
def test_none_is_written_without_a_win(cli, tmp_path, arguments, cause):
    assert cause in cli("analyze", *arguments, "--strategy", "win.txt").stderr
    assert not (tmp_path / "win.txt").exists()
