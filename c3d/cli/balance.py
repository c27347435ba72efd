"""`c3d balance`: the table of results, and each game's first moves."""

import json
from typing import Any

from c3d.analysis.balance import balance
from c3d.analysis.review import chances
from c3d.arena.intervals import format_share
from c3d.cli.terminal import format_table, printable, reserve_output
from c3d.games.base import Game, value_margin
from c3d.games.drawing import draw
from c3d.games.layout import Move, parts_of
from c3d.games.move_notation import format_move
from c3d.games.specs import load_game
from c3d.games.state import GameState

Report = dict[str, Any]
_MOST_LISTED = 12  # first moves: the best and the worst


def _results(reports: list[Report]) -> str:
    """The variants' rows are next to each other, for each level of skill."""
    rows = [
        ["player", "game", "games", "X's score", "draws", "length", "branching", "beats the weaker"]
    ]
    for level in range(max(len(report["players"]) for report in reports)):
        for report in reports:
            for row in report["players"][level : level + 1]:
                repeats = f" ({row['distinct']:,} differ)" * (row["distinct"] < row["games"])
                match = row["against_weaker"]
                rows.append(
                    [
                        printable(row["agent"]),
                        printable(report["game"]),
                        f"{row['games']:,}{repeats}",
                        format_share(row["x_score"], row["ci95"], 2),
                        f"{row['draws']:.0%}",
                        f"{row['length']:.1f}",
                        f"{row['branching']:.1f}",
                        format_share(match["score"], match["ci95"], 2) if match else "",
                    ]
                )
    return format_table(rows)


def _move_of(opening: Report) -> Move:
    return tuple(move) if isinstance(move := opening["move"], list) else int(move)


def _worth(game: Game, opening: Report) -> tuple[str, str]:
    """What a first move is worth to X: short enough for a cell, and in words."""
    value = opening["value"]
    if not opening["exact"]:
        percent = min(max(round(100 * chances(game, value)), 1), 99)
        return str(percent), f"chances of {percent}%"
    margin = f" by {abs(value_margin(value)):.0f}" if game.counts_points and value else ""
    short, words = ("W", "wins") if value > 0 else ("L", "loses") if value else ("D", "draws")
    return short, f"{words}{margin}, proved"


def _first_moves(game: Game, report: Report) -> str:
    openings = sorted(report["openings"], key=lambda x: -x["value"])
    labels: dict[int, str] = {}
    for opening in openings:
        # A move of several parts is drawn where it arrives. Where several do, the best is.
        *_, arrival = parts_of(_move_of(opening))[:2]
        labels.setdefault(arrival, _worth(game, opening)[0])
    rows = [
        [
            format_move(game, _move_of(x)),
            str(sum(y["like"] == x["move"] for y in openings)),
            _worth(game, x)[1],
        ]
        for x in openings
        if x["like"] == x["move"]
    ]
    if (left_out := len(rows) - _MOST_LISTED) > 1:
        rows[_MOST_LISTED // 2 : -_MOST_LISTED // 2] = [[f"{left_out} more", "", ""]]
    heading = f"First moves of {printable(report['game'])}."
    if any(x["exact"] for x in openings):
        heading += " W, D and L are a proved win, draw and loss for X."
    if not all(x["exact"] for x in openings):
        estimator = printable(report["openings_by"])
        heading += f"\nA number is X's chances in percent, as {estimator} estimates them."
    if game.layout.parts > 1:
        heading += "\nA cell shows the best of the moves that have it as their second part."
    table = format_table([["move", "symmetric moves", "for X"], *rows])
    return "\n\n".join([heading, draw(GameState.start(game), labels=labels), table])


def run_balance(
    specs: list[str], agent: str | None, games: int | None, as_json: bool, seed: int | None
) -> None:
    answer = reserve_output() if as_json else None
    loaded = list(map(load_game, specs))
    reports = balance(*loaded, agent=agent, games=games, seed=seed)
    if answer:
        answer(json.dumps(reports))
        return
    print(_results(reports))
    print(
        "\nA score is wins plus half the draws, so 0.50 is fair. Intervals are 95%.\n"
        "The length is in moves, and the branching is the mean number of legal moves.\n"
        "The last column is a player's score against the next weaker, with each as X in turn."
    )
    for game, report in zip(loaded, reports, strict=True):
        print(f"\n{_first_moves(game, report)}")
