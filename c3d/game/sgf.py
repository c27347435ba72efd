"""Gomoku in SGF. Each property that bears on the position or the result is obeyed, or refused."""

import re
from collections.abc import Iterable

from sgfmill import sgf_grammar, sgf_properties

from c3d.game.transcripts import Transcript, gomoku_on, other_rules
from c3d.support import limits
from c3d.support.errors import C3DError, blaming
from c3d.support.text import decode

_GOMOKU = "4"
_MOST_SIDE = 26  # that letters can name
_MOST_SIDE_WITH_TT_PASS = 19
_ENDINGS = ("", "pass", "resign", "timeout", "forfeit")  # that stand in place of a move
_MARKS, _SETUP = {"B": "X", "W": "O"}, {"AB": 1, "AW": -1, "AE": 0}
_POINTS = sgf_properties.Presenter(_MOST_SIDE, "UTF-8")

Node = dict[str, list[bytes]]


def is_sgf(text: str) -> bool:
    return bool(re.match(r"\s*+\(\s*+;", text))


def decode_record(data: bytes) -> str:
    """As `decode`, but for SGF whose CA property names another encoding than UTF-8."""
    names = set(re.findall(rb"(?<![A-Za-z])CA\s{0,9}\[([^\]]{1,40})\]", data[: limits.SGF_BYTES]))
    encodings = {name.decode("latin-1").strip().upper() for name in names}
    if not re.match(rb"\s*+\(\s*+;", data) or encodings <= {"UTF-8", "UTF8"}:
        return decode(data)
    if len(encodings) > 1:
        raise C3DError("its games name different encodings by CA; put each in a file of its own")
    try:
        return data.decode(encoding := encodings.pop())
    except (LookupError, ValueError):
        raise C3DError(f"it cannot be read in the encoding that CA[{encoding}] names") from None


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
    for node in nodes:
        for key in filter(node.__contains__, _SETUP):
            if moves:
                raise C3DError(f"{key} changes the board after move {len(moves)}; a record cannot")
            stones |= dict.fromkeys(_points(key, node[key]), _SETUP[key])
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
    return Transcript(
        game,
        "SZ" in facts,
        [f"{_MARKS[key]} {_points(key, [point.encode()])[0]}" for key, point in moves],
        (facts.get("PB", ""), facts.get("PW", "")),
        tuple((point, stone) for point, stone in stones.items() if stone),
        first,
        other_rules(facts.get("RU", ""), shown=f"RU[{facts.get('RU', '')[:20]}]"),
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
