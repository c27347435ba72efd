"""How long a person waits: for the first move of a game, and for a strong agent."""

import os
import statistics
import subprocess
import sys
import tempfile
import time

import c3d

STRONG = 0.60  # against minimax:depth=2, with no search


def _first_move(cache: str) -> float:
    """Seconds from the command until the shipped agent, which starts, has moved."""
    command = [sys.executable, "-m", "c3d", "play", "--first", "o"]
    start = time.perf_counter()
    environment = os.environ | {"NUMBA_CACHE_DIR": cache}
    with subprocess.Popen(
        command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        assert process.stdout is not None
        next(line for line in process.stdout if line.startswith("O played"))
        seconds = time.perf_counter() - start
        process.communicate()
    return seconds


def _minutes_to_strength() -> float:
    """Train the connect3d preset afresh for longer each time, until it is strong."""
    for minutes in (0.5, 0.75, 1, 1.5, 2, 3, 4, 6):
        with tempfile.TemporaryDirectory() as folder:
            run = c3d.train("connect3d", folder, {"minutes": minutes}, progress=False)
            if c3d.play_match(run.agent, "minimax:depth=2", 1000, seed=0).score >= STRONG:
                return minutes
    raise SystemExit(f"no run reached a score of {STRONG}")


def measure() -> dict[str, float]:
    with tempfile.TemporaryDirectory() as cache:
        cold, *cached = (_first_move(cache) for _ in range(4))
    return {
        "first_move_cold_s": cold,
        "first_move_cached_s": statistics.median(cached),
        "minutes_to_strength": _minutes_to_strength(),
    }
