"""Gomoku in SGF. Each property that bears on the position or the result is obeyed, or refused."""

import codecs
import re
from collections.abc import Iterable

from sgfmill import sgf_grammar, sgf_properties

from c3d.games.transcripts import Transcript, gomoku_on
from c3d.utils import limits
from c3d.utils.errors import C3DError, blaming
from c3d.utils.text import decode

_GOMOKU = "4"
_MOST_SIDE = 26  # that letters can name
_MOST_SIDE_WITH_TT_PASS = 19
_ENDINGS = ("", "pass", "resign", "timeout", "forfeit")  # that stand in place of a move
_MARKS, _SETUP = {"B": "X", "W": "O"}, {"AB": 1, "AW": -1, "AE": 0}
_FREESTYLE = ("", "0", "free", "freestyle", "gomoku", "freestylegomoku", "gomokufreestyle")
_NOT_FOR_FILES = ("punycode", "idna", "unicode-escape", "raw-unicode-escape")  # Python's own codecs
# A value, with the name before it if there is one. Taking every value keeps it out of comments.
_PROPERTY = re.compile(
    rb"(?:(?<![A-Za-z])([A-Z]{1,2}+)\s*+)?\[((?:[^\\\]]++|\\.)*+)(?:\]|\\?\Z)", re.DOTALL
)
_GAP = re.compile(rb"((?:[^(]++|\((?!\s*+;))*+)")  # up to the next game
_POINTS = sgf_properties.Presenter(_MOST_SIDE, "UTF-8")

Node = dict[str, list[bytes]]


def is_sgf(text: str) -> bool:
    return bool(re.match(r"\s*+\(\s*+;", text))


def decode_record(data: bytes) -> str:
    """As `decode`, but SGF is in the encoding that its CA property names."""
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
    """sgfmill passes over it, so a stray bracket would cut a game short."""
    end = 0
    while gap := _GAP.match(data, end):
        if re.search(rb"[;\[]", gap[1]):
            raise C3DError("it is not sound SGF: there are moves or properties outside its game")
        tokens, end = sgf_grammar.tokenise(data, gap.end())
        if not tokens:
            return


def read_sgf(text: str) -> list[Transcript]:
    """The main line of each game."""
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
        with blaming(f"game {number}"):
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
        # Beside a move, PL may speak of the position before it or of the one after.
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
    """As they would be typed. In a list of stones, `aa:ac` is a rectangle of them."""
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
