import json
import os
import re
import shlex
import subprocess
import sys

import pytest
import reference

from c3d import load_agent, load_game
from c3d.utils import progress

EMPTY = "-" * 64 + ".0"


def test_help_loads_neither_torch_nor_numba():
    command = [sys.executable, "-X", "importtime", "-m", "c3d", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "train" in done.stdout
    assert "typer" in done.stderr
    assert not re.search(r"\| +(torch|numba)$", done.stderr, re.MULTILINE)


def test_a_printed_preset_trains_and_says_what_to_do_next(cli, tmp_path):
    assert "quickstart" in cli("config").stdout
    (tmp_path / "my config.toml").write_text(cli("config", "tiny").stdout)
    done = cli("train", "my config.toml", "--set", "evaluation.points=1")
    assert re.search(r"\d\.\d\d\) against heuristic", done.stdout)
    assert "tensorboard --logdir" in done.stdout
    arguments = shlex.split(re.search("Play it: (.*)", done.stdout)[1])[1:]
    assert "O played" in cli(*arguments, stdin="1 1 1\n").stdout


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("config tinny", "'tiny'"),
        ("train tiny --set games", "KEY=VALUE"),
        ("move --agent minmax", "'minimax'"),
        ("move --agent minimax:dept=2", "'depth'"),
        ("move --agent runs/none", "no agent file"),
        ("play --position XO", "64 cells"),
        ("play random --level 2", "not both"),
        ("arena random", "two agents"),
        ("arena random random --games 3", "even"),
        ("arena qubic connect3d", "plays connect3d, not qubic"),
        ("evaluate random none.txt", "cannot read"),
        ("export minimax out.onnx", "not a network"),
    ],
)
def test_bad_input_names_its_cause(cli, command, cause):
    done = cli(*command.split())
    assert done.returncode == 1
    assert cause in done.stderr


def test_move_answers_each_line_without_waiting_for_more():
    command = [sys.executable, "-m", "c3d", "move", "--agent", "heuristic", "--game", "tictactoe"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        for position, cell in [("XX-OO----.0", "2"), ("XX-OO---X.1", "5")]:
            print(position, file=process.stdin, flush=True)
            assert process.stdout.readline().strip() == cell
    assert process.returncode == 0


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_move_answers_the_lines_after_a_bad_one(cli, encoding):
    lines = "XX-OO----\r\nnonsense\r\nXXXOO----.1\r\n\r\n OO XX X .1"
    done = cli("move", "--agent", "minimax", "--game", "tictactoe", stdin=lines.encode(encoding))
    assert [line.split(":")[0] for line in done.stdout.splitlines()] == ["2", *["error"] * 3, "0"]
    assert done.returncode == 1


def test_move_is_random_unless_seeded(cli):
    def moves(*options):
        return cli("move", "--agent", "random", *options, stdin=f"{EMPTY}\n" * 20).stdout

    assert moves("--seed", 1) == moves("--seed", 1)
    assert moves() != moves()


def test_analyze_takes_a_position_that_starts_with_a_dash(cli):
    game, board = load_game("tictactoe"), (0, 0, 0, 0, 1, -1, 0, 0, 0)
    report = json.loads(cli("analyze", "----XO---", "--game", "tictactoe", "--json").stdout)
    assert (report["value"], report["exact"]) == (1, True)
    assert {reference.move_results(game, board)[cell] for cell in report["best"]} == {1}
    for cell in report["line"]:
        board = reference.after(board, cell)
    assert reference.margin(game, board) < 0  # whoever moved last has won
    assert len(report["line"]) % 2


def test_analyze_reads_lines_and_shows_an_agent(cli):
    opening = "XOOX" + EMPTY[4:].replace("-", "X", 1).replace("-", "O", 1)  # which no mirror holds
    done = cli("analyze", "--ms", 20, "--json", "--agent", "connect3d", stdin=f"bad\n{opening}\n")
    error, report = map(json.loads, done.stdout.splitlines())
    assert (done.returncode, list(error), report["exact"]) == (1, ["error"], False)
    assert -1 < report["agent"]["value"] < 1
    text = cli("analyze", opening, "--ms", 20, "--agent", "planner").stdout
    assert "not proved" in text
    assert "the race" in text


def test_arena(cli):
    arguments = ["arena", "random", "heuristic", "minimax:depth=2", "--games", 20, "--seed", 0]
    report = json.loads(cli(*arguments, "--json").stdout)
    assert [sum(match["as_x"].values()) for match in report["matches"]] == [10] * 3
    assert sorted(report["ratings"], key=lambda rating: rating["elo"]) == report["ratings"]
    assert "95% interval" in cli(*arguments).stdout


def test_evaluate(cli, tmp_path):
    def mistakes(agent):
        done = cli("evaluate", agent, "--empty", 10, "--positions", 100, "--json")
        return json.loads(done.stdout)["mistakes"]["count"]

    assert mistakes("minimax") == 0 < mistakes("random")
    (tmp_path / "pons").write_text("121212 18\n4 -1\n")
    assert "2 not solved" in cli("evaluate", "minimax", "pons", "--nodes", 10).stdout
    (tmp_path / "patashnik").write_text("xxx13ooo 3\n")
    report = json.loads(cli("evaluate", "minimax", "patashnik", "--json").stdout)
    assert report["agreement"]["count"] == report["win_seen"]["count"] == 1
    assert "mistakes" not in report


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="it needs Linux's /dev/full")
@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("config tiny >/dev/full", 1, "c3d: input or output failed: No space left on device\n"),
        ("arena random random --games 2 >&-", 0, ""),
        ("move --agent planner <&-", 0, ""),
        ("play --o human <&-", 0, ""),
    ],
)
def test_broken_streams_give_no_traceback(command, status, message):
    line = f"{shlex.quote(sys.executable)} -m c3d {command}"
    done = subprocess.run(line, shell=True, capture_output=True, text=True, check=False)
    assert (done.returncode, re.sub("First use.*\n", "", done.stderr)) == (status, message)


def test_analyze_takes_rows_that_start_with_a_dash(cli):
    report = json.loads(cli("analyze", "---/-XO/---", "--game", "tictactoe", "--json").stdout)
    assert report["position"] == "----XO---.0"


def test_a_long_step_shows_progress_and_a_short_one_does_not(cli, monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 1e6)
    assert "Analysing" not in cli("analyze", EMPTY, "--ms", 20).stderr
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    assert "Analysing" in cli("analyze", EMPTY, "--ms", 20).stderr
    assert "Solving positions" in cli("evaluate", "random", "--positions", 5).stderr


@pytest.mark.parametrize(
    ("game", "depth"), [("qubic", 4), ("qubic:size=5", 3), ("qubic:shape=15x15,connect=5", 2)]
)
def test_minimax_fits_its_default_depth_to_the_board(game, depth, rng):
    boards = reference.place(load_game(game), [1, 17], [2, 40])
    default, fixed = (load_agent(x, game) for x in ("minimax", f"minimax:depth={depth}"))
    assert (default.label(boards, rng).scores == fixed.label(boards, rng).scores).all()


def test_evaluate_reads_each_moves_result(cli, tmp_path):
    # The heuristic must complete or block column 1. The last position has no mistake to make.
    (tmp_path / "moves").write_text("121212 WLLLLLL\n12121 LDLLLLL\n4 LLLLLLL\n")
    report = json.loads(cli("evaluate", "heuristic", "moves", "--json").stdout)
    assert (report["mistakes"]["rate"], report["mistakes_of_all"]["rate"]) == (1 / 2, 1 / 3)
    (tmp_path / "moves").write_text("4 .LLLLLL\n")
    assert "line 1: a dot must" in cli("evaluate", "heuristic", "moves").stderr
