"""Reviewing a game: how much value each move lost, compared with the best move.

Each position is evaluated by a proof if one can be found quickly, and otherwise by an agent's
estimate. A move's loss is the value that the best move would have kept, minus the value after the
move that was played. The second half of the file picks out the move that decided the game, and puts
each mistake into words.
"""

import itertools
import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from c3d.agents.base import Agent, label_and_move
from c3d.agents.factory import AgentOrSpec, as_agent, guide_for
from c3d.agents.registry import reviewer_spec
from c3d.analysis.proofs import Proofs, as_json
from c3d.games.base import Game, margin_value, value_margin
from c3d.games.layout import Move
from c3d.games.move_notation import format_move
from c3d.games.reading import read_main_line
from c3d.games.record import GameRecord
from c3d.games.specs import load_game
from c3d.games.state import GameState
from c3d.utils import arguments, progress
from c3d.utils.errors import C3DError

_PASSES = 3  # passes over the positions: for proofs, for estimates, and for the better moves
MARKED_LOSS = 0.25  # smaller estimated losses are mostly noise, so they are not marked
# Unless the first line wins, only the endgame can be proved. So each position gets more time, and
# the proofs stop after this many failures, working back from the end.
_ENDGAME_MS, _ENDGAME_FAILURES = 1000, 2
_FIRST_LINE_MS, _FIRST_LINE_GAME_MS = 300, 6000  # for one position, and for the whole game


class _Evaluation(NamedTuple):
    value: float  # for the side to move
    move: Move | None  # None once the game is over
    exact: bool


def review(
    file: str | os.PathLike[str],
    agent: AgentOrSpec | None = None,
    *,
    game: Game | str | None = None,
    seed: int | None = 0,
) -> list[dict[str, Any]]:
    """What `c3d review --json` prints: a verdict on each move of a game record."""
    record = read_main_line(arguments.file("file", file), None if game is None else load_game(game))
    return list(as_json(review_record(record, agent, arguments.seeded(seed))))


def review_record(
    record: GameRecord,
    reviewer: AgentOrSpec | None,
    rng: np.random.Generator,
    on_progress: Callable[[float], object] = lambda _: None,
) -> list[dict[str, Any]]:
    """`on_progress` is given the share of the work that is done."""
    game, before = record.now.game, record.states[:-1]
    agent = as_agent(reviewer_spec(game) if reviewer is None else reviewer, game)
    steps, done = _PASSES * len(record.states), itertools.count(1)
    with progress.step("Reviewing", steps) as show:

        def advance() -> None:
            show()
            on_progress(next(done) / steps)

        evaluations = _with_estimates(
            _proofs(record, reviewer, advance), record.states, agent, rng, advance
        )
        # If the better move's value is an estimate, estimate it from the position after that move,
        # as is done for the played move. Searches that end on different sides' turns disagree, so
        # values from before and after a move cannot be compared fairly.
        doubtful = [
            ply
            for ply, (evaluation, move) in enumerate(zip(evaluations, record.moves, strict=False))
            if not evaluation.exact and evaluation.move != move.move
        ]
        others = [before[ply].after(evaluations[ply].move or 0) for ply in doubtful]
        replies = _with_estimates([_result(state) for state in others], others, agent, rng, advance)
    alternatives = {
        ply: _for_mover(reply, before[ply], after).value
        for ply, after, reply in zip(doubtful, others, replies, strict=True)
    }
    afters = map(_for_mover, evaluations[1:], before, record.states[1:])
    verdicts = [
        _verdict(move.move, evaluations[ply], after, alternatives.get(ply))
        for ply, (move, after) in enumerate(zip(record.moves, afters, strict=True))
    ]
    return interpreted(record, verdicts, [evaluation.value for evaluation in evaluations[:-1]])


def _for_mover(evaluation: _Evaluation, before: GameState, after: GameState) -> _Evaluation:
    """Convert the evaluation of the position after a move to the view of the side that moved."""
    return evaluation._replace(value=before.turn * after.turn * evaluation.value + 0.0)


def _verdict(
    move: Move, before: _Evaluation, after: _Evaluation, alternative: float | None
) -> dict[str, Any]:
    kept = after.value
    offered = before.value if alternative is None else alternative
    was_lost = before.exact and before.value == -1
    is_proved_best = was_lost or (before.exact and before.move == move)
    loss = 0.0 if before.move == move or was_lost else round(max(offered - kept, 0.0), 4)
    exact = is_proved_best or (before.exact and after.exact)
    return {
        "move": move,
        "best": before.move if loss else move,
        "loss": loss,
        "exact": exact,
        "value": round(before.value if is_proved_best else kept, 4),
        "marked": loss > 0 if exact else loss >= MARKED_LOSS,
    }


def _result(state: GameState) -> _Evaluation | None:
    return _Evaluation(state.turn * state.value, None, exact=True) if state.done else None


def _proofs(
    record: GameRecord, reviewer: AgentOrSpec | None, advance: Callable[[], None]
) -> list[_Evaluation | None]:
    """The exact evaluation of each position of the game, or None where none was proved.

    It works from the end backwards, so that each proof reuses the later ones from the tables.
    """
    game, failures = record.now.game, 0
    evaluations = [_result(state) for state in record.states]
    ms = min(_FIRST_LINE_MS, _FIRST_LINE_GAME_MS / len(evaluations))
    ms = ms if game.first_line_wins else _ENDGAME_MS
    proofs = Proofs(game, lambda: guide_for(game, reviewer), ms * len(evaluations) / 1000)
    for ply, state in reversed(list(enumerate(record.states))):
        advance()
        following = evaluations[ply + 1] if ply < len(record.moves) else None
        if following and _for_mover(following, state, record.states[ply + 1]).value == 1:
            evaluations[ply] = _Evaluation(1.0, record.moves[ply].move, exact=True)
        elif not state.done and (game.first_line_wins or failures < _ENDGAME_FAILURES):
            if proved := proofs.quickly(state, ms):
                value = float(game.values(np.array(proved.result)))
                evaluations[ply] = _Evaluation(value, proved.move, exact=True)
            failures += not proved
    return evaluations


def _with_estimates(
    known: Sequence[_Evaluation | None],
    states: Sequence[GameState],
    agent: Agent,
    rng: np.random.Generator,
    advance: Callable[[], None],
) -> list[_Evaluation]:
    """The known evaluations, with the agent's estimate in place of each None."""

    def guess(state: GameState) -> _Evaluation:
        labels, move = label_and_move(agent, state, rng)
        if labels.values is None:
            raise C3DError(
                "that agent has no values, so it cannot review; try minimax or a network"
            )
        return _Evaluation(float(labels.values[0]), move, exact=False)

    evaluations = []
    for state, evaluation in zip(states, known, strict=True):
        evaluations.append(evaluation or guess(state))
        advance()
    return evaluations


# -- Explaining the verdicts on the moves

Verdict = dict[str, Any]
_LOST_CHANCES = 0.35  # a game counts as lost once the estimated chances fall below this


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
    """Describe the value of a move from an analysis. In a points game that value is a margin."""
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
    """Add the keys `deciding`, `worst` and `remark` to each verdict.

    `values` holds the value for the mover before each move.
    """
    game, winner = record.now.game, np.sign(record.now.value)
    # The value that each move is compared with: that of the better move or, if none was found, the
    # position's value before the move.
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

    # If the game has a loser, the deciding move is the loser's last move that threw away a better
    # result. Otherwise it is the last move that is proved to have done so.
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
