"""Starting, resuming and stopping a run."""

import logging
import math
import os
import signal
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from c3d.agents.base import Agent
from c3d.arena.match import Match
from c3d.nets.build import build_network
from c3d.support import arguments, stopping, threads
from c3d.support.errors import C3DError, blaming
from c3d.support.run_layout import RunLayout
from c3d.training.config import Config
from c3d.training.config_file import find_config, preset_version, read_config
from c3d.training.curves import Curves
from c3d.training.devices import pick_device
from c3d.training.folder import RunFolder
from c3d.training.gauntlet import play_in_parts
from c3d.training.judge import Judge
from c3d.training.learner import Learner
from c3d.training.preflight import check_ahead, compile_kernels
from c3d.training.progress_bar import ProgressBar
from c3d.training.resuming import is_finished
from c3d.training.schedule import Progress, next_round
from c3d.training.starting import first_state, resumed_state
from c3d.training.state import RunState
from c3d.training.trainer import Trainer
from c3d.training.workers import open_workers

log = logging.getLogger("c3d")
_COMPARISON_GAMES, _COMPARISON_SECONDS = 1000, 2.0


@dataclass(frozen=True)
class Run:
    """A finished run."""

    folder: Path
    agent: str  # the spec of its best checkpoint
    games: int
    seconds: float  # spent in rounds, over all its starts
    scores: dict[str, float]  # of the best checkpoint, against each of evaluation.opponents
    # If the run was extended: the spec of its agent before that, and the new agent's match with it.
    previous: str | None = None
    against_previous: Match | None = None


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
    path = find_config(arguments.path("config", config))
    overrides = arguments.by_name("overrides", overrides)
    agents = arguments.by_name("agents", agents)
    given, run = read_config(path, overrides), RunFolder(_folder(path, out))
    if not run.has_state:
        with blaming(path):
            check_ahead(given, Progress(), agents)  # before any folder is made
    try:
        with run.locked(), _one_torch_thread():
            state = _prepare(run, given, path, overrides, agents)
            if state.unjudged or next_round(state.config, state.progress):
                state = _go(state, run, agents, progress)
            return _summary(state, run)
    except OSError as error:
        raise C3DError(
            f"cannot write to {run.folder}: {error.strerror}. The last saved state is intact"
        ) from None


def _folder(config: Path, out: object) -> Path:
    if out is not None and (name := arguments.path("out", out)):
        return Path(os.path.expanduser(name))
    beside = RunLayout(config.parent)
    is_a_runs_own = config == beside.config and beside.has_state
    return beside.folder if is_a_runs_own else Path("runs", config.stem)


def _prepare(
    run: RunFolder,
    given: Config,
    path: Path,
    overrides: Mapping[str, Any],
    agents: Mapping[str, Agent],
) -> RunState:
    stored, preset = run.load(), preset_version(path)
    if stored and stored.progress.games:
        state = resumed_state(stored, given, preset, overrides)
        standing = "is already finished" if is_finished(state, state.config) else "resumes"
        log.info("%s %s, at %s games", run.folder, standing, f"{state.progress.games:,}")
    else:  # there is nothing to lose, so any config may start
        state = first_state(given, preset)
    if stored:
        with blaming(path):
            check_ahead(state.config, state.progress, agents)
        if state.progress.finished_at != stored.progress.finished_at:
            run.keep_result(stored)
        run.forget_after(state.learner.steps)
    if is_finished(state, state.config):
        run.write_best(state)  # a kill may have come between saving the state and this
    else:
        run.save(state)
    run.write_config(state.config)
    return state


def _summary(state: RunState, run: RunFolder) -> Run:
    config, done = state.config, state.progress
    trust = f":network={config.network_spec.kind}" if config.network_spec.is_custom else ""
    # A bare name could be taken for a shipped agent's.
    agent = str(run.folder) if len(run.folder.parts) > 1 else os.path.join(".", run.folder)
    summary = Run(run.folder, agent + trust, done.games, done.seconds, state.agent.record["scores"])
    if not done.finished_at or not (result := run.result(done.finished_at[-1])).exists():
        return summary
    previous = f"{result}{trust}"
    with stopping.within(math.inf if config.minutes is None else _COMPARISON_SECONDS):
        match = play_in_parts(config, summary.agent, previous, _COMPARISON_GAMES)
    return replace(summary, previous=previous, against_previous=match)


def _go(state: RunState, run: RunFolder, agents: Mapping[str, Agent], shown: bool) -> RunState:
    config = state.config
    network = build_network(config.rules, config.network_spec, seed=None)
    device = pick_device(config, network)
    learner = Learner(network, config.learning, device)
    learner.restore(state.learner)
    with ExitStack() as stack:
        workers = stack.enter_context(closing(open_workers(config, agents)))
        stack.enter_context(_stop_on_signals())  # after Ray, which sets handlers of its own
        cores = threads.core_count() if device.type == "cpu" else 1
        stack.enter_context(threads.sharing_among(min(config.workers or cores, cores)))
        if config.minutes is not None:
            compile_kernels(config, state.progress, learner, agents)
        curves = stack.enter_context(closing(Curves(run.events, state.learner.steps)))
        judge = stack.enter_context(closing(Judge(config, state.best)))
        bar = stack.enter_context(closing(ProgressBar(state, shown)))
        trainer = Trainer(state, run, learner, workers, judge, curves)
        trainer.run(bar.show)
        bar.show(trainer.state, None)
    return trainer.state


@contextmanager
def _one_torch_thread() -> Iterator[None]:
    """We share the work out ourselves, since torch's way depends on the number of threads."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def _stop_on_signals() -> Iterator[None]:
    """Turn signals to stop into a request, so that they never land in the middle of a change."""
    request = threading.Event()
    in_main = threading.current_thread() is threading.main_thread()
    numbers = [signal.SIGINT, signal.SIGTERM] if in_main else []
    # Windows has no SIGHUP, and under nohup it is to be ignored.
    if in_main and sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, lambda *_: request.set()) for number in numbers}
    try:
        with stopping.stop_on(request):
            yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
