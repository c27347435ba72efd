"""Run every kind of kernel on the extremes of a game's options. `test_bounds.py` runs this with
Numba's bounds checks on, so that a stray index raises where it would corrupt memory.
"""

import itertools
import time

import numpy as np
import torch

import c3d
from c3d.agents.factory import network_agent, self_play_teacher
from c3d.agents.spec import AgentSpec
from c3d.nets.build import build_network
from c3d.nets.spec import LineNetSpec, PatternNetSpec
from c3d.solvers.proof_number.oracles import has_oracle
from c3d.solvers.proof_number.search import ProofSearch
from c3d.training.config.keys import Learning
from c3d.training.devices import trial_examples
from c3d.training.learner import Learner

# The shortest lines and the longest, on the thinnest boards, the smallest and the largest.
SMALL = ["2x1x1", "1x1x2", "6x1x1", "1x6x1", "1x1x6", "3x3x1", "2x2x2", "4x1x4"]
LARGE = [
    "shape=512x1x1,connect=512",
    "shape=512x1x1,connect=2,win=points,wrap=true",
    "shape=1x1x512,connect=3,gravity=true",
    "shape=7x1x9,connect=2,gravity=true",
    "shape=22x23x1,connect=2,wrap=true",
    "shape=8x8x8,connect=2",
    "shape=8x8x8,connect=8,win=points",
]


def games():
    for shape in SMALL:
        longest = max(map(int, shape.split("x")))
        for options in itertools.product({2, longest}, ("first", "points"), (0, 1), (0, 1)):
            spec = "qubic:shape={},connect={},win={},gravity={},wrap={}"
            yield c3d.load_game(spec.format(shape, *options))
    yield from (c3d.load_game(f"qubic:{options}") for options in LARGE)


def positions(game, rng):
    """The first, one from the middle of a random game, and its last."""
    batch, seen = c3d.Batch(game, 1), []
    while not batch.done[0]:
        seen.append(batch.observe()[0])
        batch.step(batch.random_moves(rng))
    return np.array([seen[0], seen[len(seen) // 2], seen[-1]])


def exercise(game, rng):
    boards = positions(game, rng)
    for teacher in ("heuristic", "minimax:ms=2", "planner", "builder", "rollouts:sims=2"):
        c3d.load_agent(teacher, game).moves(boards, rng)
    sparse = {"sparse": True, "idle_layers": 1}
    options = {"parity": True, "beneath": True} if game.gravity else sparse
    for spec in (PatternNetSpec(depth=1), LineNetSpec(depth=2, version=2, **options)):
        network = build_network(game, spec)
        learner = Learner(network, Learning(batch=2, optimiser="adamw"), torch.device("cpu"))
        learner.trial_steps(trial_examples(game), steps=1)
    evaluator = network.evaluator()
    self_play_teacher(AgentSpec.parse("self:sims=8"), evaluator).label(boards, rng)
    network_agent(AgentSpec.parse("self:sims=20"), evaluator).label(boards, rng)
    if has_oracle(game.require_lines()):
        search = ProofSearch(game, evaluator, 1, 0.01)
        for board in boards:
            search.result(board, 1, time.perf_counter() + 0.01)


if __name__ == "__main__":
    torch.set_num_threads(1)
    generator = np.random.default_rng(0)
    for each in games():
        print(each, flush=True)
        exercise(each, generator)
