"""The user's own classes and outside programs as players."""

import functools
import gc
import json
import subprocess
import sys

import numpy as np
import psutil
import pytest
import runs
from processes import posix_only, survivors

import c3d
from c3d.agents.external import process
from c3d.training.config import file as config_file

CLASSES = """
import os, time
import numpy as np
import c3d

class Leftmost(c3d.Agent):
    def __init__(self, game, sign=1):
        super().__init__(game)
        self.sign = sign

    def label(self, boards, rng):
        return c3d.Labels(np.zeros(boards.shape) - self.sign * np.arange(self.game.cells))

class WithNoGame(Leftmost):
    def __init__(self, path="none"):
        super().__init__("tictactoe", 1 if path == "none" else -1)

class Chatty(Leftmost):
    def label(self, boards, rng):
        print("thinking")
        os.write(1, b"from a library")
        return c3d.Labels(super().label(boards, rng).scores, np.zeros(len(boards)))

class Faulty(c3d.Agent):
    def __init__(self, game, fault):
        super().__init__(game)
        self.fault = fault

    def label(self, boards, rng):
        if self.fault == "stalls":
            time.sleep(3600)
        if self.fault == "raises" and boards[:, 0].any():
            raise KeyError("oops")
        moves = np.zeros(len(boards), int) if self.fault == "cheats" else None
        labels = c3d.Labels(np.zeros(boards.shape), moves=moves)
        return "hello" if self.fault == "babbles" else labels
"""
PROGRAM = """
import itertools, os, sys, time
with open("started", "a") as file:
    print(os.getpid(), os.environ["C3D_GAME"], file=file)
fault, sound_answers = (sys.argv[1], int(sys.argv[2])) if sys.argv[1:] else ("", -1)
for count, line in enumerate(sys.stdin):
    if count != sound_answers:
        print(line.index("-"))
    elif fault == "dies":
        sys.exit(3)
    elif fault == "stalls":
        time.sleep(3600)
    else:
        print(fault)
time.sleep(3600)  # it will not take the hint
"""
BOARDS = np.array([[0, 0, 0, 0, -1, 0, 0, 0, 0], [1, -1, 0, 0, 0, 0, 0, 0, 0]], np.int8)


@pytest.fixture(autouse=True)
def own_files(tmp_path, monkeypatch):
    (tmp_path / "my_players.py").write_text(CLASSES)
    (tmp_path / "engine.py").write_text(PROGRAM)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("my_players", None)


def started(folder):
    return [line.split() for line in (folder / "started").read_text().splitlines()]


@pytest.mark.parametrize("spec", ["my_players.Leftmost", "program:engine.py"])
def test_an_external_agent_plays_in_every_command(spec, cli):
    game = ["--game", "tictactoe"]
    assert cli("move", "--agent", spec, *game, stdin="XO--X----\n").stdout == "2\n"
    assert "O played 2,1" in cli("play", spec, *game, stdin="1,1\n").stdout
    report = json.loads(cli("arena", spec, "minimax", *game, "--games", 20, "--json").stdout)
    assert report["matches"][0]["score"] < 0.3
    assert json.loads(cli("evaluate", spec, *game, "--positions", 40, "--json").stdout)["mistakes"][
        "count"
    ]


@pytest.mark.parametrize(("options", "moves"), [("", [0, 2]), (":path=models/a.pt", [8, 8])])
def test_a_class_may_fix_its_own_game(options, moves, rng):
    agent = c3d.load_agent(f"my_players.WithNoGame{options}", "tictactoe")
    assert agent.moves(BOARDS, rng).tolist() == moves


def test_what_a_class_prints_stays_out_of_the_answers(cli, tmp_path):
    chatty, game = "my_players.Chatty", ["--game", "tictactoe"]
    done = cli("move", "--agent", chatty, *game, stdin="XO--X----\n")
    assert (done.stdout, "thinking" in done.stderr) == ("2\n", True)
    assert cli("brain", chatty, stdin="START 9\nBEGIN\n").stdout == "OK\n0,0\n"
    (tmp_path / "game.txt").write_text("game: connect3d\n0")
    for command in (
        ["arena", chatty, "random", *game],
        ["evaluate", chatty, *game, "--positions", 10],
        ["analyze", "start", "--agent", chatty, *game],
        ["review", "game.txt", "--agent", chatty],
    ):
        assert json.loads(cli(*command, "--json").stdout)


@posix_only
@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("bot.sh", "#!/bin/sh\r\necho 0\r\n", "lines end in CRLF"),
        ("bot.sh", "echo 0\n", "must begin with a line such as #!/bin/sh"),
        ("bot.sh", "#!/no/such/shell\n", "names /no/such/shell, which is missing"),
        ("bot.py", "#!/usr/bin/env python3\r\nprint(0)\r\n", None),
        ("bot.py", "print(0)\n", None),
    ],
)
def test_a_script_that_the_system_cannot_start(name, text, cause, tmp_path, rng):
    (tmp_path / name).write_bytes(text.encode())
    (tmp_path / name).chmod(0o755)
    agent = c3d.load_agent(f"program:{name}", "tictactoe")
    if cause:
        with pytest.raises(c3d.C3DError, match=cause):
            agent.moves(BOARDS[:1], rng)
    else:
        assert agent.moves(BOARDS[:1], rng).tolist() == [0]


def test_a_command_as_it_is_typed_on_windows(tmp_path, monkeypatch):
    monkeypatch.setattr(process, "_IS_WINDOWS", True)
    (bot := tmp_path / "my bot.py").write_text("#!/usr/bin/python\n")
    bot.chmod(0o755)  # there, every file is executable
    command = process.find_command(r"""program:"my bot.py" --book "C:\Al s\b.txt" O'Neil\x""")
    assert command == [sys.executable, "-u", str(bot), "--book", r"C:\Al s\b.txt", "O'Neil\\x"]


@pytest.mark.skipif(sys.platform != "linux", reason="it sets the size of Linux's pipes")
def test_a_program_cannot_deadlock_on_small_pipes(tmp_path, rng, monkeypatch):
    monkeypatch.setattr(subprocess, "Popen", functools.partial(subprocess.Popen, pipesize=4096))
    padding = "import sys\nfor line in sys.stdin: print(str(line.index('-')).rjust(50))"
    (tmp_path / "wide.py").write_text(padding)
    agent = c3d.load_agent("program:wide.py:timeout=30", "tictactoe")
    assert agent.moves(np.tile(BOARDS, (1000, 1)), rng).tolist() == [0, 2] * 1000


@posix_only
def test_a_programs_children_end_when_c3d_is_killed(tmp_path):
    (tmp_path / "bot").write_text("#!/bin/sh\nsleep 1000 &\nread position; echo 0; wait\n")
    (tmp_path / "bot").chmod(0o755)
    command = [sys.executable, "-m", "c3d", "move", "--agent", "program:bot"]
    with psutil.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(b"start\n")
        process.stdin.flush()
        assert process.stdout.readline() == b"0\n"
        family = process.children(recursive=True)
        assert "sleep" in [child.name() for child in family]
        process.kill()
    assert not survivors(family)


def test_a_class_gets_its_options(rng):
    assert c3d.load_agent("my_players.Leftmost:sign=-1", "tictactoe").moves(
        BOARDS, rng
    ).tolist() == [8, 8]


def test_a_program_and_a_class_teach_alike_and_the_program_starts_once_and_is_ended(tmp_path):
    def train(name, player):
        stages = [
            {"teacher": player, "games": 32, "opponents": [player], "opening": 0, "random_moves": 0}
        ]
        run = runs.train(
            tmp_path / name, game="tictactoe", stages=stages, evaluation__opponents=[player]
        )
        assert list(run.scores) == [player]
        examples = runs.state(run.folder).buffer.contents()
        assert (examples.logits.argmax(axis=1) == (examples.boards == 0).argmax(axis=1)).all()
        return examples.boards.tolist()

    assert train("a", "my_players.Leftmost") == train("b", "program:engine.py")
    ((process, game),) = started(tmp_path)
    assert game == "tictactoe"
    assert not psutil.pid_exists(int(process))


def test_a_program_ends_with_its_agent(tmp_path, rng):
    agent = c3d.load_agent("program:engine.py", "tictactoe")
    assert agent.moves(np.tile(BOARDS, (3000, 1)), rng).tolist() == [0, 2] * 3000
    process = psutil.Process(int(started(tmp_path)[0][0]))
    del agent
    gc.collect()
    process.wait(timeout=60)
    assert not process.is_running()


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("program:engine.py dies 1", "ended with status 3.* XO-------.0"),
        ("program:engine.py stalls 1:timeout=2", "no answer within 2 seconds.* XO-------.0"),
        ("program:engine.py hello 1", "answered 'hello'.* XO-------.0"),
        ("program:engine.py 4 0", "played 4, which is not a legal move.* ----X----.1"),
        ("my_players.Faulty:fault=raises", "raised KeyError.*my_players.py.* XO-------.0"),
        ("my_players.Faulty:fault=stalls,timeout=0.1", "no answer within 0.1 seconds"),
        ("my_players.Faulty:fault=babbles", "must give c3d.Labels, not 'hello'"),
        ("my_players.Faulty:fault=cheats", "played 0, which is not a legal move.* XO-------.0"),
    ],
)
def test_a_failure_is_reported_by_name_with_the_position(spec, message, rng):
    with pytest.raises(c3d.C3DError, match=f"^(program:engine.py|my_players.Faulty) .*{message}"):
        c3d.load_agent(spec, "tictactoe").moves(BOARDS, rng)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("my_players.Rightmost", "has no attribute 'Rightmost'"),
        ("engine.pt", "no agent file"),  # and engine.py is not imported
        ("pathlib.Path", "not a subclass of c3d.Agent"),
        ("my_players.Leftmost:depth=2", "cannot build.*'depth'"),
        ("program:./none", "no program at ./none"),
        ("program:./engine.py;touch made", "no program at"),  # no shell reads it
    ],
)
def test_an_external_agent_that_cannot_start_is_refused(spec, message):
    with pytest.raises(c3d.C3DError, match=message):
        c3d.load_agent(spec)


def test_a_run_is_saved_before_its_teachers_death_is_reported(tmp_path):
    with pytest.raises(c3d.C3DError, match="ended with status 3"):
        runs.train(tmp_path / "run", stages__0__teacher="program:engine.py dies 2500", workers=1)
    assert runs.state(tmp_path / "run").progress.games == 32  # the four whole jobs, of 512 moves
    assert len(started(tmp_path)) == 1


def test_only_the_user_can_have_a_program_started(tmp_path, cli, monkeypatch):
    (tmp_path / "game.txt").write_text("game: tictactoe\nO: program:engine.py\n1. X 2,2\n")
    assert "may not start a class or a program" in cli("play", "--load", "game.txt").stdout

    runs.train(tmp_path / "run", game="tictactoe", stages__1__teacher="program:engine.py")
    (tmp_path / "started").unlink()
    (retuned := tmp_path / "tiny.toml").write_text(config_file.presets()["tiny"].read_text() + "\n")
    monkeypatch.setattr(config_file, "presets", lambda: {"tiny": retuned})
    with pytest.raises(c3d.C3DError, match=r"stored config would run program:engine\.py"):
        runs.train(tmp_path / "run", stages__1__games=64)
    assert not (tmp_path / "started").exists()


@pytest.mark.parametrize("temperature", [0.5, 2])
def test_temperature_samples_the_policy(temperature, rng):
    agent = c3d.load_agent(f"my_players.Leftmost:temperature={temperature}", "tictactoe")
    shares = np.bincount(agent.moves(np.tile(BOARDS[1], (20_000, 1)), rng), minlength=9) / 20_000
    weights = np.exp(-np.arange(9) / temperature) * (BOARDS[1] == 0)
    assert shares == pytest.approx(weights / weights.sum(), abs=0.015)


@pytest.mark.parametrize("name", ["tictactoe:noise=0,", "tictactoe:noise=0,sims=8,"])
def test_a_temperature_of_zero_is_the_best_move(name, rng):
    boards = np.zeros((50, 9), np.int8)
    cold, hot = (c3d.load_agent(f"{name}temperature={x}").moves(boards, rng) for x in (0, 100))
    assert len(set(cold)) == 1 < len(set(hot))
