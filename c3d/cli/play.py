"""`c3d play`: setting up the game and its players from the options. `session.py` then plays it."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from c3d.agents.factory import as_opponent, common_game, load_opponent, make_evaluator
from c3d.agents.registry import level_spec
from c3d.agents.spec import AgentSpec, check_is_local, names_a_person
from c3d.cli.session import Quit, Session
from c3d.cli.terminal import command_line, game_option, printable
from c3d.games.base import Game
from c3d.games.line_game import DEFAULT_GAME
from c3d.games.notation import split_game
from c3d.games.reading import game_of_position, is_as_we_write_it, parse_state, read_record
from c3d.games.record import HUMAN, THEN, GameRecord, latest_player
from c3d.games.specs import load_game
from c3d.games.state import GameState, default_flip
from c3d.utils.errors import C3DError, ExternalAgentError


class Request(NamedTuple):
    """The command's options that say what is to be played."""

    agent: str | None
    game: str | None
    level: int | None
    x: str | None
    o: str | None
    first: str | None
    flip: float | None
    position: str | None
    load: Path | None

    @property
    def first_turn(self) -> int:
        return -1 if self.first in ("o", "O") else 1


def _assign_sides(
    agent: str | None, level: int | None, x: str | None, o: str | None
) -> list[str | None]:
    """The specs of the players of X and O. None stands for the agent that `--level` selects."""
    x, o = (HUMAN if side and side.lower() == HUMAN else side for side in (x, o))
    if agent and level:
        raise C3DError("give an agent or --level, not both")
    if x and o and (agent or level):
        raise C3DError("--x and --o take both sides, which leaves none for the other opponent")
    if agent or level or HUMAN in (x, o) or not (x or o):
        return [x or (agent if o else HUMAN), o or agent]
    return [x or HUMAN, o or HUMAN]


def _new_game(asked: Request) -> GameRecord:
    seats = _assign_sides(asked.agent, asked.level, asked.x, asked.o)
    named_game = asked.game or split_game(asked.position or "")[0]
    game = common_game([spec for spec in seats if spec and spec != HUMAN], named_game)
    if game == DEFAULT_GAME and not named_game:
        game = game_of_position(asked.position or "") or game
    x, o = (spec or level_spec(game, asked.level or 5) for spec in seats)
    if asked.first and (asked.position or asked.first.lower() not in ("x", "o")):
        raise C3DError("--first takes x or o, and a --position says for itself who moves")
    if asked.position is None:
        start = GameState.start(game, asked.first_turn)
    else:
        start = parse_state(game, asked.position)
    return GameRecord((x, o), default_flip(game), (start,))


def _recorded_player(name: str, game: Game) -> str:
    """The spec for a player that a record names, or the level 5 agent if that cannot be used.

    A record is untrusted and may come from another machine. So it may not start a class or a
    program, and the agent file that it names may not exist here.
    """
    if names_a_person(name := latest_player(name)):
        return HUMAN
    try:
        check_is_local(name)
        if (spec := AgentSpec.parse(name)).runs_code:
            raise C3DError("a record may not start a class or a program")
        if spec.is_network:
            make_evaluator(spec, game)
    except C3DError as error:
        print(printable(f"Level 5 takes the place of {name}: {error}. --x or --o names a player."))
        return level_spec(game, 5)
    return name


def _recorded_game(asked: Request, path: Path) -> tuple[GameRecord, list[str]]:
    """Load a record, and return it with the specs of the players who will continue as X and O."""
    if asked.position is not None or asked.first:
        raise C3DError("a record has its own start, so --load cannot go with --position or --first")
    record = read_record(path, load_game(asked.game) if asked.game else None)
    game, seats = record.now.game, [asked.x, asked.o]
    if asked.agent or asked.level:  # this opponent replaces the recorded agent, or else plays O
        is_person = [names_a_person(latest_player(name)) for name in record.players]
        opponent = asked.agent or level_spec(game, asked.level or 5)
        seats = [
            spec or opponent for spec in _assign_sides(asked.agent, asked.level, asked.x, asked.o)
        ]
        if is_person == [False, True] and not (asked.x or asked.o):
            seats.reverse()
    x, o = (
        _recorded_player(name, game) if not given else HUMAN if given.lower() == HUMAN else given
        for given, name in zip(seats, record.players, strict=True)
    )
    names = [_name_in_record(record, side, spec) for side, spec in ((0, x), (1, o))]
    return replace(record, players=(names[0], names[1])), [x, o]


def _name_in_record(record: GameRecord, side: int, successor: str) -> str:
    """The name to record for a side that `successor` plays from now on.

    If another player has already moved for that side, both are named, as in `Alice, then minimax`.
    """
    name = record.players[side]
    latest = latest_player(name)
    if record.now.done or successor == (HUMAN if names_a_person(latest) else latest):
        return name
    has_moved = any(state.turn == 1 - 2 * side for state in record.states[:-1])
    return f"{name}{THEN}{successor}" if has_moved else successor


def _say_how_to_go_on(session: Session, seats: list[str]) -> None:
    record = session.record
    print(f"\nPosition: {record.now}")
    if record.now.done:
        return
    options = ["--x", seats[0], "--o", seats[1]]
    if session.keeps_saving:
        options += game_option(str(record.now.game))
        options += ["--load", str(session.file), "--save", str(session.file)]
    else:
        options = ["--game", str(record.now.game), *options, "--flip", f"{record.flip_chance:g}"]
        options += ["--position", str(record.now)]
    print(f"To go on: {command_line('c3d', 'play', *options)}")


def run(asked: Request, save: Path | None, seed: int | None) -> None:
    if asked.load:
        record, seats = _recorded_game(asked, asked.load)
    else:
        record = _new_game(asked)
        seats = list(record.players)
    if asked.flip is not None:
        record = replace(record, flip_chance=asked.flip)
    game, (x, o) = record.now.game, seats
    agents = [None if spec == HUMAN else load_opponent(as_opponent(spec), game) for spec in (x, o)]
    session = Session(record, {1: agents[0], -1: agents[1]}, np.random.default_rng(seed))
    if asked.load and is_as_we_write_it(asked.load, game):
        session.file = asked.load
    if save:
        session.save_to(save)

    print(*map(printable, game.description.splitlines()), sep="\n")
    print(printable(f"X is {record.players[0]}, O is {record.players[1]}."))
    try:
        session.play(GameState.start(game, asked.first_turn))
    except (Quit, EOFError, KeyboardInterrupt):
        _say_how_to_go_on(session, seats)
    except ExternalAgentError:
        _say_how_to_go_on(session, seats)
        raise
    if session.keeps_saving:
        review = command_line("c3d", "review", str(session.file), *game_option(str(game)))
        print(f"To review it: {review}")
