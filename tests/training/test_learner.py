"""The loss, the augmentation and the schedule, against values worked out from their formulas."""

import contextlib
import time

import numpy as np
import pytest
import runs
import torch
from pydantic import TypeAdapter

import c3d
from c3d.games.line_game import DEFAULT_GAME
from c3d.nets.build import build_network
from c3d.nets.spec import AnySpec
from c3d.training import cuda_graph
from c3d.training.config.keys import Learning
from c3d.training.devices import trial_examples
from c3d.training.examples import Examples
from c3d.training.learner import Learner
from c3d.training.loss import make_minibatch, summed_loss
from c3d.training.replay import ReplayBuffer
from c3d.training.soap import Optimiser
from c3d.utils import threads


class Spy(c3d.Network):
    """Its logits are `gain` times the noise. It notes every board that it sees."""

    def __init__(self, gain=0.0):
        super().__init__(c3d.load_game("tictactoe"))
        self.gain, self.seen = torch.nn.Parameter(torch.tensor(gain)), []

    def heads(self, board, noise):
        self.seen += board.tolist()
        return self.gain * noise, torch.zeros(len(board))


def blank_examples(count):
    positions = c3d.Batch("tictactoe", count).positions()
    return Examples.of(positions, np.zeros((count, 9)), np.zeros(count))


def learner_of(network, **settings):
    return Learner(network, Learning(**settings), torch.device("cpu"))


def test_the_noise_tips_the_label():
    """With equal labels the target is softmax(0.3 * noise), which just one gain matches."""

    def loss(gain):
        return learner_of(Spy(gain), noise=0.3).validate(blank_examples(2000), 0)["loss/policy"]

    assert loss(0.3) == pytest.approx(0, abs=1e-6)
    # To second order, half the variance of the logits about their mean. Clipped draws have 0.92.
    assert loss(0.0) == pytest.approx(0.3**2 * 0.92 * (8 / 9) / 2, rel=0.1)


def test_each_example_is_shown_under_every_symmetry():
    example, network = blank_examples(1), Spy()
    example.boards[0, :2] = 1, -1
    learner_of(network).train_steps([ReplayBuffer.of(example, network.game)], 4, 1e-3, seed=0)
    corner_and_edge = {(0, 1), (0, 3), (2, 1), (2, 5), (6, 3), (6, 7), (8, 5), (8, 7)}
    assert {(board.index(1), board.index(-1)) for board in network.seen} == corner_and_edge


def test_the_rate_warms_up(tmp_path, monkeypatch):
    rates, prepare = [], Optimiser.prepare
    monkeypatch.setattr(Optimiser, "prepare", lambda *x: (rates.append(x[2]), prepare(*x)))
    runs.train(
        tmp_path, stages=[{"teacher": "random", "games": 8, "reuse": 8, "learning_rate": 0.01}]
    )
    del rates[0]  # the step that has the kernels compiled
    assert [rates[n - 1] / rates[-1] for n in (3, 15, 30, 40)] == pytest.approx([0.1, 0.5, 1, 1])


def test_the_rate_falls_along_a_cosine_in_each_stage(tiny_run):
    """`tiny` has 64 games that peak at 0.02 and 32 at 0.005. A job of 8 is taken at its middle."""
    games, rates = np.array(runs.curves(tiny_run)["schedule/learning_rate"]).T
    assert set(games) >= {16, 32, 48, 64, 80, 96}
    middles = np.where(games <= 64, (games - 4) / 64, (games - 68) / 32)
    expected = np.where(games <= 64, 0.02, 0.005) * (0.02 + 0.98 * np.cos(np.pi * middles / 2) ** 2)
    assert rates == pytest.approx(expected)


def blank_minibatch(count=1):
    examples = tuple(map(torch.tensor, blank_examples(count)))
    return make_minibatch(Spy(), examples, 0, torch.Generator())


@pytest.mark.parametrize("weight", [0, 0.5, 4])
def test_the_value_weight_multiplies_the_value_loss_alone(weight):
    logits = torch.full((1, 9), -np.log(9))  # which have no z-loss
    loss = summed_loss(logits, torch.tensor([0.5]), blank_minibatch(), weight)
    assert loss.item() == pytest.approx(np.log(9) + weight * 0.25)


def test_logits_that_have_drifted_together_are_brought_back():
    network, examples = c3d.load_network("connect3d"), trial_examples(DEFAULT_GAME)
    own_logits, own_values = network.evaluator()(examples.boards).masked(examples.legal)
    # Its own policy is the target, so only the z-loss has anything to change.
    examples = Examples.of(DEFAULT_GAME.positions(examples.boards), own_logits, own_values)
    learner_of(network, noise=0).train_steps(
        [ReplayBuffer.of(examples, network.game)], 100, 1e-3, seed=0
    )
    after = network.evaluator()(examples.boards).masked(examples.legal).logits
    assert abs(after.max(axis=1)).mean() < abs(own_logits.max(axis=1)).mean() / 2


@pytest.mark.parametrize(
    ("game", "network"),
    [
        ("connect3d", {"kind": "conv3d"}),
        ("connect3d", {"kind": "mlp"}),
        ("connect4", {"kind": "linenet", "version": 2, "parity": True, "beneath": True}),
        ("gomoku", {"kind": "linenet", "sparse": True}),
        ("othello.py", {"kind": "patternnet"}),
    ],
)
def test_a_step_has_fixed_shapes_and_reads_nothing_back(game, network, monkeypatch):
    """Tensors on the meta device have no data, so it fails just where a CUDA graph would."""
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: contextlib.nullcontext())  # it has none
    module = build_network(c3d.load_game(game), TypeAdapter(AnySpec).validate_python(network))
    examples = tuple(map(torch.tensor, trial_examples(module.game).take(slice(64))))
    batch = make_minibatch(module, examples, 0.3, torch.Generator())
    learner = Learner(module.train(), Learning(), torch.device("meta"))
    logits, values = learner._step(module.game, *(x.to("meta") for x in batch))
    assert (logits.shape, values.shape) == ((64, module.game.cells), (64,))


class Replay:
    """A stand-in for a CUDA graph, which calls the function on tensors of its own."""

    def __init__(self, function, examples):
        self.function, self.inputs = function, [x.clone() for x in examples]
        function(*self.inputs)

    def __call__(self, *inputs):
        return self.function(*(x.copy_(y) for x, y in zip(self.inputs, inputs, strict=True)))


class StaleReplay(Replay):
    def __call__(self, *inputs):
        return self.function(*self.inputs)


def refusing_to_capture(function, examples):
    raise RuntimeError("operation not permitted when stream is capturing")


@pytest.mark.parametrize(
    ("graph", "said"),
    [(Replay, "as a CUDA graph"), (StaleReplay, "differs"), (refusing_to_capture, "not permitted")],
)
def test_a_graph_is_used_only_if_it_does_what_a_plain_step_does(
    graph, said, tiny_run, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(cuda_graph, "has_graphs", lambda device: True)
    monkeypatch.setattr(cuda_graph, "CudaGraph", graph)
    with caplog.at_level("INFO", "c3d"):
        runs.train(tmp_path, evaluation__points=1)
    assert said in caplog.text
    assert ("no CUDA graph" in caplog.text) == (graph is not Replay)
    assert runs.weights(tmp_path) == runs.weights(tiny_run)


class Remembering(c3d.Network):
    """It keeps an activation in the module, which two threads must not share."""

    def __init__(self, normalises=False):
        super().__init__(c3d.load_game("tictactoe"))
        self.first, self.second = torch.nn.Linear(9, 8), torch.nn.Linear(8, 10)
        self.norm = torch.nn.BatchNorm1d(8) if normalises else torch.nn.Identity()

    def heads(self, board, noise):
        self.hidden = self.norm(self.first(board))
        time.sleep(0.002)
        SHARD_SIZES.append(len(board))
        outputs = self.second(self.hidden.relu())
        return outputs[:, :-1], outputs[:, -1]


SHARD_SIZES = []


@pytest.mark.parametrize(("normalises", "shard"), [(False, 64), (True, 256)])
def test_the_users_network_is_shared_among_threads_unless_it_normalises_batches(normalises, shard):
    def trained(workers):
        torch.manual_seed(0)
        network, settings = Remembering(normalises), Learning(batch=256, optimiser="adamw")
        learner = Learner(network, settings, torch.device("cpu"), workers)
        SHARD_SIZES.clear()
        with threads.sharing_among(workers):
            learner.train_steps(
                [ReplayBuffer.of(trial_examples(network.game), network.game)], 5, 1e-2, seed=0
            )
        return learner.snapshot().weights["second.weight"]

    np.testing.assert_allclose(trained(1), trained(4), atol=1e-5)
    assert set(SHARD_SIZES) == {shard}
