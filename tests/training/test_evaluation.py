import re
from dataclasses import replace

import numpy as np
import pytest
import runs

import c3d
from c3d.agents.factory import network_file
from c3d.agents.spec import AgentSpec
from c3d.arena.ratings import rating_against
from c3d.games.line_game import DEFAULT_GAME
from c3d.training import evaluation, gatekeeper, self_play
from c3d.training.config.file import find_config, read_config
from c3d.training.evaluation import EvaluationMatches, HeldOut
from c3d.training.examples import History
from c3d.training.runs.folder import RunFolder
from c3d.utils import stopping


def test_the_best_checkpoint_is_exported_and_not_the_last(tmp_path, monkeypatch):
    verdicts = iter([True, False, False, False])
    monkeypatch.setattr(gatekeeper, "passes_gate", lambda *_, **__: next(verdicts))
    runs.train(tmp_path, evaluation__points=5)
    second = list(RunFolder(tmp_path).checkpoints().values())[1]
    assert (tmp_path / "agent.safetensors").read_bytes() == second.read_bytes()


def test_a_weaker_network_does_not_replace_the_best(tiny_run):
    matches = EvaluationMatches(runs.state(tiny_run).config, [], {}, {})
    strong = network_file(AgentSpec.parse("connect3d"))
    weak = network_file(AgentSpec.parse(str(tiny_run / "start.safetensors")))
    for best_is_init in (False, True):
        assert gatekeeper.passes_gate(matches.gate_match(strong, weak, False), best_is_init)
        assert not gatekeeper.passes_gate(matches.gate_match(weak, strong, False), best_is_init)


def test_the_best_does_not_slide_down_by_losses_within_the_interval():
    def match(wins):
        return c3d.Match(np.where(np.arange(100) < wins, 1, -1).reshape(50, 2).T, 100)

    assert match(46).score + match(46).ci95 > 0.5
    assert [gatekeeper.passes_gate(match(x), False) for x in (46, 49, 50, 54)] == [0, 0, 1, 1]
    assert [gatekeeper.passes_gate(match(x), True) for x in (54, 70)] == [0, 1]


def test_a_close_match_at_the_gate_goes_on_and_a_clear_one_does_not(tiny_run):
    matches = EvaluationMatches(runs.state(tiny_run).config, [], {}, {})
    strong, weak = (network_file(AgentSpec.parse(x)) for x in ("connect3d", str(tiny_run)))
    strong = replace(strong, training={"games": 100})
    assert matches.gate_match(strong, weak, is_last=True).games == 20
    assert matches.gate_match(strong, strong, is_last=False).games == 60
    assert matches.gate_match(strong, strong, is_last=True).games > 60


def test_in_a_long_run_the_gate_prefers_the_network_that_is_stronger_with_a_search(tiny_run):
    """The rival has the same policy, and a value that is the wrong way round."""
    config, sound = runs.state(tiny_run).config, network_file(AgentSpec.parse("connect3d"))
    misled = replace(
        sound, weights=sound.weights | {"value.weight": -sound.weights["value.weight"]}
    )
    matches = EvaluationMatches(config, [], {}, {})

    def passes_after(games):
        match = matches.gate_match(replace(sound, training={"games": games}), misled, False)
        return gatekeeper.passes_gate(match, best_is_init=True)

    assert [passes_after(100), passes_after(100_000)] == [False, True]


def test_checkpoints_meet_from_level_openings_where_the_stage_plays_from_them():
    network = network_file(AgentSpec.parse("gomoku"))

    def x_score(tries):
        settings = {"stages.1.openings_tried": tries, "stages.1.opening": 6}
        matches = EvaluationMatches(read_config(find_config("gomoku"), settings), [], {}, {})
        return np.mean(matches.checkpoint_match(network, network, 200).margins[0] > 0)

    assert x_score(32) < x_score(1) - 0.1


def test_a_match_that_runs_out_of_time_has_played_on_every_board(monkeypatch):
    boards = []

    def run_match(first, second, games, *_):
        if len(boards) == 6:
            raise stopping.OutOfTime
        boards.append(first.game.cells)
        return c3d.Match(np.zeros((2, games // 2)), games)

    monkeypatch.setattr(evaluation, "run_match", run_match)
    config = read_config(find_config("gomoku"), {"stages.1.shapes": ["15x15*2", "20x20"]})
    network = network_file(AgentSpec.parse("gomoku"))
    with stopping.within(1000):
        match = EvaluationMatches(config, [], {}, {}).checkpoint_match(network, network, 600)
    assert set(boards) == {225, 400}
    assert match.games < 600


def test_the_trainer_never_learns_the_held_out_positions(tmp_path, monkeypatch):
    held_out = HeldOut(DEFAULT_GAME, 20)
    held_out.find()
    held_out.solve()
    solved = held_out.solved[0].positions.boards
    reached = np.concatenate([solved, solved[:, ::-1], np.zeros((1, 64), np.int8)])
    zeros = np.zeros(len(reached), int)
    labels = c3d.Labels(np.zeros(reached.shape), values=zeros)
    history = History.of(
        zeros, zeros > 0, zeros, zeros, DEFAULT_GAME.positions(reached), labels, zeros > 0
    )
    monkeypatch.setattr(self_play.GamesInPlay, "history_with_targets", lambda *_, **__: history)
    runs.train(tmp_path, stages=[{"teacher": "random", "games": 1}])
    assert len(solved) > 1
    assert runs.state(tmp_path).buffer.contents().boards.tolist() == [[0] * 64]


def test_the_mistakes_are_counted_even_if_no_time_is_left_for_matches(tiny_run):
    held_out = HeldOut(DEFAULT_GAME, 20)
    held_out.find()
    held_out.solve()
    matches = EvaluationMatches(runs.state(tiny_run).config, held_out.solved, {}, {})
    with stopping.within(0):
        figures = matches.measure(c3d.load_agent(tiny_run).evaluator).figures
    assert list(figures) == ["strength/mistake_rate"]


def test_a_missing_curve_of_mistakes_is_explained(caplog):
    held_out = HeldOut(DEFAULT_GAME, 20)
    held_out.find()
    with stopping.within(0):
        held_out.solve()
    assert "no curve of mistakes" in caplog.text


def test_the_rating_against_earlier_checkpoints_follows_their_true_strengths(rng):
    """A run that gains 60 Elo at each checkpoint, with results drawn from the Elo model."""

    def match(difference):
        wins = rng.random((2, 500)) < 1 / (1 + 10 ** (-difference / 400))
        return c3d.Match(np.where(wins, 1, -1), 1000)

    ratings = [0.0, 60.0]
    for _ in range(9):
        ratings.append(rating_against([(ratings[-1], match(60)), (ratings[-2], match(120))]))
    assert ratings[-1] == pytest.approx(600, abs=50)


def test_a_run_has_its_own_rating_its_games_figures_and_the_gain_of_its_last_half(tiny_run):
    curves, rows = runs.curves(tiny_run), runs.state(tiny_run).metrics
    assert curves["strength/self_elo"][0] == (0, 0)
    assert len(curves["strength/self_elo"]) == len(rows)
    assert rows[-1]["strength/self_elo"] > 100
    assert {length for _, length in curves["self_play/length"]} == {64}
    gain = runs.train(tiny_run).last_half
    assert gain.since_games in [row["games"] for row in rows if 0.4 < row["games"] / 96 < 0.6]
    assert gain.ci95 > 0


def test_the_figures_of_random_play_are_the_known_ones(tmp_path):
    stages = [{"teacher": "random", "games": 4000, "opponents": [], "reuse": 0.01}]
    learning = {"round_games": 4000, "job_games": 1000}
    runs.train(tmp_path, game="tictactoe", stages=stages, learning=learning, evaluation__points=1)
    row = runs.state(tmp_path).metrics[-1]
    found = [row[f"self_play/{name}"] for name in ("x_score", "draws", "length")]
    assert found == pytest.approx([0.648, 0.127, 7.63], abs=0.05)


def test_a_timed_run_says_which_curves_it_left_out(cli, monkeypatch):
    monkeypatch.setattr(HeldOut, "solve", lambda self: None)
    shown = cli("train", "tiny", "--minutes", 0.02, "--out", "run").stdout
    assert re.search(r"For lack of time, it left out .*the curve strength/mistake_rate", shown)
