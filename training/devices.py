"""Choosing the CPU or the GPU, for the learner and for the actors' network, by timing both."""

import logging
import time
from collections.abc import Callable

import numpy as np
import torch

from c3d.games.base import Game
from c3d.games.batch import Batch
from c3d.nets.agent_file import AgentFile
from c3d.nets.build import network_from_file
from c3d.training.actors.inference import BatchedEvaluator
from c3d.training.config.keys import Config
from c3d.training.examples import Examples
from c3d.training.learner import Learner, LearnerState
from c3d.training.self_play import evaluator_of
from c3d.utils import threads
from c3d.utils.arrays import Array

log = logging.getLogger("c3d")
_TRIAL_GAMES, _TRIAL_PLIES = 8, 64
_TRIAL_STEPS = 4
# Steps are timed as if this many had been taken already, because SOAP updates its eigenbases far
# more often in its first steps than later.
_TRAINED_STEPS = 101
_LEAVES_A_GAME = 4  # roughly how many leaves a search sends to the network at once, for each game
# The GPU must be this many times as fast as the actors' cores, to make up for the time that it
# takes to send the leaves to it.
_INFERENCE_ADVANTAGE = 2


def trial_examples(game: Game) -> Examples:
    """Positions from random games, with random labels."""
    batch, rng = Batch(game, _TRIAL_GAMES), np.random.default_rng(0)
    boards: list[Array] = []
    while len(boards) < _TRIAL_PLIES and not batch.done.all():
        boards.append(batch.observe()[~batch.done])
        batch.step(batch.random_moves(rng))
    seen = game.positions(np.concatenate(boards))
    return Examples.of(seen, rng.random(seen.legal.shape), rng.random(len(seen)))


def _seconds(work: Callable[[], object]) -> float:
    """The shorter time of two calls, since the first may include compiling or allocating."""
    times = []
    for _ in range(2):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def learner_threads(config: Config, device: torch.device) -> int:
    return config.cores if device.type == "cpu" else 1


def _new_learner(config: Config, network: AgentFile, games: int, device: str) -> Learner:
    module = network_from_file(network, network.spec.kind)
    learner = Learner(module, config.learning_at(games), torch.device(device), config.workers)
    learner.trial_steps(trial_examples(config.rules), steps=1)
    return learner


def _step_seconds(config: Config, learner: Learner) -> float:
    examples, learner.steps = trial_examples(config.rules), _TRAINED_STEPS
    with threads.sharing_among(learner_threads(config, learner.device)):
        return _seconds(lambda: learner.trial_steps(examples, _TRIAL_STEPS))


def make_learner(config: Config, state: LearnerState, games: int) -> Learner:
    """A learner in this `state`, with its kernels compiled or its CUDA graph captured and checked.

    It is on the config's device. For "auto", that is whichever takes a trial step faster.
    """
    network = AgentFile(config.rules, config.network_spec, state.weights, {})
    learner = _new_learner(
        config, network, games, "cpu" if config.device == "auto" else config.device
    )
    if config.device == "auto" and torch.cuda.is_available():
        try:
            on_gpu = _new_learner(config, network, games, "cuda")
            learner = min(learner, on_gpu, key=lambda each: _step_seconds(config, each))
        except Exception as error:  # an old card or driver can fail in any number of ways
            log.warning("A trial step on the GPU failed, so the CPU is used: %s", error)
    learner.restore(state)
    return learner


def shared_evaluator(
    config: Config, network: AgentFile, device: torch.device
) -> BatchedEvaluator | None:
    """An evaluator on the learner's GPU for all the actors, if that is faster than their cores.

    Only CUDA is tried, since MPS is not thread-safe. Ray's actors never get one, since they may be
    on other machines.
    """
    if device.type != "cuda" or config.ray_address:
        return None
    try:
        on_gpu = BatchedEvaluator(network_from_file(network, network.spec.kind), device)
    except RuntimeError as error:
        log.warning("The network cannot play as a CUDA graph, so it plays on the CPU: %s", error)
        return None
    return on_gpu if _beats_the_cores(config, network, on_gpu) else None


def _beats_the_cores(config: Config, network: AgentFile, on_gpu: BatchedEvaluator) -> bool:
    """Compare the GPU's time for all the actors' leaves with one core's time for one actor's."""
    actors, on_cpu = config.cores, evaluator_of(network)
    boards = trial_examples(config.rules).boards
    of_one = np.resize(boards, (config.job_games * _LEAVES_A_GAME, boards.shape[1]))
    of_all = np.tile(of_one, (actors, 1))
    cpu_seconds = _seconds(lambda: on_cpu.for_search(of_one))
    return _INFERENCE_ADVANTAGE * _seconds(lambda: on_gpu(of_all)) < cpu_seconds


def describe(config: Config, learner: Learner, evaluator: BatchedEvaluator | None) -> str:
    learning = {"cpu": "on the CPU", "cuda": "on the GPU", "mps": "on MPS"}[learner.device.type]
    learning += " as a CUDA graph" * learner.uses_graph
    playing = "in batches on the GPU" if evaluator else "on the CPU"
    workers = f"{config.workers} worker{'s' * (config.workers > 1)}"
    return f"With {workers}, the network learns {learning} and plays {playing}."
