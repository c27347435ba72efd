"""The summary of a finished run, and warnings about a run that is not improving."""

import logging
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from c3d.agents.spec import AgentSpec
from c3d.arena.intervals import format_share
from c3d.arena.match import Match
from c3d.arena.ratings import elo_difference
from c3d.nets.agent_file import AgentFile, read_agent_file
from c3d.nets.spec import MLPSpec
from c3d.training.callbacks import Callback
from c3d.training.checkpoint import SELF_ELO, Row
from c3d.training.evaluation import EvaluationMatches, games_for_rating, play_in_parts
from c3d.training.gatekeeper import EvaluationResult
from c3d.training.runs.state import RunState
from c3d.utils import stopping
from c3d.utils.run_layout import RunLayout

log = logging.getLogger("c3d")
# Warn when this many checkpoints in a row clearly lose to the best. One alone may be chance.
_SETBACKS = 2
# The games that the final agent plays against the agent from before the run was extended, and
# against the untrained network.
_PREVIOUS_GAMES, _START_GAMES = 1000, 100
_FEWEST_START_GAMES = 20  # if time runs out after fewer games than this, no conclusion is drawn
_MATCH_SECONDS = 1.5  # for each of those matches, after a timed run
_NEAR_MIDDLE = 0.2  # a checkpoint within this share of the budget of its middle stands for that
_FEW_STEPS = 200
_USUAL_RATES = (1e-4, 0.1)
_HIGH_NOISE = 2.0  # logits


class Gain(NamedTuple):
    """How much stronger a run's last checkpoint is than an earlier one."""

    elo: float
    ci95: float  # half the width of its interval
    since_games: int  # the earlier checkpoint's


@dataclass(frozen=True)
class Run:
    """A run that has ended."""

    folder: Path
    agent: str  # the spec of its best checkpoint
    games: int
    seconds: float  # spent in training, including before any resume
    scores: dict[str, float]  # of the best checkpoint, against each of evaluation.opponents
    # If the run was extended: the spec of its agent before that, and the new agent's match with it.
    previous: str | None = None
    against_previous: Match | None = None
    ci95: dict[str, float] = field(default_factory=dict)  # half the width of each score's interval
    warning: str | None = None  # set if the run seems to have failed, with the likeliest cause
    is_finished: bool = True  # False if `on_evaluation` stopped it before its budget was spent
    game: str = ""  # its spec
    last_half: Gain | None = None  # None if it has no checkpoint near its middle
    left_out: tuple[str, ...] = ()  # the measurements that a timed run had no time for


class Summary(Callback):
    """Warns while checkpoints are getting worse, and sets `result` when the run ends."""

    result: Run

    def __init__(self, run: RunLayout) -> None:
        self._run, self._setbacks = run, 0

    def on_evaluation(self, state: RunState, result: EvaluationResult) -> None:
        self._setbacks = self._setbacks + 1 if result.is_setback else 0
        # A best checkpoint with no games is `init`. The final summary warns about that case.
        best = state.agent.record
        if best["games"] and self._setbacks == _SETBACKS:
            log.warning(
                "The last %d checkpoints have lost to that of %s games, which stays the agent. "
                "If the loss is rising too, stop and resume with a lower learning_rate.",
                *(_SETBACKS, f"{best['games']:,}"),
            )

    def on_end(self, state: RunState) -> None:
        self.result = _summarise(state, self._run)


def _summarise(state: RunState, run: RunLayout) -> Run:
    config, done, record = state.config, state.progress, state.agent.record
    trust = f":network={config.network_spec.kind}" if config.network_spec.is_custom else ""
    # "./" is added to a bare folder name, which could be mistaken for a built-in agent's.
    agent = str(run.folder) if len(run.folder.parts) > 1 else os.path.join(".", run.folder)

    def match_with(path: Path, games: int) -> Match | None:
        with stopping.within(state.schedule.limit(_MATCH_SECONDS)):
            return play_in_parts(agent + trust, f"{path}{trust}", games, config.rules)

    previous = against_previous = warning = None
    if done.finished_at and (result := run.result(done.finished_at[-1])).exists():
        previous, against_previous = f"{result}{trust}", match_with(result, _PREVIOUS_GAMES)
    if config.init and not record["games"]:
        warning = (
            f"No checkpoint has beaten {config.init}, so that is still this run's agent. "
            f"The likeliest cause: {_likeliest_cause(state)}."
        )
    elif not config.init and run.start.exists():
        match = match_with(run.start, _START_GAMES)
        if match and match.games >= _FEWEST_START_GAMES and match.score - match.ci95 <= 0.5:
            warning = (
                "This run has not beaten its untrained start: it scores "
                f"{format_share(match.score, match.ci95, 2)} against it. "
                f"The likeliest cause: {_likeliest_cause(state)}."
            )
    if not warning and record["scores"].get("random", 1) <= 0.5:
        warning = (
            f"This run has not beaten random play. The likeliest cause: {_likeliest_cause(state)}."
        )
    last_half = _gain_of_last_half(state, run)
    return Run(
        run.folder,
        agent + trust,
        done.games,
        done.seconds,
        record["scores"],
        previous,
        against_previous,
        record.get("ci95", {}),
        _idle_stage(state) or warning,
        state.is_complete,
        config.game,
        last_half,
        _left_out(state, last_half) if config.minutes and state.is_complete else (),
    )


def _gain_of_last_half(state: RunState, run: RunLayout) -> Gain | None:
    """From a match between the last weights and the checkpoint nearest the middle of the budget."""
    config, kept = state.config, run.checkpoints()
    axis = "seconds" if config.minutes else "games"

    def from_middle(row: Row) -> float:
        return abs(row[axis] / state.place[axis] - 0.5)

    rows = [
        row for row in state.metrics if row["step"] in kept and from_middle(row) <= _NEAR_MIDDLE
    ]
    if not rows:
        return None
    middle = min(rows, key=from_middle)
    last = AgentFile(config.rules, config.network_spec, state.learner.weights, {})
    earlier = replace(last, weights=read_agent_file(kept[int(middle["step"])]).weights)
    games = games_for_rating(config, state.progress.games - int(middle["games"]))
    with stopping.within(state.schedule.limit(_MATCH_SECONDS)):
        match = EvaluationMatches(config, [], {}, {}).checkpoint_match(last, earlier, games)
    return Gain(*elo_difference(match), int(middle["games"])) if match else None


def _left_out(state: RunState, last_half: Gain | None) -> tuple[str, ...]:
    """Which of the curves that the config asks for have no point after the start, or miss some."""
    asked, rows = state.config.evaluation, [row for row in state.metrics if row["games"]]
    tags = [f"score/{name}" for name in asked.opponents] + ["strength/elo", SELF_ELO]
    tags += ["strength/mistake_rate"] * bool(asked.positions) + ["variety/distinct_games"]
    counts = {tag: sum(tag in row for row in rows) for tag in tags}
    found = [f"{asked.points - len(rows)} of its {asked.points} evaluations"] * (
        len(rows) < asked.points
    )
    for tag, count in counts.items():
        if count < len(rows):
            found.append(
                f"{len(rows) - count} more of the points of {tag}" if count else f"the curve {tag}"
            )
    if not last_half and asked.points > 1:
        found.append("the gain of its last half")
    return tuple(found)


def _idle_stage(state: RunState) -> str | None:
    """A warning if a stage finished no game, as when its players are too slow for a timed run."""
    stages = zip(state.config.stages, state.progress.played, strict=False)
    for index, (stage, games) in enumerate(stages):
        if not games and stage.players and index >= state.progress.skipped:
            players = " or ".join(text for text in dict.fromkeys(stage.players) if text != "self")
            return (
                f"Stage {index} finished no game, since {players} was too slow for its time. "
                "Raise --minutes, or lower learning.job_games."
            )
    return None


def _likeliest_cause(state: RunState) -> str:
    """A guess, mostly from the config, at why a run did not improve on its initial network."""
    config, last = state.config, state.config.stages[-1]
    rate = max(stage.learning_rate for stage in config.stages)
    if last.title == "random":
        return "its teacher plays at random, so there is nothing to learn"
    if not _USUAL_RATES[0] <= rate <= _USUAL_RATES[1]:
        problem = "too low" if rate < _USUAL_RATES[0] else "too high"
        return f"a learning_rate of {rate:g} is {problem}; try 0.005"
    if config.learning.noise > _HIGH_NOISE:
        return f"learning.noise = {config.learning.noise:g} drowns the labels; try 0.3"
    if config.init and AgentSpec.parse(last.teacher).name == "self":
        return "too few games to improve on a good agent; raise games or minutes"
    if config.init:
        return (
            f"{config.init} was already as good as what it learnt from; try self:sims=32 to teach"
        )
    if state.learner.steps < _FEW_STEPS:
        return f"too few steps of learning, {state.learner.steps}; raise games, minutes or reuse"
    if isinstance(config.network, MLPSpec) and not config.network.line_features:
        return "a network that sees only the stones needs many more games; set line_features = true"
    if not last.players:
        return f"the labels in {last.source} are too few, or no better than chance"
    return "too few games for this network; raise games, minutes or reuse"
