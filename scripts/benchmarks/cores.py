"""How well a run uses its cores, and how many more it could use."""

import multiprocessing
import os
import pkgutil
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from typing import Any
from unittest import mock

import numpy as np
import psutil
import torch

import c3d
from c3d.agents.specs import AgentSpec
from c3d.nets.build import load_network
from c3d.support import machine, threads
from c3d.training.config.file import find_config, read_config
from c3d.training.learner import Learner
from c3d.training.replay import ReplayBuffer
from c3d.training.self_play import Job, Pupil

_LEARNER_CORES = 16
_TURNS = 3
_STEPS = 40  # two of the optimiser's refreshes
# The kernels that do a run's heavy work, by the names under which they are called.
_KERNELS = (
    "c3d.nets.fused.evaluator.FusedEvaluator._predict",
    "c3d.nets.fused.autograd.FusedNetwork._forward_shard",
    "c3d.nets.fused.autograd.FusedNetwork._backward_shard",
    "c3d.mcts.search.simulate",
    "c3d.solver.solver.search_moves",
    "c3d.solver.solver.prove_moves",
)


def _timed(function: Callable[..., Any], seconds: list[float]) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        start = time.thread_time()
        result = function(*arguments)
        seconds.append(time.thread_time() - start)
        return result

    return call


def _cpu_seconds() -> float:
    """Of this process, and of its children that have ended."""
    return sum(os.times()[:4])


def _train_on(cores: list[int], folder: str) -> tuple[float, float]:
    """The preset's seconds, and the share of its CPU time in this process and in no kernel."""
    psutil.Process().cpu_affinity(cores)
    c3d.train("tiny", f"{folder}/warm-up", progress=False)
    in_kernels: list[float] = []
    with ExitStack() as patches:
        for name in _KERNELS:
            patches.enter_context(mock.patch(name, _timed(pkgutil.resolve_name(name), in_kernels)))
        start, own_before, all_before = time.perf_counter(), time.process_time(), _cpu_seconds()
        c3d.train("connect3d", folder, progress=False)
        outside = time.process_time() - own_before - sum(in_kernels)
        return time.perf_counter() - start, outside / (_cpu_seconds() - all_before)


def workers_per_learner(trained: str, games: int) -> tuple[float, float]:
    """Those that the preset's learner keeps up with, once this many games are played.

    First as measured on all cores, and then as estimated for 16 from one core's times.
    """
    config, file = read_config(find_config("connect3d")), AgentSpec.parse(trained).read_file()
    stage, settings = config.stages[-1], config.learning.after(games)
    job = Job(Pupil(file), stage, settings.td_lambda, range(config.job_games(games, "cpu")), (0,))
    job.run({})
    start = time.perf_counter()
    examples = job.run({}).training
    samples_wanted = stage.reuse * examples.size / (time.perf_counter() - start)

    learner = Learner(load_network(file), settings, torch.device("cpu"))
    saved_seconds = []

    def learning_seconds() -> float:
        start = time.perf_counter()
        learner.learn(ReplayBuffer.of(examples), _STEPS, lambda _: 1e-4, np.random.default_rng(0))
        return time.perf_counter() - start

    def share_in_theory(function: Callable[[Any], Any], tasks: Sequence[Any]) -> list[Any]:
        seconds: list[float] = []
        results = threads.in_turn(_timed(function, seconds), tasks)
        saved_seconds.append(sum(seconds) - max(*seconds, sum(seconds) / _LEARNER_CORES))
        return results

    with threads.sharing_among(machine.core_count()):
        _, measured = learning_seconds(), learning_seconds()
    with mock.patch.object(threads, "share", share_in_theory):
        estimated = learning_seconds() - sum(saved_seconds)
    worker_seconds = _STEPS * settings.batch / samples_wanted
    return worker_seconds / measured, worker_seconds / estimated


def measure() -> dict[str, float]:
    cores, spawn = psutil.Process().cpu_affinity(), multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder:
        with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as fresh:
            # In turns, so that a slow spell of the machine hits both.
            turns = [
                fresh.submit(_train_on, some, f"{folder}/{name}{turn}").result()
                for turn in range(_TURNS)
                for name, some in (("one", cores[:1]), ("all", cores))
            ]
        seconds, shares = np.array(turns).T
        ratios = seconds[::2] / seconds[1::2]
        figures = {
            "all_cores_vs_one": float(np.median(ratios)),
            "all_cores_vs_one_spread": float(np.ptp(ratios)),
            "share_outside_kernels": float(np.median(shares[1::2])),
        }
        for name, games in (("at_first", 0), ("fully_grown", 10**6)):
            measured, estimated = workers_per_learner(f"{folder}/all0", games)
            figures[f"workers_per_learner_{name}"] = measured
            figures[f"workers_per_16_core_learner_{name}"] = estimated
        return figures
