"""What one move of Connect3D costs on one core, as the board grows."""

import numpy as np

import c3d
from benchmarks.timing import Work, median_rates
from c3d.agents.mcts import SelfPlayTeacher
from c3d.agents.neural import NeuralAgent
from c3d.nets.build import build_network
from c3d.nets.spec import LineNetSpec
from c3d.utils.arrays import Array

_SIZES = (4, 5, 6, 8)
_POSITIONS = 32
_SIMS = 32


def _positions(game: c3d.Game, rng: np.random.Generator) -> Array:
    """Spread evenly over one game of the heuristic against itself."""
    batch, heuristic, boards = c3d.Batch(game, 1), c3d.load_agent("heuristic", game), []
    while not batch.done.all():
        boards.append(batch.observe())
        batch.step(heuristic.moves(boards[-1], rng))
    return np.concatenate(boards)[np.arange(_POSITIONS) * game.cells // _POSITIONS]


def _rivals(size: int) -> dict[str, Work]:
    game, rng = c3d.load_game(f"connect3d:size={size}"), np.random.default_rng(0)
    boards, network = _positions(game, rng), build_network(game, LineNetSpec()).evaluator()

    def labelled_by(agent: c3d.Agent) -> int:
        return len(agent.label(boards, rng).scores)

    # Each turn has a new agent, whose cache has not seen these positions.
    return {
        f"network_move_ms_size_{size}": lambda: labelled_by(NeuralAgent(network)),
        f"self_play_move_ms_size_{size}": lambda: labelled_by(SelfPlayTeacher(network, _SIMS)),
        f"minimax_move_ms_size_{size}": lambda: labelled_by(
            c3d.load_agent("minimax:depth=2", game)
        ),
    }


def measure() -> dict[str, float]:
    rivals = {key: work for size in _SIZES for key, work in _rivals(size).items()}
    return {key: 1000 / rate for key, rate in median_rates(rivals).items()}
