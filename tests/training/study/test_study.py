"""Curves that compare, sweeps, and the table."""

import csv
import json
import shutil
import statistics

import pytest
import runs
from tensorboard.plugins.hparams import metadata

import c3d
from c3d.training.study.sweep import parse_sweep
from c3d.utils.files import write_csv

QUICK = {"evaluation.positions": 0, "evaluation.points": 2}


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    values = {"learning.batch": [32, 4096], "seed": [0, 1]}
    return folder, c3d.sweep("tiny", values, folder, QUICK, progress=False)


def test_curves_run_from_the_start_to_the_last_game_whatever_the_batch(study):
    steps = set()
    for run in study[1].values():
        curves = runs.curves(run.folder)
        assert [games for games, _ in curves["score/random"]] == [0, 48, 96]
        assert curves["progress/steps"][-1] == (96, runs.state(run.folder).learner.steps)
        steps.add(curves["progress/steps"][-1][1])
    assert len(steps) == 2


def test_the_metrics_file_agrees_with_the_curves(tiny_run):
    rows, curves = rows_of(tiny_run / "metrics.csv"), runs.curves(tiny_run)
    assert list(rows[0].items())[:3] == [("step", "0"), ("games", "0"), ("seconds", "0.0")]
    assert [int(row["games"]) for row in rows] == [games for games, _ in curves["score/random"]]
    for row in rows[1:]:
        for tag in ("score/heuristic", "loss/policy_validation", "loss/value_training"):
            assert float(row[tag]) == pytest.approx(dict(curves[tag])[int(row["games"])])


def test_the_hparams_tab_gets_the_settings_and_the_final_figures(study):
    run = study[1]["learning.batch=32,seed=1"]
    content = runs.events(run.folder).PluginTagToContent("hparams")[metadata.SESSION_START_INFO_TAG]
    settings = metadata.parse_session_start_info_plugin_data(content).hparams
    assert (settings["learning.batch"].number_value, settings["seed"].number_value) == (32, 1)
    assert runs.curves(run.folder)["final/score/random"] == [
        (96, pytest.approx(run.scores["random"]))
    ]


@pytest.mark.parametrize(
    ("stage", "cause"),
    [
        ({"teacher": "heuristic", "learning_rate": 1e-9}, "learning_rate of 1e-09 is too low"),
        ({"teacher": "heuristic", "learning_rate": 1e-4, "reuse": 0.01}, "too few steps"),
    ],
)
def test_a_run_that_has_not_learnt_says_so(stage, cause, tmp_path):
    run = runs.train(tmp_path, stages=[stage | {"games": 2}], evaluation__positions=0)
    assert "has not beaten its untrained start" in run.warning
    assert cause in run.warning


def test_one_that_has_learnt_does_not(study):
    assert study[1]["learning.batch=32,seed=0"].warning is None


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("0, 1", [0, 1]),
        ("mlp,conv3d,", ["mlp", "conv3d"]),
        ("1e-3,.01", [0.001, ".01"]),
        ("minimax:depth=2,heuristic", ["minimax:depth=2", "heuristic"]),
        ("self:sims=8,c_scale=1,self:sims=16", ["self:sims=8,c_scale=1", "self:sims=16"]),
        ('["a","b"],[]', [["a", "b"], []]),
    ],
)
def test_swept_values_as_people_type_them(text, values):
    assert parse_sweep(f"key={text}") == ("key", values)


def test_a_path_with_a_comma_gets_a_hint(tmp_path):
    (folder := tmp_path / "a=1,seed=0").mkdir()
    with pytest.raises(c3d.C3DError, match="needs quotes"):
        parse_sweep(f"init={folder},qubic")
    assert parse_sweep(f'init="{folder}",qubic') == ("init", [str(folder), "qubic"])


def test_a_sweep_goes_on_past_a_failure_and_resumes(cli, tmp_path):
    command = ["train", "tiny", "--game", "tictactoe", "--set", "evaluation.points=1", "--out", "s"]
    command += ["--sweep", "stages.0.teacher=../none,minimax:depth=1"]
    done = cli(*command)
    assert done.returncode == 1
    assert "failed: " in done.stdout
    assert "c3d compare s" in done.stdout
    (folder,) = (tmp_path / "s").iterdir()
    assert folder.name == "stages.0.teacher=minimax-depth=1"
    before = (folder / "state.bin").read_bytes()
    assert cli(*command).stdout == done.stdout
    assert (folder / "state.bin").read_bytes() == before
    assert "did you mean 'seed'" in cli("train", "tiny", "--sweep", "sead=0,1").stderr


def best_checkpoints_loss(run):
    step = runs.state(run).best.record["step"]
    (row,) = (row for row in rows_of(run / "metrics.csv") if int(row["step"]) == step)
    return float(row["loss/policy_validation"])


def test_compare_groups_by_all_but_the_seed(study, cli, tmp_path):
    folder, results = study
    done = cli("compare", folder, *folder.iterdir(), "--json", "--csv", "t.csv", "--plot", "p.svg")
    small, large = json.loads(done.stdout)
    assert [small["settings"], large["settings"]] == [{"learning.batch": x} for x in (32, 4096)]
    assert small["runs"] == [str(folder / f"learning.batch=32,seed={seed}") for seed in (0, 1)]
    names = [f"learning.batch=32,seed={seed}" for seed in (0, 1)]
    score = statistics.mean(results[name].scores["heuristic"] for name in names)
    assert small["score/heuristic"]["mean"] == pytest.approx(score)
    # Two seeds can tie on a score, but not on a loss.
    a, b = (best_checkpoints_loss(folder / name) for name in names)
    assert a != b
    expected = {"mean": statistics.mean([a, b]), "ci95": 12.706 * abs(a - b) / 2}
    assert small["loss/policy_validation"] == pytest.approx(expected)
    assert small["games"]["mean"] == 96
    assert large["elo"]["mean"] + large["elo"]["ci95"] < small["elo"]["mean"] == 0
    assert float(rows_of(tmp_path / "t.csv")[0]["score/heuristic"]) == pytest.approx(score)
    assert "learning.batch=4096" in (tmp_path / "p.svg").read_text()


def test_a_kinds_own_options_are_not_listed_as_differences(tmp_path):
    settings = QUICK | {"game": "tictactoe"}
    c3d.sweep("tiny", {"network.kind": ["linenet", "mlp"]}, tmp_path, settings, progress=False)
    assert [list(group["settings"]) for group in c3d.compare(tmp_path)] == [["network.kind"]] * 2


def test_an_option_that_is_off_is_listed_as_false(tmp_path):
    settings = QUICK | {"game": "connect4"}
    c3d.sweep("tiny", {"network.parity": [False, True]}, tmp_path, settings, progress=False)
    names = {group["name"] for group in c3d.compare(tmp_path)}
    assert names == {"network.parity=False", "network.parity=True"}


def test_a_released_run_compares_too_and_is_left_as_it_was(tiny_run, root, cli, tmp_path):
    old = shutil.copytree(root / "tests" / "fixtures" / "run-1", tmp_path / "old")
    before = {path: path.read_bytes() for path in old.rglob("*.*")}
    table = cli("compare", old, tiny_run, "--plot", "p.png").stdout
    assert "learning.optimiser" in table
    assert "learning.td_lambda" not in table
    assert (
        c3d.compare(old)[0]["score/random"]["mean"]
        == runs.state(old).best.record["scores"]["random"]
    )
    assert {path: path.read_bytes() for path in old.rglob("*.*")} == before


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    write_csv(tmp_path / "t.csv", [{"name": "=1+1", "elo": -3.5}, {"more": 'a,"b"'}])
    assert rows_of(tmp_path / "t.csv") == [
        {"name": "'=1+1", "elo": "-3.5", "more": ""},
        {"name": "", "elo": "", "more": 'a,"b"'},
    ]
