"""What a review's figures mean: the move that decided the game, and each mistake in words."""

from typing import Any

import numpy as np

from c3d.games.line_game import Game
from c3d.games.notation import format_move
from c3d.games.record import GameRecord
from c3d.games.values import margin_value, value_margin

Verdict = dict[str, Any]
_LOST_CHANCES = 0.35  # below these, an estimate calls a game lost


def chances(game: Game, value: float) -> float:
    """The expected score. In a points game, a value as high as a win by one counts as a win."""
    of_a_win = margin_value(1) if game.counts_points else 1
    return float(np.clip(value / of_a_win, -1, 1) + 1) / 2


def _result_in_words(game: Game, value: float) -> str:
    if not round(value, 3):
        return "a draw"
    margin = f" by {abs(round(value_margin(value)))}" if game.counts_points else ""
    return f"a {'win' if value > 0 else 'loss'}{margin}"


def leading_move_in_words(game: Game, move: dict[str, Any]) -> str:
    """For an entry of an analysis, whose value in a points game is a margin."""
    value = margin_value(move["value"]) if game.counts_points else move["value"]
    return (
        _result_in_words(game, value) if move["exact"] else f"chances of {chances(game, value):.0%}"
    )


def _remark(game: Game, verdict: Verdict, before: float) -> str:
    after, better = verdict["value"], f" Better was {format_move(game, verdict['best'])}."
    if verdict["exact"]:
        was, became = _result_in_words(game, before), _result_in_words(game, after)
        if np.sign(round(before, 3)) == np.sign(round(after, 3)):
            return f"Proved: the result stands, but {was} becomes {became}.{better}"
        return f"Proved: it turns {was} into {became}.{better}"
    was, became = (f"{chances(game, value):.0%}" for value in (before, after))
    if was == became:
        return f"Estimate: it costs points, though the chances stay at {was}.{better}"
    ending = better if verdict["loss"] else " The reviewer found no better move."
    return f"Estimate: the mover's chances fall from {was} to {became}.{ending}"


def interpreted(record: GameRecord, verdicts: list[Verdict], values: list[float]) -> list[Verdict]:
    """With `deciding`, `worst` and `remark`. `values` are the mover's, before each move."""
    game, winner = record.now.game, np.sign(record.now.value)
    # What each move gave up: against a better one or, if none was found, against what was expected.
    befores = [
        x["value"] + x["loss"] if x["loss"] else v for x, v in zip(verdicts, values, strict=True)
    ]
    falls = {
        ply: before - verdict["value"]
        for ply, (verdict, before) in enumerate(zip(verdicts, befores, strict=True))
        if record.states[ply].turn == -winner and (verdict["loss"] or not verdict["exact"])
    }
    costly = [ply for ply, fall in falls.items() if fall > 0]
    worst = max(costly, key=lambda ply: (verdicts[ply]["loss"] > 0, falls[ply]), default=None)

    def throws_it_away(ply: int) -> bool:
        before, after = befores[ply], verdicts[ply]["value"]
        if verdicts[ply]["exact"]:
            return bool(np.sign(round(before, 3)) > np.sign(round(after, 3)))
        return chances(game, after) < _LOST_CHANCES <= chances(game, before)

    # In a lost game, the last move that had a way out. In any other, the last to give up a win.
    candidates = (
        costly if winner else [i for i, x in enumerate(verdicts) if x["exact"] and x["loss"]]
    )
    deciding = max(filter(throws_it_away, candidates), default=worst)
    found = []
    for ply, verdict in enumerate(verdicts):
        is_marked = verdict["marked"] or ply in (deciding, worst)
        remark = _remark(game, verdict, befores[ply]) if is_marked else ""
        labels = {"deciding": ply == deciding, "worst": ply == worst, "remark": remark}
        found.append(verdict | {"marked": is_marked} | labels)
    return found
