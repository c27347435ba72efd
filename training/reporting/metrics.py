"""A run's evaluations as rows: `step`, `games`, `seconds`, and then the figures by their tags."""

from contextlib import suppress

import numpy as np
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from c3d.nets.agent_file import read_agent_file
from c3d.support.errors import C3DError
from c3d.support.run_layout import RunLayout
from c3d.training.runs.state import Row, RunState


def is_headline(tag: str) -> bool:
    return tag.startswith(("score/", "strength/"))


def agents_row(state: RunState) -> Row:
    """That of the run's agent, which is its best checkpoint. Empty if there is none yet."""
    step = state.best and state.best.record["step"]
    return next((row for row in reversed(state.metrics) if row["step"] == step), {})


def read_curves(run: RunLayout) -> dict[str, dict[int, float]]:
    """What TensorBoard shows: for each tag, the figures by their place along the axis."""
    if not run.events.is_dir():
        return {}
    events = EventAccumulator(str(run.events), {"scalars": 0}).Reload()
    return {tag: {x.step: x.value for x in events.Scalars(tag)} for tag in events.Tags()["scalars"]}


def recovered_metrics(run: RunLayout, state: RunState) -> tuple[Row, ...]:
    """The rows of a run whose state is from before it held any, from its curves and checkpoints.

    Such a run did not note the time of each evaluation, so seconds are in proportion to games.
    """
    curves, done = read_curves(run), state.progress
    records = [state.best.record] if state.best else []
    for path in run.checkpoints().values():
        with suppress(C3DError):
            records.append(read_agent_file(path).training)
    games_at = {0: 0, state.learner.steps: done.games}
    for record in filter(lambda record: {"step", "games", "scores"} <= record.keys(), records):
        games_at[record["step"]] = record["games"]
        for opponent, score in record["scores"].items():
            curves.setdefault(f"score/{opponent}", {})[record["step"]] = score
    known_steps, known_games = zip(*sorted(games_at.items()), strict=True)
    evaluated = {step for tag in filter(is_headline, curves) for step in curves[tag]}
    evaluated -= {checkpoint.record["step"] for checkpoint in state.unjudged}
    rows = []
    for step in sorted(step for step in evaluated if step <= state.learner.steps):
        games = round(np.interp(step, known_steps, known_games))
        place = {"step": step, "games": games, "seconds": done.seconds * games / max(done.games, 1)}
        rows.append(place | {tag: curve[step] for tag, curve in curves.items() if step in curve})
    return tuple(rows)
