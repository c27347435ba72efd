import math
import threading

import numpy as np
import pytest
import runs
import torch

import c3d
from c3d.agents.neural import NeuralAgent
from c3d.nets.agent_file import read_agent_file
from c3d.nets.build import build_network
from c3d.training.config.file import find_config, read_config
from c3d.training.evaluation import EvaluationMatches
from c3d.training.schedule import Schedule
from c3d.training.self_play import Job
from c3d.utils import machine


def has_learnt(agent):
    return c3d.play_match(agent, "random", 200, seed=0).score > 0.9


def untrained(run):
    config = runs.state(run.folder).config
    return NeuralAgent(build_network(config.rules, config.network, config.seed).evaluator())


@pytest.mark.parametrize("kind", ["mlp", "conv3d", "linenet"])
def test_each_network_learns_its_teachers_play_with_nothing_but_defaults(tmp_path, kind):
    config = tmp_path / "bare.toml"
    config.write_text(
        f'network = {{kind = "{kind}"}}\nstages = [{{teacher = "heuristic", games = 96}}]\n'
        'evaluation = {points = 1, positions = 0, opponents = ["heuristic"]}'
    )
    run = c3d.train(config, tmp_path / "run", progress=False)
    assert run.scores["heuristic"] > 0.4
    assert c3d.play_match(untrained(run), "heuristic", 10, seed=0).score < 0.4


def test_self_play_learns_with_no_teacher(tmp_path):
    stage = {"teacher": "self:sims=16", "games": 160, "reuse": 3, "learning_rate": 0.01}
    run = runs.train(
        tmp_path, game="qubic", stages=[stage], evaluation__points=1, evaluation__positions=0
    )
    assert has_learnt(run.agent)
    assert not has_learnt(untrained(run))


def test_self_play_improves_on_a_taught_start(tiny_run, tmp_path):
    stage = {"teacher": "self:sims=16", "games": 160, "reuse": 2, "learning_rate": 0.01}
    run = runs.train(tmp_path, init=str(tiny_run), stages=[stage], evaluation__points=1)
    match = c3d.play_match(run.agent, str(tiny_run), 400, seed=0)
    assert match.score - match.ci95 > 0.55


def test_a_short_run_on_a_wrapped_board_passes_the_heuristic(tmp_path):
    stage = {"teacher": "minimax:depth=1", "games": 96, "reuse": 2, "learning_rate": 0.02}
    run = runs.train(
        tmp_path,
        game="connect3d:wrap=true",
        stages=[stage],
        evaluation__points=1,
        evaluation__positions=0,
    )
    assert c3d.play_match(run.agent, "heuristic", 100, seed=0).score > 0.6


def test_the_seed_decides_the_run(tiny_run, tmp_path):
    assert runs.weights(runs.train(tmp_path, seed=1).folder) != runs.weights(tiny_run)


def test_batches_and_rounds_grow_with_the_games(tmp_path):
    stages = [{"teacher": "random", "games": 88, "opponents": []}]
    sizes = {"learning__round_games": 2, "learning__grow_after": 4, "learning__buffer": 150}
    runs.train(tmp_path, stages=stages, evaluation__points=1, **sizes)
    games, steps = np.array(runs.curves(tmp_path)["progress/steps"]).T
    assert games.tolist() == [2, 4, 8, 12, 16, *range(24, 65, 8), 80, 88]
    assert np.diff(steps).max() == 2  # twice the games in batches of twice the size
    assert runs.state(tmp_path).buffer.size == 8 * 150
    rates = dict(runs.curves(tmp_path)["schedule/learning_rate"])
    assert rates[4] / rates[2] == pytest.approx(2**0.5, rel=0.01)


@pytest.mark.parametrize(
    ("workers", "batch"), [(2, 64), (5, 64), (8, 128), (16, 256), (4096, 1024)]
)
def test_a_preset_scales_its_batch_and_buffer_to_the_workers(workers, batch):
    settings = read_config(find_config("connect3d"), {"workers": workers}).learning_at(0)
    assert (settings.batch, settings.buffer) == (batch, 5000 * batch // 64)


@pytest.mark.parametrize("reuse", [0.75, 1, 2.5])
def test_the_learner_is_held_to_reuse(reuse, tmp_path):
    stages = [{"teacher": "random", "games": 200, "opponents": [], "reuse": reuse}]
    quick = {"evaluation__points": 1, "evaluation__positions": 0, "learning__buffer": 10**4}
    state = runs.state(runs.train(tmp_path, game="tictactoe", stages=stages, **quick).folder)
    assert state.progress.games == 200
    assert state.learner.steps == math.ceil(reuse * state.buffer.size / 64)


def test_training_goes_on_while_an_evaluation_is_stuck(tiny_run, tmp_path, monkeypatch):
    last_job, measure, after = threading.Event(), EvaluationMatches.measure, Schedule.after_storing

    def stuck(*arguments):
        assert last_job.wait(timeout=120)
        return measure(*arguments)

    def noting(*arguments):
        if (progress := after(*arguments)).games == 96:
            last_job.set()
        return progress

    monkeypatch.setattr(EvaluationMatches, "measure", stuck)
    monkeypatch.setattr(Schedule, "after_storing", noting)
    runs.train(tmp_path)
    assert runs.curves(tmp_path)["score/heuristic"] == runs.curves(tiny_run)["score/heuristic"]


def test_actors_go_on_past_a_job_that_is_stuck(tmp_path, monkeypatch):
    """Three more jobs are pending, and two of them are in the next round."""
    others, run = threading.Semaphore(0), Job.run

    def first_is_stuck(job, external_agents):
        assert job.games.start or all(others.acquire(timeout=120) for _ in range(3))
        others.release()
        return run(job, external_agents)

    monkeypatch.setattr(machine, "core_count", lambda: 2)
    monkeypatch.setattr(Job, "run", first_is_stuck)
    assert runs.train(tmp_path, evaluation__points=1).games == 96


@pytest.mark.parametrize(
    ("key", "value"), [("td_lambda", 0), ("max_grad_norm", 0.01), ("value_weight", 1)]
)
def test_a_learning_key_reaches_the_run(key, value, tiny_run, tmp_path):
    runs.train(tmp_path, evaluation__points=1, **{f"learning__{key}": value})
    assert runs.weights(tmp_path) != runs.weights(tiny_run)


def test_a_linenet_carries_over_to_a_larger_board(tiny_run, tmp_path):
    stage = {"teacher": "heuristic", "games": 2, "learning_rate": 1e-9}
    run = runs.train(
        tmp_path,
        init=str(tiny_run),
        game="connect3d:size=5",
        stages=[stage],
        evaluation__positions=0,
    )
    before, after = (read_agent_file(x / "agent.safetensors") for x in (tiny_run, run.folder))
    assert after.game.cells == 125
    torch.testing.assert_close(after.weights, before.weights)


def test_a_preset_takes_its_size_from_init_unless_that_is_set(tmp_path):
    settings = {"init": "connect3d", "stages": [{"teacher": "random", "games": 1}]}
    runs.train(tmp_path / "a", evaluation__positions=0, **settings)
    assert runs.state(tmp_path / "a").config.network == c3d.load_network("connect3d").spec
    with pytest.raises(c3d.C3DError, match="init: connect3d has the network"):
        runs.train(tmp_path / "b", network__depth=1, **settings)
    assert not (tmp_path / "b").exists()


def test_a_preset_takes_its_version_from_init():
    preset = find_config("connect4-long")
    earlier = read_config(preset).network.model_copy(update={"version": 1})
    assert read_config(preset).network.version == 2
    assert read_config(preset, {"init": "earlier"}).network.going_on_from(earlier) == earlier


def test_other_networks_fine_tune_only_on_their_own_game(tmp_path):
    (config := tmp_path / "tune.toml").write_text(
        'init = "tictactoe"\ngame = "tictactoe"\n'
        '[[stages]]\nteacher = "minimax"\ngames = 4\nlearning_rate = 1e-6'
    )
    assert runs.train(tmp_path / "a", config).scores["heuristic"] >= 0.5
    assert runs.train(tmp_path / "a", config, stages__0__games=8).games == 8
    with pytest.raises(c3d.C3DError, match="plays tictactoe, not qubic"):
        runs.train(tmp_path / "b", config, game="qubic")


def test_a_job_that_outnumbers_the_buffer_is_kept_whole(tmp_path):
    stages = [{"teacher": "random", "games": 1, "opponents": []}]
    runs.train(tmp_path, stages=stages, learning__buffer=10, evaluation__positions=0)
    stones = (runs.state(tmp_path).buffer.contents().boards != 0).sum(axis=1)
    assert stones.tolist() == list(range(64))
