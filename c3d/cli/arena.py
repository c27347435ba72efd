"""`c3d arena`"""

import functools
import itertools
import json
import secrets
from pathlib import Path
from typing import Any

from c3d.agents.specs import common_game, load_agent
from c3d.arena.archive import Archive
from c3d.arena.intervals import format_share
from c3d.arena.match import Match, match_seeds, run_match
from c3d.arena.openings import read_openings
from c3d.arena.ratings import fit_elo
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


def run(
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
