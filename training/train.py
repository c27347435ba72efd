"""`train`, which starts or resumes a run.

It reads the config, locks the run's folder and loads any saved state. It then creates the learner,
the actors, the gatekeeper and the callbacks, and runs the `Loop` of `loop.py` with them.
"""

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
from c3d.agents.external.base import ExternalAgent
from c3d.training import devices
from c3d.training.actors.launch import MOST_THREADS, WarmUp, start_actors
from c3d.training.actors.processes import ProcessActors
from c3d.training.actors.threads import Actors, ThreadActors
from c3d.training.callbacks import Callback, OnEvaluation, ProgressBar, Recorder
from c3d.training.checkpoint import Row
from c3d.training.config.file import find_config, preset_version, read_config
from c3d.training.curves import Curves
from c3d.training.gatekeeper import Gatekeeper
from c3d.training.loop import Loop
from c3d.training.runs.folder import RunFolder
from c3d.training.runs.inputs import RunInputs, checked_digests, gather_inputs
from c3d.training.runs.starting import past_beaten_teachers, state_to_start, with_rules_of_run
from c3d.training.runs.state import RunState
from c3d.training.schedule import Clock
from c3d.training.summary import Run, Summary
from c3d.utils import arguments, machine, stopping, threads
from c3d.utils.errors import C3DError
from c3d.utils.run_layout import RunLayout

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

    def set_up(stored: RunState | None) -> tuple[RunState, RunInputs]:
        with_rules = with_rules_of_run(given, stored, run)
        state = state_to_start(stored, with_rules, preset_version(path), overrides)
        if state.progress.games:
            standing = "is already finished" if state.is_complete else "resumes"
            log.info("%s %s, at %s games", run.folder, standing, f"{state.progress.games:,}")
        if state.is_complete:
            return state, RunInputs([], {}, {})
        return state, gather_inputs(state.config, state.progress, state.pending, agents)

    try:
        with ExitStack() as stack:
            stack.enter_context(_one_torch_thread())
            # A new run is set up before its folder is made, so that a mistake leaves none behind.
            new = None if run.has_state else set_up(None)
            stack.enter_context(run.locked())
            stored = run.load(given.rules)
            state, inputs = new if new and not stored else set_up(stored)
            for agent in inputs.external_agents.values():
                if isinstance(agent, ExternalAgent):
                    stack.callback(agent.close)
            state = replace(state, digests=checked_digests(state.config, state.digests, inputs))
            state = past_beaten_teachers(state, inputs.external_agents)
            summary = Summary(run)
            if state.is_complete:
                run.prepare(stored, state)
                summary.on_end(state)
            else:
                state, on_ray = _with_workers(stack, state, inputs)
                run.prepare(stored, state)
                users = [OnEvaluation(on_evaluation)] if on_evaluation else []
                _assemble(stack, state, run, inputs, on_ray, progress, [*users, summary]).run()
            return summary.result
    except OSError as error:
        raise C3DError(
            f"cannot write to {run.folder}: {error.strerror}. The last saved state is intact"
        ) from None


def _folder(config: Path, out: object) -> Path:
    """The run's folder: `out`, else the run whose config.toml was given, else `runs/NAME`."""
    if out is not None and arguments.path("out", out):
        return arguments.file("out", out)
    beside = RunLayout(config.parent)
    is_a_runs_own = config == beside.config and beside.has_state
    return beside.folder if is_a_runs_own else Path("runs", config.stem)


def _with_workers(
    stack: ExitStack, state: RunState, inputs: RunInputs
) -> tuple[RunState, Actors | None]:
    """Replace `workers = 0` in the config by the number of cores.

    With Ray that is the cluster's number, so this also connects to the cluster. Return the new
    state, and the Ray actors or None.
    """
    config, on_ray = state.config, None
    if config.ray_address is not None:
        try:
            from c3d.training.actors.ray import RayActors
        except ImportError:
            raise C3DError("ray_address needs Ray: install c3d with the extra [ray]") from None
        on_ray = RayActors(config.ray_address, config.workers, inputs.external_agents)
        stack.callback(on_ray.close)
    workers = config.workers or (on_ray.count if on_ray else machine.core_count())
    return replace(state, config=config.model_copy(update={"workers": workers})), on_ray


def _assemble(
    stack: ExitStack,
    state: RunState,
    run: RunFolder,
    inputs: RunInputs,
    on_ray: Actors | None,
    shows_bar: bool,
    callbacks: list[Callback],
) -> Loop:
    """Create everything that the loop needs, and start the run's clock.

    Whatever has to be closed afterwards is registered with `stack`.
    """
    config, schedule, (roles, external_agents, sources) = state.config, state.schedule, inputs
    stack.enter_context(_stop_on_signals())  # after Ray, which sets handlers of its own
    learner = devices.make_learner(config, state.learner, state.progress.games)
    stack.enter_context(threads.sharing_among(devices.learner_threads(config, learner.device)))
    network = state.agent.agent_file(config)
    evaluator = devices.shared_evaluator(config, network, learner.device)
    log.info("%s", devices.describe(config, learner, evaluator))

    ours = [role for role in roles if role.spec not in external_agents]
    in_stages = frozenset((x.spec, x.teaches) for x in ours if x.key.startswith("stages"))
    evaluating = {x.spec for x in ours if x.key.startswith("evaluation")} | {"self"}
    # The held-out positions are sampled from games that one of these agents plays.
    if config.evaluation.positions and config.rules.line_rules:
        evaluating |= {"minimax", "heuristic"}
    WarmUp(network, frozenset((text, False) for text in evaluating)).run(external_agents)
    actors = on_ray or stack.enter_context(
        closing(start_actors(schedule, WarmUp(evaluator or network, in_stages), external_agents))
    )

    curves = stack.enter_context(closing(Curves(run, state)))
    bar = stack.enter_context(closing(ProgressBar(state, shows_bar)))
    clock = Clock(state.progress.seconds)
    # With many workers, evaluation matches go to the actors' processes, because in this process
    # they would too often hold the GIL that the learner needs. With a user's network class they
    # stay here, since the warm-up may not have shown that the class works in another process.
    has_many = config.workers > MOST_THREADS
    if isinstance(actors, ProcessActors) and has_many and not config.network_classes:
        match_actors: Actors = actors
    else:
        match_actors = stack.enter_context(closing(ThreadActors(1, external_agents)))
    gatekeeper = stack.enter_context(
        closing(Gatekeeper(schedule, clock, state.best, state.rivals, match_actors))
    )
    for checkpoint in state.unevaluated:
        gatekeeper.submit(
            checkpoint, is_last=state.is_trained and checkpoint is state.unevaluated[-1]
        )
    for source in set(sources.values()):
        source.attach(state.buffer_of, state.validation, gatekeeper.held_out_filter)
    callbacks = [curves, Recorder(run), bar, *callbacks]
    return Loop(state, clock, actors, sources, learner, gatekeeper, callbacks, evaluator)


@contextmanager
def _one_torch_thread() -> Iterator[None]:
    """Limit torch to one thread, since its results depend on how many threads it uses.

    The trainer divides the work among threads itself, in a way that does not change the results.
    """
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def _stop_on_signals() -> Iterator[None]:
    """Make Ctrl-C and similar signals set a flag, so that the run stops only at a safe point."""
    request = threading.Event()
    with stopping.handling_end_signals(lambda *_: request.set()), stopping.stop_on(request):
        yield
