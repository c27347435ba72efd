"""Each mistake in a rules file gets one short message, with its line or its position."""

import numpy as np
import pytest

import c3d
from c3d.games.layout import Layout
from c3d.games.rules_file import rewriting, trial
from c3d.games.rules_file.compiling import compile_rules
from c3d.games.rules_file.source import RulesSource

FILLS = """shape = (3, 2)
def result(board):
    for stone in board:
        if stone == 0:
            return None
    return board[0]
"""
PLAYS = FILLS + "def play(board, cell):\n    board[cell] = 1\n"
RECURSES = "def down(n):\n    if n < 0: return 0\n    return down(n + 1) * down(n + 2)"
NUMPY = "import numpy as np\n"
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
        (
            FILLS + "def play(board): pass",
            r", line 7: play has 1 parameter, but must be def play\(board, move\)",
        ),
        (FILLS + "def play(board, a, b): pass", ", line 7: play has 3 .* A move of several parts"),
        (FILLS + "play = 3", ": play must be a function"),
        (PLAYS + "    return cell", ", line 7: play returned [2-5]. It must change the board"),
        (PLAYS + "    return board", ", line 7: play returned an array. It must change the board"),
        (PLAYS + "    global n\n    n = 1", ", line 10: the rules cannot change the global n"),
        (FILLS + "def islegal(board, cell): return True", ", line 7: .* did you mean is_legal"),
        (FILLS + "Groups = [[0, 1]]", ", line 7: nothing uses Groups: did you mean groups"),
        (
            NUMPY + FILLS.replace("board[0]", "np.random.randint(2)"),
            ", line 7: np.random.randint is chance",
        ),
        (
            "import random as r\n" + FILLS.replace("board[0]", "r.randint(0, 1)"),
            ", line 7: r.randint is chance",
        ),
        (
            "from random import random as f\n" + FILLS.replace("board[0]", "f() < 2"),
            ", line 7: f is chance",
        ),
        (
            NUMPY + FILLS + "def start(): return np.random.permutation([1, 0] * 3)",
            ", line 8: random makes",
        ),
        (
            NUMPY + "W = np.random.randint(2)\n" + FILLS.replace("board[0]", "W"),
            ", line 2: random makes",
        ),
        (FILLS.replace("board[0]", "board.flat[900000000]"), ", line 6: IndexError"),
        (
            FILLS.replace("return board[0]", "f = board.flat; return f[9 ** 9]"),
            ", line 6: IndexError",
        ),
        (
            FILLS.replace("board[0]", "board[FAR].sum()") + "FAR = [0, 10 ** 9]",
            ", line 6: IndexError",
        ),
        (FILLS.replace("board[0]", "down(1)") + RECURSES, ", line 9: RecursionError"),
        (FILLS.replace("return board[0]", "while board[0]: pass"), ", line 6: EndlessLoop"),
        (
            FILLS.replace("for stone in board", "for stone in range(1, 10 ** 18)"),
            ", line 3: EndlessLoop",
        ),
        (
            FILLS.replace("return board[0]", "if board[0] > 0: won = 1\n    return won"),
            ", line 7: UnboundLocalError",
        ),
        (
            FILLS.replace("board[0]", "[len(a + a) for a in L][0] - 4") + "L = [[0, 1]]",
            ", line 6: .*lists that are not both",
        ),
        (
            FILLS.replace("board[0]", "(board[0] != 0) + (board[1] != 0) - 1"),
            ", line 2: result answers otherwise once compiled",
        ),
        (FILLS + "1 / 0", ", line 7: ZeroDivisionError"),
        (FILLS.replace("in board", "in bord"), ", line 3: NameError"),
        (FILLS + "def start(): return [200] * 6", ".* start must return 6 cells"),
        (FILLS + "groups = [[0, 6]]", r": groups\[0\] must hold different cells from 0 to 5"),
        (FILLS + "symmetries = [[0] * 6]", r": symmetries\[0\] must hold each cell"),
        (FILLS.replace("board[0]", "open('f')"), ", line 6: this cannot be compiled"),
        (FILLS.replace("board[0]", "board[6]"), f", line 6: IndexError.* in {PLACE}"),
        (FILLS.replace("board[0]", "None"), f": no move is legal.* in {PLACE}"),
        (FILLS + "def moves(board): yield 6", ", line 7: .*6"),
        (FILLS + "def moves(board): yield 0, 1", ".*play"),
        (PLAYS + "def moves(board): yield 0, 1, 2, 3, 4", ", line 9: .*(four|4)"),
        (
            PLAYS + "def moves(board):\n    yield 0, 1\n    yield 0, 1, 2",
            ", line 9: .*a tuple of 2",
        ),
        (FILLS + "buttons = ['b2']", ", line 7: buttons .* neither a cell"),
        (FILLS + "variables = {'ko': 0}", ", line 7: no function takes state"),
        (FILLS + "variables = {'ko': 500}", ", line 7: variables .* -127 to 127"),
        (FILLS + "def moves(board): yield 'pass'", ", line 7: moves must yield numbers"),
        (FILLS.replace("board[0]", "'X'"), ", line 6: result must return None or a number"),
        (FILLS + "grid = 'round'", ', line 7: grid .*"hex"'),
        (FILLS + "def play(board, cell): pass", ": the game never ends"),
        (FILLS + "symmetries = [[5, 4, 3, 2, 1, 0]]", r": symmetries\[0\] is false: .* the result"),
    ],
)
def test_a_mistake_is_named(text, message, tmp_path, monkeypatch):
    monkeypatch.setattr(trial, "_GAMES", 20)
    monkeypatch.setattr(rewriting, "_MOST_TURNS", 100_000)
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
        return not compile_rules(RulesSource("mine.py", text), Layout(6)).stats.cache_hits

    edited = text.replace("return WINNER", "return -WINNER")
    assert [compiled(text, 1), compiled(text, 1)] == [True, False]
    assert compiled(edited, 1)
    assert compiled(text, 0)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("while True: pass", "line 7: EndlessLoop"),
        ("return down(1)", "line 11: RecursionError"),
        ("if board[0] == 0: won = 1\n        return won", "line 8: UnboundLocalError"),
    ],
)
def test_a_fault_that_would_hang_or_crash_is_caught_also_after_the_trial(
    fault, message, tmp_path, monkeypatch
):
    monkeypatch.setattr(rewriting, "_MOST_TURNS", 100_000)
    rare = f"if abs(board.sum()) == 6:\n        {fault}\n    return board[0]"
    game = load(tmp_path, FILLS.replace("return board[0]", rare) + RECURSES)
    with pytest.raises(c3d.C3DError, match=message):
        c3d.Batch.from_boards(game, [[1] * 6])
