"""Whatever a released version stored must still open. Fixtures are never regenerated."""

import json
import shutil

import numpy as np
import pytest
import runs
import torch

from c3d import load_agent, play_match
from c3d.agents.base import choose_move
from c3d.games.state import GameState
from c3d.nets.build import build_network
from c3d.training.config.file import read_config
from c3d.training.learner import Learner


@pytest.fixture
def fixtures(root):
    return root / "tests" / "fixtures"


@pytest.mark.parametrize("kind", ["mlp", "conv3d", "linenet"])
def test_agent_format_1_still_gives_the_same_answers(fixtures, kind):
    saved = json.loads((fixtures / "agents-1" / "answers.json").read_text())
    agent = load_agent(fixtures / "agents-1" / f"{kind}.safetensors")
    boards, noise = np.array([saved["board"]], np.int8), np.array([saved["noise"]], "f4")
    answers = agent.evaluator(boards, noise).masked(agent.game.legal(boards))
    for found, expected in zip(answers, saved[kind], strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-4)


def test_config_format_1(fixtures):
    config = read_config(fixtures / "run-1" / "config.toml")
    assert (config.game, config.total_games) == ("tictactoe", 8)


def test_run_format_1_resumes(fixtures, tmp_path):
    folder = shutil.copytree(fixtures / "run-1", tmp_path / "run")
    before = runs.state(folder)
    assert runs.train(None, folder / "config.toml", stages__0__games=12).games == 12
    after = runs.state(folder)
    assert (
        after.buffer.contents().boards[: before.buffer.size] == before.buffer.contents().boards
    ).all()
    assert after.learner.steps > before.learner.steps
    assert after.config.learning.optimiser == "adamw"


def test_run_format_1_keeps_its_optimisers_averages(fixtures):
    state = runs.state(fixtures / "run-1")
    network = build_network(state.config.rules, state.config.network)
    learner = Learner(network, state.config.learning, torch.device("cpu"))
    learner.restore(state.learner)
    stored = {k: x.ravel() for k, x in state.learner.optimiser.items() if not k.endswith("step")}
    restored = {k: x for k, x in learner.snapshot().optimiser.items() if not k.endswith("step")}
    latest = restored.pop("latest_weights")  # which that format did not store
    np.testing.assert_equal(restored, stored)
    weights = [x.ravel() for x in state.learner.weights.values()]
    np.testing.assert_equal(np.sort(latest), np.sort(np.concatenate(weights)))


def test_a_preset_on_a_run_of_format_1_keeps_its_stored_config(fixtures, tmp_path, caplog):
    folder = shutil.copytree(fixtures / "run-1", tmp_path / "run")
    with caplog.at_level("INFO", "c3d"):
        assert runs.train(folder, "tiny", game="tictactoe", stages__0__games=12).games == 12
    assert "keeps its stored config" in caplog.text


def test_run_format_2_resumes(fixtures, tmp_path):
    folder = shutil.copytree(fixtures / "run-2", tmp_path / "run")
    before = runs.state(folder)
    assert "0.basis_1" in before.learner.optimiser
    assert runs.train(None, folder / "config.toml", stages__0__games=12).games == 12
    after = runs.state(folder).buffer.contents()
    assert (after.boards[: before.buffer.size] == before.buffer.contents().boards).all()


@pytest.mark.parametrize("name", ["run-1", "run-2"])
def test_an_older_run_keeps_its_axis_and_gains_its_metrics(name, fixtures, tmp_path):
    folder = shutil.copytree(fixtures / name, tmp_path / "run")
    runs.train(None, folder / "config.toml", stages__0__games=12)
    after = runs.state(folder)
    assert runs.curves(folder)["score/random"][-1][0] == after.learner.steps != 12
    assert [row["games"] for row in after.metrics][-2:] == [8, 12]


def test_run_format_3_resumes_with_its_dataset_of_format_1(fixtures, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(fixtures / "run-3", tmp_path / "run"))
    assert runs.train(".", "config.toml", stages__0__games=3).games == 3
    assert [row["games"] for row in runs.state(tmp_path / "run").metrics] == [0, 2, 3]


def test_run_format_4_resumes_in_the_middle_of_a_pass(fixtures, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(fixtures / "run-4", tmp_path / "run"))
    shutil.copy(fixtures / "run-3" / "dataset-1.npz", ".")
    before = runs.state(tmp_path / "run").progress
    assert 0 < before.steps_done < before.steps_due
    runs.train(".", "config.toml")
    assert runs.state(tmp_path / "run").learner.steps == before.steps_due


def test_run_format_5_resumes_with_its_unfinished_games(fixtures, tmp_path):
    folder = shutil.copytree(fixtures / "run-5", tmp_path / "run")
    before = runs.state(folder)
    carried = sum(len(job.unfinished.games.numbers) for job in before.pending if job.unfinished)
    assert carried > 0
    assert sum(before.progress.started) == before.progress.games + carried + 16
    assert runs.train(None, folder / "config.toml").games == 64
    buffer, validation = (
        x.contents() for x in (runs.state(folder).buffer, runs.state(folder).validation)
    )
    assert sum((~x.boards.any(axis=1)).sum() for x in (buffer, validation)) == 64


@pytest.mark.parametrize(("kind", "option"), [("mlp", "wide"), ("conv3d", "line_pooling")])
def test_a_run_from_before_an_option_resumes_from_its_bare_config(tmp_path, kind, option):
    settings = {"game": "tictactoe", "evaluation__points": 1, "network__kind": kind}
    runs.train(tmp_path, **settings | {f"network__{option}": False})
    runs.train(tmp_path, stages__1__games=48, **settings)
    assert not getattr(runs.state(tmp_path).config.network, option)


def test_a_new_run_has_linenet_2_and_an_older_one_keeps_version_1(tmp_path):
    settings = {"game": "tictactoe", "evaluation__points": 1}
    runs.train(tmp_path / "new", **settings)
    runs.train(tmp_path / "old", network__version=1, **settings)
    runs.train(tmp_path / "old", stages__1__games=48, **settings)
    assert [runs.state(tmp_path / x).config.network.version for x in ("new", "old")] == [2, 1]


def test_a_sparse_run_from_before_idle_layers_has_none(fixtures, tmp_path):
    folder = shutil.copytree(fixtures / "run-4-sparse", tmp_path / "run")
    assert load_agent(folder).evaluator.game.shape == (6, 6, 1)
    assert runs.train(None, folder / "config.toml", stages__0__games=6).games == 6
    assert runs.state(folder).config.network.idle_layers == 0


def test_a_released_run_of_hex_opens_and_resumes_though_the_example_is_rewritten(
    fixtures, tmp_path, rng
):
    folder = shutil.copytree(fixtures / "run-4-hex", tmp_path / "run")
    assert runs.train(None, folder / "config.toml", stages__0__games=6).games == 6
    match = play_match(f"{fixtures / 'run-4-hex'}:sims=4", "random", 2, game="hex.py", seed=0)
    assert match.as_x[1] == match.as_o[1] == 0  # Hex has no draws


def test_agent_format_4_plays_moves_of_several_parts(fixtures, rng):
    agent = load_agent(fixtures / "agent-4.safetensors", "breakthrough.py")
    state = GameState.start(agent.game)
    assert choose_move(agent, state, rng) in set(state.legal_moves())


def test_run_format_6_resumes_with_its_other_board_and_its_ratings(fixtures, tmp_path):
    folder = shutil.copytree(fixtures / "run-6", tmp_path / "run")
    before = runs.state(folder)
    assert [buffer.size > 0 for buffer in before.other_buffers.values()] == [True]
    assert len(before.rivals) == 2
    assert runs.train(None, folder / "config.toml").games == 24
    assert all("strength/self_elo" in row for row in runs.state(folder).metrics)
