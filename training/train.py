"""Starting, resuming and stopping a run."""

import logging
import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from c3d.agents.base import Agent
from c3d.agents.guest import Guest
from c3d.nets.build import build_network
from c3d.support import arguments, machine, stopping, threads
from c3d.support.errors import C3DError, blaming
from c3d.support.run_layout import RunLayout
from c3d.training.budget import Progress
from c3d.training.config.checks import Supplies, compile_kernels, gather_supplies
from c3d.training.config.file import find_config, preset_version, read_config
from c3d.training.config.keys import Config
from c3d.training.data.dataset import checked_digests
from c3d.training.evaluation.judge import Judge
from c3d.training.learning.devices import pick_device
from c3d.training.learning.learner import Learner
from c3d.training.loop import Trainer
from c3d.training.reporting.curves import Curves
from c3d.training.reporting.progress_bar import ProgressBar
from c3d.training.reporting.summary import Run, summarise
from c3d.training.runs.folder import RunFolder
from c3d.training.runs.resuming import is_finished
from c3d.training.runs.starting import first_state, resumed_state
from c3d.training.runs.state import RunState
from c3d.training.workers.threads import open_workers

log = logging.getLogger("c3d")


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
    try:
        with ExitStack() as stack:
            stack.enter_context(_one_torch_thread())
            # A new run is checked before any folder is made.
            new = None if run.has_state else _supplies(path, given, Progress(), agents)
            stack.enter_context(run.locked())
            stored = run.load()
            state = _state_to_start(run, stored, given, preset_version(path), overrides)
            supplies = new if new and not stored else _supplies_ahead(path, state, agents)
            for guest in supplies.guests.values():
                if isinstance(guest, Guest):
                    stack.callback(guest.close)
            digests = checked_digests(state.config, state.digests, supplies.sources)
            state = replace(state, digests=digests)
            _prepare_folder(run, stored, state)
            if not state.is_complete:
                state = _go(state, run, supplies, progress)
            return summarise(state, run)
    except OSError as error:
        raise C3DError(
            f"cannot write to {run.folder}: {error.strerror}. The last saved state is intact"
        ) from None


def _folder(config: Path, out: object) -> Path:
    if out is not None and arguments.path("out", out):
        return arguments.file("out", out)
    beside = RunLayout(config.parent)
    is_a_runs_own = config == beside.config and beside.has_state
    return beside.folder if is_a_runs_own else Path("runs", config.stem)


def _supplies(path: Path, config: Config, done: Progress, agents: Mapping[str, Agent]) -> Supplies:
    with blaming(path):
        return gather_supplies(config, done, agents)


def _supplies_ahead(path: Path, state: RunState, agents: Mapping[str, Agent]) -> Supplies:
    if state.is_complete:
        return Supplies({}, {})
    return _supplies(path, state.config, state.progress, agents)


def _state_to_start(
    run: RunFolder,
    stored: RunState | None,
    given: Config,
    preset: str,
    overrides: Mapping[str, Any],
) -> RunState:
    if not (stored and stored.progress.games):  # there is nothing to lose, so any config may start
        return first_state(given, preset)
    state = resumed_state(stored, given, preset, overrides)
    standing = "is already finished" if is_finished(state, state.config) else "resumes"
    log.info("%s %s, at %s games", run.folder, standing, f"{state.progress.games:,}")
    return state


def _prepare_folder(run: RunFolder, stored: RunState | None, state: RunState) -> None:
    if stored:
        if state.progress.finished_at != stored.progress.finished_at:
            run.keep_result(stored)
        run.forget_after(state.learner.steps)
    if is_finished(state, state.config):
        run.write_results(state)  # a kill may have come between saving the state and this
    else:
        run.save(state)
    if not state.progress.games:
        state.agent.agent_file(state.config).save(run.start)
    run.write_config(state.config)


def _go(state: RunState, run: RunFolder, supplies: Supplies, shown: bool) -> RunState:
    config = state.config
    network = build_network(config.rules, config.network_spec, seed=None)
    device = pick_device(config, network)
    learner = Learner(network, config.learning, device)
    learner.restore(state.learner)
    with ExitStack() as stack:
        workers = stack.enter_context(closing(open_workers(config, supplies.guests, device.type)))
        stack.enter_context(_stop_on_signals())  # after Ray, which sets handlers of its own
        cores = machine.core_count() if device.type == "cpu" else 1
        learner_threads = min(config.workers or cores, cores)
        stack.enter_context(threads.sharing_among(learner_threads, unless=workers.are_all_busy))
        compile_kernels(config, state.progress, learner, supplies.guests)
        curves = stack.enter_context(closing(Curves(run, state)))
        judge = stack.enter_context(closing(Judge(config, state.best, supplies.guests)))
        bar = stack.enter_context(closing(ProgressBar(state, shown)))
        trainer = Trainer(state, run, learner, workers, judge, curves, supplies.sources)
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
    with stopping.handling_end_signals(lambda *_: request.set()), stopping.stop_on(request):
        yield
