"""Reading game records and positions, in our own notation and in other programs'."""

import re
from dataclasses import replace
from pathlib import Path

from c3d.games.base import Game
from c3d.games.layout import parts_of
from c3d.games.line_game import PRESETS
from c3d.games.move_notation import LETTER_MOVE, has_letters, parse_move, without_move_number
from c3d.games.notation import MARKS, parse_position, split_game
from c3d.games.other_programs import Transcript, decode_record, is_sgf, read_sgf, read_transcript
from c3d.games.record import FORMAT, HUMAN, GameRecord, RecordedMove, axis_letters
from c3d.games.specs import stored_game
from c3d.games.state import GameState, default_flip
from c3d.utils import limits
from c3d.utils.errors import C3DError, error_prefix, unknown, warn_once
from c3d.utils.files import read_bytes, read_text, split_lines
from c3d.utils.options import number

_KEYS = ("format", "game", "x", "o", "flips", "start", "variation")
_HEADER_LINE = re.compile(r"([a-z]+)\s*[:=]\s*(.*)", re.IGNORECASE)
_MARKED_MOVE = re.compile(r"(?:(?P<mark>[xo])\s*[:=]?)?(?P<move>.*)", re.IGNORECASE)
_SIDES_MOVE = re.compile(
    r"[xo]\s*[:=]\s*(?:[(\[]?\d[\d\s,.;)\]-]*|[a-z]\d\d?\s*(?:[-x]\s*[a-z]\d\d?\s*)*|pass\s*)"
    r"(flip.*)?(#.*)?",
    re.IGNORECASE,
)
_LETTER_MOVES = re.compile(rf"(?>{LETTER_MOVE}[\s,;]*){{2,}}+", re.IGNORECASE)

_Line = tuple[int, str]  # of a record: its number, and its text


def _transcripts(text: str) -> list[Transcript]:
    if is_sgf(text):
        return read_sgf(text)
    return [transcript] if (transcript := read_transcript(text)) else []


def one_transcript(text: str) -> Transcript | None:
    """The game that the text holds in another program's notation, if it does."""
    if len(found := _transcripts(text)) > 1:
        raise C3DError(
            f"it holds {len(found):,} games, and only one can be opened. `c3d label --records` "
            "takes them all"
        )
    return found[0] if found else None


def parse_state(game: Game, text: str) -> GameState:
    """Parse a position, or replay moves in another program's notation to their last position."""
    transcript = one_transcript(split_game(text)[1])
    if transcript and has_letters(transcript.game):  # `parse_position` itself reads columns
        return _replayed(transcript, game).now
    return GameState(game, *parse_position(game, text))


def game_of_position(text: str) -> Game | None:
    """The game that a position's text names, or else the game that usually uses its notation."""
    named, position = split_game(text)
    if position.lstrip().startswith("[") and position.count(",") + 1 == PRESETS["connect4"].cells:
        return named or PRESETS["connect4"]  # Kaggle writes a Connect Four board as a list
    transcript = one_transcript(position)
    return named or (transcript.game if transcript else None)


def _replayed(transcript: Transcript, named: Game | None) -> GameRecord:
    game = named or transcript.game
    if transcript.states_its_board and game.shape != transcript.game.shape:
        raise C3DError(f"it is a game of {transcript.game}, not {game}")
    if game.gravity != transcript.game.gravity or min(game.shape) > 1:
        raise C3DError(f"those are moves of a game like {transcript.game}, not of {game}")
    if transcript.other_rules and game.line_rules:
        raise C3DError(
            f"its rules are {transcript.other_rules}, and {game} is freestyle. A rules file can "
            "state others, as in --game exactly_five.py"
        )
    board = game.start()[: game.cells]
    for point, stone in transcript.stones:
        board[parts_of(parse_move(game, board, point))[0]] = stone
    o_starts = transcript.moves[0].startswith("O ") if transcript.moves else board.sum() > 0
    o_starts = transcript.first == MARKS[-1] if transcript.first else o_starts
    x, o = (name or HUMAN for name in transcript.players)
    turn = -1 if o_starts else 1
    start = game.checked(game.layout.positions(board[None], turn))[0]
    record = GameRecord((x, o), 0, (GameState(game, start, turn),))
    for count, move in enumerate(transcript.moves, start=1):
        with error_prefix(f"move {count}"):
            record = record.after(_parse_move(record.now, move))
    return record


def read_record(path: Path, game: Game | None = None) -> GameRecord:
    """Read a game record, without running any code.

    The players that it names are not loaded. A record of a rules file can be read only if the
    caller passes that file as `game`.
    """
    data = read_bytes(path)
    with error_prefix(path):
        return parse_record(decode_record(data), game)


def read_main_line(path: Path, game: Game | None) -> GameRecord:
    """Like `read_record`, for a caller that has no use for variations. It warns of any."""
    return _without_variations(read_record(path, game), path)


def _without_variations(record: GameRecord, path: Path) -> GameRecord:
    if record.variations:
        warn_once(f"{path} also has variations, but only its main line is used.")
    return replace(record, variations=())


def is_as_we_write_it(path: Path, game: Game) -> bool:
    """Whether c3d could rewrite the file without losing anything, not even a comment."""
    return read_text(path).split() == str(read_record(path, game)).split()


def is_another_programs(path: Path) -> bool:
    return bool(_transcripts(decode_record(read_bytes(path))))


def _read_all(path: Path, game: Game | None) -> list[GameRecord]:
    """Like `read_record`, but for a file that may hold several games."""
    data, records = read_bytes(path), list[GameRecord]()
    with error_prefix(path):
        if not is_sgf(text := decode_record(data)):
            return [_without_variations(parse_record(text, game), path)]
        for count, transcript in enumerate(read_sgf(text), start=1):
            with error_prefix(f"game {count}"):
                records.append(_replayed(transcript, records[0].now.game if records else game))
    return records


def read_records(paths: list[Path], game: Game | None) -> list[GameRecord]:
    """Read the records in these files and folders, and return the ones that have moves.

    All must be of the same game. A file in a folder is skipped with a warning if it cannot be read
    as that game, but a file that was named directly raises an error.
    """
    records: list[GameRecord] = []
    for path in paths:
        for file in sorted(filter(Path.is_file, path.rglob("[!.]*"))) if path.is_dir() else [path]:
            try:
                records += _read_all(file, records[0].now.game if records else game)
            except C3DError as error:
                if file == path:
                    raise
                warn_once(f"Left out {error}")
    if not (with_moves := [record for record in records if record.moves]):
        raise C3DError(
            f"there is no game with a move in {', '.join(map(str, paths)) or 'an empty list'}"
        )
    return with_moves


def parse_record(text: str, game: Game | None = None) -> GameRecord:
    if transcript := one_transcript(text):
        return _replayed(transcript, game)
    if re.fullmatch(r"\s*+\[[^\]]*+\]\s*+", text) and (game := game or game_of_position(text)):
        return GameRecord((HUMAN, HUMAN), 0, (parse_state(game, text),))
    if not text.strip():
        raise C3DError("it is empty")
    header, (main_line, *variations) = _split(text)
    start = _start(header, game)
    if "format" in header and "start" not in header and not main_line:
        raise C3DError("it is cut off in its header")
    record = _after_lines(start, main_line)
    return replace(record, variations=tuple(_variation(record, lines) for lines in variations))


def _variation(main: GameRecord, lines: list[_Line]) -> GameRecord:
    """Its first line is its heading, which says at which move it leaves the main line."""
    (line_number, heading), last = lines[0], len(main.moves) + 1
    found = re.fullmatch(r"(?:from\s+)?(?:move\s+)?(\d{1,9})", heading, re.IGNORECASE)
    if not (found and 1 <= int(found[1]) <= last and lines[1:]):
        raise C3DError(
            f"line {line_number}: a variation begins with `variation: from move N`, where N is "
            f"from 1 to {last}, and its moves follow"
        )
    return _after_lines(main.up_to(int(found[1]) - 1), lines[1:])


def _after_lines(record: GameRecord, move_lines: list[_Line]) -> GameRecord:
    for line_number, line in move_lines:
        for move in _moves_on_line(record.now.game, line):
            with error_prefix(f"line {line_number}, move {len(record.moves) + 1}"):
                record = record.after(_parse_move(record.now, move))
    return record


def _moves_on_line(game: Game, line: str) -> list[str]:
    """Split a line into moves. It may hold several if they are unambiguous, as in `h8i9g7`."""
    if game.layout.parts > 1:
        return [line]
    if has_letters(game) and _LETTER_MOVES.fullmatch(rest := without_move_number(game, line)):
        return re.findall(LETTER_MOVE, rest.lower())
    is_upright = game.gravity and game.shape[1] == 1
    # A number too large to be a cell is a list of columns, as in `4453`. It is compared as a float,
    # because `int` refuses a string of very many digits.
    are_columns = is_upright and re.fullmatch(r"\d{3,}", line) and float(line) >= game.cells
    return list(line) if are_columns else [line]


def _split(text: str) -> tuple[dict[str, str], list[list[_Line]]]:
    """Split a record into its header's values and its sections: the main line, then variations."""
    header: dict[str, str] = {}
    sections: list[list[_Line]] = [[]]
    lines = [line.strip() for line in split_lines(text)]
    # `X: 2,2` could be a move or a player's name. It is read as a name only above the `start` line,
    # which is where c3d writes the players.
    start_at = next((i for i, line in enumerate(lines) if line.lower().startswith("start")), 0)
    for line_number, line in enumerate(lines, start=1):
        if len(line.partition("#")[0]) > limits.LINE_CHARACTERS:
            raise C3DError(
                f"line {line_number} is over the limit of {limits.LINE_CHARACTERS:,} characters"
            )
        is_move = line_number > start_at and _SIDES_MOVE.fullmatch(line)
        if not is_move and (found := _HEADER_LINE.fullmatch(line)):
            key, value = found[1].lower(), re.split(r"(?<!\S)#", found[2], maxsplit=1)[0].rstrip()
            if key == "format" and value not in map(str, range(1, FORMAT + 1)):
                raise C3DError(
                    f"it is in record format {value[:20]}; this c3d reads up to {FORMAT}"
                )
            if key == "variation":
                if len(sections) > limits.VARIATIONS:
                    raise C3DError(f"it has more than the limit of {limits.VARIATIONS} variations")
                sections.append([(line_number, value)])
                continue
            with error_prefix(f"line {line_number}"):
                if key not in _KEYS:
                    raise unknown("key", key[:40], _KEYS)
                if key in header:
                    raise C3DError(f"{key} is given twice")
            header[key] = value
        elif move := line.partition("#")[0].strip():
            sections[-1].append((line_number, move))
    return header, sections


def _start(header: dict[str, str], named: Game | None) -> GameRecord:
    if "game" not in header:
        raise C3DError("it is not a game record, which has a line such as `game: qubic`")
    game = stored_game(header["game"], named)
    if named and named != game:
        raise C3DError(f"it is a game of {game}, not {named}")
    with error_prefix("start"):
        start = parse_state(game, header["start"]) if "start" in header else None
    try:
        chance = number(0, 1)(header.get("flips", str(default_flip(game))))
    except ValueError as error:
        raise C3DError(f"flips must be {error}, not {header['flips'][:20]!r}") from None
    players = header.get("x") or HUMAN, header.get("o") or HUMAN
    return GameRecord(players, chance, (start or GameState.start(game),))


def _parse_move(state: GameState, line: str) -> RecordedMove:
    buttons = tuple(name.lower() for name in state.game.layout.buttons)
    typed, has_flip, axes = (line.lower(), "", "") if buttons else line.lower().partition("flip")
    typed = without_move_number(state.game, typed)
    is_wide = has_letters(state.game) and state.game.shape[0] > ord("o") - ord("a")
    is_named = re.split(r"\s*-", typed)[0].strip() in buttons
    # A button's name or a cell such as `o3` may start with x or o. Put the mover's mark in front,
    # so that this letter is not read as the mark.
    if is_named or (is_wide and re.match(r"o\d\d?\s*($|-)", typed)):
        typed = f"{MARKS[state.turn]} {typed}"
    parts = _MARKED_MOVE.fullmatch(typed)
    assert parts is not None  # every part may be empty
    if state.done:
        raise C3DError("the game is already over")
    if parts["mark"] and parts["mark"].upper() != MARKS[state.turn]:
        raise C3DError(f"it is {MARKS[state.turn]}'s turn")
    move = parse_move(state.game, state.view, parts["move"])
    if not has_flip:
        return RecordedMove(move)
    allowed = {axis_letters(each): each for each in state.game.flips}
    if (letters := axis_letters(axes)) not in allowed:
        raise unknown("flip", axes.strip()[:20], allowed)
    return RecordedMove(move, allowed[letters])
