"""`c3d compare`"""

import json
from pathlib import Path
from typing import Any

from c3d.arena.intervals import format_share
from c3d.cli.terminal import format_table, reserve_output
from c3d.training.checkpoint import is_headline
from c3d.training.study.comparison import NAMED_SETTINGS, compare


def _cell(figure: dict[str, Any] | None, layout: str, with_interval: bool = True) -> str:
    if figure is None:
        return "-"
    interval = f" +/- {figure['ci95']:{layout.lstrip('+')}}" if figure["ci95"] else ""
    return f"{figure['mean']:{layout}}{interval * with_interval}"


def _share_cell(figure: dict[str, Any] | None) -> str:
    if figure and figure["ci95"]:
        return format_share(figure["mean"], figure["ci95"], 3)
    return _cell(figure, ".3f")


def _show(groups: list[dict[str, Any]]) -> None:
    tags = list(dict.fromkeys(tag for group in groups for tag in filter(is_headline, group)))
    tags = [tag for tag in tags if tag != "strength/elo"]  # the round robin's is shown
    rows = [["group", "runs", "minutes", "games", *tags, "Elo"]]
    for group in groups:
        spent = _cell(group["minutes"], ".2f", False), _cell(group["games"], ",.0f", False)
        figures = [_share_cell(group.get(tag)) for tag in tags]
        rows.append(
            [group["name"], str(len(group["runs"])), *spent, *figures, _cell(group["elo"], "+.0f")]
        )
    print(format_table(rows))
    print("\nIntervals are 95%: over the seeds, or for Elo over the round robin's games.")
    if unfinished := [run for group in groups for run in group["unfinished"]]:
        print(f"Not finished, and counted as they stand: {', '.join(unfinished)}")
    if len(keys := groups[0]["settings"]) > NAMED_SETTINGS:
        rows = [["setting", *(group["name"] for group in groups)]]
        for key in keys:
            values = (group["settings"][key] for group in groups)
            rows.append([key, *("-" if value is None else str(value) for value in values)])
        print(f"\n{format_table(rows)}")


def run(
    folders: list[Path],
    games: int,
    csv: Path | None,
    plot: Path | None,
    networks: list[str],
    game: str | None,
    as_json: bool,
    seed: int,
) -> None:
    answer = reserve_output() if as_json else None
    groups = compare(
        folders, games=games, csv=csv, plot=plot, networks=networks, game=game, seed=seed
    )
    if answer:
        answer(json.dumps(groups))
    else:
        _show(groups)
