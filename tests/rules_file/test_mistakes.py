"""Each mistake in a rules file gets one short message, with its line or its position."""

import numpy as np
import pytest

import c3d
from c3d.game.rules_file import checking
from c3d.game.rules_file.compiling import compile_rules
from c3d.game.rules_file.source import Source
from c3d.support import limits

FILLS = """shape = (3, 2)
def result(board):
    for stone in board:
        if stone == 0:
            return None
    return board[0]
"""
PLACE = r"the position [-XO]{6}\.[01]"


def load(tmp_path, text):
    (tmp_path / "mine.py").write_text(text)
    return c3d.load_game(tmp_path / "mine.py")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (FILLS.replace("board):", "board)"), ", line 2: it is not Python"),
        (FILLS.replace("shape", "size"), ": a rules file must define shape"),
        (FILLS.replace("(3, 2)", "(30, 20)"), ": shape must give from 2 to 512 cells, not 600"),
        (FILLS.replace("(3, 2)", "(3, 0)"), ": shape.1: it must be a whole number"),
        (FILLS + "def play(board): pass", r", line 7: play must be .*play\(board, cell\)"),
        (FILLS + "1 / 0", ", line 7: ZeroDivisionError"),
        (FILLS.replace("in board", "in bord"), ", line 3: NameError"),
        (FILLS + "def start(): return [2] * 6", ": start must return 6 cells"),
        (FILLS + "groups = [[0, 6]]", r": groups\[0\] must hold different cells from 0 to 5"),
        (FILLS + "symmetries = [[0] * 6]", r": symmetries\[0\] must hold each cell"),
        (FILLS.replace("board[0]", "open('f')"), ", line 6: this cannot be compiled"),
        (FILLS.replace("board[0]", "board[6]"), f", line 6: IndexError.* in {PLACE}"),
        (FILLS.replace("board[0]", "2"), f", line 2: result gave 2, not None.* in {PLACE}"),
        (FILLS.replace("board[0]", "None"), f": no move is legal.* in {PLACE}"),
        (FILLS + "def play(board, cell): board[cell] = 2", f", line 7: .* stone of 2.* {PLACE}"),
        (
            FILLS + "def play(board, cell): pass",
            f": .* not ended after {limits.GAME_MOVES:,} moves",
        ),
        (FILLS + "symmetries = [[5, 4, 3, 2, 1, 0]]", r": symmetries\[0\] is false: .* the result"),
    ],
)
def test_a_mistake_is_named(text, message, tmp_path, monkeypatch):
    monkeypatch.setattr(checking, "_GAMES", 20)
    with pytest.raises(c3d.C3DError, match=f"mine.py{message}") as raised:
        load(tmp_path, text)
    assert "\n" not in str(raised.value)
    assert len(str(raised.value)) < 300 + len(str(tmp_path))


def test_a_fault_that_no_trial_game_reached_is_explained_from_inside_the_search(tmp_path, rng):
    game = load(tmp_path, FILLS.replace("board[0]", "board[0 if abs(board.sum()) < 4 else 9]"))
    with pytest.raises(c3d.C3DError, match=f"line 6: IndexError.* in {PLACE}"):
        c3d.load_agent("rollouts:sims=8", game).moves(np.array([[1, 1, 1, 1, 0, 0]]), rng)


def test_python_as_people_write_it(tmp_path):
    text = """
shape = 3, 3
ROWS = [[0, 1, 2], [3, 4, 5], [6, 7, 8], [0, 4]]

def result(board):
    if any(all(board[cell] == -1 for cell in row) for row in ROWS):
        return -1
    return None if 0 in board else 0
"""
    boards = [[-1, 1, 1, 0, -1, 0, 0, 0, 0], [-1, 1, 1, -1, 0, 0, 0, 0, 0]]
    assert c3d.Batch.from_boards(load(tmp_path, text), boards).values().tolist() == [-1, 0]


def test_a_second_start_compiles_nothing_and_an_edit_is_never_served_stale(tmp_path, monkeypatch):
    text = (
        FILLS.replace("board[0]", "WINNER")
        + f"import os\nWINNER = int(os.environ['WINNER'])\n# {tmp_path}"
    )

    def compiled(text, winner):
        monkeypatch.setenv("WINNER", str(winner))
        return not compile_rules(Source("mine.py", text), 6).stats.cache_hits

    edited = text.replace("return WINNER", "return -WINNER")
    assert [compiled(text, 1), compiled(text, 1)] == [True, False]
    assert compiled(edited, 1)
    assert compiled(text, 0)
