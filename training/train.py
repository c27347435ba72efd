"""Starting, resuming and stopping a run."""

import logging
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from c3d.agents.base import Agent
from c3d.agents.guest import Guest
from c3d.nets.build import build_network
from c3d.support import arguments, machine, stopping, threads
from c3d.support.errors import C3DError
from c3d.support.run_layout import RunLayout
from c3d.training.actors.launch import open_workers
from c3d.training.actors.pipeline import Pipeline
from c3d.training.callbacks import Audience, Listener, OnEvaluation, ProgressBar, Recorder
from c3d.training.checkpoint import Row
from c3d.training.config.file import find_config, preset_version, read_config
from c3d.training.curves import Curves
from c3d.training.devices import pick_device
from c3d.training.evaluation import Judge
from c3d.training.learner import Learner
from c3d.training.lessons import Lessons
from c3d.training.loop import Loop
from c3d.training.runs.folder import RunFolder
from c3d.training.runs.inputs import Supplies, checked_digests, gather_supplies
from c3d.training.runs.starting import past_beaten_teachers, state_to_start
from c3d.training.runs.state import RunState
from c3d.training.schedule import Clock, Progress
from c3d.training.self_play import Pupil
from c3d.training.summary import Run, Summary

log = logging.getLogger("c3d")


def train(
    config: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    overrides: Mapping[str, Any] | None = None,
    *,
    agents: Mapping[str, Agent] | None = None,
    progress: bool = True,
    on_evaluation: Callable[[Row], object] | None = None,
) -> Run:
    """Train from a preset or a TOML file into `out` (default `runs/NAME`), or resume there.

    `overrides` maps keys such as "stages.0.games" to values. `agents` gives names to your own
    agents, which a stage can then use as its teacher or among its opponents. `on_evaluation` is
    given each row of metrics.csv, and stops the run by returning False.
    """
    path = find_config(arguments.path("config", config))
    overrides = arguments.by_name("overrides", overrides)
    agents = arguments.by_name("agents", agents)
    if not (on_evaluation is None or callable(on_evaluation)):
        raise arguments.wrong("on_evaluation", "a function", on_evaluation)
    given, run = read_config(path, overrides), RunFolder(_folder(path, out))
    try:
        with ExitStack() as stack:
            stack.enter_context(_one_torch_thread())
            # A new run is checked before any folder is made.
            new = None if run.has_state else gather_supplies(given, Progress(), agents)
            stack.enter_context(run.locked())
            stored = run.load()
            state = state_to_start(stored, given, preset_version(path), overrides)
            if state.progress.games:
                standing = "is already finished" if state.is_complete else "resumes"
                log.info("%s %s, at %s games", run.folder, standing, f"{state.progress.games:,}")
            supplies = new if new and not stored else Supplies([], {}, {})
            if (stored or not new) and not state.is_complete:
                supplies = gather_supplies(state.config, state.progress, agents)
            for guest in supplies.guests.values():
                if isinstance(guest, Guest):
                    stack.callback(guest.close)
            state = replace(state, digests=checked_digests(state.config, state.digests, supplies))
            state = past_beaten_teachers(state, supplies.guests)
            run.prepare(stored, state)
            summary = Summary(run)
            if state.is_complete:
                summary.ended(state)
            else:
                users = [OnEvaluation(on_evaluation)] if on_evaluation else []
                _assemble(stack, state, run, supplies, progress, [*users, summary]).run()
            return summary.result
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


def _assemble(
    stack: ExitStack,
    state: RunState,
    run: RunFolder,
    supplies: Supplies,
    shows_bar: bool,
    listeners: list[Listener],
) -> Loop:
    """Open all that the loop works with. The stack closes it."""
    config, budget, (_, guests, sources) = state.config, state.budget, supplies
    network = build_network(config.rules, config.network_spec, seed=None)
    device = pick_device(config, network)
    learner = Learner(network, config.learning, device)
    learner.restore(state.learner)
    # MPS is not safe across threads, so there the games are played on the CPU.
    playing_device = "cuda" if device.type == "cuda" else "cpu"
    workers = stack.enter_context(closing(open_workers(budget, guests, device.type)))
    stack.enter_context(_stop_on_signals())  # after Ray, which sets handlers of its own
    cores = machine.core_count() if device.type == "cpu" else 1
    learner_threads = min(config.workers or cores, cores)
    stack.enter_context(threads.sharing_among(learner_threads, unless=workers.are_all_busy))
    learner.warm_up()
    supplies.compile_kernels(config, Pupil(state.agent.agent_file(config), playing_device))

    curves = stack.enter_context(closing(Curves(run, state)))
    bar = stack.enter_context(closing(ProgressBar(state, shows_bar)))
    clock = Clock(state.progress.seconds)
    judge = stack.enter_context(closing(Judge(budget, clock, state.best, guests)))
    for checkpoint in state.unjudged:
        judge.submit(checkpoint)
    for source in set(sources.values()):
        source.attach(state.buffer, state.validation, judge.without_held_out)
    pipeline = Pipeline(workers, sources, budget, clock, playing_device)
    lessons = Lessons(learner, sources, budget, clock)
    audience = Audience([curves, Recorder(run), bar, *listeners])
    return Loop(state, clock, sources, pipeline, lessons, judge, audience)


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
