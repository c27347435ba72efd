import contextlib

import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st

from c3d import C3DError, load_agent, load_game
from c3d.agents.spec import AgentSpec
from c3d.games.line_game import DEFAULT_GAME, LineGame
from c3d.games.lines import LineRules
from c3d.games.move_notation import parse_move
from c3d.games.notation import parse_position
from c3d.games.reading import parse_state
from c3d.games.state import GameState

SAVED = "X  OOX X OXO   O  O XXOX OO   O XO  XXO  OX    XO   XXXXOO  O  X.1"
WRITTEN = SAVED.replace(" ", "-")


@pytest.mark.parametrize(
    "text",
    [
        SAVED,
        WRITTEN.lower(),
        f"'{SAVED}'",
        f' "{SAVED}" \r\n',
        f"“{SAVED}”",
        f"\ufeff  {WRITTEN} ",
        SAVED.replace(" ", "."),
        SAVED.replace(" ", "_"),
    ],
)
def test_positions_as_people_have_them(text):
    state = parse_state(DEFAULT_GAME, text)
    assert (len(state.complete_lines(1)), len(state.complete_lines(-1)), state.turn) == (4, 5, -1)
    assert str(state) == WRITTEN


@pytest.mark.parametrize(
    ("text", "written"),
    [("    X    ", "----X----.1"), ("O--------", "O--------.0"), ("XO.......", "XO-------.0")],
)
def test_without_a_suffix_the_side_with_fewer_stones_moves(text, written):
    assert str(parse_state(load_game("tictactoe"), text)) == written


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("-" * 41, "42 cells"),
        ("0" + "-" * 41, "'0'"),
        ("-" * 42 + ".2", ".2"),
        ("X" + "-" * 41, "floats"),
    ],
)
def test_bad_positions_name_the_cause(text, cause):
    with pytest.raises(C3DError, match=cause):
        parse_state(load_game("connect4"), text)


@pytest.mark.parametrize(
    ("spec", "text", "cell"),
    [
        *(("connect3d", text, 39) for text in ("4,2,3", "4 2 3", "4.2.3", " (4, 2, 3) ", "39")),
        ("connect3d", "1,1,2", 16),
        ("score-four", "2,1", 49),
        ("connect4", "4", 38),
        ("connect4", "38", 38),
        ("tictactoe", "3 2", 5),
    ],
)
def test_moves_as_people_type_them(spec, text, cell):
    game = load_game(spec)
    assert parse_move(game, np.zeros(game.cells, np.int8), text) == cell


@pytest.mark.parametrize("spec", reference.GAMES)
def test_a_game_reads_back_from_its_name(spec):
    assert load_game(str(load_game(spec))) == load_game(spec)


def test_game_specs():
    assert load_game("Qubic:Size=5") == LineGame(LineRules((5, 5, 5), 5, "first"))
    assert load_game("qubic:connect=4, size=5").line_rules.connect == 4
    for spec, cause in [("qubik", "'qubic'"), ("qubic:size=9", "512"), ("qubic:wrap=2", "true or")]:
        with pytest.raises(C3DError, match=cause):
            load_game(spec)


def test_a_windows_path_is_not_split_at_its_colon():
    assert AgentSpec.parse(r"C:\runs\a") == AgentSpec(r"C:\runs\a", {}, "network")
    assert AgentSpec.parse(r"C:\runs\a:sims=1e2") == AgentSpec(
        r"C:\runs\a", {"sims": 100}, "network"
    )


def soup(*pieces):
    return st.text() | st.lists(st.sampled_from(pieces), max_size=12).map("".join)


@given(soup(*"XxO-._ '\"\t01ß/|\n", ".0", ".1", "---"))
def test_any_position_is_read_or_refused(text):
    game = load_game("tictactoe")
    with contextlib.suppress(C3DError):
        written = str(parse_state(game, text))
        assert str(parse_state(game, written)) == written


@given(st.sampled_from(reference.GAMES), soup(*"0123459,. -()²٣"))
def test_any_move_is_legal_or_refused(spec, text):
    state = GameState.start(load_game(spec))
    with contextlib.suppress(C3DError):
        move = parse_move(state.game, state.board, text)
        assert state.after(move).board[move] == state.turn


VALUES = st.sampled_from(
    ["", "0", "2", "3", "-1", "1e999", "nan", "true", "first", "3x2x1", "0x1x1"]
)


def specs(names, keys):
    option = st.tuples(st.sampled_from(keys), VALUES).map("=".join)
    options = st.lists(option, max_size=3).map(",".join)
    return st.text() | st.tuples(st.sampled_from(names), options).map(":".join)


@given(specs(["qubic", "connect4"], ["size", "shape", "connect", "win", "gravity", "wrap"]))
def test_any_game_spec_is_playable_or_refused(spec):
    with contextlib.suppress(C3DError):
        assert GameState.start(load_game(spec)).legal.any()


@given(
    specs(
        ["minimax", "heuristic", "random", "tictactoe", "self"], ["depth", "miss", "sims", "noise"]
    )
)
def test_any_agent_spec_plays_or_is_refused(spec):
    with contextlib.suppress(C3DError):
        agent = load_agent(spec, "tictactoe")
        assert 0 <= agent.moves(np.zeros((1, 9), np.int8), np.random.default_rng(0))[0] < 9


@pytest.mark.parametrize(
    "text",
    [
        "XO-/-X-/--O",
        "xo-|-x-|--o.0",
        "XO / X /  O",
        "XO- / -X- / --O",
        "XO-\n-X-\n--O\n",
        "'X O -\r\n- X -\r\n- - O'",
        "|XO-|\n|-X-|\n|--O|",
        "X | O |  \n  | X |  \n  |   | O",
    ],
)
def test_positions_as_rows(text):
    assert str(parse_state(load_game("tictactoe"), text)) == "XO--X---O.0"


@pytest.mark.parametrize("text", ["4453", "4 4 5 3", "4,4,5,3\n"])
def test_connect_four_as_the_columns_played(text):
    assert str(parse_state(load_game("connect4"), text)) == "-" * 28 + "---O-----OXX--.0"


@pytest.mark.parametrize(
    ("game", "text", "cause"),
    [
        ("tictactoe", "XO/--X-/--O", "3 rows of 3 cells, but these have 2, 4, 3"),
        ("tictactoe", "XXXOOO---", "both sides have one"),
        ("qubic", "XXXX" + "-" * 56 + "XXXX", "no one move"),
        ("connect4", "448", "from 1 to 7"),
        ("connect4", "4444444", "full"),
        ("connect4", "12121213", "over before"),
    ],
)
def test_what_cannot_be_a_position_is_refused_by_cause(game, text, cause):
    with pytest.raises(C3DError, match=cause):
        parse_state(load_game(game), text)


def test_a_shape_of_two_sizes_is_flat_or_upright():
    assert load_game("qubic:shape=8x7").shape == (8, 7, 1)
    assert load_game("connect4:shape=8x7").shape == (8, 1, 7)


@pytest.mark.parametrize(
    ("spec", "title"),
    [
        ("connect4:shape=6x5", "Connect Four (shape=6x5)"),
        ("gomoku:size=8", "Gomoku (size=8)"),
        ("score-four:shape=6x1x5", "Score Four (shape=6x5)"),
        ("qubic:gravity=true", "Score Four"),
    ],
)
def test_a_game_keeps_the_name_that_it_was_given(spec, title):
    game = load_game(spec)
    assert game.title == title
    assert load_game(str(game)) == game


def test_a_cube_of_a_flat_game_says_how_to_get_the_flat_board(caplog):
    assert load_game("gomoku:size=7") == load_game("qubic:size=7")
    assert "use gomoku:shape=7x7" in caplog.text


@pytest.mark.parametrize("text", ["start", "Empty", "tictactoe"])
def test_the_empty_board_has_a_name(text):
    board, turn = parse_position(load_game("tictactoe"), text)
    assert (board.tolist(), turn) == ([0] * 9, 1)
