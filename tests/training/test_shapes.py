"""A stage that plays on several boards."""

import numpy as np
import pytest
import runs
import torch

import c3d
from c3d.nets.build import build_network
from c3d.nets.spec import LineNetSpec
from c3d.training.config.file import find_config, read_config
from c3d.training.config.keys import Learning
from c3d.training.devices import trial_examples
from c3d.training.learner import Learner
from c3d.training.replay import ReplayBuffer

SHAPES = {
    "game": "connect4",
    "stages__1__shapes": ["7x6", "5 x 4", "9X5"],
    "learning__job_games": 4,
    "evaluation__points": 4,
}


@pytest.mark.parametrize("uses_kernels", [True, False])
def test_a_step_on_another_board_is_that_of_a_network_built_for_it(uses_kernels, monkeypatch):
    monkeypatch.setattr(LineNetSpec, "uses_kernels_on", lambda *_: uses_kernels)
    other, spec = c3d.load_game("connect4:shape=5x4"), LineNetSpec(width=8, depth=2)
    start, trained = build_network(other, spec).state_dict(), []
    for game in (other, c3d.load_game("connect4")):
        network = build_network(game, spec)
        network.load_state_dict(start)
        learner = Learner(network, Learning(optimiser="adamw"), torch.device("cpu"))
        learner.train_steps([ReplayBuffer.of(trial_examples(other), other)], 3, 1e-2, seed=0)
        trained.append(learner.snapshot().weights)
    np.testing.assert_equal(*trained)
    assert not np.array_equal(trained[0]["value.weight"], start["value.weight"])


def test_a_board_is_played_as_often_as_its_entry_says():
    config = read_config(find_config("tiny"), {"stages.1.shapes": ["5x5x5", "4x4x4 * 3"]})
    size = config.job_games
    jobs = [config.variant_of_job(1, range(n * size, (n + 1) * size)) for n in range(8)]
    assert [game.cells for game in jobs] == [125, 64, 64, 64] * 2


def test_each_board_has_its_buffer_and_a_resume_gives_the_same_weights(tmp_path):
    runs.train(tmp_path / "whole", **SHAPES)
    buffers = runs.state(tmp_path / "whole").other_buffers
    assert {x.game.cells for x in buffers.values() if x.size} == {20, 45}
    settings = {key.replace("__", "."): value for key, value in SHAPES.items()}
    total = runs.state(tmp_path / "whole").progress.games
    stopped = c3d.train(
        "tiny",
        tmp_path / "parts",
        settings,
        progress=False,
        on_evaluation=lambda row: row["games"] < 0.7 * total,
    )
    assert not stopped.is_finished
    runs.train(tmp_path / "parts", **SHAPES)
    assert runs.weights(tmp_path / "parts") == runs.weights(tmp_path / "whole")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"stages__1__shapes": ["large"]}, "as in 20x20"),
        ({"stages__1__shapes": ["7x6*0"]}, "1 to 999 times"),
        ({"stages__1__shapes": ["30x30"]}, "stages.1.shapes: .*512"),
        ({"network__kind": "mlp"}, "only a linenet"),
    ],
)
def test_shapes_that_cannot_be_played_are_refused(settings, cause, tmp_path):
    with pytest.raises(c3d.C3DError, match=cause):
        runs.train(tmp_path / "run", **SHAPES | settings)
