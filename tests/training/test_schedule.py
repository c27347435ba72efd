"""Runs budgeted in minutes. Their clock is one that the test winds, so nothing here is timed."""

import types

import numpy as np
import pytest
import runs

import c3d
from c3d.training import loop, schedule, self_play
from c3d.training.examples import lambda_returns
from c3d.utils import stopping


@pytest.fixture
def clock(monkeypatch):
    """Each move of a job's games takes `clock.move` seconds, and nothing else takes any."""
    clock = types.SimpleNamespace(now=0.0, move=0.01, stop_at=np.inf)
    clock.time = clock.monotonic = lambda: clock.now

    class Ticking(c3d.Batch):
        def step(self, moves):
            clock.now += clock.move
            if clock.now > clock.stop_at:
                raise stopping.Stopped
            super().step(moves)

    monkeypatch.setattr(self_play, "Batch", Ticking)
    for module in (self_play, stopping, schedule, loop):
        monkeypatch.setattr(module, "time", clock)
    return clock


def train(folder, **settings):
    return runs.train(folder, workers=1, evaluation__positions=0, **settings)


def test_the_clock_drives_the_stages_and_the_schedule(clock, tmp_path):
    run = train(tmp_path, minutes=0.5)
    assert 29 <= run.seconds <= 30
    taught, self_played = runs.state(tmp_path).progress.played
    assert taught / self_played == pytest.approx(64 / 32, rel=0.15)  # the shares of tiny's stages
    rates = np.array([rate for _, rate in runs.curves(tmp_path)["schedule/learning_rate"]])
    (second_stage,) = np.flatnonzero(np.diff(rates) > 0) + 1
    assert rates[[0, second_stage]] == pytest.approx([0.02, 0.005], rel=0.05)
    assert rates[[second_stage - 1, -1]] == pytest.approx([0.02 / 50, 0.005 / 50], rel=0.3)
    assert run.scores.keys() == {"random", "heuristic"}


def test_it_ends_on_time_where_no_game_can_be_finished(clock, tmp_path):
    clock.move = 2
    run = train(tmp_path, minutes=1, stages__0__teacher="minimax:depth=1")
    assert 58 <= run.seconds <= 60 + clock.move
    assert runs.state(tmp_path).learner.steps > 0  # from the teacher's own values


def test_a_player_that_is_too_slow_to_finish_a_game_is_named(clock, tmp_path):
    clock.move = 2
    assert "Stage 0 finished no game, since heuristic was" in train(tmp_path, minutes=1).warning


def test_a_stopped_run_can_be_played_and_resumes_with_the_time_left(clock, tmp_path, rng):
    clock.stop_at = 2
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path, minutes=0.2, evaluation__points=1)
    stopped = runs.state(tmp_path)
    assert stopped.best is None
    assert c3d.load_agent(tmp_path).moves(np.zeros((1, 64), np.int8), rng).shape == (1,)

    clock.now, clock.stop_at = 1000, np.inf
    assert train(tmp_path, evaluation__points=1).seconds == pytest.approx(12, abs=0.3)
    assert clock.now - 1000 == pytest.approx(12 - stopped.progress.seconds, abs=0.3)


def test_only_more_minutes_extend_a_finished_run(clock, tmp_path):
    first = train(tmp_path, minutes=0.1)
    assert train(tmp_path, minutes=0.1) == first
    with pytest.raises(c3d.C3DError, match="raise --minutes"):
        train(tmp_path, stages__1__games=64)
    longer = train(tmp_path, minutes=0.2)
    assert longer.seconds == pytest.approx(12, abs=0.3)
    assert longer.against_previous.games > 0


def test_a_game_that_was_cut_short_ends_on_the_teachers_value():
    values = np.array([[0.2, np.nan], [0.6, np.nan], [np.nan, np.nan]])
    traces, discounts = np.full((3, 2), 0.5), np.ones((3, 2))
    targets = lambda_returns(values, traces, discounts, results=np.full(2, np.nan))
    assert targets[:2, 0] == pytest.approx([0.4, 0.6])
    assert np.isnan(targets[:, 1]).all()  # with no value and no result, there is no target


def test_the_options_of_the_command(clock, cli, tmp_path):
    cli("train", "tiny", "--minutes", 0.02, "--game", "tictactoe", "--set", "workers=1")
    config = runs.state(tmp_path / "runs" / "tiny").config
    assert (config.minutes, config.game) == (0.02, "tictactoe")
    assert "greater than 0" in cli("train", "tiny", "--minutes", 0).stderr
