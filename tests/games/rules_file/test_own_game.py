"""A rules file in every command, and the files that may not cause one to run."""

import functools
import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import runs
from pettingzoo.test import api_test
from starlette.testclient import TestClient

import c3d
from c3d.games.line_game import DEFAULT_GAME
from c3d.games.reading import read_record
from c3d.games.rules_file import loading
from c3d.solvers.solver import new_solver
from c3d.solvers.utility import UNKNOWN
from c3d.training.actors import launch
from c3d.utils.version import __version__
from c3d.web.api import Api
from c3d.web.roster import Roster
from c3d.web.server import make_app

# Three in a row wins. The centre gives another move. A side may also take a stone of its own off an
# edge, so positions come again.
RULES = """
shape = (3, 3)
groups = [(0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)]

def is_legal(board, cell):
    return board[cell] == 0 or (board[cell] == 1 and cell % 2 == 1)

def play(board, cell):
    board[cell] = 1 - board[cell]
    return cell == 4

def result(board):
    for a, b, c in groups:
        if board[a] == board[b] == board[c] != 0:
            return board[a]
    return None if 0 in board else 0
"""
QUICK = {
    "stages.0.games": 1200,
    "learning.round_games": 16,
    "network.depth": 1,
    "network.width": 16,
}
QUICK |= {"evaluation.points": 1, "evaluation.games": 20, "evaluation.positions": 20}


@pytest.fixture(scope="module")
def rules(tmp_path_factory):
    (path := tmp_path_factory.mktemp("rules") / "again.py").write_text(RULES)
    return path


@pytest.fixture(scope="module")
def run(rules):
    return c3d.train("zero", rules.with_name("run"), QUICK | {"game": rules}, progress=False).folder


@functools.cache
def truth(path):
    """The result of each move of each position, by value iteration over the file's plain Python."""
    file, successors, waiting = runpy.run_path(path), {}, [(0,) * 9]
    while waiting:
        if (board := waiting.pop()) not in successors:
            successors[board] = {}
            for cell in range(9 * (file["result"](board) is None)):
                if file["is_legal"](board, cell):
                    sign = 1 if file["play"](after := list(board), cell) else -1
                    successors[board][cell] = sign, tuple(sign * stone for stone in after)
                    waiting.append(successors[board][cell][1])
    values = {board: file["result"](board) or 0 for board in successors}
    for _ in range(20):
        results = {
            board: {cell: sign * values[after] for cell, (sign, after) in moves.items()}
            for board, moves in successors.items()
            if moves
        }
        values |= {board: max(each.values()) for board, each in results.items()}
    return results


def test_proofs_are_true_where_a_side_moves_twice_and_positions_repeat(rules, rng):
    solver, results, proved = new_solver(c3d.load_game(rules)), truth(rules), []
    for board in rng.choice(np.array(list(results), np.int8), 300):
        found, true = solver.analyze(board, 60_000), results[tuple(board.tolist())]
        for cell in np.flatnonzero(found.utilities != UNKNOWN):
            assert np.sign(found.utilities[cell]) == true[cell]
        assert found.exact or max(true.values()) == 0  # an endless game is not proved a draw
        if found.exact:
            proved.append(np.sign(found.utility))
            assert proved[-1] == max(true.values())
    assert set(proved) == {1, 0, -1}


@pytest.mark.parametrize("game", [None, "connect4"])
def test_rollouts_beat_chance_and_repeat_by_seed(game, rules):
    first, again = (
        c3d.play_match("rollouts:sims=100", "random", 20, game=game or rules, seed=0) for _ in "12"
    )
    assert first.score > 0.8
    assert (first.margins == again.margins).all()


def test_self_play_learns_it_and_writes_its_curves(run, rules):
    assert c3d.play_match(run, "random", 200, game=rules, seed=0).score > 0.8
    assert {"score/rollouts:sims=50", "strength/mistake_rate"} <= runs.curves(run).keys()


def test_worker_processes_and_a_resume_give_the_same_weights(run, rules, tmp_path, monkeypatch):
    settings = QUICK | {"game": rules}
    assert not c3d.train("zero", tmp_path, settings, on_evaluation=lambda _: False).is_finished
    monkeypatch.setattr(launch, "MOST_THREADS", 0)
    c3d.train("zero", tmp_path, settings)
    assert runs.weights(tmp_path) == runs.weights(run)


def test_a_run_resumes_after_a_comment_but_not_under_changed_rules(run, tmp_path):
    folder, path = shutil.copytree(run, tmp_path / "run"), tmp_path / "again.py"
    path.write_text(f"# Mine\n{RULES}")
    assert c3d.train("zero", folder, QUICK | {"game": path}).games == QUICK["stages.0.games"]
    path.write_text(RULES.replace("cell == 4", "cell == 0"))
    with pytest.raises(c3d.C3DError, match="not those that this run began with"):
        c3d.train("zero", folder, QUICK | {"game": path, "stages.0.games": 200})
    with pytest.raises(c3d.C3DError, match="was trained on other rules"):
        c3d.load_agent(run, path)


def test_value_targets_follow_the_side_and_not_the_ply(rules, tmp_path):
    c3d.label("random", 200, tmp_path / "d.npz", game=rules, seed=0)
    boards, values = (np.load(tmp_path / "d.npz")[key] for key in ("boards", "value"))
    goes_on = boards[1:].any(axis=1) & (values[1:] != 0)
    took_centre = (boards[:-1, 4] == 0) & (boards[1:, 4] != 0)
    assert (values[1:] == np.where(took_centre, 1, -1) * values[:-1])[goes_on].all()
    assert (took_centre & goes_on).any()
    stage = {"stages.0.source": str(tmp_path / "d.npz"), "stages.0.games": 1, "game": rules}
    assert c3d.train("zero", tmp_path / "run", QUICK | stage).games == 1


def test_play_save_load_and_review(run, rules, cli, tmp_path):
    people = ["play", "--x", "human", "--o", "human", "--game", rules]
    done = cli(*people, "--save", "g.txt", stdin="2,2\n2,1\n1,1\n2,1\n3,1\n")
    assert f"--game {rules}" in done.stdout
    record = read_record(tmp_path / "g.txt", c3d.load_game(rules))
    assert [line[3] for line in record.move_lines()] == list("XXOXO")
    assert str(record.now) == "O-O-X----.0"
    verdicts = json.loads(cli("review", "g.txt", "--game", rules, "--json").stdout)
    for state, verdict in zip(record.states, verdicts, strict=False):
        true = truth(rules)[tuple(state.view.tolist())]
        assert not verdict["exact"] or verdict["loss"] == max(true.values()) - true[verdict["move"]]
    assert any(verdict["exact"] and verdict["loss"] for verdict in verdicts)
    assert "X played" in cli("play", "--load", "g.txt", "--game", rules, "--x", run).stdout


def test_move_analyze_evaluate_and_compare(run, rules, cli):
    game = ["--game", rules]
    assert cli("move", "--agent", f"{run}:sims=32", *game, stdin="X-XOO----.0").stdout == "1\n"
    report = json.loads(cli("analyze", "start", *game, "--json").stdout)
    assert (report["value"], report["exact"], report["best"]) == (1, True, [4])
    scores = json.loads(cli("evaluate", "random", *game, "--positions", 40, "--json").stdout)
    assert scores["mistakes"]["count"] > 0
    assert json.loads(cli("compare", run, *game, "--json").stdout)[0]["elo"] is not None


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_pettingzoo_and_the_server(rules):
    api_test(c3d.pettingzoo_env(rules), num_cycles=100)
    app = make_app(Api(Roster(c3d.load_game(rules), None), 0))
    client = TestClient(app, base_url="http://localhost")
    view = client.post("/api/move", json={"game": str(rules), "move": [4]}).json()["view"]
    assert (view["position"], view["decided"]) == ("----X----.0", False)
    question = {"game": str(rules), "position": view["position"], "agent": "level-1"}
    assert client.post("/api/move", json=question).json()["view"]["turn"] == -1


def test_onnx_gives_the_networks_logits(run, rules, cli, tmp_path):
    assert "mask the illegal cells" in cli("export", run, "own.onnx").stdout
    boards = np.array(list(truth(rules))[:50], np.float32)
    session = onnxruntime.InferenceSession(tmp_path / "own.onnx")
    policy, value = session.run(None, {"board": boards, "noise": 0 * boards})
    logits, values = c3d.load_agent(run, rules).evaluator(boards.astype(np.int8))
    assert policy == pytest.approx(logits, abs=1e-3)
    assert value == pytest.approx(values, abs=1e-4)


@pytest.mark.parametrize(
    "command",
    ["move --agent heuristic", "arena minimax random", "train tiny", "export RUN page.html"],
)
def test_what_needs_lines_says_so(command, run, rules, cli):
    done = cli(*command.replace("RUN", str(run)).split(), "--game", rules)
    assert "needs a game of lines, but" in done.stderr
    assert done.stderr.count("\n") == 0


def test_no_stored_file_has_the_rules_run(run, rules, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "load_rules_file", lambda _: pytest.fail("it ran"))
    shutil.copy(rules, tmp_path)
    (tmp_path / "g.txt").write_text("game: again.py\n2,2\n")
    np.savez(tmp_path / "d.npz", boards=np.zeros((1, 9)), policy=np.ones((1, 9)), game="again.py")
    for command in (
        ["play", run],
        ["serve", run],
        ["move", "--agent", run],
        ["compare", run],
        ["review", "g.txt"],
        ["play", "--load", "g.txt"],
    ):
        assert "add --game again.py" in cli(*command).stderr
    assert "rules file again.py" in cli("train", "tiny", "--set", "stages.0.source=d.npz").stderr
    assert "cannot change game" in cli("train", "tiny", "--out", run).stderr
    client = TestClient(make_app(Api(Roster(DEFAULT_GAME, None), 0)), base_url="http://localhost")
    assert client.post("/api/view", json={"game": "again.py"}).status_code == 400


@pytest.mark.parametrize("version", [2, 3])
def test_an_agent_file_of_each_format_opens(version, root, rules):
    path = root / "tests" / "fixtures" / f"agent-{version}.safetensors"
    assert c3d.play_match(path, "random", 200, game=rules, seed=0).score > 0.8


def test_a_run_keeps_its_rules_and_a_refusal_points_to_them(cli, root, tmp_path):
    text, mine = (root / "configs" / "games" / "hex.py").read_text(), tmp_path / "mine.py"
    quick = [
        "--set",
        "stages.0.games=2",
        "--set",
        'evaluation={points=1,games=2,positions=0,opponents=["random"]}',
    ]
    for size, out in ((3, "runs/three"), (4, "runs/four")):
        mine.write_text(text.replace("SIZE = 7", f"SIZE = {size}"))
        assert cli("train", "zero", "--game", "mine.py", "--out", out, *quick).returncode == 0
    copy = Path("runs", "three", "rules", "mine.py")
    assert "SIZE = 3" in (tmp_path / copy).read_text()
    assert (tmp_path / "runs/three/version.txt").read_text() == f"c3d {__version__}, from game 0\n"
    for command in (["train", "zero", "--out", "runs/three"], ["arena", "runs/three", "random"]):
        assert f"--game {copy}" in cli(*command, "--game", "mine.py").stderr
    assert "only if you name it" in cli("arena", "runs/three", "random").stderr
    assert cli("arena", "runs/three", "random", "--games", 2, "--game", copy).returncode == 0

    partly = cli("compare", "runs", "--game", "mine.py", "--json")
    assert [group["elo"] is None for group in json.loads(partly.stdout)] == [False, True]
    assert f"--game {copy}" in partly.stderr
    both = json.loads(cli("compare", "runs", "--game", "mine.py", "--game", copy, "--json").stdout)
    assert [(group["name"], group["elo"]["mean"]) for group in both] == [("four", 0), ("three", 0)]
