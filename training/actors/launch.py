"""Starting a run's actors on this machine, as threads or as processes, ready to play."""

import logging
import pickle
import sys
from collections.abc import Mapping
from contextlib import ExitStack
from typing import NamedTuple

import cloudpickle
import numpy as np

from c3d.agents.base import Agent
from c3d.agents.spec import AgentSpec
from c3d.games.batch import Batch
from c3d.nets.agent_file import AgentFile
from c3d.nets.inference import Evaluator
from c3d.training.actors.processes import ProcessActors
from c3d.training.actors.threads import Actors, ThreadActors
from c3d.training.schedule import Schedule
from c3d.training.self_play import lazy_evaluator, load_player
from c3d.utils import machine
from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError

log = logging.getLogger("c3d")
# More actor threads than this compete for the GIL so often that they slow the learner down, so
# processes are used. Up to this many, threads lose only a few percent, which repays the time of
# starting processes only in a long run.
MOST_THREADS = 3
_PROCESS_BYTES = 2**29  # the memory of one actor process, with torch loaded and a search tree


class WarmUp(NamedTuple):
    """A task that compiles or loads the players' kernels, before the run's clock starts."""

    network: AgentFile | Evaluator
    roles: frozenset[tuple[str, bool]]  # each player's spec, and whether it is a teacher
    # The network classes that the user's main script defines, by name. They are sent pickled, since
    # an actor's process cannot import them.
    classes_of_script: bytes = pickle.dumps({})

    @property
    def players(self) -> tuple[str, ...]:
        return tuple(text for text, _ in self.roles)

    def run(self, external_agents: Mapping[str, Agent]) -> Array:
        """Return the network's outputs for the first position, or nothing if it does not play."""
        vars(sys.modules["__main__"]).update(pickle.loads(self.classes_of_script))
        game, network = self.network.game, lazy_evaluator(self.network)
        no_games, rng = Batch(game, 0), np.random.default_rng(0)
        no_games.step(no_games.random_moves(rng))
        for text, teaches in self.roles:
            load_player(text, teaches, game, network, external_agents).label_positions(
                no_games.positions(), rng
            )
        if not any(AgentSpec.parse(text).name == "self" for text in self.players):
            return np.zeros(0)
        return np.concatenate(network()(game.start()[None]), axis=None)


def start_actors(
    schedule: Schedule, warm_up: WarmUp, external_agents: Mapping[str, Agent]
) -> Actors:
    """Start actors as processes if that is worthwhile and works, and otherwise as threads.

    `warm_up` names the stages' players, except for the external agents.
    """
    config, expected = schedule.config, warm_up.run(external_agents)
    count = min(config.cores, schedule.most_pending)
    if schedule.most_pending < config.workers:
        log.info("So short a run has work for only %d workers at a time.", schedule.most_pending)
    processes = min(count, machine.free_memory() // _PROCESS_BYTES)
    if not warm_up.roles or processes <= (1 if schedule.is_long else MOST_THREADS):
        return ThreadActors(count, external_agents)
    shared = warm_up.network if isinstance(warm_up.network, Evaluator) else None
    with ExitStack() as unless_ready:
        actors = ProcessActors(processes, external_agents, shared)
        unless_ready.callback(actors.close)
        try:
            _warm_up_processes(actors, warm_up, config.network_classes, expected)
        except Exception as error:  # the user's own class may fail in any way
            if not config.network_classes:
                raise
            log.warning("Games are played in threads, which is slower on many cores: %s", error)
            return ThreadActors(count, external_agents)
        unless_ready.pop_all()
    return actors


def _warm_up_processes(
    actors: ProcessActors, warm_up: WarmUp, classes: set[str], expected: Array
) -> None:
    """Warm up each process, and check that a user's network gives the `expected` outputs there.

    It may not, since a process imports the user's classes afresh, and so misses any change that the
    user's script has made to their modules.
    """
    script = sys.modules["__main__"]
    names = [name.removeprefix("__main__.") for name in classes if name.startswith("__main__.")]
    pickled = cloudpickle.dumps({name: getattr(script, name) for name in names})
    answers = actors.run_on_each(warm_up._replace(classes_of_script=pickled))
    is_loaded_there = isinstance(warm_up.network, AgentFile)
    if classes and is_loaded_there and not np.allclose(answers, expected, atol=1e-4):
        raise C3DError("the network gives other answers in a new process")
