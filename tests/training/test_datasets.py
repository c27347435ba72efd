"""Data out, data in, and networks that are trained outside c3d."""

import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest
import reference
import runs
import torch

import c3d
from c3d.training import schedule
from c3d.training.datasets import read_dataset
from c3d.training.learner import Learner
from c3d.training.self_play import Job
from c3d.training.sources import open_sources
from c3d.utils import stopping

GAME = c3d.load_game("tictactoe")


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "labelled.npz"
    c3d.label("minimax", 200, path, game=GAME, seed=0)
    return path


@pytest.fixture
def arrays(labelled):
    return dict(np.load(labelled))


def train(folder, source, passes=20, **settings):
    stages = [{"source": str(source), "games": passes, "learning_rate": 0.02}]
    quick = {"evaluation__points": 1, "evaluation__positions": 0}
    return runs.train(folder, game="tictactoe", stages=stages, **quick | settings)


def test_the_file_holds_the_teachers_labels(arrays):
    boards, policy, value = arrays["boards"], arrays["policy"], arrays["value"]
    assert [x.dtype for x in (boards, policy, value)] == [np.int8, np.float32, np.float32]
    assert (arrays["game"], arrays["format"]) == ("tictactoe", 1)
    assert (~boards.any(axis=1)).sum() == 200
    assert policy.sum(axis=1) == pytest.approx(1, abs=1e-5)
    assert not policy[boards != 0].any()
    for board, move, found in zip(boards[:300].tolist(), policy.argmax(1), value, strict=False):
        results = reference.move_results(GAME, tuple(board))
        assert results[move] == max(results.values()) == found


def test_the_command_writes_the_same_file(cli, labelled, tmp_path):
    cli("label", "--teacher", "minimax", "--games", 200, "--game", GAME, "--seed", 0, "out.npz")
    assert (tmp_path / "out.npz").read_bytes() == labelled.read_bytes()


def test_labelling_needs_less_memory_than_the_file_and_a_few_jobs(tmp_path):
    tracemalloc.start()
    try:
        c3d.label("random", 8000, tmp_path / "out.npz", seed=0)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1.5 * (tmp_path / "out.npz").stat().st_size


def test_a_run_learns_from_a_dataset_and_resumes_exactly(labelled, tmp_path):
    run = train(tmp_path / "whole", labelled, learning__buffer=10)
    assert (run.games, run.warning) == (20, None)
    assert c3d.play_match(run.agent, "random", 200, seed=0).score > 0.8
    assert runs.curves(run.folder)["teacher_agreement/share_validation"][-1][1] > 0.8
    (run.folder / "state.previous.bin").replace(run.folder / "state.bin")
    assert runs.weights(train(tmp_path / "again", labelled).folder) == runs.weights(
        train(run.folder, labelled, learning__buffer=10).folder
    )


def test_a_long_pass_is_saved_in_parts_and_sends_no_jobs(labelled, tmp_path, monkeypatch):
    monkeypatch.setattr(schedule, "_MOST_SAMPLES", 256)
    monkeypatch.setattr(Job, "run", lambda *_: pytest.fail("it sent a job"))
    whole, learn = train(tmp_path / "whole", labelled, 1).folder, Learner.train_steps

    def interrupted(learner, *arguments, **named):
        if learner.steps >= 12:
            raise stopping.Stopped
        return learn(learner, *arguments, **named)

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(Learner, "train_steps", interrupted)
        train(tmp_path / "stopped", labelled, 1)
    stopped = runs.state(tmp_path / "stopped")
    assert stopped.learner.steps == 12 < runs.state(whole).learner.steps
    assert stopped.schedule.spent(stopped.progress) == pytest.approx(0.5, abs=0.15)
    assert runs.weights(train(tmp_path / "stopped", labelled, 1).folder) == runs.weights(whole)
    rates = [rate for _, rate in runs.curves(whole)["schedule/learning_rate"]]
    assert rates == sorted(set(rates), reverse=True)


@pytest.mark.parametrize("name", ["z", "VALUE"])
def test_results_under_another_name_are_pointed_out(name, arrays, tmp_path, caplog):
    arrays[name] = arrays.pop("value")
    np.savez(tmp_path / "own.npz", **arrays)
    read_dataset(tmp_path / "own.npz", GAME)
    assert f"only the policy is learnt. If the results are in '{name}'" in caplog.text


def test_boards_with_x_always_1_are_pointed_out(arrays, labelled, tmp_path, caplog):
    read_dataset(labelled, GAME)
    assert not caplog.text
    o_moves = arrays["boards"].sum(axis=1) < 0
    arrays["boards"][o_moves] *= -1
    np.savez(tmp_path / "own.npz", **arrays)
    read_dataset(tmp_path / "own.npz", GAME)
    assert f"more stones than the other in {o_moves.sum()} of" in caplog.text


def test_validation_rows_are_never_learnt(arrays, tmp_path):
    arrays["value"] = np.linspace(-1, 1, len(arrays["value"]))  # so that it tells the rows apart
    np.savez(tmp_path / "own.npz", **arrays)
    config = runs.state(train(tmp_path / "run", tmp_path / "own.npz", 1).folder).config
    (source,) = open_sources(config, 0).values()
    source.attach(None, None, held_out_filter=lambda: None)
    training, validation = (
        set(x.contents().values.tolist()) for x in (*source.training.values(), source.validation)
    )
    assert len(training) + len(validation) == len(training | validation) == len(arrays["value"])
    assert len(validation) / len(arrays["value"]) == pytest.approx(0.05, abs=0.01)


def test_a_file_as_people_make_it(arrays, labelled, tmp_path):
    counts = np.asfortranarray(np.round(1000 * arrays["policy"]).astype(np.int64))
    np.savez_compressed(tmp_path / "own.npz", boards=arrays["boards"].astype(float), policy=counts)
    own, ours = (read_dataset(x, GAME)[0] for x in (tmp_path / "own.npz", labelled))
    assert (own.boards == ours.boards).all()
    assert c3d.Labels(own.logits).policy(own.boards == 0) == pytest.approx(
        arrays["policy"], abs=0.005
    )
    curves = runs.curves(train(tmp_path / "run", tmp_path / "own.npz", 2).folder)
    assert "loss/policy_validation" in curves
    assert "loss/value_validation" not in curves


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("sprung"),)


def with_row(array, row):
    return np.concatenate([array[:5], [row], array[6:]])


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("boards", lambda x: x[:, :8], r"boards must have the shape \[\d+, 9\]"),
        ("value", lambda x: x[1:], "value must have the shape"),
        ("game", lambda _: "qubic", "game qubic, not tictactoe"),
        ("format", lambda _: 2, "dataset format 2"),
        ("value", lambda x: with_row(x, np.nan), "row 5 .*NaN.* value"),
        ("value", lambda x: with_row(x, 3), "row 5 .*outside -1 to 1"),
        ("policy", lambda x: with_row(x, [np.nan] * 9), "row 5 .*NaN.* policy"),
        ("policy", np.ones_like, "row 1 .*illegal cell"),
        ("policy", lambda x: x - 1, "negative"),
        ("policy", np.zeros_like, "all zeros"),
        ("boards", lambda x: x % 3, "more than 1, -1 and 0"),
        ("boards", lambda x: with_row(x, [-1, -1, -1, 1, 1, 0, 0, 0, 0]), "board 5 has a complete"),
        ("notes", lambda _: np.array([Trap()]), "notes is a pickled array"),
    ],
)
def test_a_bad_file_is_refused_by_cause_before_training(
    name, change, cause, arrays, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    np.savez("bad.npz", **arrays | {name: change(arrays.get(name))})
    with pytest.raises(c3d.C3DError, match=f"bad.npz: .*{cause}"):
        train("run", "bad.npz")
    assert [path.name for path in tmp_path.iterdir()] == ["bad.npz"]


def test_files_that_cannot_be_read(arrays, labelled, tmp_path):
    with zipfile.ZipFile(tmp_path / "huge.npz", "w") as archive:
        for name in ("boards", "policy"):
            with archive.open(f"{name}.npy", "w") as member:
                header = {"descr": "<f4", "fortran_order": False, "shape": (10**12, 9)}
                np.lib.format.write_array_header_1_0(member, header)
    (tmp_path / "cut.npz").write_bytes(labelled.read_bytes()[:5000])
    np.savez(tmp_path / "misspelt.npz", values=arrays.pop("value"), **arrays)
    causes = {
        "huge": "memory is free",
        "cut": "damaged",
        "none": "cannot read",
        "misspelt": "named 'value'",
    }
    for name, cause in causes.items():
        with pytest.raises(c3d.C3DError, match=cause):
            read_dataset(tmp_path / f"{name}.npz", GAME)


def test_a_file_that_has_changed_is_noticed(arrays, tmp_path, caplog):
    np.savez(path := tmp_path / "own.npz", **arrays)
    train(tmp_path / "run", path, 1)
    np.savez(path, **arrays | {"value": -arrays["value"]})
    train(tmp_path / "run", path, 1)
    assert "has changed since this run learnt from it" in caplog.text
    with pytest.raises(c3d.C3DError, match="has changed since the run began"):
        train(tmp_path / "run", path, 2)


class Own(c3d.Network):
    def __init__(self, game, hidden, gain=1.0):
        super().__init__(game)
        self.gain = gain
        self.layers = torch.nn.Sequential(torch.nn.Linear(9, hidden), torch.nn.Linear(hidden, 10))

    def heads(self, board, noise):
        outputs = self.gain * self.layers(board)
        return outputs[:, :-1], outputs[:, -1]


@pytest.mark.parametrize(
    "make", [lambda: Own(GAME, 7, gain=2.0), lambda: c3d.load_network("tictactoe")]
)
def test_a_network_from_ones_own_loop_plays_as_it_was_left(make, arrays, tmp_path, rng):
    network, boards = make(), torch.tensor(arrays["boards"]).float()
    noise = torch.zeros(len(boards), network.noise_size)
    network(boards, noise)[1].sum().backward()
    torch.optim.SGD(network.parameters(), 1e-3).step()
    spec = c3d.save_agent(network, tmp_path / "own.safetensors")
    agent = c3d.load_agent(f"{spec}{',' if 'network=' in spec else ':'}noise=0")
    expected = network(boards, noise)[1].detach()
    assert agent.label(arrays["boards"], rng).values == pytest.approx(expected.numpy(), abs=1e-6)
