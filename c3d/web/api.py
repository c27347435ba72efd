"""What the page can ask, and the answers. All the rules stay on this side."""

import functools
from typing import Annotated, Any

import numpy as np

from c3d.agents.spec import names_a_person
from c3d.analysis.analyze import Analyst
from c3d.analysis.review import leading_move_in_words, review_record
from c3d.games.base import Game
from c3d.games.layout import parts_of
from c3d.games.lines import line_counts, line_table
from c3d.games.reading import game_of_position, one_transcript, parse_record, parse_state
from c3d.games.record import HUMAN, THEN, GameRecord, RecordedMove
from c3d.games.state import FLIP_CHANCE, GameState
from c3d.utils.errors import C3DError
from c3d.utils.schema import Schema, real
from c3d.web.description import describe
from c3d.web.roster import Roster

_ADVISER = "level-5"  # gives hints, and values where an opponent has none
_ANALYSIS_MS = 400


class Question(Schema):
    game: str
    position: str | None = None  # None for the empty board
    cell: int | None = None  # a person's move
    agent: str | None = None  # an id from the roster
    flips: bool = False  # whether a flip may follow the move by chance...
    chance: Annotated[float, real(0, 1)] = FLIP_CHANCE  # ...how likely that is...
    flip: str | None = None  # ...or the axes of one that does
    moves: tuple[tuple[int, str | None], ...] = ()  # to review: each cell, and the flip after it
    id: str = ""  # the page's name for a review, to ask after its progress
    text: str = ""  # to read: a position, or moves...
    file: bool = False  # ...or the whole of a file


def _landing(state: GameState) -> list[int]:
    """For each cell, where a click on it puts a stone; -1 if nowhere."""
    game, landing = state.game, np.full(state.game.cells, -1)
    drop = game.line_rules.drop if game.line_rules else 0
    for cell in np.flatnonzero(state.legal):
        landing[slice(cell % drop, None, drop) if drop else cell] = cell
    return list(landing.tolist())


def _lines(state: GameState) -> list[dict[str, Any]]:
    """Those that hold the stones of one side at most."""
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
    game = state.game
    return {
        "game": str(game),
        "position": str(state),
        "board": state.board.tolist(),
        "turn": state.turn,
        "last": state.last,
        "landing": _landing(state),
        "lines": _lines(state),
        "points": [len(state.complete_lines(side)) for side in (1, -1)],
        "done": state.done,
        "value": state.value,
        "decided": state.is_decided,
        "outcome": state.outcome,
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
        return parse_state(game, question.position)

    def view(self, question: Question) -> dict[str, Any]:
        return _view(self._state(question))

    def think(self, question: Question) -> dict[str, Any]:
        """An agent's move and its reason, its policy, and its value for X."""
        state = self._state(question)
        if state.done:
            raise C3DError("the game is over")
        agent = self._roster.agent(state.game, question.agent or "")
        labels = agent.label_positions(state.positions, self._rng)
        cell = int(labels.pick(state.legal[None], self._rng)[0])
        return {
            "cell": cell,
            "reason": agent.explain(state.view, cell),
            "policy": labels.policy(state.legal)[0].round(3).tolist(),
            "value": None if labels.values is None else state.turn * float(labels.values[0]),
        }

    def move(self, question: Question) -> dict[str, Any]:
        """The position after a person's move or an agent's, and any flip that followed."""
        cell, thought = question.cell, None
        if cell is None:
            thought = self.think(question)
            cell = thought["cell"]
        before = self._state(question)
        state = before.after(cell)
        axes = question.flip or state.random_flip(question.chance * question.flips, self._rng)
        state = state.flipped(axes)
        if thought and axes:  # its reason must name the cells as they now lie
            agent = self._roster.agent(state.game, question.agent or "")
            thought["reason"] = agent.explain(
                before.flipped(axes).view, parts_of(state.last or 0)[0]
            )
        flip = axes and {"axes": axes, "from": state.game.flips[axes].tolist()}
        return _view(state) | {"flip": flip, "thought": thought}

    def review(self, question: Question) -> dict[str, Any]:
        record = GameRecord((HUMAN, HUMAN), 0, (self._state(question),))
        for cell, flip in question.moves:
            record = record.after(RecordedMove(cell, flip))
        note = functools.partial(self._progress.__setitem__, question.id)
        try:
            return {"verdicts": review_record(record, None, self._rng, note)}
        finally:
            self._progress.pop(question.id, None)

    def progress(self, question: Question) -> dict[str, Any]:
        return {"share": self._progress.get(question.id, 0)}

    def analyze(self, question: Question) -> dict[str, Any]:
        state = self._state(question)
        moves = Analyst(state.game, _ANALYSIS_MS, None, 0).report(state)["moves"]
        return {"moves": [x | {"words": leading_move_in_words(state.game, x)} for x in moves]}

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
            record = _read(text, other, question.file)
        if question.file and not (record.moves or record.now.board.any()):
            raise C3DError("it holds no moves, so nothing was opened")
        flipped = [None, *(move.flip for move in record.moves)]
        return {
            "game": str(self._roster.offering(record.now.game)),
            "history": [
                {"position": str(state), "last": state.last, "flip": flip}
                for state, flip in zip(record.states, flipped, strict=True)
            ],
            "players": [
                {"name": name, "isPerson": names_a_person(name.rpartition(THEN)[2])}
                for name in record.players
            ],
            "flips": record.flip_chance,
        }
