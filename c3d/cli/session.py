"""Playing games at the terminal's prompt."""

import itertools
import sys
import textwrap
from pathlib import Path

import numpy as np

from c3d.agents.base import Agent, choose_move
from c3d.agents.factory import as_opponent, load_opponent
from c3d.agents.registry import level_spec
from c3d.cli.terminal import wants_colour
from c3d.games.drawing import draw
from c3d.games.layout import Move, parts_of
from c3d.games.move_notation import format_move, mirror_in_words, move_format, parse_move
from c3d.games.notation import MARKS
from c3d.games.reading import is_another_programs, read_record
from c3d.games.record import GameRecord, RecordedMove, latest_player
from c3d.games.state import GameState
from c3d.utils import progress
from c3d.utils.errors import C3DError
from c3d.utils.files import check_writable

_YES, _NO, _UNDO = ("y", "yes"), ("n", "no"), ("u", "undo")
_LINE_WIDTH = 78


class Quit(Exception):
    pass


def _latest(players: tuple[str, str]) -> tuple[str, str]:
    return latest_player(players[0]), latest_player(players[1])


def _unused(path: Path) -> Path:
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(each for each in itertools.chain([path], numbered) if not each.exists())


class Session:
    """A game at the terminal, and any rematches.

    `players` maps each side, 1 for X and -1 for O, to its agent, or to None for a person.
    """

    def __init__(
        self, record: GameRecord, players: dict[int, Agent | None], rng: np.random.Generator
    ) -> None:
        self.record, self._players, self._rng = record, players, rng
        self.file: Path | None = None  # this game's record, if it can be overwritten without loss
        self.keeps_saving = False
        self._adviser: Agent | None = None

    @property
    def _now(self) -> GameState:
        return self.record.now

    def save_to(self, path: Path) -> None:
        """Save the game to `path`, now and after every move.

        If the file holds the record of another game, it is first renamed.
        """
        check_writable(path)
        if (
            path.exists()
            and path.stat().st_size
            and not (self.file and self.file.exists() and self.file.samefile(path))
        ):
            try:
                read_record(path, self._now.game if self._now.game.runs_code else None)
            except C3DError:
                raise C3DError(f"{path} is not a game record, so it is not overwritten") from None
            if is_another_programs(path):
                raise C3DError(f"{path} is in another program's form, so it is not overwritten")
            print(f"The game that was in {path} is now in {path.rename(_unused(path))}.")
        self.record.save(path)
        self.file, self.keeps_saving = path, True

    def play(self, fresh_start: GameState) -> None:
        """Play this game, and then any rematches, which begin at `fresh_start`."""
        self._show()
        while True:
            self._play_to_the_end()
            if all(self._players.values()):
                return
            while (answer := self._ask("Play again? (y/n; undo, save) ")) not in _YES + _NO + _UNDO:
                print("Type y, n, undo or save.")
            if answer in _NO:
                return
            if answer in _UNDO:
                self._undo()
                continue
            finished = self.record
            self.record = GameRecord(
                _latest(finished.players), finished.flip_chance, (fresh_start,)
            )
            kept, self.file = self.file, None
            if kept and self.keeps_saving:
                self.save_to(_unused(kept))
                print(f"This game is saved in {self.file}.")
            self._show()

    def _play_to_the_end(self) -> None:
        offered = False
        while not self._now.done:
            if agent := self._players[self._now.turn]:
                self._play(self._choose(agent), agent)
                continue
            if self._now.is_forced_button:
                self._play(next(self._now.legal_moves()))
                continue
            if self._now.is_decided and not offered:
                offered = True
                question = "No line is open, so the result cannot change. Finish now? (y/n) "
                while (answer := self._ask(question)) not in _YES + _NO:
                    print("Type y or n.")
                if answer in _YES:
                    break
            self._person_turn()
        print(f"{self._now.outcome}.")
        unbroken = "  ".join(line.replace(" ", "\0") for line in self.record.move_lines())
        print(textwrap.fill(f"Moves: {unbroken or 'none'}", _LINE_WIDTH).replace("\0", " "))

    def _ask(self, prompt: str) -> str:
        """Read an answer in lower case. `save` and `quit` are handled here, for every prompt."""
        while True:
            answer = input(prompt).strip()
            if not sys.stdin.isatty():
                print(answer)  # a terminal would have echoed it
            word, _, name = answer.partition(" ")
            if answer.lower() in ("q", "quit", "exit"):
                raise Quit
            if word.lower() != "save":
                return answer.lower()
            self._save_as(name.strip().strip("'\""))

    def _save_as(self, name: str) -> None:
        try:
            self.save_to(
                Path(name).expanduser() if name else self.file or _unused(Path("game.txt"))
            )
            print(f"Saved in {self.file}, which will follow the game from here on.")
        except (C3DError, OSError, RuntimeError) as error:
            print(f"Not saved: {error}.")

    def _show(self) -> None:
        print(f"\n{draw(self._now, wants_colour())}")

    def _go_on_from(self, record: GameRecord) -> None:
        self.record = record
        self._show()
        if self.keeps_saving:
            assert self.file is not None
            try:
                record.save(self.file)
            except C3DError as error:
                print(f"Not saved: {error}. Try `save FILE`.")

    def _play(self, move: Move, agent: Agent | None = None) -> None:
        before, game = self._now, self._now.game
        axes = before.after(move).random_flip(self.record.flip_chance, self._rng)
        self._go_on_from(self.record.after(RecordedMove(move, axes)))
        news = []
        if agent and not before.is_forced_button:
            news.append(f"{MARKS[before.turn]} played {format_move(game, move)}")
        if axes:
            place = format_move(game, self._now.last or 0)
            news.append(
                f"Flip! The board has been mirrored {mirror_in_words(game, axes)}, "
                f"so that stone is now at {place}"
            )
        # The reason must name the cells as they lie after any flip.
        first_part = parts_of(self._now.last or 0)[0]
        if agent and news and (reason := agent.explain(before.flipped(axes).view, first_part)):
            news[-1] += f": {reason}"
        for line in filter(None, [*news, before.news_after(move)]):
            print(line)

    def _choose(self, agent: Agent) -> Move:
        with progress.step("Thinking"):
            return choose_move(agent, self._now, self._rng)

    def _person_turn(self) -> None:
        game, mark = self._now.game, MARKS[self._now.turn]
        answer = self._ask(f"{mark} to move ({move_format(game)}; undo, hint, save, quit): ")
        if answer in _UNDO:
            self._undo()
        elif answer in ("h", "hint"):
            self._adviser = self._adviser or load_opponent(as_opponent(level_spec(game, 5)), game)
            print(f"Hint: {format_move(game, self._choose(self._adviser))}")
        elif answer in ("", "?", "help"):
            print(f"Type {move_format(game)}, counting from 1. `save FILE` keeps the game.")
        else:
            try:
                move = parse_move(game, self._now.view, answer)
                self._now.after(move)
            except C3DError as error:
                print(f"Try again: {error}.")
            else:
                self._play(move)

    def _undo(self) -> None:
        before = (x for x in enumerate(self.record.states[:-1]) if not x[1].is_forced_button)
        if persons_turns := [ply for ply, state in before if not self._players[state.turn]]:
            undone = self.record.moves[persons_turns[-1] :]
            self._go_on_from(self.record.up_to(persons_turns[-1]))
            for axes in filter(None, (move.flip for move in reversed(undone))):
                print(f"The board is mirrored back, {mirror_in_words(self._now.game, axes)}.")
        else:
            print("There is no move to undo.")
