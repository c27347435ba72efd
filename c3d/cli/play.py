"""`c3d play`"""

import sys
from dataclasses import dataclass

import numpy as np

from c3d.agents.base import Agent
from c3d.agents.levels import as_opponent, level_spec
from c3d.agents.specs import common_game
from c3d.cli.terminal import command_line, wants_colour
from c3d.game.drawing import draw
from c3d.game.notation import MARKS, format_cell, move_format, parse_move
from c3d.game.state import GameState, default_flip
from c3d.support import progress
from c3d.support.errors import C3DError

HUMAN = "human"


class Quit(Exception):
    pass


def _ask(prompt: str) -> str:
    answer = input(prompt).strip().lower()
    if not sys.stdin.isatty():
        print(answer)  # a terminal would have echoed it
    if answer in ("q", "quit", "exit"):
        raise Quit
    return answer


def _confirm(question: str) -> bool:
    while (answer := _ask(f"{question} (y/n) ")) not in ("y", "yes", "n", "no"):
        print("Type y or n.")
    return answer.startswith("y")


@dataclass
class Sitting:
    """Who sits on each side (None for a person), and the game so far."""

    players: dict[int, Agent | None]
    flip: float
    rng: np.random.Generator
    history: list[GameState]
    adviser: Agent | None = None

    @property
    def now(self) -> GameState:
        return self.history[-1]

    def play_game(self) -> None:
        offered = False
        self._show()
        while not self.now.done:
            if agent := self.players[self.now.turn]:
                self._agent_turn(agent)
                continue
            if self.now.is_decided and not offered:
                offered = True
                if _confirm("No line is open, so the result cannot change. Finish now?"):
                    break
            self._person_turn()
        print(f"{self.now.outcome}.")

    def _show(self) -> None:
        print(f"\n{draw(self.now, wants_colour())}")

    def _play(self, cell: int, news: str = "") -> None:
        state, axes = self.now.after(cell).maybe_flipped(self.flip, self.rng)
        self.history.append(state)
        self._show()
        if news:
            print(news)
        if axes:
            now_at = format_cell(state.game, state.last or 0)
            print(f"Flip! The board has been mirrored in {axes}, so that stone is now at {now_at}.")

    def _choose(self, agent: Agent) -> tuple[int, str]:
        """The agent's move, and that move in words with its reason."""
        with progress.step("Thinking"):
            cell = int(agent.moves(self.now.view[None], self.rng)[0])
        reason = agent.explain(self.now.view, cell)
        return cell, format_cell(agent.game, cell) + (f": {reason}" if reason else "")

    def _agent_turn(self, agent: Agent) -> None:
        cell, words = self._choose(agent)
        self._play(cell, f"{MARKS[self.now.turn]} played {words}")

    def _person_turn(self) -> None:
        game = self.now.game
        answer = _ask(f"{MARKS[self.now.turn]} to move ({move_format(game)}; undo, hint, quit): ")
        if answer in ("u", "undo"):
            self._undo()
        elif answer in ("h", "hint"):
            self.adviser = self.adviser or as_opponent(level_spec(game, 5)).load(game)
            print(f"Hint: {self._choose(self.adviser)[1]}")
        elif answer in ("", "?", "help"):
            print(f"Type {move_format(game)} counting from 1, or a cell number counting from 0.")
        else:
            try:
                self._play(parse_move(game, self.now.board, answer))
            except C3DError as error:
                print(f"Try again: {error}.")

    def _undo(self) -> None:
        earlier = [i for i, state in enumerate(self.history[:-1]) if not self.players[state.turn]]
        if not earlier:
            print("There is no move to undo.")
            return
        del self.history[earlier[-1] + 1 :]
        self._show()


def _seat(agent: str | None, level: int | None, x: str | None, o: str | None) -> list[str | None]:
    """The specs for X and O; None stands for the level's agent."""
    x, o = (HUMAN if side and side.lower() == HUMAN else side for side in (x, o))
    if agent and level:
        raise C3DError("give an agent or --level, not both")
    if x and o and (agent or level):
        raise C3DError("--x and --o take both sides, which leaves none for the other opponent")
    if agent or level or HUMAN in (x, o) or not (x or o):
        return [x or (agent if o else HUMAN), o or agent]
    return [x or HUMAN, o or HUMAN]


def run(
    agent: str | None,
    game_spec: str | None,
    level: int | None,
    x: str | None,
    o: str | None,
    first: str | None,
    flip: float | None,
    position: str | None,
    seed: int | None,
) -> None:
    seats = _seat(agent, level, x, o)
    game = common_game([spec for spec in seats if spec and spec != HUMAN], game_spec)
    specs = [spec or level_spec(game, level or 5) for spec in seats]
    if first and (position or first.lower() not in ("x", "o")):
        raise C3DError("--first takes x or o, and a --position says for itself who moves")
    start = GameState.start(game, -1 if first in ("o", "O") else 1)
    history = [start if position is None else GameState.parse(game, position)]
    flip = default_flip(game) if flip is None else flip
    players = [None if spec == HUMAN else as_opponent(spec).load(game) for spec in specs]
    sitting = Sitting({1: players[0], -1: players[1]}, flip, np.random.default_rng(seed), history)

    goal = "the first line" if game.first_line_wins else "the most lines"
    print(f"{game}: {goal} of {game.connect} wins. X is {specs[0]}, O is {specs[1]}.")
    try:
        sitting.play_game()
        while HUMAN in specs and _confirm("Play again?"):
            sitting.history = [start]
            sitting.play_game()
    except (Quit, EOFError, KeyboardInterrupt):
        print(f"\nPosition: {sitting.now}")
        if not sitting.now.done:
            options = ["--game", str(game), "--x", specs[0], "--o", specs[1], "--flip", f"{flip:g}"]
            print(
                f"To go on: {command_line('c3d', 'play', *options, '--position', str(sitting.now))}"
            )
