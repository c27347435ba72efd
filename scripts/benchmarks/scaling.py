"""Time and memory at ten times the work, as ratios: above 10 would be worse than linear."""

import statistics
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

import c3d
from benchmarks.self_play import self_play
from c3d.games.line_game import DEFAULT_GAME
from c3d.nets.build import build_network
from c3d.nets.spec import LineNetSpec
from c3d.training.config.keys import Config, Learning, Stage
from c3d.training.examples import Examples
from c3d.training.runs.state import RunState


def _use_buffer(capacity: int) -> None:
    """Fill it, sample all of it, and save it."""
    learning, rng = Learning(buffer=capacity), np.random.default_rng(0)
    state = RunState.start(
        Config(learning=learning, stages=(Stage(teacher="random", games=1),)), {}
    )
    positions = c3d.Batch(DEFAULT_GAME, 1000).positions()
    examples = Examples.of(positions, np.zeros(positions.legal.shape), np.zeros(1000))
    for _ in range(capacity // 1000):
        state.buffer.add(examples)
        state.buffer.take(torch.tensor(rng.integers(state.buffer.size, size=1000)))
    with tempfile.TemporaryDirectory() as folder:
        state.save(Path(folder, "state"), Path(folder, "previous"))


def _cost(work: Callable[[int], object], size: int) -> tuple[float, float]:
    """Median seconds, and the peak of bytes allocated by Python and NumPy."""
    tracemalloc.start()
    work(size)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        work(size)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), peak


def measure() -> dict[str, float]:
    network = build_network(DEFAULT_GAME, LineNetSpec()).evaluator()
    self_play(network, 1, 2)  # compiles
    cases: dict[str, tuple[Callable[[int], object], int]] = {
        "games": (lambda games: self_play(network, games, 16), 16),
        "buffer": (_use_buffer, 100_000),
        "sims": (lambda sims: self_play(network, 8, sims), 32),
    }
    figures = {}
    for name, (work, size) in cases.items():
        small, large = _cost(work, size), _cost(work, 10 * size)
        figures[f"time_at_10x_{name}"] = large[0] / small[0]
        figures[f"memory_at_10x_{name}"] = large[1] / small[1]
    return figures
