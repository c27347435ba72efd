"""`c3d balance`, against what is known of some games."""

import json

import numpy as np
import pytest

import c3d
from c3d.analysis import balance as measuring
from c3d.arena.intervals import half_width_with_repeats


@pytest.fixture
def hurried(monkeypatch):
    for name in ("_SECONDS", "_LEAST_SECONDS", "_PROOF_SECONDS", "_SMALL_GAME_PROOF_SECONDS"):
        monkeypatch.setattr(measuring, name, 0.5)


def test_random_tic_tac_toe_has_its_known_results():
    """X wins 58.5% and O 28.8%, in 7.63 moves on average."""
    (found,) = c3d.balance("tictactoe", agent="random", games=20_000, seed=0)
    assert found["x_score"] == pytest.approx(0.585 + 0.127 / 2, abs=found["ci95"])
    assert found["ci95"] < 0.01
    assert found["draws"] == pytest.approx(0.127, abs=0.01)
    assert found["length"] == pytest.approx(7.63, abs=0.03)
    assert found["branching"] == pytest.approx(5.6, abs=0.1)
    assert [(x["move"], x["value"], x["exact"]) for x in found["openings"]] == [
        (cell, 0, True) for cell in range(9)
    ]


def test_small_hex_is_won_from_the_short_diagonal_and_the_middle_row():
    (found,) = c3d.balance("hex.py:size=3", agent="rollouts:sims=64", games=200, seed=0)
    assert all(x["exact"] for x in found["openings"])
    assert [x["move"] for x in found["openings"] if x["value"] == 1] == [2, 3, 4, 5, 6]
    assert [row["agent"] for row in found["players"]] == [
        "random",
        "rollouts:sims=8",
        "rollouts:sims=64",
    ]
    assert found["x_score"] > found["players"][0]["x_score"]
    assert found["distinct"] > 1


def test_variants_stand_side_by_side(cli, hurried):
    variants = "go.py:size=3,komi=0.5", "go.py:size=3,komi=9.5"
    shown = cli("balance", *variants, "--games", 4, "--seed", 0).stdout
    rows = [line.split() for line in shown.splitlines()[1:7]]
    assert [row[1] for row in rows] == [*variants] * 3
    assert "0.00 (0.00 to" in shown.splitlines()[2]  # that komi is more than the whole board
    assert shown.count("First moves of") == 2


def test_moves_of_several_parts_are_counted_whole(cli, hurried):
    printed = cli("balance", "breakthrough.py", "--agent", "random", "--games", 20, "--json").stdout
    (found,) = json.loads(printed)
    assert len(found["openings"]) == 16
    assert found["openings"][0]["move"] == [6, 12]
    assert 14 < found["branching"] < 22
    assert 15 < found["length"] < 40


def test_one_game_played_many_times_is_still_one_game(hurried):
    (found,) = c3d.balance("tictactoe", agent="tictactoe:sims=0,noise=0", games=50)
    assert (found["games"], found["distinct"], found["ci95"]) == (50, 1, 0.5)


def test_the_interval_covers_the_truth_when_games_repeat(rng):
    covered = 0
    for _ in range(500):
        scores, counts = (rng.random(40) < 0.7).astype(float), rng.geometric(0.2, 40)
        covered += abs(scores @ counts / counts.sum() - 0.7) <= half_width_with_repeats(
            scores, counts
        )
    assert 0.92 < covered / 500 < 0.995
    assert half_width_with_repeats(np.array([1.0, 0]), np.array([900, 100])) > 0.5
