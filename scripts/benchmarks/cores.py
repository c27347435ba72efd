"""How well a run uses its cores, and how many more it could use."""

import multiprocessing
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
from c3d.support import threads
from c3d.training.config import Config
from c3d.training.config_file import find_config, read_config
from c3d.training.examples import ReplayBuffer
from c3d.training.generate import Job, Pupil, run_job
from c3d.training.learner import Learner

_LEARNER_CORES = 16
_SHORT_RUN = {"stages.0.games": 256, "stages.1.games": 1152, "evaluation.points": 2}
# The kernels that do a run's heavy work, by the names under which they are called.
_KERNELS = (
    "c3d.mcts.search.simulate",
    "c3d.solver.solver.search_moves",
    "c3d.solver.solver.prove_moves",
    "c3d.nets.fused.evaluator.forward",
    "c3d.nets.fused.autograd.forward",
    "c3d.nets.fused.autograd.backward",
)


def _timed(function: Callable[..., Any], seconds: list[float]) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        start = time.thread_time()
        result = function(*arguments)
        seconds.append(time.thread_time() - start)
        return result

    return call


def _run_on(cores: list[int], folder: str) -> tuple[float, float]:
    """The seconds that a short run takes, and the share of its CPU time outside the kernels."""
    psutil.Process().cpu_affinity(cores)
    c3d.train("tiny", f"{folder}/warm-up", progress=False)
    in_kernels: list[float] = []
    with ExitStack() as patches:
        for name in _KERNELS:
            patches.enter_context(mock.patch(name, _timed(pkgutil.resolve_name(name), in_kernels)))
        start, cpu_start = time.perf_counter(), time.process_time()
        c3d.train("connect3d", folder, _SHORT_RUN, progress=False)
        return time.perf_counter() - start, 1 - sum(in_kernels) / (time.process_time() - cpu_start)


def _workers_per_learner(config: Config, trained: str) -> float:
    """From one core's rates, if 16 cores share whatever the learner gives to threads."""
    file, stage = AgentSpec.parse(trained).read_file(), config.stages[-1]
    job = Job(Pupil(file), stage, config.learning.td_lambda, range(config.job_games(0)), (0,))
    run_job(job, {})
    start = time.perf_counter()
    examples = run_job(job, {}).training
    samples_wanted = stage.reuse * examples.size / (time.perf_counter() - start)

    saved_seconds = []

    def share(function: Callable[[Any], Any], tasks: Sequence[Any]) -> list[Any]:
        seconds: list[float] = []
        results = threads.in_turn(_timed(function, seconds), tasks)
        saved_seconds.append(sum(seconds) - max(*seconds, sum(seconds) / _LEARNER_CORES))
        return results

    learner = Learner(load_network(file), config.learning, torch.device("cpu"))
    buffer, steps = ReplayBuffer.holding(examples, examples.size), 40
    learner.learn(buffer, steps, lambda _: 1e-4, np.random.default_rng(0))
    with mock.patch.object(threads, "share", share):
        start = time.perf_counter()
        learner.learn(buffer, steps, lambda _: 1e-4, np.random.default_rng(0))
        seconds = time.perf_counter() - start - sum(saved_seconds)
    return steps * config.learning.batch / seconds / samples_wanted


def measure() -> dict[str, float]:
    cores, spawn = psutil.Process().cpu_affinity(), multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder:
        with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as fresh:
            alone, _ = fresh.submit(_run_on, cores[:1], f"{folder}/one").result()
            together, outside = fresh.submit(_run_on, cores, f"{folder}/all").result()
        return {"all_cores_vs_one": alone / together, "share_outside_kernels": outside} | {
            f"workers_per_learner_{name}": _workers_per_learner(
                read_config(find_config(name)), f"{folder}/all"
            )
            for name in ("connect3d", "cluster")
        }
