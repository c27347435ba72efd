import numpy as np
import runs

import c3d
from c3d.nets.build import build_network
from c3d.nets.spec import LineNetSpec
from c3d.support import stopping
from c3d.training.evaluation import Gauntlet, HeldOut
from c3d.training.examples import Examples
from c3d.training.runs.folder import RunFolder
from c3d.training.self_play import Job, Played


def test_the_best_checkpoint_is_exported_and_not_the_last(tmp_path, monkeypatch):
    verdicts = iter([True, False, False, False])
    monkeypatch.setattr(Gauntlet, "passes_gate", lambda *_: next(verdicts))
    runs.train(tmp_path)
    second = list(RunFolder(tmp_path).checkpoints().values())[1]
    assert (tmp_path / "agent.safetensors").read_bytes() == second.read_bytes()


def test_a_weaker_network_does_not_replace_the_best(tiny_run):
    gauntlet = Gauntlet(runs.state(tiny_run).config, HeldOut(c3d.Game(), 0), {})
    strong = c3d.load_agent("connect3d").evaluator
    weak = build_network(c3d.Game(), LineNetSpec()).evaluator()
    for best_is_init in (False, True):
        assert gauntlet.passes_gate(strong, weak, best_is_init)
        assert not gauntlet.passes_gate(weak, strong, best_is_init)


def test_the_trainer_never_learns_the_held_out_positions(tmp_path, monkeypatch):
    held_out = HeldOut(c3d.Game(), 20)
    held_out.find()
    held_out.solve()
    solved = held_out.solved[0].boards
    reached = np.concatenate([solved, solved[:, ::-1], np.zeros((1, 64), np.int8)])
    examples = Examples.blank(len(reached), 64)._replace(boards=reached)
    monkeypatch.setattr(Job, "run", lambda *_: Played(1, examples, examples))
    runs.train(tmp_path, stages=[{"teacher": "random", "games": 1}])
    assert len(solved) > 1
    assert runs.state(tmp_path).buffer.contents().boards.tolist() == [[0] * 64]


def test_the_mistakes_are_counted_even_if_no_time_is_left_for_matches(tiny_run):
    held_out = HeldOut(c3d.Game(), 20)
    held_out.find()
    held_out.solve()
    gauntlet = Gauntlet(runs.state(tiny_run).config, held_out, {})
    with stopping.within(0):
        figures = gauntlet.measure(c3d.load_agent(tiny_run).evaluator).figures
    assert list(figures) == ["strength/mistake_rate"]


def test_a_missing_curve_of_mistakes_is_explained(caplog):
    held_out = HeldOut(c3d.Game(), 20)
    held_out.find()
    with stopping.within(0):
        held_out.solve()
    assert "no curve of mistakes" in caplog.text
