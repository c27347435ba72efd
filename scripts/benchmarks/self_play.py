"""Self-play as the trainer does it, for the sections that time it."""

import numpy as np

import c3d
from c3d.agents.mcts import SelfPlayTeacher
from c3d.arena.match import play_out
from c3d.nets.inference import Evaluator
from c3d.utils.arrays import Array


def self_play(network: Evaluator, games: int, sims: int) -> Array:
    """The final boards of whole games, from a new agent with an empty cache."""
    agent = SelfPlayTeacher(network, sims)
    batch = c3d.Batch(network.game, games)
    play_out(batch, agent, agent, np.random.default_rng())
    return batch.boards
