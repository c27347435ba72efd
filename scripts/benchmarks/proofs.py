"""How long `c3d.analyze` takes to prove things, on all cores, and BitBully beside it.

The public positions are read from the folder that C3D_DATA names, and left out without it.
"""

import os
import time
from pathlib import Path

import numpy as np
from bitbully import bitbully_core

import c3d
from c3d.arena.openings import random_openings
from c3d.games.notation import format_view

_EMPTY_BOARDS = {
    "five_by_five": "gomoku:shape=5x5,connect=4",
    "seven_by_seven": "gomoku:shape=7x7",
    "points_3x3x3": "connect3d:size=3",
    "qubic": "qubic",
    "connect4": "connect4",
}
_LONGEST_MS, _SHORT_MS = 600_000, 10_000
_PONS_STRIDE = 25  # BitBully would take hours over all 1,000
_LEVEL_GAMES, _LEVEL_STONES = 10, (20, 28)


def _timed(position: str, game: str, ms: float) -> tuple[float, int | None]:
    """The seconds, and the result if it was proved. Nothing is kept from an earlier position."""
    start = time.perf_counter()
    report = c3d.analyze(position, game, ms=ms)
    return time.perf_counter() - start, report["value"] if report["exact"] else None


def _bitbully(columns: str) -> tuple[float, int]:
    """With no book, and a window that asks only who wins."""
    board, solver = bitbully_core.BoardCore(), bitbully_core.BitBullyCore()
    for column in columns:
        board.play(int(column) - 1)
    start = time.perf_counter()
    score = solver.negamax(board, -1, 1, 0)
    return time.perf_counter() - start, int(np.sign(score))


def pons(data: Path) -> dict[str, float]:
    ours = theirs = 0.0
    for line in (data / "connect4" / "Test_L1_R3").read_text().splitlines()[::_PONS_STRIDE]:
        columns, score = line.split()
        own_seconds, own_result = _timed(columns, "connect4", _LONGEST_MS)
        their_seconds, their_result = _bitbully(columns)
        assert own_result == their_result == np.sign(int(score)), columns
        ours, theirs = ours + own_seconds, theirs + their_seconds
    return {"pons_s": ours, "pons_bitbully_s": theirs, "pons_time_vs_bitbully": ours / theirs}


def puzzles(data: Path) -> dict[str, float]:
    lines = (data / "gomoku-puzzles.txt").read_text().splitlines()
    times, results = zip(*(_timed(x.split()[0], "gomoku", _SHORT_MS) for x in lines), strict=True)
    return {"puzzles_proved": results.count(1), "puzzles_longest_s": max(times)}


def level_positions(name: str, stones: int, count: int) -> list[str]:
    """From games of the shipped agent against itself, after two random moves."""
    agent, rng = c3d.load_agent(f"{name}:sims=32"), np.random.default_rng(0)
    batch = random_openings(agent.game, 4 * count, 2, rng)
    for _ in range(stones - 2):
        moves = batch.random_moves(rng)
        moves[~batch.done] = agent.moves(batch.observe()[~batch.done], rng)
        batch.step(moves)
    texts = (format_view(batch.game.layout, board) for board in batch.observe()[~batch.done])
    return list(dict.fromkeys(texts))[:count]


def score_four() -> dict[str, float]:
    figures = {}
    for stones in _LEVEL_STONES:
        positions = level_positions("score-four", stones, _LEVEL_GAMES)
        proved = [_timed(x, "score-four", _SHORT_MS)[1] is not None for x in positions]
        figures[f"score_four_{stones}_stones_proved"] = float(np.mean(proved))
    return figures


def empty_board(name: str) -> float:
    c3d.analyze("start", _EMPTY_BOARDS[name], ms=100)  # compiles the kernels
    seconds, result = _timed("start", _EMPTY_BOARDS[name], _LONGEST_MS)
    return np.inf if result is None else seconds


def measure() -> dict[str, float]:
    figures = {f"prove_{name}_s": empty_board(name) for name in _EMPTY_BOARDS} | score_four()
    if folder := os.environ.get("C3D_DATA"):
        figures |= pons(Path(folder)) | puzzles(Path(folder))
    return figures
