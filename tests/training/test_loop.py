import threading
from unittest.mock import Mock

import numpy as np
import pytest
import runs
import torch

import c3d
from c3d.agents.neural import NeuralAgent
from c3d.nets.agent_file import read_agent_file
from c3d.nets.build import build_network
from c3d.nets.spec import LineNetSpec
from c3d.training import devices
from c3d.training.config.file import find_config, read_config
from c3d.training.config.keys import Config, Stage
from c3d.training.evaluation import Gauntlet
from c3d.training.schedule import Budget


def has_learnt(agent):
    return c3d.play_match(agent, "random", 200, seed=0).score > 0.9


def untrained(run):
    config = runs.state(run.folder).config
    return NeuralAgent(build_network(config.rules, config.network, config.seed).evaluator())


@pytest.mark.parametrize("kind", ["linenet", "conv3d", "mlp"])
def test_each_network_learns_with_its_defaults(kind, tmp_path):
    stage = {"teacher": "heuristic", "games": 96}
    run = runs.train(tmp_path, network={"kind": kind}, stages=[stage], evaluation__points=1)
    assert has_learnt(run.agent)
    assert not has_learnt(untrained(run))


@pytest.mark.parametrize("kind", ["mlp", "conv3d", "linenet"])
def test_each_network_learns_its_teachers_play_with_nothing_but_defaults(tmp_path, kind):
    config = tmp_path / "bare.toml"
    config.write_text(
        f'network = {{kind = "{kind}"}}\nstages = [{{teacher = "heuristic", games = 96}}]\n'
        'evaluation = {points = 1, positions = 0, opponents = ["heuristic"]}'
    )
    assert c3d.train(config, tmp_path / "run", progress=False).scores["heuristic"] > 0.4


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


def test_rounds_go_on_while_an_evaluation_is_stuck(tiny_run, tmp_path, monkeypatch):
    last_round, measure, after = threading.Event(), Gauntlet.measure, Budget.after

    def stuck(*arguments):
        assert last_round.wait(timeout=120)
        return measure(*arguments)

    def noting(budget, progress, plan, *more):
        if not plan.games:
            last_round.set()
        return after(budget, progress, plan, *more)

    monkeypatch.setattr(Gauntlet, "measure", stuck)
    monkeypatch.setattr(Budget, "after", noting)
    runs.train(tmp_path)
    assert runs.curves(tmp_path)["score/heuristic"] == runs.curves(tiny_run)["score/heuristic"]


@pytest.mark.parametrize(
    ("key", "value"), [("td_lambda", 0), ("max_grad_norm", 0.01), ("value_weight", 1)]
)
def test_a_learning_key_reaches_the_run(key, value, tiny_run, tmp_path):
    runs.train(tmp_path, **{f"learning__{key}": value})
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


def test_a_preset_takes_its_version_from_init():
    preset, earlier = find_config("connect4-long"), c3d.load_network("score-four").spec
    assert (read_config(preset).network.version, earlier.version) == (2, 1)
    assert read_config(preset, {"init": "score-four"}).network.going_on_from(earlier) == earlier


def test_other_networks_fine_tune_only_on_their_own_game(tmp_path):
    (config := tmp_path / "tune.toml").write_text(
        'init = "tictactoe"\ngame = "tictactoe"\n'
        '[[stages]]\nteacher = "minimax"\ngames = 4\nlearning_rate = 1e-6'
    )
    assert runs.train(tmp_path / "a", config).scores["heuristic"] >= 0.5
    assert runs.train(tmp_path / "a", config, stages__0__games=8).games == 8
    with pytest.raises(c3d.C3DError, match="plays tictactoe, not qubic"):
        runs.train(tmp_path / "b", config, game="qubic")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
@pytest.mark.parametrize("kind", ["mlp", "conv3d", "linenet"])
def test_an_agent_trained_on_cuda_plays_on_the_cpu(kind, tmp_path):
    run = runs.train(
        tmp_path,
        device="cuda",
        network={"kind": kind},
        stages__0__reuse=8,
        stages__0__learning_rate=0.005,
    )
    assert c3d.play_match(run.agent, "random", 100, seed=0).score > 0.75


@pytest.mark.parametrize(
    ("width", "trial_works", "device"),
    [(32, True, "cpu"), (128, False, "cpu"), (128, True, "cuda")],
)
def test_auto_takes_a_gpu_only_where_it_pays_and_works(width, trial_works, device, monkeypatch):
    trial = Mock(**{"return_value.warm_up.side_effect": None if trial_works else RuntimeError})
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(devices, "Learner", trial)
    config = Config(stages=[Stage(teacher="random", games=1)])
    network = build_network(c3d.Game(), LineNetSpec(width=width, depth=4))
    assert devices.pick_device(config, network).type == device


def test_a_round_that_outnumbers_the_buffer_is_kept_whole(tmp_path):
    stages = [{"teacher": "random", "games": 1, "opponents": []}]
    runs.train(tmp_path, stages=stages, learning__buffer=10, evaluation__positions=0)
    stones = (runs.state(tmp_path).buffer.contents().boards != 0).sum(axis=1)
    assert stones.tolist() == list(range(64))
