"""`c3d evaluate`"""

import functools
import json
from pathlib import Path
from typing import Any

from c3d.arena.datasets import read_positions
from c3d.arena.scoring import WIN_SEEN, evaluate
from c3d.cli.terminal import format_table, reserve_output

_TITLES = {
    "mistakes": "mistakes, all stages",
    "mistakes_of_all": "mistakes, counting positions where every move is equal",
    "winner_named": "its value names the winner, draws aside",
    "agreement": "plays the listed move, up to symmetry",
    "win_seen": f"its value sees the win (above {WIN_SEEN})",
}


def _describe(report: dict[str, Any]) -> str:
    rates = {
        f"mistakes, {'-'.join(map(str, dict.fromkeys(stage['empty'])))} empty cells": stage
        for stage in report.get("stages", [])
    } | {title: report[key] for key, title in _TITLES.items() if key in report}
    rows = [["", "count", "of", "rate", "95% interval"]]
    for title, x in rates.items():
        share, (low, high) = "-" if x["rate"] is None else f"{x['rate']:.1%}", x["ci95"]
        rows.append(
            [title, str(x["count"]), str(x["positions"]), share, f"{low:.1%} to {high:.1%}"]
        )
    text = f"{report['agent']} at {report['game']}, on {report['source']}\n{format_table(rows)}\n"
    if "unsolved" in report:
        text += (
            f"Left out: {report['all_moves_equal']} where every move is equal, and "
            f"{report['unsolved']} not solved within --nodes.\n"
        )
    return text


def run(
    spec: str,
    files: list[Path],
    game_spec: str | None,
    positions: int,
    empty: list[int] | None,
    nodes: int,
    as_json: bool,
    seed: int | None,
) -> None:
    answer = reserve_output() if as_json else functools.partial(print, flush=True)
    for path in files:
        read_positions(path)  # a bad last file is reported before the work on the first
    sources: list[Path | None] = [*files] or [None]
    for file in sources:
        report = evaluate(
            spec, file, game=game_spec, positions=positions, empty=empty, nodes=nodes, seed=seed
        )
        answer(json.dumps(report) if as_json else _describe(report))
