import numpy as np
import runs

import c3d
from c3d.agents.factory import network_file
from c3d.agents.spec import AgentSpec
from c3d.games.line_game import DEFAULT_GAME
from c3d.training import gatekeeper, self_play
from c3d.training.evaluation import EvaluationMatches, HeldOut
from c3d.training.examples import History
from c3d.training.runs.folder import RunFolder
from c3d.utils import stopping


def test_the_best_checkpoint_is_exported_and_not_the_last(tmp_path, monkeypatch):
    verdicts = iter([True, False, False, False])
    monkeypatch.setattr(gatekeeper, "passes_gate", lambda *_, **__: next(verdicts))
    runs.train(tmp_path)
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
    assert matches.gate_match(strong, weak, is_last=True).games == 20
    assert matches.gate_match(strong, strong, is_last=False).games == 60
    assert matches.gate_match(strong, strong, is_last=True).games > 60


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
    monkeypatch.setattr(self_play.GameBatch, "positions", lambda *_, **__: history)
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
