"""Bringing a state of an earlier format up to date, as it is loaded."""

from contextlib import suppress
from typing import Any

import numpy as np
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from c3d.nets.agent_file import read_agent_file
from c3d.nets.spec import upgraded
from c3d.training.checkpoint import Row, is_headline
from c3d.training.examples import Examples
from c3d.training.replay import Packed
from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError
from c3d.utils.run_layout import RunLayout

FORMAT = 5


def migrate(header: dict[str, Any], tensors: dict[str, Array], run: RunLayout) -> None:
    if header["format"] < 2:
        header["config"]["learning"]["optimiser"] = "adamw"
        header |= {"unjudged": [], "preset": None}
    if header["format"] < 3:
        header |= {"metrics": _recovered_metrics(header, run), "axis": "step", "digests": {}}
        header["unjudged"] = [
            {"step": x["step"], "games": x["games"], "seconds": header["progress"]["seconds"]}
            for x in header["unjudged"]
        ]
    if header["format"] < 4:
        header["config"]["network"] = upgraded(header["config"]["network"])
        header["progress"]["steps_done"], header["rules"] = 0, None
        for buffer in ("buffer", "validation"):
            fields = (tensors.pop(f"{buffer}/{name}") for name in ("boards", "scores", "values"))
            packed = Packed.of(Examples(*fields))
            tensors |= {f"{buffer}/{name}": x for name, x in packed._asdict().items()}
    if header["format"] < 5:
        _from_rounds_to_jobs(header)


def _from_rounds_to_jobs(header: dict[str, Any]) -> None:
    """Its last round counts as one job. Its results did not depend on `workers`."""
    progress, header["pending"] = header["progress"], []
    games, last_stage = sum(progress["played"]), progress["played"][-1:]
    for unused in ("round", "round_seconds"):
        progress.pop(unused, None)
    progress |= {
        "started": progress["played"],
        "last_games": min(sum(last_stage), header["config"]["learning"]["round_games"]),
        "reported_at": games,
        "reported_at_seconds": progress["seconds"],
    }


def read_curves(run: RunLayout) -> dict[str, dict[int, float]]:
    """What TensorBoard shows: for each tag, the figures by their place along the axis."""
    if not run.events.is_dir():
        return {}
    events = EventAccumulator(str(run.events), {"scalars": 0}).Reload()
    return {tag: {x.step: x.value for x in events.Scalars(tag)} for tag in events.Tags()["scalars"]}


def _recovered_metrics(header: dict[str, Any], run: RunLayout) -> list[Row]:
    """From its curves and checkpoints. It noted no times, so seconds go in proportion to games."""
    curves, steps, played = read_curves(run), header["steps"], sum(header["progress"]["played"])
    records = [header["best"]] if header["best"] else []
    for path in run.checkpoints().values():
        with suppress(C3DError):
            records.append(read_agent_file(path).training)
    games_at = {0: 0, steps: played}
    for record in filter(lambda record: {"step", "games", "scores"} <= record.keys(), records):
        games_at[record["step"]] = record["games"]
        for opponent, score in record["scores"].items():
            curves.setdefault(f"score/{opponent}", {})[record["step"]] = score
    known_steps, known_games = zip(*sorted(games_at.items()), strict=True)
    evaluated = {step for tag in filter(is_headline, curves) for step in curves[tag]}
    evaluated -= {checkpoint["step"] for checkpoint in header["unjudged"]}
    rows = []
    for step in sorted(step for step in evaluated if step <= steps):
        games = round(np.interp(step, known_steps, known_games))
        seconds = header["progress"]["seconds"] * games / max(played, 1)
        figures = {tag: curve[step] for tag, curve in curves.items() if step in curve}
        rows.append({"step": step, "games": games, "seconds": seconds} | figures)
    return rows
