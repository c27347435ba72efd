"""The default line network on Connect3D: evaluating, learning, and self-play around it."""

import time

import numpy as np
import torch

import c3d
from benchmarks.self_play import self_play
from benchmarks.timing import Work, fastest, in_threads, median_rates
from c3d.arena.solved import sensible_positions
from c3d.game.lines import legal_cells
from c3d.nets.build import build_network
from c3d.nets.evaluator import Evaluator, Prediction
from c3d.nets.spec import NetworkSpec
from c3d.support.arrays import Array
from c3d.training.config import Learning
from c3d.training.examples import Examples, ReplayBuffer
from c3d.training.learner import Learner

SIMS = 32


def _new_network() -> c3d.Network:
    return build_network(c3d.Game(), NetworkSpec())


def _evaluating(boards: Array, size: int, fused: bool) -> Work:
    network, noise = _new_network(), np.zeros((size, boards.shape[1]), np.float32)
    evaluate = network.evaluator() if fused else c3d.Network.evaluator(network)
    batches = boards.reshape(-1, size, boards.shape[1])
    return lambda: sum(len(evaluate(batch, noise)[1]) for batch in batches)


def _learning(boards: Array) -> Work:
    learner, rng = Learner(_new_network(), Learning(), torch.device("cpu")), np.random.default_rng()
    buffer, legal = ReplayBuffer(*boards.shape), legal_cells(c3d.Game(), boards)
    buffer.add(Examples.of(boards, rng.random(boards.shape), rng.random(len(boards)), legal))

    def work() -> float:
        learner.learn(buffer, 10, 1e-3, rng)
        return 10 * learner.settings.batch

    return work


class _Timed(Evaluator):
    def __init__(self, inner: Evaluator) -> None:
        super().__init__(inner.game, inner.noise_size)
        self._inner, self.seconds = inner, 0.0

    def _predict(self, boards: Array, noise: Array) -> Prediction:
        start, prediction = time.perf_counter(), self._inner(boards, noise)
        self.seconds += time.perf_counter() - start
        return prediction


def _share_outside_network() -> float:
    network, start = _Timed(_new_network().evaluator()), time.perf_counter()
    self_play(network, 64, SIMS)
    return 1 - network.seconds / (time.perf_counter() - start)


def measure() -> dict[str, float]:
    rng, network = np.random.default_rng(0), _new_network()
    boards = rng.permutation(sensible_positions(c3d.Game(), 40, rng))[:2048]
    rates = median_rates(
        {
            "linenet_positions_per_s": _evaluating(boards, 256, fused=True),
            "eager_positions_per_s": fastest(_evaluating(boards, n, False) for n in (16, 64, 256)),
            "learner_samples_per_s": _learning(boards),
            "search_connect3d_sims_per_s": in_threads(
                lambda: SIMS * self_play(network.evaluator(), 64, SIMS).size
            ),
        }
    )
    return rates | {
        "linenet_vs_eager": rates["linenet_positions_per_s"] / rates["eager_positions_per_s"],
        "share_outside_network": _share_outside_network(),
    }
