import contextlib
import functools
import os
import signal
import subprocess
import sys
import threading
import time
from dataclasses import replace
from unittest.mock import Mock

import psutil
import pytest
import runs
from processes import is_alive, posix_only, survivors

import c3d
from c3d.support import machine, stopping, threads
from c3d.training.actors import launch as opening
from c3d.training.actors import processes
from c3d.training.actors.pipeline import Pipeline
from c3d.training.actors.processes import ProcessWorkers
from c3d.training.actors.threads import ThreadWorkers
from c3d.training.config.file import presets, read_config
from c3d.training.schedule import Clock, Progress, budget_of


@pytest.mark.parametrize("kind", ["linenet", "conv3d", "mlp"])
def test_the_number_of_workers_changes_nothing(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "core_count", lambda: 4)  # so a linenet plays in processes
    settings = {"network__kind": kind, "learning__batch": 600, "evaluation__points": 1}
    settings |= {"stages__0__games": 32, "stages__1__games": 16, "evaluation__positions": 0}
    one, many = (runs.train(tmp_path / str(n), workers=n, **settings).folder for n in (1, 4))
    assert runs.weights(one) == runs.weights(many)


@pytest.mark.parametrize(
    ("cores", "settings", "in_processes"),
    [
        (1, {"minutes": 10}, False),
        (2, {"minutes": 1}, False),
        (2, {"minutes": 10}, True),
        (2, {}, True),
        (4, {"minutes": 0.1}, True),
        (4, {"network.kind": "mlp"}, False),
    ],
)
def test_processes_play_only_where_they_gain(cores, settings, in_processes, monkeypatch):
    monkeypatch.setattr(machine, "core_count", lambda: cores)
    monkeypatch.setattr(opening, "ProcessWorkers", Mock())
    opening.open_workers(
        budget_of(read_config(presets()["connect3d"], settings)), {}, "cpu"
    ).close()
    assert opening.ProcessWorkers.called == in_processes


class Waiting:
    """A job that ends only when it is released or cancelled."""

    def __init__(self):
        self.begun, self.released = threading.Event(), threading.Event()

    def run(self, guests):
        self.begun.set()
        while not self.released.wait(0.01):
            stopping.check()


def test_the_learner_takes_helpers_only_while_a_worker_is_idle():
    def threads_used(patience):
        meeting = threading.Barrier(2)

        def meet(_):
            with contextlib.suppress(threading.BrokenBarrierError):
                meeting.wait(patience)
            return threading.get_ident()

        return len(set(threads.share(meet, range(2))))

    with (
        contextlib.closing(ThreadWorkers(1, {})) as workers,
        threads.sharing_among(2, unless=workers.are_all_busy),
    ):
        assert threads_used(patience=60) == 2
        workers.start([Waiting()])
        assert threads_used(patience=0.1) == 1


def test_the_jobs_of_a_round_that_is_dropped_are_cancelled():
    config = read_config(presets()["tiny"])
    budget, jobs = budget_of(config), [[Waiting()], [Waiting(), Waiting()], [Waiting()]]
    source, plan = Mock(**{"jobs.side_effect": jobs}), budget.next_round(Progress())
    jobs[0][0].released.set()
    with contextlib.closing(ThreadWorkers(1, {})) as workers:
        pipeline = Pipeline(workers, {0: source, 1: source}, budget, Clock(0), "cpu")
        pipeline.play(plan, Progress(), {})
        pipeline.queue_next_round(Progress(), {})
        assert jobs[1][0].begun.wait(60)
        pipeline.play(replace(plan, stage=1), Progress(), {})
        assert jobs[2][0].begun.wait(60)
    assert not jobs[1][1].begun.is_set()


def test_jobs_on_a_gpu_have_its_size_also_if_it_was_chosen_for_us():
    config = read_config(presets()["zero"])
    assert (config.device, config.job_games(0, "cpu"), config.job_games(0, "cuda")) == (
        "auto",
        16,
        32,
    )


def test_a_users_own_files_hide_no_library_from_a_worker(tmp_path, monkeypatch):
    for name in ("random", "pickle", "numpy"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('mine')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend("")
    ProcessWorkers(1).close()


def test_a_worker_that_dies_as_it_starts_is_reported(monkeypatch):
    monkeypatch.setattr(processes, "_START", "import no_such_library")
    with pytest.raises(c3d.C3DError, match=r"worker process died .*no_such_library"):
        ProcessWorkers(2)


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
        ("SIGINT", until_games_begin),
        ("SIGHUP", until_games_begin),
    ],
)
def test_however_the_trainer_ends_its_workers_do_too_with_no_traceback(name, wait, tmp_path):
    two_cores = "from c3d.support import machine; machine.core_count = lambda: 2"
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
