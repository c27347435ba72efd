"""Nothing is lost: not to a kill, a signal, a full disk, a NaN or a careless command."""

import csv
import dataclasses
import errno
import functools
import itertools
import multiprocessing
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import time
import tracemalloc

import pytest
import runs
from processes import posix_only

from c3d import C3DError, train
from c3d.training import callbacks
from c3d.training.config import file as config_file
from c3d.training.runs import starting
from c3d.training.runs.folder import RunFolder
from c3d.training.schedule import Schedule

MANY_ROUNDS = {
    "learning__round_games": 4,
    "learning__job_games": 4,
    "learning__buffer": 1500,
    "learning__grow_after": 150,
    "stages__0__games": 48,
    "stages__1__games": 120,
    "evaluation__games": 4,
    "evaluation__positions": 0,
    "evaluation__points": 8,
    "evaluation__keep": 4,
}


@pytest.fixture
def run(tiny_run, tmp_path):
    return shutil.copytree(tiny_run, tmp_path / "my run é")


def train_saving_often(folder, saving, saved):
    """Report each save, and make it slow enough that a kill can land inside."""
    save, fsync = RunFolder.save, os.fsync

    def reported(*arguments):
        os.fsync = lambda file: (saving.release(), time.sleep(0.02), fsync(file))
        save(*arguments)
        os.fsync = fsync
        saved.release()

    callbacks.SAVE_SECONDS, RunFolder.save = 0, reported
    runs.train(folder, **MANY_ROUNDS)


@posix_only
def test_twenty_kills_change_nothing(tmp_path):
    whole, killed = runs.train(tmp_path / "whole", **MANY_ROUNDS).folder, tmp_path / "killed"
    context, rng = multiprocessing.get_context("forkserver"), random.Random(0)
    context.set_forkserver_preload(
        ["c3d.training.train", "c3d.agents.mcts", "numba.np.arraymath", "numba.typed", "pytest"]
    )
    stages, in_save = set(), 0
    for kill in range(20):
        saving, saved = context.Semaphore(0), context.Semaphore(0)
        process = context.Process(target=train_saving_often, args=(killed, saving, saved))
        process.start()
        for _ in range(2):  # the save at the start, and one round's
            assert (saving if kill % 4 == 0 else saved).acquire(timeout=300)
        time.sleep(0 if kill % 4 == 0 else rng.uniform(0, 0.06))
        process.kill()
        process.join()
        assert process.exitcode == -signal.SIGKILL
        in_save += any(killed.glob("state*.partial"))
        stages.add(len(RunFolder(killed).load().progress.played))
    runs.train(killed, **MANY_ROUNDS)

    assert in_save
    assert stages >= {1, 2}
    assert runs.weights(killed) == runs.weights(whole)
    agents = [{p.name: p.read_bytes() for p in x.rglob("*.safetensors*")} for x in (killed, whole)]
    assert agents[0] == agents[1]
    shown = runs.curves(killed)
    for tag, points in runs.curves(whole).items():
        assert [step for step, _ in shown[tag]] == [step for step, _ in points]
        assert tag.startswith(("throughput", "progress/seconds")) or shown[tag] == points
    tables = [csv.DictReader((x / "metrics.csv").read_text().splitlines()) for x in (killed, whole)]
    for ours, theirs in zip(*tables, strict=True):
        assert ours | {"seconds": 0} == theirs | {"seconds": 0}


@posix_only
@pytest.mark.parametrize(
    ("number", "teacher"),
    [
        (signal.SIGINT, "minimax:depth=30"),
        (signal.SIGTERM, "self:sims=100000"),
    ],
)
def test_a_signal_saves_and_exits_from_an_endless_search(run, number, teacher):
    stage = f"stages.2={{teacher = '{teacher}', games = 1000}}"
    command = [sys.executable, "-m", "c3d", "train", "tiny", "--out", run, "--set", stage]
    heed = functools.partial(signal.signal, number, signal.SIG_DFL)  # the tests may run under nohup
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=heed) as process:
        try:
            shown = b""
            while teacher.encode() not in shown:  # in the progress bar
                assert process.poll() is None, shown
                shown += os.read(process.stderr.fileno(), 1000)
            with pytest.raises(C3DError, match="another trainer"):
                runs.train(run)
            time.sleep(2)
            process.send_signal(number)
            message = process.communicate(timeout=120)[1]
        finally:
            process.kill()
    assert process.returncode == 130
    assert "Stopped and saved" in message
    assert "Traceback" not in message
    assert runs.state(run).progress.games == 96


def test_a_finished_run_is_left_alone(run, tiny_run):
    assert runs.train(run).games == 96
    assert runs.weights(run) == runs.weights(tiny_run)


def test_a_larger_budget_extends_a_run(run, tiny_run):
    assert runs.train(run, stages__1__games=48).games == 112
    assert runs.state(run).learner.steps > runs.state(tiny_run).learner.steps
    for points in runs.curves(run).values():
        steps = [step for step, _ in points]
        assert steps == sorted(set(steps))


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("game", "qubic"),
        ("network.width", 8),
        ("seed", 5),
        ("stages.0.games", 100),
        ("stages.1.games", 10),
        ("learning.batch", 32),
        ("learning.optimiser", "adamw"),
    ],
)
def test_a_change_that_cannot_apply_is_refused_by_name(run, key, value):
    before = (run / "state.bin").read_bytes()
    with pytest.raises(C3DError, match=f"cannot change {key}"):
        runs.train(run, **{key: value})
    assert (run / "state.bin").read_bytes() == before


def test_an_edit_to_a_spent_stage_is_refused_also_when_one_is_added(run):
    with pytest.raises(C3DError, match=r"cannot change stages\.1\.teacher"):
        runs.train(run, stages__1__teacher="random", stages__2={"teacher": "random", "games": 2})


def test_agents_without_a_state_are_not_overwritten(run):
    for path in run.glob("state*"):
        path.unlink()
    with pytest.raises(C3DError, match="not overwritten"):
        runs.train(run)


def test_a_damaged_state_falls_back_and_says_so(run, tiny_run, caplog):
    data = bytearray((run / "state.bin").read_bytes())
    data[len(data) // 2] ^= 1
    (run / "state.bin").write_bytes(data)
    runs.train(run)
    assert "state.bin is damaged" in caplog.text
    assert runs.weights(run) == runs.weights(tiny_run)


def test_a_nan_stops_with_the_state_intact(run, tiny_run, monkeypatch):
    monkeypatch.setattr(starting, "RATE_GROWTH", 1e12)
    with pytest.raises(C3DError, match="NaN"):
        runs.train(run, stages__1__games=999, stages__1__learning_rate=1e6, evaluation__points=1)
    assert runs.weights(run) == runs.weights(tiny_run)
    assert runs.train(run, stages__1__games=48).games == 112


def test_a_full_disk_stops_with_the_state_intact(tiny_run, tmp_path, monkeypatch):
    writes_left = iter(range(14))

    def fsync(file):
        if next(writes_left, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patched:
        patched.setattr(os, "fsync", fsync)
        patched.setattr(callbacks, "SAVE_SECONDS", 0)
        with pytest.raises(C3DError, match="No space left"):
            runs.train(tmp_path)
    assert 0 < runs.state(tmp_path).progress.games < 96
    assert runs.weights(runs.train(tmp_path).folder) == runs.weights(tiny_run)


def test_memory_is_flat_once_the_buffer_is_full(tiny_run, tmp_path, monkeypatch):
    held, after = [], Schedule.after_storing

    def noting(*arguments):
        held.append(tracemalloc.get_traced_memory()[0])
        return after(*arguments)

    monkeypatch.setattr(Schedule, "after_storing", noting)
    tracemalloc.start()
    try:
        runs.train(
            tmp_path, **MANY_ROUNDS | {"evaluation__points": 1, "learning__grow_after": None}
        )
    finally:
        tracemalloc.stop()
    # Each round's examples come to 50 kB and its search tables to 100 MB, so a leak would show.
    assert min(held[-8:]) - min(held[15:23]) < 500_000


def test_an_extension_keeps_the_finished_result_and_is_measured_against_it(run, tiny_run, cli):
    last_step = runs.state(run).learner.steps
    longer = ["--set", "stages.1.games=192", "--set", "evaluation.keep=2"]
    done = cli("train", "tiny", "--out", run, *longer)
    kept = run / "finished" / f"{last_step}.safetensors"
    assert re.search(
        r"0\.\d\d \(0\.\d\d to [01]\.\d\d\) against the agent from before", done.stdout
    )
    assert str(kept) in done.stdout
    assert kept.read_bytes() == (tiny_run / "agent.safetensors").read_bytes()
    assert last_step in RunFolder(run).checkpoints()

    rates = [rate for games, rate in runs.curves(run)["schedule/learning_rate"] if games >= 96]
    assert max(b / a for a, b in itertools.pairwise(rates)) == pytest.approx(2)
    assert max(rates) > 3 * rates[0]


def test_a_trainer_that_has_lost_its_folder_stops(tiny_run, tmp_path, monkeypatch):
    folder, after = tmp_path / "run", Schedule.after_storing

    def replacing_the_folder(*arguments):
        shutil.rmtree(folder)
        shutil.copytree(tiny_run, folder)
        return after(*arguments)

    monkeypatch.setattr(Schedule, "after_storing", replacing_the_folder)
    monkeypatch.setattr(callbacks, "SAVE_SECONDS", 0)
    with pytest.raises(C3DError, match="deleted or moved"):
        runs.train(folder, seed=1)
    for name in ("agent.safetensors", "state.bin"):
        assert (folder / name).read_bytes() == (tiny_run / name).read_bytes()


def test_a_users_own_files_are_left_alone(tiny_run, tmp_path):
    (tmp_path / "checkpoints").mkdir()
    names = ["checkpoints/a.partial", "checkpoints/5.safetensors.partial", "config.toml.partial"]
    for name in names:
        (tmp_path / name).write_text("mine")
    runs.train(tmp_path)
    keeper = shutil.copy(
        tiny_run / "agent.safetensors", tmp_path / "checkpoints" / "999.safetensors"
    )
    runs.train(tmp_path, stages__1__games=48, evaluation__keep=2)
    assert [(tmp_path / name).read_text() for name in names] == ["mine"] * 3
    assert keeper.exists()


def test_the_teacher_of_a_finished_stage_is_no_longer_needed(tiny_run, tmp_path):
    teacher = shutil.copy(tiny_run / "agent.safetensors", tmp_path / "teacher.safetensors")
    runs.train(tmp_path / "run", stages__0__teacher=str(teacher))
    teacher.unlink()
    assert (
        runs.train(tmp_path / "run", stages__0__teacher=str(teacher), stages__1__games=48).games
        == 112
    )


def test_a_reader_that_holds_a_file_for_a_moment_does_not_end_the_run(
    tiny_run, tmp_path, monkeypatch
):
    """On Windows, a file that is open cannot be replaced."""
    rename, attempts = os.replace, itertools.count()

    def at_first_refusing(source, target):
        if target.name == "agent.safetensors" and next(attempts) % 2 == 0:
            raise PermissionError(errno.EACCES, "Access is denied")
        rename(source, target)

    monkeypatch.setattr(os, "replace", at_first_refusing)
    runs.train(tmp_path)
    assert next(attempts) > 2
    assert (tmp_path / "agent.safetensors").read_bytes() == (
        tiny_run / "agent.safetensors"
    ).read_bytes()


def test_a_retuned_preset_does_not_strand_its_runs(tmp_path, monkeypatch, caplog):
    preset, text = tmp_path / "tiny.toml", config_file.presets()["tiny"].read_text()
    monkeypatch.setattr(config_file, "presets", lambda: {"tiny": preset})
    preset.write_text(text)
    runs.train(tmp_path / "run")
    preset.write_text(text.replace("width = 16", "width = 8").replace("games = 64", "games = 16"))
    with caplog.at_level("INFO", "c3d"):
        assert runs.train(tmp_path / "run", stages__1__games=48).games == 112
    assert "keeps its stored config" in caplog.text


def test_a_game_may_be_spelt_another_way(tmp_path):
    quick = {"stages": [{"teacher": "random", "games": 2}], "evaluation__positions": 0}
    runs.train(tmp_path, game="score-four:shape=6x1x5", **quick)
    assert runs.train(tmp_path, game="connect4:shape=6x5", **quick).games == 2


def test_unfinished_games_are_saved_and_a_resume_plays_them_to_the_same_end(tmp_path):
    settings = {"game": "connect4", "workers": 2, "stages.1.games": 96, "stages.1.restarts": 0.25}
    settings |= {"evaluation.points": 10, "evaluation.positions": 0}
    whole, stopped, handed_over = train("tiny", tmp_path / "whole", settings), tmp_path / "run", 0
    while not train("tiny", stopped, settings, on_evaluation=lambda _: False).is_finished:
        handed_over += any(job.unfinished for job in runs.state(stopped).pending)
    assert handed_over >= 4
    assert runs.state(stopped).progress.played == (64, 96)
    assert runs.weights(stopped) == runs.weights(whole.folder)


def test_the_last_weights_are_evaluated_though_a_change_of_workers_drops_the_last_jobs(tmp_path):
    train("tiny", tmp_path, {"workers": 2}, on_evaluation=lambda _: False)
    state = runs.state(tmp_path)
    played = (*state.progress.played[:-1], state.progress.played[-1] + 1)
    progress = dataclasses.replace(state.progress, played=played, seconds=60)
    timed = state.config.model_copy(update={"minutes": 1})
    state = dataclasses.replace(state, config=timed, progress=progress, unevaluated=())
    assert state.pending
    changed = state.with_config(timed.model_copy(update={"workers": 1}))
    assert changed.is_trained
    assert [x.record["games"] for x in changed.unevaluated] == [progress.games]
    assert changed.with_config(timed).unevaluated == changed.unevaluated
