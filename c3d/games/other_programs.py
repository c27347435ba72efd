"""Reading games in other programs' formats.

These are lists of moves such as `h8i9g7` for gomoku and `4453` for Connect Four, the files of the
gomoku manager Piskvork, and SGF (Smart Game Format). Each is read into a `Transcript`, which
`reading.py` replays to make a game record.
"""

import codecs
import re
from collections.abc import Iterable
from typing import NamedTuple

from sgfmill import sgf_grammar, sgf_properties

from c3d.games.base import Game
from c3d.games.line_game import PRESETS
from c3d.games.move_notation import LETTER_MOVE
from c3d.utils import limits
from c3d.utils.errors import C3DError, error_prefix
from c3d.utils.files import decode

_LONGEST = 10 * limits.LINE_CHARACTERS  # far more than a game that fills the largest board
_OUR_HEADER = re.compile(r"^[ \t]*+(game|format)[ \t]*+[:=]", re.IGNORECASE | re.MULTILINE)
_PISKVORK_SIDE = 20  # the size of the board, if the file does not state it
_PISKVORK_HEADER = re.compile(r"piskvorky\s+(\d{1,4})\s*x\s*(\d{1,4})\b.*", re.IGNORECASE)
_PISKVORK_MOVE = re.compile(r"(\d{1,4})\s*,\s*(\d{1,4})\s*,\s*-?\d+")
_PISKVORK_LEAGUE = re.compile(r"\d,\s*[a-z]{4}.*", re.IGNORECASE)  # Gomocup adds it at the end
_OTHER_LEAGUES = re.compile("standard|renju|caro", re.IGNORECASE)
_LETTER_MOVES = re.compile(rf"(?>(?:\d{{1,3}}[.)]\s*)?{LETTER_MOVE}[\s,;]*)++", re.IGNORECASE)
# Connect Four columns: digits with optional whitespace, or one line of single digits with commas.
# Several lines with commas are more likely to be a table, so they do not match.
_COLUMNS = re.compile(r"[0-9][0-9\s]*|[0-9](?:[ \t]*+,[ \t]*+[0-9])*+,?")


class Transcript(NamedTuple):
    """A game as another program wrote it. Its moves have not yet been checked against the rules."""

    game: Game  # the game that this notation is usually used for
    states_its_board: bool  # whether the text gives the board's size, so that it is not a guess
    moves: list[str]  # as a person would type them, perhaps after "X " or "O "
    players: tuple[str, str] = ("", "")
    stones: tuple[tuple[str, int], ...] = ()  # on the board before the first move, with their sides
    first: str | None = None  # the mark of the side that moves first, if it is stated
    other_rules: str | None = None  # the rules that it states, if those are not freestyle gomoku


def gomoku_on(width: int, height: int) -> Game:
    return PRESETS["gomoku"].with_shape((width, height, 1))


def read_transcript(text: str) -> Transcript | None:
    """Read a list of columns, a list of lettered moves or a Piskvork file, or else return None."""
    if len(text := text.strip()) > _LONGEST or _OUR_HEADER.search(text):
        return None
    if _COLUMNS.fullmatch(text):
        return Transcript(PRESETS["connect4"], False, re.findall(r"\d", text))
    if _LETTER_MOVES.fullmatch(text):
        moves = re.findall(LETTER_MOVE, text.lower())
        reach = max(max(ord(move[0]) - ord("a") + 1, int(move[1:])) for move in moves)
        side = PRESETS["gomoku"].shape[0]
        side = side if reach <= side else _PISKVORK_SIDE
        return Transcript(gomoku_on(side, side), False, moves)
    lines = enumerate(map(str.strip, text.splitlines()), start=1)
    return _piskvork([(number, line) for number, line in lines if line])


def _is_name(line: str) -> bool:
    """Whether the line looks like a player's name, and not a move, a number or a row of a table."""
    return bool(re.search(r"[^\W\d]", line)) and not re.search("[,;]", line)


def _piskvork(lines: list[tuple[int, str]]) -> Transcript | None:
    """Read a .psq or .rec file, or return None if the lines are neither.

    A .psq file has a header, then moves that count from 1, and perhaps the players' names. A .rec
    file has two names, then moves that count from 0. Either may end with a number that says how the
    game ended.
    """
    texts = [line for _, line in lines]
    header = _PISKVORK_HEADER.fullmatch(texts[0]) if texts else None
    is_rec = texts[2:] and all(map(_is_name, texts[:2])) and _PISKVORK_MOVE.fullmatch(texts[2])
    if not (header or is_rec):
        return None
    names, body, origin = ([], lines[1:], 1) if header else (texts[:2], lines[2:], 0)
    found = [_PISKVORK_MOVE.fullmatch(line) for _, line in body]
    moves = [f"{int(x[1]) + 1 - origin},{int(x[2]) + 1 - origin}" for x in found if x]
    rule = None
    for place, (number, line) in enumerate(body):
        if found[place]:
            continue
        is_after_the_moves = place >= len(moves)
        if is_after_the_moves and _PISKVORK_LEAGUE.fullmatch(line):
            rule = stated[0] if (stated := _OTHER_LEAGUES.search(line)) else None
        elif is_after_the_moves and _is_name(line):
            names.append(line)
        elif not (is_after_the_moves and re.fullmatch(r"-?\d", line)):
            raise C3DError(f"line {number}: {line[:40]!r} is not a move, which is x,y,ms")
    size = (int(header[1]), int(header[2])) if header else (_PISKVORK_SIDE, _PISKVORK_SIDE)
    players = (names[0], names[1]) if names[1:] else ("", "")
    return Transcript(gomoku_on(*size), bool(header), moves, players, other_rules=rule)


# -- SGF

_GOMOKU = "4"
_MOST_SIDE = 26  # SGF names a coordinate by one letter
_MOST_SIDE_WITH_TT_PASS = 19
_ENDINGS = ("", "pass", "resign", "timeout", "forfeit")  # these may stand in place of a move
_MARKS, _SETUP = {"B": "X", "W": "O"}, {"AB": 1, "AW": -1, "AE": 0}
_FREESTYLE = ("", "0", "free", "freestyle", "gomoku", "freestylegomoku", "gomokufreestyle")
_NOT_FOR_FILES = ("punycode", "idna", "unicode-escape", "raw-unicode-escape")  # Python's own codecs
# Matches a property's value, and the name before it if there is one. Every value is consumed whole,
# so text inside a comment is never mistaken for a property.
_PROPERTY = re.compile(
    rb"(?:(?<![A-Za-z])([A-Z]{1,2}+)\s*+)?\[((?:[^\\\]]++|\\.)*+)(?:\]|\\?\Z)", re.DOTALL
)
_GAP = re.compile(rb"((?:[^(]++|\((?!\s*+;))*+)")  # the text up to the start of the next game
_POINTS = sgf_properties.Presenter(_MOST_SIDE, "UTF-8")

Node = dict[str, list[bytes]]


def is_sgf(text: str) -> bool:
    return bool(re.match(r"\s*+\(\s*+;", text))


def decode_record(data: bytes) -> str:
    """Decode a record's bytes: SGF in the encoding that its CA property names, else by `decode`."""
    is_bare_sgf = len(data) <= limits.SGF_BYTES and re.match(rb"\s*+\(\s*+;", data)
    properties = _PROPERTY.findall(data) if is_bare_sgf and b"CA" in data else []
    names = {
        value[:40].decode("latin-1").strip().upper() for key, value in properties if key == b"CA"
    }
    if len(names - {""}) > 1:
        raise C3DError("its games name different encodings by CA; put each in a file of its own")
    if not (name := max(names, default="")):
        return decode(data)
    try:
        if (codec := codecs.lookup(name).name) in _NOT_FOR_FILES:
            raise LookupError
        # Files that say GB2312 are mostly in a later superset of it.
        return data.decode("gb18030" if codec == "gb2312" else codec, "replace")
    except (LookupError, ValueError):
        raise C3DError(f"CA[{name}] is not an encoding that c3d knows") from None


def _check_nothing_is_outside_the_games(data: bytes) -> None:
    """sgfmill ignores text between games, so a stray bracket would silently cut a game short."""
    end = 0
    while gap := _GAP.match(data, end):
        if re.search(rb"[;\[]", gap[1]):
            raise C3DError("it is not sound SGF: there are moves or properties outside its game")
        tokens, end = sgf_grammar.tokenise(data, gap.end())
        if not tokens:
            return


def read_sgf(text: str) -> list[Transcript]:
    """A transcript of each game's main line. Variations are ignored."""
    data = text.encode(errors="replace")
    if len(data) > limits.SGF_BYTES or data.count(b";") + data.count(b"(") > limits.TEXT_LINES:
        raise C3DError(
            f"it is over the limit for SGF, of {limits.SGF_BYTES >> 20} MB and "
            f"{limits.TEXT_LINES:,} nodes"
        )
    try:
        trees = sgf_grammar.parse_sgf_collection(data)
    except ValueError as error:
        raise C3DError(f"it is not sound SGF: {error}") from None
    _check_nothing_is_outside_the_games(data)
    if len(trees) == 1:
        return [_game(list(sgf_grammar.main_sequence_iter(trees[0])))]
    games = []
    for number, tree in enumerate(trees, start=1):
        with error_prefix(f"game {number}"):
            games.append(_game(list(sgf_grammar.main_sequence_iter(tree))))
    return games


def _text(raw: bytes) -> str:
    return str(sgf_grammar.simpletext_value(raw).decode(errors="replace").strip())


def _game(nodes: list[Node]) -> Transcript:
    # The players and the rules may be given in any node of the line.
    facts = {key: _text(values[0]) for node in reversed(nodes) for key, values in node.items()}
    if "GM" not in facts:
        raise C3DError("it is SGF with no GM, which means Go; gomoku is GM[4]")
    if facts["GM"] != _GOMOKU:
        raise C3DError(f"it is SGF of another game, GM[{facts['GM'][:9]}]; gomoku is GM[4]")
    if not (size := re.fullmatch(r"(\d{1,4})(?::(\d{1,4}))?", facts.get("SZ", "15"))):
        raise C3DError(f"SZ[{facts['SZ'][:9]}] is not the size of a board")
    game = gomoku_on(int(size[1]), int(size[2] or size[1]))
    endings = _ENDINGS + ("tt",) * (max(game.shape) <= _MOST_SIDE_WITH_TT_PASS)

    stones: dict[str, int] = {}
    moves: list[tuple[str, str]] = []
    first: str | None = None
    changes = 0
    for node in nodes:
        for key in filter(node.__contains__, _SETUP):
            if moves:
                raise C3DError(f"{key} changes the board after move {len(moves)}; a record cannot")
            if (changes := changes + len(points := _points(key, node[key]))) > 2 * game.cells:
                raise C3DError(f"{key} sets up far more stones than the board has cells")
            stones |= dict.fromkeys(points, _SETUP[key])
        mover = _mover(node["PL"][0]) if "PL" in node else None
        if not moves:
            first = mover or first
        moves += [(key, _text(x).lower()) for key in node if key in _MARKS for x in node[key]]
        # PL names the player to move. In a node with a move, it may refer to the position before
        # the move or after it, so it is checked only in other nodes.
        if moves and mover == _MARKS[moves[-1][0]] and not node.keys() & _MARKS.keys():
            raise C3DError(f"PL gives {mover} a second move after move {len(moves)}")
    while moves and moves[-1][1] in endings:
        moves.pop()
    for number, (key, point) in enumerate(moves, start=1):
        if point in endings:
            raise C3DError(f"move {number} is {key}[{point}], but there is no passing")
    rules = facts.get("RU", "")
    return Transcript(
        game,
        "SZ" in facts,
        [f"{_MARKS[key]} {_points(key, [point.encode()])[0]}" for key, point in moves],
        (facts.get("PB", ""), facts.get("PW", "")),
        tuple((point, stone) for point, stone in stones.items() if stone),
        first,
        None if re.sub(r"[\W_]", "", rules.lower()) in _FREESTYLE else f"RU[{rules[:20]}]",
    )


def _mover(raw: bytes) -> str:
    colour = {"1": "B", "2": "W"}.get(_text(raw), _text(raw).upper())  # as before FF[4]
    if colour not in _MARKS:
        raise C3DError(f"PL[{_text(raw)[:9]}] is neither B nor W")
    return _MARKS[colour]


def _points(key: str, values: Iterable[bytes]) -> list[str]:
    """Convert SGF points to moves as a person types them.

    In a list of setup stones, `aa:ac` stands for a rectangle of points.
    """
    found: list[str] = []
    for value in dict.fromkeys(filter(None, values)):
        try:
            read = _POINTS.interpret(key, [value])
        except ValueError:
            raise C3DError(f"{key}[{_text(value)[:9]}] is not a point of the board") from None
        points = sorted(read) if key in _SETUP else [read]
        found += [f"{column + 1},{_MOST_SIDE - row}" for row, column in points]
        if len(found) > _MOST_SIDE**2:
            raise C3DError(f"{key} lists more stones than a board has cells")
    return found
