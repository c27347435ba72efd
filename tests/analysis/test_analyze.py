"""The leading moves of `c3d analyze`."""

import json

import numpy as np
import pytest
import reference

import c3d
from c3d.analysis import analyze as analysis
from c3d.cli import analysis as analyze
from c3d.games.notation import format_view
from c3d.games.reading import parse_state
from c3d.games.state import GameState
from c3d.solvers.proof_number.search import ProofSearch


@pytest.mark.parametrize(("spec", "empties"), [("tictactoe", 7), ("connect3d", 6)])
def test_proved_moves_have_their_true_results_best_first(spec, empties):
    game = c3d.load_game(spec)
    texts = [format_view(game.layout, np.array(x)) for x in reference.positions(game, empties, 4)]
    c3d.analyze(texts[0], game)  # so that compiling takes none of the others' time
    for board, text in zip(reference.positions(game, empties, 4), texts, strict=True):
        report = c3d.analyze(text, game)
        results, moves = reference.move_results(game, board), report["moves"]
        assert [move["value"] for move in moves] == sorted(results.values(), reverse=True)[:5]
        assert all(x["exact"] and x["value"] == results[x["move"]] for x in moves)
        assert (moves[0]["value"], moves[0]["line"]) == (report["value"], report["line"])


@pytest.mark.parametrize("spec", ["gomoku:shape=9x9", "gomoku:shape=9x9,connect=6"])
def test_an_open_position_gets_estimates_and_legal_lines_with_a_network_or_none(spec):
    start = GameState.start(c3d.load_game(spec))
    report = c3d.analyze(str(start), spec, ms=200)
    assert not report["exact"]
    assert report["moves"][0]["move"] in report["best"]
    assert report["estimate"] == pytest.approx(report["moves"][0]["value"], abs=0.006)
    for move in report["moves"]:
        assert (move["line"][0], move["exact"]) == (move["move"], False)
        assert -1 < move["value"] < 1
        state = start
        for cell in move["line"]:
            state = state.after(cell)  # refuses an illegal one


def test_the_network_finds_connect_fours_only_winning_start():
    assert c3d.analyze("-" * 42, "connect4", ms=200)["best"] == [38]


@pytest.mark.parametrize(
    ("spec", "position"),
    [
        ("connect4:shape=5x4", "start"),
        ("connect4:shape=6x4", "start"),
        ("gomoku:shape=5x5,connect=4", "start"),
        ("connect4", "4444443355"),
        ("connect3d:size=3", "XO-X--O--X-O-XO-----X-----O.0"),
        ("gomoku", "h8 a1 i8 a15 j9 o1 j10 o15"),
    ],
)
def test_a_proof_comes_with_its_whole_line(spec, position):
    report = c3d.analyze(position, spec, ms=600_000)
    state = start = parse_state(c3d.load_game(spec), position)
    for cell in report["line"]:
        state = state.after(cell)
    assert report["exact"]
    assert state.done
    result = state.margin if state.game.counts_points else np.sign(state.margin)
    assert start.turn * result == report["value"]


@pytest.mark.parametrize(
    ("moves", "blocks"),
    [("h8 a1 i8 a15 j8 o1 k8", [111, 116]), ("h8 a1 i8 a15 j8 o1 j9 o15 j10", None)],
)
def test_the_loser_blocks_what_it_can(moves, blocks):
    report = c3d.analyze(moves, "gomoku", ms=600_000)
    assert (report["exact"], report["value"]) == (True, -1)
    assert set(report["best"]) <= set(blocks or [111, 115, 99, 159])
    assert report["line"][0] in report["best"]


def test_ctrl_c_gives_what_it_has(cli, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(ProofSearch, "result", interrupted)
    ended = cli("analyze", "start", "--game", "qubic", "--json")
    report = json.loads(ended.stdout)
    assert (ended.returncode, report["exact"]) == (130, False)
    assert report["moves"]


def test_a_terminal_is_shown_the_moves_as_the_search_goes(cli, monkeypatch):
    monkeypatch.setattr(analyze, "can_redraw", lambda: True)
    monkeypatch.setattr(analysis, "_SHOW_SECONDS", 0)
    monkeypatch.setattr(
        analysis.MCTSAgent, "analyse", _watched_at_least_once(analysis.MCTSAgent.analyse)
    )
    live, _, final = cli("analyze", "start", "--game", "gomoku", "--ms", 100).stdout.rpartition(
        "\x1b[K"
    )
    assert live.startswith("move ")
    assert "Best moves" in final


def _watched_at_least_once(analyse):
    def watched(player, board, ms, count, watch):
        reading = analyse(player, board, ms, count, watch)
        watch(lambda _: reading)
        return reading

    return watched
