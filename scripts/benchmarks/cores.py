"""Training and searching on 1, 2, 4... of this machine's cores, and on its GPU. It needs no extras.

Each run is the `connect3d` preset, cut down to 4,000 games, in a new process that may use only
those cores. That needs Linux or Windows; elsewhere only `workers` limits it.
"""

import math
import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any
from unittest import mock

import psutil
import torch

import c3d
from benchmarks.thinking import searching
from c3d.training.callbacks import Recorder
from c3d.training.runs.folder import RunFolder
from c3d.utils import machine

STRONG = 0.5  # against minimax:depth=2, with no search: the network has caught up with its teacher
_MATCH_GAMES = 400
_SEARCHES = 36  # one of each position
_TRAINING: dict[str, Any] = {"stages.1.games": 3000}
_TRAINING |= {"evaluation.points": 8, "evaluation.positions": 0}
_WIDE: dict[str, Any] = {"network.width": 128, "minutes": 0.5}
_WIDE |= {"evaluation.points": 1, "evaluation.positions": 0}
_WIDE |= {"stages": [{"teacher": "self:sims=32", "games": 1, "reuse": 2}]}


def _core_counts() -> list[int]:
    cores = machine.core_count()
    return sorted({cores, *(2**n for n in range(cores.bit_length()))})


def _cpu_seconds() -> float:
    """Of this process, and of its children that are still running."""
    process = psutil.Process()
    return sum(sum(x.cpu_times()[:2]) for x in (process, *process.children()))


def _train(cores: int, folder: Path, settings: dict[str, Any]) -> tuple[c3d.Run, float]:
    """The run, and the cores that were busy while it trained."""
    if hasattr(process := psutil.Process(), "cpu_affinity"):
        process.cpu_affinity(process.cpu_affinity()[:cores])
    readings: list[tuple[float, float]] = []
    on_progress = Recorder.on_progress

    def reading_the_clocks(*arguments: Any) -> None:
        if not readings or time.perf_counter() - readings[-1][0] > 1:
            readings.append((time.perf_counter(), _cpu_seconds()))
        on_progress(*arguments)

    with mock.patch.object(Recorder, "on_progress", reading_the_clocks):
        run = c3d.train("connect3d", folder, settings | {"workers": cores}, progress=False)
    (start, cpu_at_start), (end, cpu_at_end) = readings[0], readings[-1]
    return run, (cpu_at_end - cpu_at_start) / (end - start)


def _seconds_to_strength(run: c3d.Run) -> float:
    """When the score passed STRONG, between two checkpoints that are measured afterwards."""
    folder, seconds, score = RunFolder(run.folder), 0.0, 0.0
    state = folder.load()
    assert state is not None
    for row in state.metrics[1:]:
        agent, before = folder.checkpoint(int(row["step"])), (seconds, score)
        match = c3d.play_match(agent, "minimax:depth=2", _MATCH_GAMES, seed=0)
        seconds, score = row["seconds"], match.score
        if score >= STRONG:
            return before[0] + (seconds - before[0]) * (STRONG - before[1]) / (score - before[1])
    return math.nan


def _search(threads: int) -> dict[str, float]:
    search = searching("gomoku", threads)
    search()
    start, cpu_at_start = time.perf_counter(), time.process_time()
    simulations = sum(search() for _ in range(_SEARCHES))
    seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_at_start
    return {
        f"search_{threads}_threads_sims_per_s": simulations / seconds,
        f"search_{threads}_threads_busy_cores": cpu_seconds / seconds,
    }


def measure() -> dict[str, float]:
    counts, spawn = _core_counts(), multiprocessing.get_context("spawn")
    runs = {f"{cores}_cores": (cores, _TRAINING | {"device": "cpu"}) for cores in counts}
    if torch.cuda.is_available():
        runs["gpu"] = counts[-1], _TRAINING | {"device": "cuda"}
        runs["wide_cpu"] = counts[-1], _WIDE | {"device": "cpu"}
        runs["wide_gpu"] = counts[-1], _WIDE | {"device": "cuda"}
    figures = {}
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as fresh,
    ):
        for name, (cores, settings) in runs.items():
            run, busy = fresh.submit(_train, cores, Path(folder, name), settings).result()
            figures[f"training_{name}_games_per_s"] = run.games / run.seconds
            figures[f"training_{name}_busy_cores"] = busy
            if "minutes" not in settings:
                figures[f"training_{name}_seconds_to_strength"] = _seconds_to_strength(run)

    for count in counts:
        figures |= _search(count)
    return figures
