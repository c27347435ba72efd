import itertools
from collections import Counter

import numpy as np
import pytest
import reference

import c3d
from c3d.agents.factory import guide_for
from c3d.agents.registry import level_spec, reviewer_spec, shipped
from c3d.games.line_game import DEFAULT_GAME
from c3d.nets.agent_file import read_agent_file
from c3d.training.config.file import presets, read_config
from c3d.training.config.keys import Config

MADE_BY = {name: name for name in ("qubic", "tictactoe")} | {
    "connect3d": "connect3d-long",
    "connect4": "connect4-more",
    "score-four": "score-four-more",
    "gomoku": "gomoku-more",
}
ALSO_SET = {  # as models/README.md says
    "score-four": {"init": "s0", "evaluation.points": 3, "evaluation.games": 40},
    "gomoku": {"seed": 7, "evaluation.points": 4, "evaluation.games": 40},
}


@pytest.mark.parametrize(("name", "preset"), MADE_BY.items())
def test_each_is_small_and_made_by_its_preset(name, preset):
    file = read_agent_file(shipped()[name])
    assert shipped()[name].stat().st_size < 2_000_000
    assert str(file.game) == name
    made_with = Config.read(file.training["config"], name)
    given = ALSO_SET.get(name, {}) | {
        "minutes": made_with.minutes,
        "workers": made_with.workers,
        "learning.job_games": made_with.learning.job_games,  # its default has changed
        "learning.grow_from_workers": None,  # they were trained with too few for it to apply
    }
    if made_with.init:  # which gave it its network
        made_with = made_with.model_copy(update={"network": None})
    in_preset, last = read_config(presets()[preset], given), len(made_with.stages) - 1
    assert Counter(made_with.variants_of(last)) == Counter(in_preset.variants_of(last))
    given[f"stages.{last}.shapes"] = list(made_with.stages[last].shapes)  # in any order
    assert made_with == read_config(presets()[preset], given)


@pytest.mark.parametrize("name", ["connect3d", "qubic", "score-four", "connect4", "gomoku"])
def test_each_beats_the_heuristic_with_no_search(name):
    assert c3d.play_match(name, "heuristic", 100, seed=0).score > 0.8


def test_connect4_seldom_errs_in_hard_openings_with_no_search(public_data):
    figures = c3d.evaluate("connect4:noise=0", public_data / "connect4-moves" / "L1_R3")
    assert figures["mistakes_of_all"]["positions"] == 1000
    assert figures["mistakes_of_all"]["rate"] < 0.1


def test_noise_alone_varies_play():
    def distinct(noise):
        return c3d.play_match(
            f"connect3d:noise={noise}", "connect3d:noise=0", 100, opening=0, seed=0
        ).distinct

    assert distinct(0) == 1
    assert distinct(1) >= 90


@pytest.mark.parametrize(
    ("game", "name"),
    [
        ("gomoku:shape=20x20", "gomoku"),
        ("connect4:shape=12x10", "connect4"),
    ],
)
def test_a_line_network_plays_on_another_board_and_is_its_top_level(game, name):
    assert c3d.play_match(name, "heuristic", 20, game=game, seed=0).score > 0.7
    assert level_spec(c3d.load_game(game), 5) == f"{name}:ms=200"


@pytest.mark.parametrize(
    "game",
    ["connect4:shape=16x9", "connect4:shape=13x12", "connect4:shape=7x6x1", "gomoku:shape=100x5"],
)
def test_no_default_uses_a_network_on_a_board_where_it_was_not_measured(game):
    game = c3d.load_game(game)
    assert (level_spec(game, 4), reviewer_spec(game)) == ("minimax:depth=3", "minimax:ms=50")
    assert guide_for(game, None) is None


def test_other_rules_are_refused_and_get_no_network():
    with pytest.raises(c3d.C3DError, match="needs the same connect, win and gravity"):
        c3d.load_agent("gomoku", "gomoku:connect=6")
    with pytest.raises(c3d.C3DError, match="plays tictactoe, not"):  # an mlp
        c3d.load_agent("tictactoe", "tictactoe:shape=4x4")
    for game in ("gomoku:connect=6", "tictactoe:shape=4x4", "score-four:shape=5x5x4"):
        assert level_spec(c3d.load_game(game), 5) == "minimax:ms=200"


def test_the_lower_levels_are_in_order():
    specs = [level_spec(DEFAULT_GAME, level) for level in (1, 2, 3, 4)]
    for weaker, stronger in itertools.pairwise(specs):
        assert c3d.play_match(stronger, weaker, 40, seed=0).score > 0.6


def test_tictactoe_never_loses_whatever_the_noise():
    agent = c3d.load_agent("tictactoe")
    game, noise = agent.game, np.linspace(-2, 2, 401, dtype=np.float32)[:, None]

    def choices(board):
        boards = np.array([board] * len(noise), np.int8)
        return set(agent.evaluator(boards, noise).masked(boards == 0).logits.argmax(1))

    empty = (0,) * 9
    assert len(choices(empty)) >= 3
    frontier = {empty, *(reference.after(empty, cell) for cell in range(9))}
    while frontier:
        assert all(reference.margin(game, board) == 0 for board in frontier)
        moved = {reference.after(b, c) for b in frontier if 0 in b for c in choices(b)}
        frontier = {reference.after(b, c) for b in moved for c in reference.legal(game, b)}
