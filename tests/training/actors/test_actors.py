import contextlib
import functools
import os
import signal
import subprocess
import sys
import time
from unittest.mock import Mock

import psutil
import pytest
import runs
from processes import is_alive, posix_only, survivors

import c3d
from c3d.agents.factory import network_file
from c3d.agents.spec import AgentSpec
from c3d.training.actors import launch, processes
from c3d.training.actors.launch import WarmUp
from c3d.training.actors.processes import ProcessActors
from c3d.training.config.file import presets, read_config
from c3d.training.schedule import schedule_of
from c3d.utils import machine

QUICK = {"stages__0__games": 32, "stages__1__games": 16}
QUICK |= {"evaluation__points": 1, "evaluation__positions": 0}


@pytest.mark.parametrize(("kind", "game"), [("linenet", "connect4"), ("conv3d", "tictactoe")])
def test_the_number_of_cores_changes_nothing(kind, game, tmp_path, monkeypatch):
    """On one core the games are played in a thread, and on two in processes."""
    monkeypatch.setattr(launch, "MOST_THREADS", 1)
    settings = {"network__kind": kind, "game": game, "learning__batch": 200, "workers": 16}
    for cores in (1, 2):
        monkeypatch.setattr(machine, "core_count", lambda cores=cores: cores)
        runs.train(tmp_path / str(cores), learning__job_games=4, **settings | QUICK)
    assert runs.weights(tmp_path / "1") == runs.weights(tmp_path / "2")


def test_a_run_keeps_its_workers_unless_it_is_given_others(tmp_path, monkeypatch):
    quick = {
        "evaluation.points": 2,
        "evaluation.opponents": ["random"],
        "stages.1.teacher": "self:sims=2",
    }

    def stopped_and_resumed(name, **resumed):
        monkeypatch.setattr(machine, "core_count", lambda: 2)
        c3d.train("tiny", tmp_path / name, quick, on_evaluation=lambda row: row["games"] < 30)
        monkeypatch.setattr(machine, "core_count", lambda: 1)
        assert runs.train(tmp_path / name, **quick, **resumed).games == 96
        return runs.state(tmp_path / name).config.workers, runs.weights(tmp_path / name)

    whole = runs.weights(runs.train(tmp_path / "whole", workers=2, **quick).folder)
    assert stopped_and_resumed("same") == (2, whole)
    workers, weights = stopped_and_resumed("other", workers=1)
    assert (workers, weights == whole) == (1, False)


@pytest.mark.parametrize(
    ("cores", "settings", "in_processes"),
    [
        (1, {"minutes": 10}, False),
        (2, {"minutes": 1}, False),
        (2, {"minutes": 10}, True),
        (2, {}, True),
        (4, {"minutes": 0.1}, True),
        (4, {"network.kind": "mlp"}, True),
    ],
)
def test_processes_play_only_where_they_gain(cores, settings, in_processes, monkeypatch):
    monkeypatch.setattr(machine, "core_count", lambda: cores)
    monkeypatch.setattr(launch, "ProcessActors", Mock())
    schedule = schedule_of(read_config(presets()["connect3d"], settings | {"workers": cores}))
    launch.start_actors(schedule, warm_up(), {}).close()
    assert launch.ProcessActors.called == in_processes


def warm_up():
    return WarmUp(network_file(AgentSpec.parse("connect3d")), frozenset({("random", True)}))


SCRIPT = """
import logging, os, torch, c3d
from c3d.utils import machine
from c3d.training.actors import launch
machine.core_count, launch.MOST_THREADS, TRAINER = lambda: 2, 1, os.getpid()
logging.basicConfig()

class Mine(c3d.Network):
    def __init__(self, game):
        super().__init__(game)
        self.layer = torch.nn.Linear(9, 10)

    def heads(self, board, noise):
        open(f"{os.getpid()}.played", "w").close()
        outputs = self.layer(board) + EXTRA
        return outputs[:, :-1], outputs[:, -1]

settings = {"game": "tictactoe", "network.kind": "__main__.Mine", "evaluation.points": 1}
print(c3d.train("tiny", "run", settings, progress=False).games)
"""


@pytest.mark.parametrize(("extra", "is_same"), [("0", True), ("(os.getpid() == TRAINER)", False)])
def test_a_class_from_the_users_script_plays_in_processes_if_it_is_the_same_there(
    extra, is_same, tmp_path
):
    command = [sys.executable, "-c", SCRIPT.replace("EXTRA", extra)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout == "96\n"
    assert len(list(tmp_path.glob("*.played"))) == 3
    assert ("Games are played in threads" not in done.stderr) == is_same


def test_the_users_own_player_stays_in_the_trainers_process(tmp_path, monkeypatch):
    class Local(c3d.Agent):  # which could not be pickled
        def label(self, boards, rng):
            return c3d.Labels(rng.random(boards.shape))

    started = Mock(side_effect=ProcessActors)
    monkeypatch.setattr(launch, "ProcessActors", started)
    monkeypatch.setattr(launch, "MOST_THREADS", 1)
    monkeypatch.setattr(machine, "core_count", lambda: 2)
    settings = {"stages.0.teacher": "mine", "stages.0.games": 8, "stages.1.games": 8}
    settings |= {"evaluation.points": 1, "evaluation.positions": 0, "network.kind": "linenet"}
    assert c3d.train("tiny", tmp_path, settings, agents={"mine": Local()}).games == 16
    assert started.called  # for the stage of self-play


def test_a_users_own_files_hide_no_library_from_a_worker(tmp_path, monkeypatch):
    for name in ("random", "pickle", "numpy"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('mine')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend("")
    with contextlib.closing(ProcessActors(1, {})) as actors:
        assert len(actors.run_on_each(warm_up())) == 1


def test_a_worker_that_dies_as_it_starts_is_reported(monkeypatch):
    monkeypatch.setattr(processes, "_START", "import no_such_library")
    with (
        contextlib.closing(ProcessActors(2, {})) as actors,
        pytest.raises(c3d.C3DError, match=r"worker process died .*no_such_library"),
    ):
        actors.run_on_each(warm_up())


def until_workers_start(trainer):
    while len(trainer.children()) < 2:
        assert trainer.poll() is None
        time.sleep(0.01)


def until_games_begin(trainer):
    shown = b""
    while b"heuristic" not in shown:  # in the progress bar
        assert trainer.poll() is None, shown
        shown += os.read(trainer.stderr.fileno(), 1000)


@posix_only
@pytest.mark.parametrize(
    ("name", "wait"),
    [
        ("SIGINT", until_workers_start),
        ("SIGKILL", until_workers_start),
        ("SIGHUP", until_games_begin),
    ],
)
def test_however_the_trainer_ends_its_workers_do_too_with_no_traceback(name, wait, tmp_path):
    two_cores = "from c3d.utils import machine; machine.core_count = lambda: 2"
    command = [sys.executable, "-c", f"{two_cores}; from c3d.cli.main import main; main()"]
    command += ["train", "tiny", "--out", tmp_path, "--set", "stages.0.games=1e9"]
    heed = functools.partial(signal.signal, signal.SIGHUP, signal.SIG_DFL)  # even under nohup
    with psutil.Popen(command, stderr=subprocess.PIPE, process_group=0, preexec_fn=heed) as trainer:
        try:
            wait(trainer)
            workers = trainer.children()
            while is_alive(trainer):  # again and again, as an impatient person does
                os.killpg(trainer.pid, getattr(signal, name))
                time.sleep(0.02)
            message = trainer.communicate(timeout=120)[1]
        finally:
            with contextlib.suppress(psutil.Error):
                trainer.kill()
    assert len(workers) == 2
    assert not survivors(workers)
    assert b"Traceback" not in message
    assert (b"Stopped and saved" in message) == (name != "SIGKILL")
