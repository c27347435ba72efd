"""A rules file means what it means in Python, in every process and after every edit."""

import itertools
import random
import runpy
import subprocess
import sys

import numpy as np
import pytest

import c3d
from c3d.games.rules_file.source import RulesSource
from c3d.utils import limits

FULL = "shape = (3, 1)\ndef result(board):\n    return None if (board == 0).any() else {}\n"
VALUES = "import c3d, sys; print([c3d.analyze('start', x)['value'] for x in sys.argv[1:]])"


def load(tmp_path, text):
    (tmp_path / "mine.py").write_text(text)
    return c3d.load_game(tmp_path / "mine.py")


def python(folder, *arguments):
    command = [sys.executable, "-B", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    return done.stdout.strip() or done.stderr


def test_two_files_that_were_cached_apart_keep_their_own_rules(tmp_path):
    for name, ending in (("a.py", -1), ("b.py", 1)):
        (tmp_path / name).write_text(FULL.format(ending))
        assert python(tmp_path, "-c", VALUES, name) == f"[{-ending}]"
    assert python(tmp_path, "-c", VALUES, "a.py", "b.py") == "[1, -1]"


@pytest.mark.parametrize(
    ("before", "after", "read"),
    [
        ("-1.0", "1.0", "settings.X"),
        ("(0, -1)", "(0, 1)", "settings.X[1]"),
        ("[-1]", "[1]", "X[0]"),
        ("{0: range(-1, 0)}", "{0: range(1, 2)}", "X[0].start"),
    ],
)
def test_an_edit_of_an_imported_constant_makes_another_game(
    before, after, read, tmp_path, monkeypatch
):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    games = []
    for name, value in (("before.py", before), ("after.py", after), ("again.py", before)):
        (tmp_path / "settings.py").write_text(f"X = {value}")
        (tmp_path / name).write_text(
            "import settings\nfrom settings import X\n" + FULL.format(read)
        )
        monkeypatch.delitem(sys.modules, "settings", raising=False)
        games.append(c3d.load_game(tmp_path / name))
    del sys.modules["settings"]
    assert [c3d.analyze("start", game)["value"] for game in games] == [1, -1, 1]
    assert games[0] == games[2] != games[1]


def test_runs_and_agents_notice_an_edit_of_a_constant(tmp_path, monkeypatch):
    text = "import os\nWINNER = int(os.environ['WINNER'])\n" + FULL.format("WINNER")
    settings = {"stages.0.games": 4, "evaluation.points": 1, "evaluation.positions": 0}
    settings |= {"evaluation.opponents": ["random"], "stages.0.teacher": "random"}
    for name, winner in (("old.py", "1"), ("new.py", "-1")):
        monkeypatch.setenv("WINNER", winner)
        (tmp_path / name).write_text(text)
        c3d.load_game(tmp_path / name)
    run = c3d.train("zero", tmp_path / "run", settings | {"game": tmp_path / "old.py"})
    with pytest.raises(c3d.C3DError, match="trained on other rules"):
        c3d.load_agent(run.agent, tmp_path / "new.py")
    with pytest.raises(c3d.C3DError, match="not those that this run began with"):
        c3d.train("zero", run.folder, settings | {"game": tmp_path / "new.py"})


def test_the_hash_is_what_any_python_has_stored():
    """The first is from the released code under Python 3.11, and the second under 3.12.3."""
    source = RulesSource("a.py", """C = {"n": 3}\nNAME = f"{C['n']} in a row"\n""")
    assert source.digests == ("5787740e54eed5c1", "07e9aac3fdc075d7")


def test_a_recursive_file_works_in_a_second_process_too(tmp_path):
    count = (
        "def count(board, i):\n    if i < 0: return 0\n    return board[i] + count(board, i - 1)\n"
    )
    (tmp_path / "a.py").write_text(FULL.format("count(board, 2)") + count)
    assert [python(tmp_path, "-c", VALUES, "a.py") for _ in range(2)] == ["[1]", "[1]"]


def test_a_seeded_table_is_no_chance(tmp_path):
    table = "import numpy as np\nT = np.random.default_rng(0).permutation([1, 1, 1])\n"
    assert c3d.analyze("start", load(tmp_path, table + FULL.format("T[0]")))["value"] == -1


def test_a_game_that_random_play_seldom_ends_is_a_draw_at_the_limit(tmp_path, rng):
    """A move turns a cell on or off, and the game ends once all twelve are on."""
    text = """shape = (12, 1)
def is_legal(board, cell): return True
def play(board, cell): board[cell] = 0 if board[cell] else 1
def result(board): return None if 0 in board else -1
"""
    batch = c3d.Batch(load(tmp_path, text), 50)
    for _ in range(limits.GAME_MOVES):
        batch.step(batch.random_moves(rng))
    assert batch.done.all()
    assert 0 < np.count_nonzero(batch.values()) < 50


CONSTANTS = """import numpy as np
shape = (3, 2)
A, B = [(1, 0), (0, 1)], [(1, 1), (2, -1)]
ROW, WEIGHTS, RAGGED = [0, 2, 5], np.arange(6), [[0.5], [0.5, 0.25], []]
UNUSED, CELLS = [3, [1, 2]], {1, 4}
"""
# Each is a few statements that change `total`.
TERMS = [
    "for dx, dy in A + B: total += dx * int(board[{i}]) + dy",
    "for cell in ROW * 2 + [{i}]: total += cell * int(board[cell])",
    "total += int(board[ROW].sum()) + len(ROW + ROW)",
    "total += int((board * WEIGHTS).sum() // {k}) + int((board[:3] * ROW).sum())",
    "for row in RAGGED:\n        for x in row: total += int(8 * x) * int(board[{i}])",
    "total += {k} * (A == B) + 2 * (A != B) + ({i} in CELLS)",
    "total += int(board.flat[-{k}]) + int(board.reshape(2, 3)[1, -1])",
    "if board[{i}] > 0: late = {k}\n    total += late if board[{i}] > 0 else 1",
    "if board[{i}] + board[{j}] < 2: maybe = {k}\n    total += maybe",
    "for last in range(int(board[{i}]) + {k}): total += 1\n    total += last",
    "total += sum(int(board[c]) for c in range({i})) % {k} - total // -{k}",
    "total += any(board[c] > 0 for c in ROW) + all([x <= {i} for x in ROW])",
    "n = {i}\n    while n < 6 and board[n] == board[{i}]: n += 1\n    total += n",
    "if (stone := int(board[{i}])) > 0: total += stone * {k}",
    "for a, b in zip(A, B): total += len(a + b)",
    "total += (board[{i}] > 0) + (board[{j}] > 0)",
    "total += int(board[{i}] * 100 * {k})",
    "copied = ROW.copy()\n    total += len(copied + ROW)",
    "total += int(np.abs(ROW).sum()) + (board[{i}] == ROW).any() + board.reshape(2, 3).T.flat[{j}]",
    "n = 0\n    def add(k):\n        nonlocal n\n        n += k\n    add({k})\n    total += n",
    "match int(board[{i}]):\n        case 1: y = 5\n        case _: y = 6\n    total += y",
]


def generated(seed):
    rng, lines = (
        random.Random(seed),
        ["def result(board):", "if 0 in board: return None", "total = 0"],
    )
    for term in [TERMS[seed % len(TERMS)], *rng.sample(TERMS[:8], 2)]:
        lines.append(term.format(i=rng.randrange(6), j=rng.randrange(6), k=rng.randint(2, 4)))
    return CONSTANTS + "\n    ".join([*lines, "return total % 3 - 1"])


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("seed", range(len(TERMS)))
def test_a_generated_file_answers_as_python_does_or_is_refused_by_line(seed, tmp_path):
    try:
        game = load(tmp_path, generated(seed))
    except c3d.C3DError as error:
        assert ", line " in str(error)
        assert seed % len(TERMS) in {8, *range(13, 18)}  # these cannot be compiled faithfully
        return
    result = runpy.run_path(tmp_path / "mine.py")["result"]
    for board in map(np.int8, itertools.product((1, -1), repeat=6)):
        try:
            expected = result(board.copy())
        except UnboundLocalError:
            with pytest.raises(c3d.C3DError, match="UnboundLocalError"):
                c3d.Batch.from_boards(game, board[None])
        else:
            assert c3d.Batch.from_boards(game, board[None]).values()[0] == expected
