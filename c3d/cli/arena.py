"""`c3d arena` and `c3d evaluate`: printing how strong agents are."""

import functools
import itertools
import json
import secrets
from pathlib import Path
from typing import Any

from c3d.agents.factory import common_game, load_agent
from c3d.arena.intervals import format_share
from c3d.arena.match import Archive, Match, match_seeds, run_match
from c3d.arena.openings import read_openings
from c3d.arena.ratings import fit_elo
from c3d.arena.scoring import WIN_SEEN, evaluate
from c3d.arena.solved_positions import read_positions
from c3d.cli.terminal import format_table, reserve_output
from c3d.utils import progress
from c3d.utils.errors import C3DError

_GAMES = 200


def _summary(first: str, second: str, match: Match) -> dict[str, Any]:
    tallies = ("wins", "draws", "losses")
    return {
        "first": first,
        "second": second,
        "games": match.games,
        "score": round(match.score, 4),
        "ci95": round(match.ci95, 4),
        "as_x": dict(zip(tallies, match.as_x, strict=True)),
        "as_o": dict(zip(tallies, match.as_o, strict=True)),
        "margin": round(match.margin, 4),
        "distinct": match.distinct,
    }


def _show(report: dict[str, Any], games: int) -> None:
    print(f"{report['game']}, {games} games a pair, seed {report['seed']}\n")
    rows = [
        [
            "first",
            "second",
            "score (95% interval)",
            "as X (W-D-L)",
            "as O (W-D-L)",
            "margin",
            "distinct",
        ]
    ]
    for m in report["matches"]:
        sides = ["-".join(map(str, m[side].values())) for side in ("as_x", "as_o")]
        score, margin = format_share(m["score"], m["ci95"], 3), f"{m['margin']:+.2f}"
        rows.append([m["first"], m["second"], score, *sides, margin, str(m["distinct"])])
    print(format_table(rows), end="\n\n")
    rows = [["agent", "Elo", "95% interval"]]
    for r in sorted(report["ratings"], key=lambda r: -r["elo"]):
        interval = f"+/- {r['ci95']:.0f}" if r["ci95"] else "(the anchor)"
        rows.append([r["agent"], f"{r['elo']:+.0f}", interval])
    print(format_table(rows))


def run_arena(
    specs: list[str],
    game_spec: str | None,
    games: int | None,
    opening: int | None,
    openings: Path | None,
    save: Path | None,
    as_json: bool,
    seed: int | None,
) -> None:
    answer = reserve_output() if as_json else None
    if len(specs) < 2:
        raise C3DError("the arena needs at least two agents")
    if openings and opening is not None:
        raise C3DError("give --opening or --openings, not both")
    game = common_game(specs, game_spec)
    listed = read_openings(openings, game) if openings else None
    if games is None:
        games = 2 * len(listed) if listed else _GAMES
    agents = [load_agent(spec, game) for spec in specs]
    seed = secrets.randbelow(10**6) if seed is None else seed
    pairs = list(itertools.combinations(range(len(specs)), 2))
    matches, archive = {}, Archive(save) if save else None
    with progress.step("Playing matches", len(pairs)) as advance:
        for (a, b), own_seed in zip(pairs, match_seeds(seed, len(pairs)), strict=True):
            keep = functools.partial(archive.add, specs[a], specs[b]) if archive else None
            matches[a, b] = run_match(
                agents[a], agents[b], games, listed or opening, own_seed, keep
            )
            advance()
    report = {
        "game": str(game),
        "seed": seed,
        "matches": [_summary(specs[a], specs[b], match) for (a, b), match in matches.items()],
        "ratings": [
            {"agent": spec, "elo": round(elo, 1), "ci95": round(spread, 1)}
            for spec, elo, spread in zip(specs, *fit_elo(matches), strict=True)
        ],
    }
    if answer:
        answer(json.dumps(report))
    else:
        _show(report, games)


# -- c3d evaluate

_TITLES = {
    "mistakes": "mistakes, all stages",
    "mistakes_of_all": "mistakes, counting positions where every move is equal",
    "winner_named": "its value names the winner, draws aside",
    "agreement": "plays the listed move, up to symmetry",
    "win_seen": f"its value sees the win (above {WIN_SEEN})",
}


def _describe_evaluation(report: dict[str, Any]) -> str:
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


def run_evaluate(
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
        answer(json.dumps(report) if as_json else _describe_evaluation(report))
