"""`init` into a larger network, or onto a larger board."""

import numpy as np
import pytest
import runs
import torch

import c3d
from c3d.agents.factory import evaluator_from_file, network_file
from c3d.agents.spec import AgentSpec
from c3d.games.symmetry import coordinates
from c3d.nets.agent_file import AgentFile, read_agent_file
from c3d.nets.base import weights_of
from c3d.nets.build import build_network, network_from_file
from c3d.nets.growing import grown_weights
from c3d.nets.spec import PatternNetSpec
from c3d.training.config.keys import Learning
from c3d.training.devices import trial_examples
from c3d.training.learner import Learner
from c3d.training.replay import ReplayBuffer
from c3d.utils.files import bundled

ONE_GAME = {"stages": [{"teacher": "random", "games": 1}], "evaluation__positions": 0}


def pattern_file(game, depth=2):
    game, spec = c3d.load_game(game), PatternNetSpec(width=32, depth=depth)
    return AgentFile(game, spec, weights_of(build_network(game, spec)), {})


def grown(file, **sizes):
    spec = file.spec.model_copy(update=sizes)
    return AgentFile(file.game, spec, grown_weights(file, file.game, spec, seed=1), {})


def source(name):
    return pattern_file(name) if name.endswith(".py") else network_file(AgentSpec.parse(name))


@pytest.mark.parametrize("sizes", [{"width": 45}, {"depth": 10}, {"width": 64, "depth": 9}])
@pytest.mark.parametrize("name", ["connect3d", "connect4", "gomoku", "score-four", "hex.py"])
def test_a_grown_network_computes_what_the_smaller_one_did(name, sizes, rng):
    small = source(name)
    boards = trial_examples(small.game).boards[:160]
    noise = rng.standard_normal(boards.shape, np.float32)
    before, after = (evaluator_from_file(x)(boards, noise) for x in (small, grown(small, **sizes)))
    np.testing.assert_allclose(after.logits, before.logits, atol=2e-3, rtol=1e-4)
    np.testing.assert_allclose(after.values, before.values, atol=1e-3)


def test_new_idle_layers_change_nothing_until_they_have_learnt():
    small = source("gomoku")
    large = grown(small, idle_layers=small.spec.idle_layers + 1)
    examples = trial_examples(small.game)
    before, after = (evaluator_from_file(x)(examples.boards[:40]) for x in (small, large))
    np.testing.assert_array_equal(after.logits, before.logits)
    learner = Learner(network_from_file(large), Learning(optimiser="adamw"), torch.device("cpu"))
    learner.train_steps([ReplayBuffer.of(examples, large.game)], 2, 1e-3, seed=0)
    newest = learner.snapshot().weights[f"idle_steps.{small.spec.idle_layers}.weight"]
    assert (newest != 0).mean() > 0.5


@pytest.mark.parametrize("name", ["score-four", "connect4", "hex.py"])
def test_its_new_channels_and_layers_learn(name):
    large = grown(source(name), width=40, depth=9)
    learner = Learner(network_from_file(large), Learning(optimiser="adamw"), torch.device("cpu"))
    learner.train_steps([ReplayBuffer.of(trial_examples(large.game), large.game)], 5, 1e-3, seed=0)
    after = learner.snapshot().weights
    assert (after["cell_steps.8.weight"][:32] != 0).mean() > 0.3  # a new layer
    assert (large.weights["policy.weight"][0, 32:] == 0).all()
    assert (after["policy.weight"][0, 32:] != 0).any()


def test_a_run_starts_grown_and_resumes(tiny_run, tmp_path):
    settings = ONE_GAME | {"init": str(tiny_run), "network__width": 32, "network__depth": 3}
    runs.train(tmp_path, **settings)
    start = c3d.load_agent(tmp_path / "start.safetensors")
    assert read_agent_file(tmp_path / "start.safetensors").weights["noise"].shape == (32,)
    boards = trial_examples(start.game).boards
    expected = c3d.load_agent(tiny_run).evaluator(boards).logits
    np.testing.assert_allclose(start.evaluator(boards).logits, expected, atol=1e-3)
    assert runs.train(tmp_path, **settings, stages__0__games=2).games == 2


@pytest.mark.parametrize("change", [{"network__width": 8}, {"network__kind": "conv3d"}])
def test_any_other_mismatch_gives_a_command_that_distils(change, tiny_run, tmp_path):
    with pytest.raises(c3d.C3DError, match="To distil it") as refused:
        runs.train(tmp_path, init=str(tiny_run), **change)
    key, teacher = str(refused.value).split("'")[-2].split("=", 1)
    assert runs.train(tmp_path, **change | ONE_GAME | {key: teacher}).games == 1


def hex_of(size, folder):
    text = (bundled("configs") / "games/hex.py").read_text()
    (path := folder / f"hex{size}.py").write_text(text.replace("SIZE = 7", f"SIZE = {size}"))
    return path


@pytest.mark.parametrize("size", [11, 12])
def test_a_pattern_network_sees_the_same_patterns_on_a_larger_board(size, tmp_path, rng):
    """With the whole board's context silenced but for whose turn it is, a corner's logit depends
    only on what is near."""
    small, game = pattern_file(hex_of(10, tmp_path), depth=1), c3d.load_game(hex_of(size, tmp_path))
    for step in range(2):
        small.weights[f"contexts.{step}.weight"][:, :-1] = 0
    small.weights["cell_start"][:] = 0
    small.weights["cell_start"][[0, 99, 100, 199]] = rng.normal(size=(4, 32))
    large = AgentFile(game, small.spec, grown_weights(small, game, small.spec, 0), {})
    corner = rng.integers(-1, 2, (4, 4), np.int8)
    corner[0, 0] = 0
    for is_last_corner in (False, True):
        logits = []
        for file in (small, large):
            x, y, _ = coordinates(file.game.shape).T
            x, y = (x.max() - x, y.max() - y) if is_last_corner else (x, y)
            board = np.where((x < 4) & (y < 4), corner[y.clip(max=3), x.clip(max=3)], 0)
            found = evaluator_from_file(file)(file.game.layout.positions(board[None], 1)).logits[0]
            logits.append(found[(x == 0) & (y == 0)])
        np.testing.assert_allclose(*logits, atol=1e-4)


def test_a_pattern_network_is_refused_windows_that_it_has_never_had(tmp_path):
    pattern_file("hex.py").save(path := tmp_path / "hex.safetensors")
    settings = ONE_GAME | {"init": str(path), "network": {"kind": "patternnet"}}
    with pytest.raises(c3d.C3DError, match="every shape of window"):
        runs.train(tmp_path / "run", game="qubic", **settings)
    assert runs.train(tmp_path / "run", game="gomoku:shape=9x9,connect=4", **settings).games == 1
