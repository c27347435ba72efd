"""The loss, the augmentation and the schedule, against values worked out from their formulas."""

import numpy as np
import pytest
import runs
import torch

import c3d
from c3d.training.config.keys import Learning
from c3d.training.examples import Examples
from c3d.training.learner import Learner
from c3d.training.loss import make_minibatch, summed_loss
from c3d.training.replay import ReplayBuffer
from c3d.training.soap import Optimiser


class Spy(c3d.Network):
    """Its logits are `gain` times the noise. It notes every board that it sees."""

    def __init__(self, gain=0.0):
        super().__init__(c3d.load_game("tictactoe"))
        self.gain, self.seen = torch.nn.Parameter(torch.tensor(gain)), []

    def heads(self, board, noise):
        self.seen += board.tolist()
        return self.gain * noise, torch.zeros(len(board))


def learner_of(network, **settings):
    return Learner(network, Learning(**settings), torch.device("cpu"))


def test_the_noise_tips_the_label(rng):
    """With equal labels the target is softmax(0.3 * noise), which just one gain matches."""

    def loss(gain):
        return learner_of(Spy(gain), noise=0.3).validate(Examples.blank(2000, 9), rng)["policy"]

    assert loss(0.3) == pytest.approx(0, abs=1e-6)
    # To second order, half the variance of the logits about their mean. Clipped draws have 0.92.
    assert loss(0.0) == pytest.approx(0.3**2 * 0.92 * (8 / 9) / 2, rel=0.1)


def test_each_example_is_shown_under_every_symmetry(rng):
    example, network = Examples.blank(1, 9), Spy()
    example.boards[0, :2] = 1, -1
    learner_of(network).learn(ReplayBuffer.of(example), 4, lambda _: 1e-3, rng)
    corner_and_edge = {(0, 1), (0, 3), (2, 1), (2, 5), (6, 3), (6, 7), (8, 5), (8, 7)}
    assert {(board.index(1), board.index(-1)) for board in network.seen} == corner_and_edge


def test_the_rate_warms_up(tmp_path, monkeypatch):
    rates, step = [], Optimiser.step
    monkeypatch.setattr(Optimiser, "step", lambda *given: (rates.append(given[3]), step(*given)))
    runs.train(
        tmp_path, stages=[{"teacher": "random", "games": 16, "reuse": 4, "learning_rate": 0.01}]
    )
    del rates[0]  # the step that has the kernels compiled
    assert [rates[n - 1] / rates[-1] for n in (3, 15, 30, 40)] == pytest.approx([0.1, 0.5, 1, 1])


def test_the_rate_falls_along_a_cosine_in_each_stage(tiny_run):
    """`tiny` has 4 rounds that peak at 0.02 and 2 at 0.005, each taken at its middle."""
    middles = np.array([1 / 8, 3 / 8, 5 / 8, 7 / 8, 1 / 4, 3 / 4])
    peaks = np.array([0.02] * 4 + [0.005] * 2)
    expected = peaks * (0.02 + 0.98 * np.cos(np.pi * middles / 2) ** 2)
    rates = [rate for _, rate in runs.curves(tiny_run)["schedule/learning_rate"]]
    assert rates == pytest.approx(expected)


@pytest.mark.parametrize("weight", [0, 0.5, 4])
def test_the_value_weight_multiplies_the_value_loss_alone(weight, rng):
    batch = make_minibatch(Spy(), Examples.blank(1, 9), 0, rng)
    loss = summed_loss(torch.zeros(1, 9), torch.tensor([0.5]), batch, weight)
    assert loss.item() == pytest.approx(np.log(9) + weight * 0.25)
