import csv
import math

import numpy as np
import runs
from tensorboard.plugins.hparams import metadata

import c3d
from c3d.training import callbacks


def test_every_curve_is_written(tmp_path):
    runs.train(tmp_path, evaluation__points=5)
    curves = runs.curves(tmp_path)
    groups = {"loss", "teacher_agreement", "score", "margin", "policy_entropy", "variety"}
    groups |= {"progress", "final", "self_play"}
    assert {tag.split("/")[0] for tag in curves} == groups | {"throughput", "schedule", "strength"}
    assert {"loss/value_validation", "strength/elo", "strength/mistake_rate"} <= curves.keys()
    for tag, points in curves.items():
        assert len(points) >= (1 if tag.startswith("final/") else 5)
        assert np.isfinite(points).all()
    tags = runs.events(tmp_path).Tags()
    assert tags["images"] == ["policy"]
    assert "config/text_summary" in tags["tensors"]


def test_on_evaluation_hears_each_row_and_can_stop_the_run(tiny_run, tmp_path):
    given = []

    def until_half_way(row):
        given.append(row)
        return np.float64(row["games"]) < 40

    stopped = c3d.train("tiny", tmp_path, on_evaluation=until_half_way, progress=False)
    assert (stopped.is_finished, stopped.games, given[-1]["games"]) == (False, 48, 48)
    assert c3d.train("tiny", tmp_path, on_evaluation=given.append, progress=False).is_finished
    with (tmp_path / "metrics.csv").open() as file:
        rows = [{key: float(x) for key, x in row.items() if x} for row in csv.DictReader(file)]
    assert given == rows
    assert runs.weights(tmp_path) == runs.weights(tiny_run)


def test_a_run_that_gets_worse_says_so_once(tmp_path, caplog):
    # Slow enough to gain at every checkpoint, and with the games to show it.
    steady = {"stages__0__games": 96, "stages__0__learning_rate": 0.003}
    steady |= {"evaluation__games": 200, "evaluation__points": 4}
    runs.train(tmp_path, **steady)
    assert "have lost" not in caplog.text
    best = runs.state(tmp_path).agent.record["games"]
    ruin = {"teacher": "random", "games": 600, "learning_rate": 0.5}
    runs.train(tmp_path, **steady, stages__2=ruin)
    assert caplog.text.count("The last 2 checkpoints have lost to that of") == 1
    assert runs.state(tmp_path).agent.record["games"] < best + 300


def test_a_file_gets_few_lines_of_the_bar(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(callbacks, "_FILE_SECONDS", math.inf)
    c3d.train("tiny", tmp_path, {"learning.round_games": 2, "evaluation.points": 1})
    assert capsys.readouterr().err.count("/96 games") == 4  # the start, two stages and the end


def test_a_moved_run_and_its_successor_stay_apart_in_hparams(tmp_path):
    def group(folder):
        content = runs.events(folder).PluginTagToContent("hparams")
        start = metadata.parse_session_start_info_plugin_data(
            content[metadata.SESSION_START_INFO_TAG]
        )
        return start.group_name

    quick = {"stages": [{"teacher": "random", "games": 2}], "evaluation__positions": 0}
    moved = runs.train(tmp_path / "run", **quick).folder.rename(tmp_path / "moved")
    assert group(moved) != group(runs.train(tmp_path / "run", **quick).folder)
