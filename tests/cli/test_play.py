import re
import shlex

from c3d.games.drawing import draw
from c3d.games.line_game import DEFAULT_GAME
from c3d.games.reading import parse_state
from c3d.games.state import GameState

PEOPLE = ["play", "--x", "human", "--o", "human"]


def position(done):
    return re.search("Position: (.*)", done.stdout)[1]


def test_a_whole_game_with_bad_moves_and_a_rematch(cli):
    typed = "1,1\nwhat\n1 1\n9,9\n1.2\n2,1\n4\n3,1\ny\n2,2\nquit\n"
    done = cli(*PEOPLE, "--game", "tictactoe", stdin=typed)
    for expected in ("is not a move", "is taken", "runs from 1 to 3", "*X* *X* [X]", "X wins."):
        assert expected in done.stdout
    assert position(done) == "----X----.1"
    assert "\x1b" not in done.stdout


def test_undo_takes_back_the_reply_and_the_flips_too(cli):
    done = cli("play", "heuristic", "--flip", 1, stdin="undo\n4,2,3\nundo\n")
    assert "no move to undo" in done.stdout
    assert done.stdout.count("Flip!") == 2
    assert position(done) == "-" * 64 + ".0"


def test_the_printed_command_resumes(cli):
    done = cli("play", "random", "--game", "connect4", "--first", "o", stdin="4\n")
    arguments = shlex.split(re.search("To go on: (.*)", done.stdout)[1])[1:]
    assert sorted(position(done).replace("-", "")) == sorted("OOX.0")
    assert position(cli(*arguments)) == position(done)


def test_a_bare_play_starts_against_the_shipped_agent(cli):
    done = cli("play", stdin="hint\n0\n")
    assert "O is connect3d:ms=" in done.stdout
    assert re.search(r"Hint: \d,\d,\d", done.stdout)
    assert position(done).count("O") == 1


def test_two_agents_play_to_the_end(cli):
    done = cli("play", "--x", "planner", "--o", "random", "--seed", 0)
    assert "X wins" in done.stdout
    assert "the race" in done.stdout


def test_it_offers_to_finish_once_no_line_is_open(cli):
    done = cli(*PEOPLE, "--game", "tictactoe", "--position", "XOXXOOOX-", stdin="y\nn\n")
    assert re.search(r"Finish now\?.*\nDraw", done.stdout)


def test_a_flip_keeps_the_score_and_follows_the_last_move(rng):
    state = parse_state(DEFAULT_GAME, "XXX-OO-O" + "-" * 56).after(3)
    for _ in range(20):
        flipped = state.flipped(state.random_flip(1, rng))
        assert len(flipped.complete_lines(1)) == 1
        assert flipped.board[flipped.last] == 1
        assert (flipped.board != state.board).any()


def test_colour_adds_nothing_but_colour():
    state = GameState.start(DEFAULT_GAME).after(39)
    assert draw(state, True) != draw(state) == re.sub(r"\x1b\[[\d;]*m", "", draw(state, True))


def test_moves_are_named_as_they_are_typed(cli):
    done = cli("play", "heuristic", "--position", "connect4 111222.1", "--o", "human", stdin="7\n")
    assert done.stdout.startswith("Connect Four")
    assert "Last move: [O] 7\n" in done.stdout
    assert re.search(r"X played \d\n", done.stdout)
