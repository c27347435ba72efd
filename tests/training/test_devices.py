"""Choosing a device. With no GPU, the CPU stands in for it and the trials' times are given."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import runs
import torch

import c3d
from c3d.games.line_game import DEFAULT_GAME
from c3d.nets.build import network_from_file
from c3d.training import devices
from c3d.training.actors import inference
from c3d.training.actors.inference import BatchedEvaluator
from c3d.utils import machine

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")


@needs_cuda
@pytest.mark.parametrize("plays_there", [False, True])
@pytest.mark.parametrize("kind", ["mlp", "conv3d", "linenet"])
def test_an_agent_trained_on_cuda_plays_on_the_cpu(
    kind, plays_there, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(devices, "_beats_the_cores", lambda *_: plays_there)
    settings = {"stages__0__reuse": 8, "stages__0__learning_rate": 0.005}
    with caplog.at_level("INFO", "c3d"):
        run = runs.train(tmp_path, device="cuda", network={"kind": kind}, **settings)
    assert "learns on the GPU as a CUDA graph" in caplog.text
    assert ("in batches on the GPU" in caplog.text) == plays_there
    assert c3d.play_match(run.agent, "random", 100, seed=0).score > 0.75


@pytest.mark.parametrize(("gpu_seconds", "chosen"), [(0.5, "cuda"), (2, "cpu"), (None, "cpu")])
def test_auto_takes_a_gpu_only_if_a_trial_works_and_is_faster(
    gpu_seconds, chosen, tiny_run, monkeypatch, caplog
):
    new_learner, step_seconds = devices._new_learner, devices._step_seconds

    def on_the_cpu(config, network, games, device):
        if device == "cuda" and not gpu_seconds:
            raise RuntimeError("no kernel image")
        learner = new_learner(config, network, games, "cpu")
        learner.asked_for = device
        return learner

    def given_seconds(config, learner):
        assert step_seconds(config, learner) > 0
        return gpu_seconds if learner.asked_for == "cuda" else 1

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(devices, "_new_learner", on_the_cpu)
    monkeypatch.setattr(devices, "_step_seconds", given_seconds)
    state = runs.state(tiny_run)
    learner = devices.make_learner(state.config, state.learner, 0)
    assert learner.asked_for == chosen
    assert ("no kernel image" in caplog.text) == (gpu_seconds is None)
    np.testing.assert_equal(learner.snapshot(), state.learner)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
def test_batched_inference_gives_each_thread_its_own_answers(device, tiny_run, rng, monkeypatch):
    monkeypatch.setattr(inference, "_MOST_CELLS", 256 * 64)  # so that the largest request is split
    state = runs.state(tiny_run)
    start = c3d.load_network(tiny_run / "start.safetensors")
    batched = BatchedEvaluator(start, torch.device(device))
    batched.load(state.agent.weights)
    all_boards = devices.trial_examples(DEFAULT_GAME).boards
    requests = [rng.choice(all_boards, size) for size in (0, 1, 33, 300, *range(2, 30))]
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(batched, requests))
    plain = c3d.load_agent(tiny_run).evaluator
    for boards, answer in zip(requests, answers, strict=True):
        for ours, theirs in zip(answer, plain(boards), strict=True):
            np.testing.assert_allclose(ours, theirs, atol=1e-3 if device == "cpu" else 0.3)


def test_actors_in_processes_send_their_leaves_to_one_evaluator(tmp_path, monkeypatch):
    leaves, evaluate = [], BatchedEvaluator._evaluate

    def on_the_cpu(config, network, device):
        return BatchedEvaluator(network_from_file(network), device)

    def counting(evaluator, boards, noise):
        leaves.append(len(boards))
        return evaluate(evaluator, boards, noise)

    monkeypatch.setattr(machine, "core_count", lambda: 2)
    monkeypatch.setattr("c3d.training.actors.launch.MOST_THREADS", 1)
    monkeypatch.setattr(devices, "shared_evaluator", on_the_cpu)
    monkeypatch.setattr(BatchedEvaluator, "_evaluate", counting)
    run = runs.train(
        tmp_path, evaluation__points=1, stages__1__games=8, stages__1__teacher="self:sims=4"
    )
    assert sum(leaves) > 8 * 64 * 2  # the roots of the games of self-play, and their leaves
    assert c3d.play_match(run.agent, "random", 100, seed=0).score > 0.75


@pytest.mark.parametrize(("gpu_seconds", "is_used"), [(0.1, True), (0.9, False)])
def test_leaves_go_to_the_gpu_only_if_it_is_much_faster(
    gpu_seconds, is_used, tiny_run, monkeypatch
):
    times, state = iter([1, gpu_seconds]), runs.state(tiny_run)
    monkeypatch.setattr(devices, "_seconds", lambda work: (work(), next(times))[1])
    network = state.agent.agent_file(state.config)
    batched = BatchedEvaluator(network_from_file(network), torch.device("cpu"))
    assert devices._beats_the_cores(state.config, network, batched) == is_used
