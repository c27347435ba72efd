"""`c3d review`"""

import json
from pathlib import Path

import numpy as np

from c3d.agents.levels import reviewer_spec
from c3d.analysis.analyze import Analyst
from c3d.analysis.review import review_record
from c3d.analysis.verdicts import Verdict, chances, leading_move_in_words
from c3d.cli.terminal import format_table, printable, reserve_output
from c3d.games.line_game import load_game
from c3d.games.notation import MARKS, format_move
from c3d.games.reading import read_record
from c3d.games.record import GameRecord

_LEADING_MS = 500


def _summary(record: GameRecord, verdicts: list[Verdict], spec: str | None) -> list[str]:
    """The deciding move, with the moves that led there, and then the loser's worst."""
    game, moves = record.now.game, record.move_lines()
    lines: list[str] = []
    for ply, verdict in enumerate(verdicts):
        if verdict["deciding"]:
            leading = Analyst(game, _LEADING_MS, spec, 0).report(record.states[ply])["moves"]
            shown = (
                f"{format_move(game, x['move'])} ({leading_move_in_words(game, x)})"
                for x in leading
            )
            lines[:0] = (
                f"The deciding move: {moves[ply]}. {verdict['remark']}",
                f"The leading moves there: {', '.join(shown)}",
            )
        elif verdict["worst"]:
            lines.append(
                f"{MARKS[record.states[ply].turn]}'s worst: {moves[ply]}. {verdict['remark']}"
            )
    if not lines and record.now.value:
        return ["No move decided it: the loser had none that was better."]
    return lines


def _rows(record: GameRecord, verdicts: list[Verdict]) -> list[list[str]]:
    rows = [["move", "X's chances", "verdict", ""]]
    for line, state, verdict in zip(record.move_lines(), record.states, verdicts, strict=False):
        share = chances(state.game, state.turn * verdict["value"])
        before, after = np.sign(np.round([verdict["value"] + verdict["loss"], verdict["value"]], 3))
        sign = "??" if verdict["exact"] and before != after else "?"
        remark = f"{sign} {verdict['remark'].partition(': ')[2]}" if verdict["marked"] else ""
        rows.append([line, f"{share:.0%}", "proved" if verdict["exact"] else "estimate", remark])
    return rows


def run(path: Path, game_spec: str | None, spec: str | None, as_json: bool, seed: int) -> None:
    answer = reserve_output() if as_json else None
    record = read_record(path, load_game(game_spec) if game_spec else None)
    game, verdicts = record.now.game, review_record(record, spec, np.random.default_rng(seed))
    if answer:
        answer(json.dumps(verdicts))
        return
    x, o = map(printable, record.players)
    ending = record.now.outcome if record.now.done else "The game is not finished"
    print(f"{game.title}. X is {x}, O is {o}. {ending}.")
    print(*_summary(record, verdicts, spec), "", format_table(_rows(record, verdicts)), sep="\n")
    print("\n?? is proved to change the result, and ? marks any other mistake.")
    if not all(verdict["exact"] for verdict in verdicts):
        print(
            f"The estimates are by {spec or reviewer_spec(game)}. A draw counts as chances of 50%."
        )
