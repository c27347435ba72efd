"""What a finished run came to."""

import math
import os
from dataclasses import dataclass, field
from pathlib import Path

from c3d.agents.specs import AgentSpec
from c3d.arena.intervals import format_share
from c3d.arena.match import Match
from c3d.support import stopping
from c3d.support.run_layout import RunLayout
from c3d.training.evaluation.gauntlet import play_in_parts
from c3d.training.runs.state import RunState

_PREVIOUS_GAMES, _START_GAMES = 1000, 100
_FEWEST_START_GAMES = 20  # to judge by, if time runs out
_MATCH_SECONDS = 1.5  # for each of those matches, after a timed run
_FEW_STEPS = 200
_SOUND_RATES = (1e-4, 0.1)
_LOUD_NOISE = 2.0  # logits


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
    ci95: dict[str, float] = field(default_factory=dict)  # half the width of each score's interval
    warning: str | None = None  # if it has not beaten the network that it started as, and why


def summarise(state: RunState, run: RunLayout) -> Run:
    config, done, record = state.config, state.progress, state.agent.record
    trust = f":network={config.network_spec.kind}" if config.network_spec.is_custom else ""
    # A bare name could be taken for a shipped agent's.
    agent = str(run.folder) if len(run.folder.parts) > 1 else os.path.join(".", run.folder)

    def match_with(path: Path, games: int) -> Match | None:
        with stopping.within(math.inf if config.minutes is None else _MATCH_SECONDS):
            return play_in_parts(config, agent + trust, f"{path}{trust}", games)

    previous = against_previous = warning = None
    if done.finished_at and (result := run.result(done.finished_at[-1])).exists():
        previous, against_previous = f"{result}{trust}", match_with(result, _PREVIOUS_GAMES)
    match = match_with(run.start, _START_GAMES) if run.start.exists() else None
    if match and match.games >= _FEWEST_START_GAMES and match.score - match.ci95 <= 0.5:
        warning = (
            f"This run has not beaten its {'untrained ' * (not config.init)}start: it scores "
            f"{format_share(match.score, match.ci95, 2)} against it. "
            f"The likeliest cause: {_likeliest_cause(state)}."
        )
    return Run(
        run.folder,
        agent + trust,
        done.games,
        done.seconds,
        record["scores"],
        previous,
        against_previous,
        record.get("ci95", {}),
        warning,
    )


def _likeliest_cause(state: RunState) -> str:
    config, last = state.config, state.config.stages[-1]
    rate = max(stage.learning_rate for stage in config.stages)
    if not last.has_dataset and AgentSpec.parse(last.teacher).name == "random":
        return "its teacher plays at random, so there is nothing to learn"
    if not _SOUND_RATES[0] <= rate <= _SOUND_RATES[1]:
        verdict = "too low" if rate < _SOUND_RATES[0] else "too high"
        return f"a learning_rate of {rate:g} is {verdict}; try 0.005"
    if config.learning.noise > _LOUD_NOISE:
        return f"learning.noise = {config.learning.noise:g} drowns the labels; try 0.3"
    if config.init:
        return (
            f"{config.init} was already as good as what it learnt from; try self:sims=32 to teach"
        )
    if state.learner.steps < _FEW_STEPS:
        return f"too few steps of learning, {state.learner.steps}; raise games, minutes or reuse"
    if not config.network_spec.line_features:
        return "a network that sees only the stones needs many more games; set line_features = true"
    if last.has_dataset:
        return f"the labels in {last.source} are too few, or no better than chance"
    return "too few games for this network; raise games, minutes or reuse"
