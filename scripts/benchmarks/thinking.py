"""The search that plays, with the shipped networks, and how well its kernel uses the core."""

import itertools

import numpy as np

import c3d
from benchmarks.timing import Work, median_rates
from c3d.agents.factory import make_evaluator, network_file
from c3d.agents.mcts import MCTSAgent
from c3d.agents.spec import AgentSpec
from c3d.games.lines import line_counts
from c3d.jit.compiler import kernel
from c3d.nets.kernels.rows import aligned_zeros
from c3d.nets.kernels.simd import LANES, add, add_term, read, write, zeros
from c3d.utils.arrays import Array

_MS = 100
_PLIES = {"gomoku": 12, "connect3d": 30}  # after these, proofs would end many searches early
_SUMS = 6  # enough that no addition waits for the last, and few enough to stay in registers
_STEPS, _PASSES = 256, 4000


def _positions(name: str) -> Array:
    """From the bare network's games against itself."""
    agent, batch, boards = c3d.load_agent(name), c3d.Batch(name, 4), []
    rng = np.random.default_rng(0)
    for _ in range(_PLIES[name]):
        batch.step(agent.moves(batch.observe(), rng))
        boards.append(batch.observe())
    return rng.permutation(np.concatenate(boards[3:]))


def searching(name: str, threads: int) -> Work:
    network, boards = make_evaluator(AgentSpec.parse(name)), itertools.cycle(_positions(name))

    def work() -> float:
        player = MCTSAgent(network, ms=_MS, noise=0, threads=threads)  # with an empty tree
        player.label(next(boards)[None], np.random.default_rng(0))
        return player.search.simulations

    return work


@kernel
def _multiply_and_add(inputs: Array, matrix: Array) -> None:
    """The inner step of the network's products and nothing else, with its weights in registers."""
    a = b = c = d = e = f = zeros(matrix)
    weights = read(matrix, 0, 0)
    for _ in range(_PASSES):
        for k in range(_STEPS):
            a, b = add_term(a, inputs, 0, k, weights), add_term(b, inputs, 1, k, weights)
            c, d = add_term(c, inputs, 2, k, weights), add_term(d, inputs, 3, k, weights)
            e, f = add_term(e, inputs, 4, k, weights), add_term(f, inputs, 5, k, weights)
    write(matrix, 0, 0, add(add(add(a, b), add(c, d)), add(e, f)))


def _core_limit() -> Work:
    """It counts multiplications, as `_network` does."""
    inputs = aligned_zeros(_SUMS, 2 * _STEPS, dtype=np.int16)
    matrix = aligned_zeros(1, LANES, dtype=np.int32)

    def work() -> float:
        _multiply_and_add(inputs, matrix)
        return _PASSES * inputs.size * LANES

    return work


def _network() -> Work:
    """Whole forward passes of `connect3d`, counted by their products over cells and lines."""
    spec, boards = AgentSpec.parse("connect3d"), _positions("connect3d")
    network, shape = make_evaluator(spec).for_search, network_file(spec).spec
    own, other = line_counts(network.game.require_lines(), boards)
    cells, lines = (boards == 0).sum(), ((own * other == 0) & (own + other < 4)).sum()
    rows = shape.depth * (cells + 3 * lines) - lines  # the first round looks one product up

    def work() -> float:
        network(boards)
        return float(rows * shape.width**2)

    return work


def measure() -> dict[str, float]:
    rivals = {f"thinking_{name}_sims_per_s": searching(name, 1) for name in _PLIES}
    rivals |= {"kernel_products_per_s": _network(), "core_products_per_s": _core_limit()}
    rates = median_rates(rivals)
    return rates | {
        "kernel_share_of_core": rates["kernel_products_per_s"] / rates["core_products_per_s"]
    }
