"""Bringing a state of an earlier format up to date, as it is loaded."""

from contextlib import suppress
from typing import Any

import numpy as np
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from c3d.games.base import Game
from c3d.games.specs import outlined_game
from c3d.nets.agent_file import read_agent_file
from c3d.nets.spec import upgraded
from c3d.training.checkpoint import Row, is_headline
from c3d.training.examples import NEVER_PLAYED, Examples
from c3d.training.replay import Packed
from c3d.utils.arrays import Array
from c3d.utils.errors import C3DError
from c3d.utils.run_layout import RunLayout

FORMAT = 6


def migrate(
    header: dict[str, Any], tensors: dict[str, Array], run: RunLayout, named: Game | None
) -> None:
    header["config"]["network"] = upgraded(header["config"]["network"])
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
        header["progress"]["steps_done"], header["rules"] = 0, None
    if header["format"] < 5:
        _from_rounds_to_jobs(header)
    if header["format"] < 6:
        header |= {"unevaluated": header.pop("unjudged"), "other_buffers": [], "rivals": []}
        for name in [name for name in tensors if name.startswith("unjudged.")]:
            tensors[name.replace("unjudged", "unevaluated", 1)] = tensors.pop(name)
        for name in [name for name in tensors if name.endswith(".games/plies")]:
            tensors[name.removesuffix("plies") + "whole_moves"] = tensors[name]
        game = outlined_game(header["config"]["game"], header["rules"])
        _add_legal_masks(tensors, (named and named.version_for(game)) or game, header["format"])


def _add_legal_masks(tensors: dict[str, Array], game: Game, version: int) -> None:
    """Examples were stored without their legal actions."""

    def legal(boards: Array) -> Array:
        # Without its rules a run can be compared but not resumed, so its examples are never used.
        return game.legal(boards) if game.is_playable else np.ones(boards.shape, bool)

    for buffer in ("buffer", "validation"):
        names = [name for name in tensors if name.startswith(f"{buffer}/")]
        old = {name.partition("/")[2]: tensors.pop(name) for name in names}
        boards, logits = (old["boards"], old["scores"]) if version < 4 else _unpacked(old, game)
        packed = Packed.of(Examples(boards, legal(boards), logits, old["values"]), game)
        tensors |= {f"{buffer}/{name}": x for name, x in packed._asdict().items()}
    for name in [name for name in tensors if name.endswith(".history/boards")]:
        tensors[name.removesuffix("boards") + "legal"] = legal(tensors[name])


def _unpacked(old: dict[str, Array], game: Game) -> tuple[Array, Array]:
    """The boards and logits of formats 4 and 5, which had a background for the empty cells."""
    own, other, is_listed = np.unpackbits(old["bitmaps"], axis=2, count=game.cells).swapaxes(0, 1)
    boards = own.view(np.int8) - other.view(np.int8)
    logits = np.where(boards == 0, old["backgrounds"][:, None], np.float16(NEVER_PLAYED))
    logits[is_listed > 0] = old["logits"]
    return boards, logits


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
