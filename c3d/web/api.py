"""What the page can ask, and the answers. All the rules stay on this side.

To the page, every move is a list of its parts.
"""

import functools
import re
from dataclasses import replace
from typing import Annotated, Any

import numpy as np

from c3d.agents.base import choose_move
from c3d.agents.neural import NeuralAgent
from c3d.agents.registry import shipped_for
from c3d.agents.rollouts import Rollouts
from c3d.agents.spec import names_a_person
from c3d.analysis.analyze import Analyst
from c3d.analysis.proofs import Entry
from c3d.analysis.review import chances, review_record
from c3d.games.base import Game, margin_value
from c3d.games.layout import Move, parts_of
from c3d.games.line_game import DEFAULT_GAME
from c3d.games.lines import line_counts, line_table
from c3d.games.reading import game_of_position, one_transcript, parse_record, parse_state
from c3d.games.record import HUMAN, GameRecord, RecordedMove, latest_player
from c3d.games.state import GameState
from c3d.utils import limits
from c3d.utils.errors import C3DError
from c3d.utils.schema import Schema, real, whole
from c3d.web.description import describe
from c3d.web.roster import Roster

_ADVISER = "level-5"  # gives hints
_ANALYSIS_MS, _QUICK_ANALYSIS_MS = 400, 100
_NAMES_A_RULES_FILE = re.compile(r"^[ \t]*game[ \t]*[:=].*\.py\b", re.IGNORECASE | re.MULTILINE)

Parts = tuple[int, ...]


class Question(Schema):
    game: str
    position: str | None = None  # None for the start
    ply: Annotated[int, whole(0, limits.GAME_MOVES)] = 0  # the number of moves that led to it
    move: Parts | None = None  # a person's
    agent: str | None = None  # an id from the roster
    chance: Annotated[float, real(0, 1)] = 0  # that a flip follows the move...
    flip: str | None = None  # ...or the axes of one that does
    quick: bool = False  # whether an analysis is only for a point of the graph
    moves: tuple[tuple[Parts, str | None], ...] = ()  # to review: each, and the flip after it
    id: str = ""  # the page's name for a review, to ask after its progress
    text: str = ""  # to read: a position, or moves...
    file: bool = False  # ...or the whole of a file


def _move_of(game: Game, parts: Parts) -> Move:
    return parts[0] if game.layout.parts == len(parts) == 1 else parts


def _lines(state: GameState) -> list[dict[str, Any]]:
    """The lines that hold the stones of one side at most."""
    if not (rules := state.game.line_rules):
        return []
    x, o = line_counts(rules, state.board)
    live = np.flatnonzero(x * o == 0)
    return [
        {"cells": cells, "side": int(np.sign(held)), "complete": abs(held) == rules.connect}
        for cells, held in zip(
            line_table(rules).lines[live].tolist(), (x - o)[live].tolist(), strict=True
        )
    ]


def _view(state: GameState) -> dict[str, Any]:
    """All that the page needs to draw a position and to take a person's move in it."""
    return {
        "game": str(state.game),
        "position": str(state),
        "board": state.board.tolist(),
        "turn": state.turn,
        "moves": [parts_of(move) for move in state.legal_moves()],
        "lines": _lines(state),
        "score": state.score,
        "done": state.done,
        "value": state.value,
        "decided": state.is_decided,
        "outcome": state.outcome,
    }


def _played(before: GameState, played: RecordedMove, after: GameState) -> dict[str, Any]:
    """A move as a node of the page's tree holds it. `static/tree.js` describes the keys."""
    assert after.last is not None
    return {
        "position": str(after),
        "move": parts_of(played.move),
        "flip": played.flip,
        "last": parts_of(after.last),
        "changed": np.flatnonzero(before.flipped(played.flip).board != after.board).tolist(),
        "news": before.news_after(played.move),
    }


def _moves_from(record: GameRecord, first: int) -> list[dict[str, Any]]:
    states = record.states[first:]
    return list(map(_played, states, record.moves[first:], states[1:]))


def _leading_move(game: Game, entry: Entry) -> dict[str, Any]:
    value = margin_value(entry["value"]) if game.counts_points else entry["value"]
    return {
        "move": parts_of(entry["move"]),
        "line": [parts_of(move) for move in entry["line"]],
        "result": entry["value"] if entry["exact"] else None,
        "value": value,
        "chances": chances(game, value),
    }


def _read(text: str, game: Game | None, is_file: bool) -> GameRecord:
    """Pasted moves make a whole record too, so that they can be gone through."""
    if is_file or game is None or one_transcript(text):
        return parse_record(text, game)
    return GameRecord((HUMAN, HUMAN), 0, (parse_state(game, text),))


class Api:
    def __init__(self, roster: Roster, seed: int | None) -> None:
        self._roster = roster
        self._rng = np.random.default_rng(seed)
        self._progress: dict[str, float] = {}  # of the reviews that are under way

    def options(self) -> dict[str, Any]:
        return {
            "game": str(self._roster.game),
            "isNamed": self._roster.game != DEFAULT_GAME,
            "games": {name: self._describe(game) for name, game in self._roster.games.items()},
            "adviser": _ADVISER,
            "reviews": True,
        }

    def _describe(self, game: Game) -> dict[str, Any]:
        return describe(game) | {"opponents": self._roster.opponents(game)}

    def _state(self, question: Question) -> GameState:
        game = self._roster.game_named(question.game)
        if question.position is None:
            return GameState.start(game)
        return replace(parse_state(game, question.position), moves_made=question.ply)

    def view(self, question: Question) -> dict[str, Any]:
        return _view(self._state(question))

    def move(self, question: Question) -> dict[str, Any]:
        """A person's move or an agent's, with any flip that follows, and the position then."""
        before, agent = self._state(question), None
        if before.done:
            raise C3DError("the game is over")
        if question.move is None:
            agent = self._roster.agent(before.game, question.agent or "")
            move = choose_move(agent, before, self._rng)
        else:
            move = _move_of(before.game, question.move)
        after = before.after(move)
        axes = question.flip or after.random_flip(question.chance, self._rng)
        after = after.flipped(axes)
        played = _played(before, RecordedMove(move, axes), after)
        # The reason must name the cells as they lie after the flip.
        reason = agent.explain(before.flipped(axes).view, played["last"][0]) if agent else None
        return {"view": _view(after), "played": played, "reason": reason}

    def review(self, question: Question) -> dict[str, Any]:
        record = GameRecord((HUMAN, HUMAN), 0, (self._state(question),))
        for parts, flip in question.moves:
            record = record.after(RecordedMove(_move_of(record.now.game, parts), flip))
        note = functools.partial(self._progress.__setitem__, question.id)
        try:
            verdicts = review_record(record, None, self._rng, note)
        finally:
            self._progress.pop(question.id, None)
        return {"verdicts": [x | {"best": parts_of(x["best"])} for x in verdicts]}

    def progress(self, question: Question) -> dict[str, Any]:
        return {"share": self._progress.get(question.id, 0)}

    def analyze(self, question: Question) -> dict[str, Any]:
        """The leading moves, and the position's value for X.

        The search uses the agent's network if it has one. Other agents have no values worth
        showing, so for them it is the search of `c3d analyze`.
        """
        state = self._state(question)
        game, name = state.game, shipped_for(state.game)
        agent = self._roster.agent(game, question.agent) if question.agent else None
        if isinstance(agent, NeuralAgent) and not isinstance(agent.evaluator, Rollouts):
            guide, source = NeuralAgent(agent.evaluator, 0), "a search with the opponent's network"
        elif name:
            guide, source = None, f"a search with the shipped network {name}"
        else:
            guide, source = None, "minimax" if game.line_rules else "a search with random playouts"
        ms = _QUICK_ANALYSIS_MS if question.quick else _ANALYSIS_MS
        moves = [_leading_move(game, x) for x in Analyst(game, ms, guide, 0).report(state)["moves"]]
        value = state.turn * moves[0]["value"] if moves else state.value
        return {"moves": moves, "value": value, "source": source}

    def read(self, question: Question) -> dict[str, Any]:
        """A text in any notation. If it names no game, the one shown is tried first."""
        shown = self._roster.game_named(question.game)
        text = question.text.replace("\r\n", "\n").replace("\r", "\n")
        try:
            record = _read(text, shown, question.file)
        except C3DError:
            other = None if question.file else game_of_position(text)
            if not (other or question.file):
                raise
            # The server's own rules file counts as named, whichever game is on screen.
            if question.file and self._roster.game.runs_code and _NAMES_A_RULES_FILE.search(text):
                other = self._roster.game
            record = _read(text, other, question.file)
        if question.file and not (record.moves or record.variations or record.now.board.any()):
            raise C3DError("it holds no moves, so nothing was opened")
        shared = [record.moves_shared_with(variation) for variation in record.variations]
        return {
            "game": str(self._roster.offering(record.now.game)),
            "start": str(record.states[0]),
            "moves": _moves_from(record, 0),
            "variations": [
                {"shared": count, "moves": _moves_from(variation, count)}
                for count, variation in zip(shared, record.variations, strict=True)
            ],
            "players": [
                {"name": name, "isPerson": names_a_person(latest_player(name))}
                for name in record.players
            ],
            "flips": record.flip_chance,
        }
