import contextlib
import threading
from concurrent.futures import Future
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
import runs
import torch

import c3d
from c3d.agents.neural import NeuralAgent
from c3d.nets.agent_file import AgentFile, read_agent_file
from c3d.nets.base import weights_of
from c3d.nets.build import build_network
from c3d.nets.spec import NetworkSpec
from c3d.support import machine, threads
from c3d.training import loop as trainer
from c3d.training.config.file import presets, read_config
from c3d.training.config.keys import Config, Learning, Stage
from c3d.training.data.examples import Examples, ReplayBuffer
from c3d.training.data.games import Job, Played, Pupil, run_job
from c3d.training.evaluation.gauntlet import Gauntlet
from c3d.training.evaluation.held_out import HeldOut
from c3d.training.learning import devices
from c3d.training.learning.learner import Learner
from c3d.training.runs.folder import RunFolder
from c3d.training.workers import threads as workers
from c3d.training.workers.backlog import Backlog


def play(teacher, games=40, seed=0, td_lambda=0.7, agents=None, **options):
    game, spec = c3d.load_game("tictactoe"), NetworkSpec(kind="mlp")
    learner = AgentFile(game, spec, weights_of(build_network(game, spec)), {})
    stage = Stage(teacher=teacher, games=games, **options)
    return run_job(Job(Pupil(learner), stage, td_lambda, range(games), (seed,)), agents or {})


def has_learnt(agent):
    return c3d.play_match(agent, "random", 200, seed=0).score > 0.9


def untrained(run):
    config = runs.state(run.folder).config
    return NeuralAgent(build_network(config.rules, config.network, config.seed).evaluator())


@pytest.mark.parametrize("kind", ["linenet", "conv3d", "mlp"])
def test_each_network_learns_with_its_defaults(kind, tmp_path):
    stage = {"teacher": "heuristic", "games": 96}
    run = runs.train(tmp_path, network={"kind": kind}, stages=[stage], evaluation__points=1)
    assert has_learnt(run.agent)
    assert not has_learnt(untrained(run))


@pytest.mark.parametrize("kind", ["mlp", "conv3d", "linenet"])
def test_each_network_learns_its_teachers_play_with_nothing_but_defaults(tmp_path, kind):
    config = tmp_path / "bare.toml"
    config.write_text(
        f'network = {{kind = "{kind}"}}\nstages = [{{teacher = "heuristic", games = 96}}]\n'
        'evaluation = {points = 1, positions = 0, opponents = ["heuristic"]}'
    )
    assert c3d.train(config, tmp_path / "run", progress=False).scores["heuristic"] > 0.4


def test_self_play_learns_with_no_teacher(tmp_path):
    stage = {"teacher": "self:sims=16", "games": 160, "reuse": 3, "learning_rate": 0.01}
    run = runs.train(
        tmp_path, game="qubic", stages=[stage], evaluation__points=1, evaluation__positions=0
    )
    assert has_learnt(run.agent)
    assert not has_learnt(untrained(run))


def test_self_play_improves_on_a_taught_start(tiny_run, tmp_path):
    stage = {"teacher": "self:sims=16", "games": 160, "reuse": 2, "learning_rate": 0.01}
    run = runs.train(tmp_path, init=str(tiny_run), stages=[stage], evaluation__points=1)
    match = c3d.play_match(run.agent, str(tiny_run), 400, seed=0)
    assert match.score - match.ci95 > 0.55


def test_a_short_run_on_a_wrapped_board_passes_the_heuristic(tmp_path):
    stage = {"teacher": "minimax:depth=1", "games": 96, "reuse": 2, "learning_rate": 0.02}
    run = runs.train(
        tmp_path,
        game="connect3d:wrap=true",
        stages=[stage],
        evaluation__points=1,
        evaluation__positions=0,
    )
    assert c3d.play_match(run.agent, "heuristic", 100, seed=0).score > 0.6


def test_the_seed_decides_the_run(tiny_run, tmp_path):
    assert runs.weights(runs.train(tmp_path, seed=1).folder) != runs.weights(tiny_run)


@pytest.mark.parametrize("kind", ["linenet", "conv3d", "mlp"])
def test_the_number_of_workers_changes_nothing(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "core_count", lambda: 4)  # so a linenet plays in processes
    settings = {"network__kind": kind, "learning__batch": 600, "evaluation__points": 1}
    settings |= {"stages__0__games": 32, "stages__1__games": 16, "evaluation__positions": 0}
    one, many = (runs.train(tmp_path / str(n), workers=n, **settings).folder for n in (1, 4))
    assert runs.weights(one) == runs.weights(many)


def test_batches_and_rounds_grow_with_the_games(tmp_path):
    stages = [{"teacher": "random", "games": 88, "opponents": []}]
    sizes = {"learning__round_games": 2, "learning__grow_after": 4, "learning__buffer": 150}
    runs.train(tmp_path, stages=stages, evaluation__points=1, **sizes)
    games, steps = np.array(runs.curves(tmp_path)["progress/steps"]).T
    assert games.tolist() == [2, 4, 8, 12, 16, *range(24, 65, 8), 80, 88]
    assert np.diff(steps).max() == 2  # twice the games in batches of twice the size
    assert runs.state(tmp_path).buffer.size == 8 * 150
    rates = dict(runs.curves(tmp_path)["schedule/learning_rate"])
    assert rates[4] / rates[2] == pytest.approx(2**0.5, rel=0.01)


def test_rounds_go_on_while_an_evaluation_is_stuck(tiny_run, tmp_path, monkeypatch):
    last_round, measure, after_round = threading.Event(), Gauntlet.measure, trainer.after_round

    def stuck(*arguments):
        assert last_round.wait(timeout=120)
        return measure(*arguments)

    def noting(config, progress, plan, *more):
        if not plan.games:
            last_round.set()
        return after_round(config, progress, plan, *more)

    monkeypatch.setattr(Gauntlet, "measure", stuck)
    monkeypatch.setattr(trainer, "after_round", noting)
    runs.train(tmp_path)
    assert runs.curves(tmp_path)["score/heuristic"] == runs.curves(tiny_run)["score/heuristic"]


def test_every_curve_is_written(tiny_run):
    curves = runs.curves(tiny_run)
    groups = {"loss", "teacher_agreement", "score", "margin", "policy_entropy", "variety"}
    groups |= {"progress", "final"}
    assert {tag.split("/")[0] for tag in curves} == groups | {"throughput", "schedule", "strength"}
    assert {"loss/value_validation", "strength/elo", "strength/mistake_rate"} <= curves.keys()
    for tag, points in curves.items():
        assert len(points) >= (1 if tag.startswith("final/") else 5)
        assert np.isfinite(points).all()
    tags = runs.events(tiny_run).Tags()
    assert tags["images"] == ["policy"]
    assert "config/text_summary" in tags["tensors"]


def test_the_best_checkpoint_is_exported_and_not_the_last(tmp_path, monkeypatch):
    verdicts = iter([True, False, False, False])
    monkeypatch.setattr(Gauntlet, "passes_gate", lambda *_: next(verdicts))
    runs.train(tmp_path)
    second = list(RunFolder(tmp_path).checkpoints().values())[1]
    assert (tmp_path / "agent.safetensors").read_bytes() == second.read_bytes()


def test_a_weaker_network_does_not_replace_the_best(tiny_run):
    gauntlet = Gauntlet(runs.state(tiny_run).config, HeldOut(c3d.Game(), 0), {})
    strong = c3d.load_agent("connect3d").evaluator
    weak = build_network(c3d.Game(), NetworkSpec()).evaluator()
    assert gauntlet.passes_gate(strong, weak)
    assert not gauntlet.passes_gate(weak, strong)


def test_checkpoints_are_pruned_evenly(tiny_run, tmp_path):
    file = read_agent_file(tiny_run / "agent.safetensors")
    for step in range(1, 101):
        RunFolder(tmp_path).add_checkpoint(step, replace(file, training={"step": step}), keep=6)
    steps = list(RunFolder(tmp_path).checkpoints())
    assert (len(steps), steps[0], steps[-1]) == (6, 1, 100)
    assert np.diff(steps).max() <= 40


def test_validation_games_are_held_out_whole():
    played = play("random")
    starts = [(~part.boards.any(axis=1)).sum() for part in (played.training, played.validation)]
    assert starts == [38, 2]


def test_without_a_value_of_its_own_a_teacher_uses_the_result():
    games = [play("random", games=1, seed=seed).training.values for seed in range(12)]
    assert {values[-1] for values in games} == {0, 1}  # whoever moves last draws or wins
    assert all((values[1:] == -values[:-1]).all() for values in games)


def test_the_trainer_never_learns_the_held_out_positions(tmp_path, monkeypatch):
    held_out = HeldOut(c3d.Game(), 20)
    held_out.find()
    solved = held_out.solved()[0].boards
    reached = np.concatenate([solved, solved[:, ::-1], np.zeros((1, 64), np.int8)])
    examples = Examples.blank(len(reached), 64)._replace(boards=reached)
    monkeypatch.setattr(workers, "run_job", lambda *_: Played(1, examples, examples))
    runs.train(tmp_path, stages=[{"teacher": "random", "games": 1}])
    assert len(solved) > 1
    assert runs.state(tmp_path).buffer.contents().boards.tolist() == [[0] * 64]


class Scripted(c3d.Agent):
    """X wins along the top row. The values are made up, and the one at `proved` is called exact."""

    VALUES = np.array([0.1, 0.2, -0.3, 0.4, 0.5])

    def __init__(self, proved=None):
        super().__init__("tictactoe")
        self.proved = proved

    def label(self, boards, rng):
        ply = (boards != 0).sum(axis=1)
        wanted = np.array([0, 3, 1, 4, 2, 5, 6, 7, 8])[ply]
        return c3d.Labels(
            np.eye(9)[wanted], np.resize(self.VALUES, 9)[ply], exact=ply == self.proved
        )


@pytest.mark.parametrize(
    ("td_lambda", "proved", "targets"),
    [
        (0, None, [0.1, 0.2, -0.3, 0.4, 0.5]),  # the teacher's own
        (1, None, [1, -1, 1, -1, 1]),  # the result
        (0.5, None, [-0.015625, 0.13125, -0.0625, -0.175, 0.75]),
        (0.5, 2, [-0.075, 0.25, -0.3, -0.175, 0.75]),
    ],
)
def test_value_targets_are_lambda_returns(td_lambda, proved, targets):
    quiet = {"opponents": [], "opening": 0, "random_moves": 0}
    played = play("mine", 1, td_lambda=td_lambda, agents={"mine": Scripted(proved)}, **quiet)
    assert played.training.values == pytest.approx(targets)


@pytest.mark.parametrize(
    ("proved", "targets"),
    [
        (None, [0.5**5, -(0.5**4), 0.5**3, -(0.5**2), 0.5]),  # the result, by its distance
        (2, [-0.3 / 4, 0.3 / 2, -0.3, -(0.5**2), 0.5]),  # a proved value is kept whole
    ],
)
def test_the_discount_shrinks_a_target_until_it_is_proved(proved, targets):
    stage = {"opponents": [], "opening": 0, "random_moves": 0, "discount": 0.5}
    played = play("mine", 1, td_lambda=1, agents={"mine": Scripted(proved)}, **stage)
    assert played.training.values == pytest.approx(targets)


def test_a_random_move_cuts_the_trace():
    played = play("mine", 1, agents={"mine": Scripted()}, opponents=[], random_moves=1).training
    assert played.boards[1, 0] == 0  # the first move was not the teacher's
    assert played.values[0] == pytest.approx(0.1)


@pytest.mark.parametrize(("key", "value"), [("td_lambda", 0), ("max_grad_norm", 0.01)])
def test_a_learning_key_reaches_the_run(key, value, tiny_run, tmp_path):
    runs.train(tmp_path, **{f"learning__{key}": value})
    assert runs.weights(tmp_path) != runs.weights(tiny_run)


def test_logits_of_illegal_cells_do_not_reach_the_loss():
    examples = play("minimax").training
    learner = Learner(
        build_network(c3d.load_game("tictactoe"), NetworkSpec()), Learning(), torch.device("cpu")
    )
    tempting = examples._replace(logits=np.where(examples.boards == 0, examples.logits, 50))
    plain, tempted = (learner.validate(x, np.random.default_rng(0)) for x in (examples, tempting))
    assert plain == tempted


def test_the_buffer_keeps_the_latest_in_order():
    buffer = ReplayBuffer(5, 9)
    for values in ([0, 1, 2], [3, 4, 5, 6], [], range(7, 19)):
        buffer.add(Examples.blank(len(values), 9)._replace(values=np.array(values)))
        newest = max(values, default=6)
        assert buffer.contents().values.tolist() == list(range(newest + 1))[-5:]


def test_a_linenet_carries_over_to_a_larger_board(tiny_run, tmp_path):
    stage = {"teacher": "heuristic", "games": 2, "learning_rate": 1e-9}
    run = runs.train(
        tmp_path,
        init=str(tiny_run),
        game="connect3d:size=5",
        stages=[stage],
        evaluation__positions=0,
    )
    before, after = (read_agent_file(x / "agent.safetensors") for x in (tiny_run, run.folder))
    assert after.game.cells == 125
    torch.testing.assert_close(after.weights, before.weights)


def test_other_networks_fine_tune_only_on_their_own_game(tmp_path):
    (config := tmp_path / "tune.toml").write_text(
        'init = "tictactoe"\ngame = "tictactoe"\n'
        '[[stages]]\nteacher = "minimax"\ngames = 4\nlearning_rate = 1e-6'
    )
    assert runs.train(tmp_path / "a", config).scores["heuristic"] >= 0.5
    assert runs.train(tmp_path / "a", config, stages__0__games=8).games == 8
    with pytest.raises(c3d.C3DError, match="plays tictactoe, not qubic"):
        runs.train(tmp_path / "b", config, game="qubic")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
@pytest.mark.parametrize("kind", ["mlp", "conv3d", "linenet"])
def test_an_agent_trained_on_cuda_plays_on_the_cpu(kind, tmp_path):
    run = runs.train(
        tmp_path,
        device="cuda",
        network={"kind": kind},
        stages__0__reuse=8,
        stages__0__learning_rate=0.005,
    )
    assert c3d.play_match(run.agent, "random", 100, seed=0).score > 0.75


@pytest.mark.parametrize(
    ("width", "trial_works", "device"),
    [(32, True, "cpu"), (128, False, "cpu"), (128, True, "cuda")],
)
def test_auto_takes_a_gpu_only_where_it_pays_and_works(width, trial_works, device, monkeypatch):
    trial = Mock(**{"return_value.warm_up.side_effect": None if trial_works else RuntimeError})
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(devices, "Learner", trial)
    config = Config(stages=[Stage(teacher="random", games=1)])
    network = build_network(c3d.Game(), NetworkSpec(width=width, depth=4))
    assert devices.pick_device(config, network).type == device


@pytest.mark.parametrize(
    ("cores", "settings", "in_processes"),
    [
        (1, {"minutes": 10}, False),
        (2, {"minutes": 1}, False),
        (2, {"minutes": 10}, True),
        (2, {}, True),
        (4, {"minutes": 0.1}, True),
        (4, {"network.kind": "mlp"}, False),
    ],
)
def test_processes_play_only_where_they_gain(cores, settings, in_processes, monkeypatch):
    monkeypatch.setattr(machine, "core_count", lambda: cores)
    monkeypatch.setattr(workers, "ProcessWorkers", Mock())
    workers.open_workers(read_config(presets()["connect3d"], settings), {}, "cpu").close()
    assert workers.ProcessWorkers.called == in_processes


def test_the_learner_takes_helpers_only_while_a_worker_is_idle():
    backlog, jobs = Backlog(2), [Future(), Future()]
    for job in jobs:
        backlog.added(job)

    def threads_used(patience):
        meeting = threading.Barrier(2)

        def meet(_):
            with contextlib.suppress(threading.BrokenBarrierError):
                meeting.wait(patience)
            return threading.get_ident()

        return len(set(threads.share(meet, range(2))))

    with threads.sharing_among(2, unless=backlog.occupies_all):
        assert threads_used(patience=0.1) == 1
        jobs[0].set_result(None)
        assert threads_used(patience=60) == 2


def test_a_round_that_outnumbers_the_buffer_is_kept_whole(tmp_path):
    stages = [{"teacher": "random", "games": 1, "opponents": []}]
    runs.train(tmp_path, stages=stages, learning__buffer=10, evaluation__positions=0)
    stones = (runs.state(tmp_path).buffer.contents().boards != 0).sum(axis=1)
    assert stones.tolist() == list(range(64))
