"""The default line network on Connect3D: evaluating, learning, and self-play around it."""

import numpy as np
import torch

import c3d
from benchmarks.self_play import self_play
from benchmarks.timing import Work, fastest, in_threads, median_rates
from c3d.arena.solved_positions import sensible_positions
from c3d.games.line_game import DEFAULT_GAME
from c3d.nets.build import build_network
from c3d.nets.spec import LineNetSpec
from c3d.training.config.file import find_config, read_config
from c3d.training.examples import Examples
from c3d.training.learner import Learner
from c3d.training.replay import ReplayBuffer
from c3d.utils.arrays import Array

SIMS = 32
LEARNING = read_config(find_config("connect3d")).learning.model_copy(update={"batch": 128})
_STEPS = 40  # two of the optimiser's refreshes


def _new_network() -> c3d.Network:
    return build_network(DEFAULT_GAME, LineNetSpec())


def _evaluating(boards: Array, size: int, fused: bool) -> Work:
    network, noise = _new_network(), np.zeros((size, boards.shape[1]), np.float32)
    evaluate = network.evaluator() if fused else c3d.Network.evaluator(network)
    batches = boards.reshape(-1, size, boards.shape[1])
    return lambda: sum(len(evaluate(batch, noise)[1]) for batch in batches)


def _learning(boards: Array) -> Work:
    """With the optimiser's work included."""
    learner, rng = (
        Learner(_new_network(), LEARNING, torch.device("cpu")),
        np.random.default_rng(),
    )
    positions = DEFAULT_GAME.positions(boards)
    examples = Examples.of(positions, rng.random(boards.shape), rng.random(len(boards)))
    buffer = ReplayBuffer.of(examples, DEFAULT_GAME)

    def work() -> float:
        learner.train_steps([buffer], _STEPS, rate=1e-3, seed=0)
        return _STEPS * learner.settings.batch

    return work


def measure() -> dict[str, float]:
    rng, network = np.random.default_rng(0), _new_network()
    boards = rng.permutation(sensible_positions(DEFAULT_GAME, 40, rng))[:2048]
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
        "linenet_vs_eager": rates["linenet_positions_per_s"] / rates["eager_positions_per_s"]
    }
