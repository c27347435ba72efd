"""Starting, resuming and stopping a run."""

import logging
import os
import signal
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from c3d.agents.base import Agent
from c3d.agents.specs import AgentSpec
from c3d.nets.agent_file import AgentFile, read_agent_file
from c3d.nets.base import weights_of
from c3d.nets.build import build_network, load_network
from c3d.nets.spec import NetworkSpec
from c3d.support import stopping
from c3d.support.errors import C3DError, blaming
from c3d.support.run_layout import RunLayout
from c3d.training.config import Config
from c3d.training.config_file import find_config, read_config
from c3d.training.curves import Curves
from c3d.training.devices import pick_device
from c3d.training.folder import RunFolder
from c3d.training.preflight import check_memory, check_players
from c3d.training.resuming import check_changes
from c3d.training.schedule import next_round
from c3d.training.state import RunState
from c3d.training.trainer import Trainer
from c3d.training.workers import open_workers

log = logging.getLogger("c3d")


@dataclass(frozen=True)
class Run:
    """A finished run."""

    folder: Path
    agent: str  # the spec of its best checkpoint
    games: int
    seconds: float  # spent in rounds, over all its starts
    scores: dict[str, float]  # of the best checkpoint, against each of evaluation.opponents


def train(
    config: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    overrides: Mapping[str, Any] | None = None,
    *,
    agents: Mapping[str, Agent] | None = None,
    progress: bool = True,
) -> Run:
    """Train from a preset or a TOML file into `out` (default `runs/NAME`), or resume there.

    `overrides` maps keys such as "stages.0.games" to values. `agents` gives names to your own
    agents, which a stage can then use as its teacher or among its opponents.
    """
    path = find_config(os.fspath(config))
    settings, agents = read_config(path, overrides), agents or {}
    with blaming(path):
        pick_device(settings.device)
        check_memory(settings)
        check_players(settings, agents)
    beside = RunLayout(path.parent)
    resumes = path == beside.config and any(map(Path.exists, beside.states))
    default = beside.folder if resumes else Path("runs", path.stem)
    run = RunFolder(Path(os.path.expanduser(out or default)))
    try:
        with run.locked(), _one_torch_thread():
            state = _prepare(settings, run)
            if next_round(state.config, state.progress):
                state = _go(Trainer(state, run), agents, progress)
    except OSError as error:
        raise C3DError(
            f"cannot write to {run.folder}: {error.strerror}. The last saved state is intact"
        ) from None
    assert state.best is not None
    done, spec = state.progress, state.config.network_spec
    # A bare name could be taken for a shipped agent's.
    agent = str(run.folder) if len(run.folder.parts) > 1 else os.path.join(".", run.folder)
    agent += f":network={spec.kind}" if spec.is_custom else ""
    return Run(run.folder, agent, done.games, done.seconds, state.best.record["scores"])


def _prepare(config: Config, run: RunFolder) -> RunState:
    state, finished = run.load(), False
    if state is None or not state.progress.games:  # nothing to lose, so any config may start
        state = _first_state(config)
    else:
        unstated = state.config.network if config.init else NetworkSpec()
        config = config.model_copy(update={"network": config.network or unstated})
        finished = check_changes(state, config)
        standing = "is already finished" if finished else "resumes"
        log.info("%s %s, at %s games", run.folder, standing, f"{state.progress.games:,}")
        state = state.with_config(config)
    if not finished:
        run.save(state)
    run.write_best(state)  # a kill may have come between saving the state and this
    run.forget_after(state.learner.steps)
    run.write_config(state.config)
    return state


def _first_state(config: Config) -> RunState:
    if config.init is None:
        spec = config.network_spec
        weights = weights_of(build_network(config.rules, spec, config.seed))
    else:
        source = _read_init(config, config.init)
        spec = source.spec
        weights = weights_of(load_network(replace(source, game=config.rules), spec.kind))
    return RunState.start(config.model_copy(update={"network": spec}), weights)


def _read_init(config: Config, name: str) -> AgentFile:
    source, game = read_agent_file(AgentSpec.parse(name).path()), config.rules
    if config.network != source.spec and (config.network or source.spec.is_custom):
        theirs = source.spec.model_dump(exclude_defaults=True)
        theirs |= source.spec.model_dump(include={"kind", "width", "depth"})
        raise C3DError(f"init: {name} has the network {theirs}; make [network] say the same")
    if source.game != game and (
        source.spec.kind != "linenet" or source.game.gravity != game.gravity
    ):
        raise C3DError(
            f"init: {name} plays {source.game}, not {game}. Only a linenet carries over to "
            "another game, and only if both have gravity or neither has"
        )
    return source


def _go(trainer: Trainer, agents: Mapping[str, Agent], progress: bool) -> RunState:
    config = trainer.state.config
    with ExitStack() as stack:
        workers = stack.enter_context(closing(open_workers(config, agents)))
        stack.enter_context(_stop_on_signals())  # after Ray, which sets handlers of its own
        curves = stack.enter_context(
            closing(Curves(trainer.folder.events, trainer.state.learner.steps))
        )
        bar = tqdm(
            total=config.total_games,
            initial=trainer.state.progress.games,
            unit=" games",
            disable=not progress,
            dynamic_ncols=True,
        )
        trainer.run(workers, curves, stack.enter_context(bar))
    return trainer.state


@contextmanager
def _one_torch_thread() -> Iterator[None]:
    """These networks are too small to share out, and the other cores are busy with games."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def _stop_on_signals() -> Iterator[None]:
    """Turn Ctrl-C and SIGTERM into a request, so that they never land in the middle of a change."""
    request = threading.Event()
    in_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main else ()
    before = {number: signal.signal(number, lambda *_: request.set()) for number in numbers}
    try:
        with stopping.stop_on(request):
            yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
