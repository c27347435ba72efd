"""Where games start, and what a run that starts from an agent keeps of it."""

import numpy as np
import pytest
import runs
import stand_ins

import c3d
from c3d.games.symmetry import coordinates
from c3d.nets.agent_file import read_agent_file
from c3d.training.starts import level_openings, mispredicted
from c3d.utils import machine


def valuing(game, value):
    return stand_ins.Function(game, lambda boards: (0.0 * boards, value(boards)))


def test_the_most_level_opening_is_chosen_and_its_stones_lie_together(rng):
    left_of_centre = coordinates((15, 15, 1))[:, 0] - 7
    network = valuing("gomoku", lambda boards: np.tanh(abs(boards) @ left_of_centre / 20))
    boards, turns, plies = level_openings(network, 200, 6, 64, rng)
    assert (plies == abs(boards).sum(axis=1)).all()
    assert (turns == 1 - 2 * (plies % 2)).all()
    assert set(abs(boards).sum(axis=1)) == set(range(7))
    assert set(boards.sum(axis=1)) == {0, -1}
    assert abs(network(boards).values).mean() < 0.02
    assert abs(network(level_openings(network, 200, 6, 1, rng).boards).values).mean() > 0.2
    for board in filter(np.any, boards):
        assert np.ptp(coordinates(network.game.shape)[board != 0], axis=0).max() <= 6


def test_restarts_follow_the_square_of_the_error(rng):
    network = valuing("tictactoe", lambda boards: np.zeros(len(boards)))
    rows = mispredicted(
        network, np.zeros((4, 9), np.int8), np.array([0, 0.5, -1, np.nan]), 5000, rng
    )
    assert np.bincount(rows, minlength=4) / 5000 == pytest.approx([0, 0.2, 0.8, 0], abs=0.02)


def test_a_run_with_both_is_the_same_on_any_number_of_cores(tmp_path, monkeypatch):
    settings = {"stages__1__openings_tried": 4, "stages__1__restarts": 0.5}
    for name, cores in (("one", 1), ("two", 2)):
        monkeypatch.setattr(machine, "core_count", lambda cores=cores: cores)
        runs.train(tmp_path / name, workers=2, **settings)
    assert runs.weights(tmp_path / "one") == runs.weights(tmp_path / "two")


def test_init_skips_a_weaker_teacher_and_stays_the_agent_until_it_is_beaten(tmp_path, caplog):
    harm = {"teacher": "self:sims=2", "games": 32, "learning_rate": 0.09}
    (config := tmp_path / "on.toml").write_text('game = "connect4"\ninit = "connect4"\n')
    settings = {
        "stages": [{"teacher": "heuristic", "games": 16}, harm],
        "evaluation": {"points": 1, "positions": 0, "opponents": ["random"], "games": 40},
    }
    with caplog.at_level("INFO", "c3d"):
        run = c3d.train(config, tmp_path / "run", settings, progress=False)
    assert "Skipping stage 0" in caplog.text
    assert runs.state(run.folder).progress.played == (0, 32)
    assert "No checkpoint has beaten connect4" in run.warning
    assert "self:sims" not in run.warning
    kept, start = (read_agent_file(run.folder / f"{x}.safetensors") for x in ("agent", "start"))
    assert all((kept.weights[name] == x).all() for name, x in start.weights.items())
