"""Whatever a public function is given, it works or raises C3DError."""

import contextlib
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import c3d
from c3d.training.runs.folder import RunFolder

GAME, BOARDS, RNG = "tictactoe", np.zeros((2, 9), np.int8), np.random.default_rng(0)
FIXTURES = Path(__file__).parents[1] / "fixtures"
PLAIN = st.sampled_from(
    [
        *(None, True, -1, 0, 2, 5, 2.5, 4.0, 10**30, float("nan"), float("inf"), 1j, np.int8(2)),
        *("", "x", "2", "a\0b", b"x", Path("nowhere"), object(), {}, {1: 2}, {"x": 2}, {2}),
        *(np.zeros(0), np.zeros(9), np.ones((2, 9)), np.full((2, 9), np.nan), np.zeros((2, 3, 3))),
        *(np.zeros((9, 2), np.int8).T, np.full((2, 9), -128, np.int8), np.array([["x"] * 9])),
    ]
)
ODD = PLAIN | st.lists(PLAIN, max_size=3) | st.lists(st.lists(PLAIN, max_size=2), max_size=2)


def environment_step(action):
    env = c3d.pettingzoo_env(GAME)
    env.reset()
    env.step(action)


def train(**arguments):
    """A run that is refused at the last moment, if its other arguments are sound."""
    with mock.patch.object(RunFolder, "locked", side_effect=c3d.C3DError):
        c3d.train(**arguments)


def sweep(**arguments):
    with mock.patch.object(RunFolder, "locked", side_effect=c3d.C3DError):
        c3d.sweep(**arguments)


# Each call, and arguments with which it works.
CALLS = {
    "Agent": (lambda game: type("Mine", (c3d.Agent,), {"label": None})(game), {"game": GAME}),
    "Batch": (c3d.Batch, {"game": GAME, "size": 2}),
    "Batch.from_boards": (c3d.Batch.from_boards, {"game": GAME, "boards": BOARDS, "turn": 1}),
    "Batch.reset": (lambda which: c3d.Batch(GAME, 2).reset(which), {"which": [0]}),
    "Batch.step": (lambda moves: c3d.Batch(GAME, 2).step(moves), {"moves": [0, 1]}),
    "Batch.random_moves": (lambda rng: c3d.Batch(GAME, 2).random_moves(rng), {"rng": RNG}),
    "Labels.policy": (
        lambda scores, legal: c3d.Labels(scores).policy(legal),
        {"scores": BOARDS, "legal": BOARDS == 0},
    ),
    "Labels.pick": (
        lambda scores, legal, rng: c3d.Labels(scores).pick(legal, rng),
        {"scores": BOARDS, "legal": BOARDS == 0, "rng": RNG},
    ),
    "Network": (c3d.Network, {"game": GAME}),
    "analyze": (
        c3d.analyze,
        {"position": "X--------", "game": GAME, "ms": 5, "agent": "random", "seed": 0},
    ),
    "evaluate": (
        c3d.evaluate,
        {
            "agent": "random",
            "file": None,
            "game": GAME,
            "positions": 4,
            "empty": [4],
            "nodes": 9,
            "seed": 0,
        },
    ),
    "compare": (
        c3d.compare,
        {
            "folders": FIXTURES / "run-2",
            "games": 2,
            "csv": None,
            "plot": None,
            "networks": [],
            "seed": 0,
        },
    ),
    "label": (
        c3d.label,
        {
            "teacher": "random",
            "games": 1,
            "out": "a.npz",
            "game": GAME,
            "opening": 1,
            "random_moves": 0,
            "seed": 0,
        },
    ),
    "load_network": (c3d.load_network, {"spec": GAME}),
    "balance": (
        lambda game, **rest: c3d.balance(game, **rest),
        {"game": "tictactoe:shape=2x2,connect=2", "agent": "random", "games": 2, "seed": 0},
    ),
    "review": (c3d.review, {"file": FIXTURES / "record-1.txt", "agent": None, "seed": 0}),
    "save_agent": (c3d.save_agent, {"network": c3d.load_network(GAME), "path": "a.safetensors"}),
    "sweep": (sweep, {"config": "tiny", "values": {"seed": [0]}, "out": "runs", "overrides": {}}),
    "load_agent": (c3d.load_agent, {"spec": "random", "game": GAME}),
    "load_game": (c3d.load_game, {"spec": GAME}),
    "pettingzoo_env": (c3d.pettingzoo_env, {"game": GAME, "render_mode": "ansi"}),
    "pettingzoo_env.step": (environment_step, {"action": 4}),
    "planner.explain": (
        lambda board, move: c3d.load_agent("planner", GAME).explain(board, move),
        {"board": BOARDS[0], "move": 4},
    ),
    "play_match": (
        c3d.play_match,
        {"first": "random", "second": "random", "games": 2, "game": GAME, "opening": 1, "seed": 0},
    ),
    "train": (train, {"config": "tiny", "out": "run", "overrides": {}, "agents": {}}),
}
for spec in (
    "random",
    "heuristic",
    "minimax",
    "planner",
    "builder",
    "tictactoe",
    "tictactoe:sims=2",
):
    for method in ("label", "moves"):
        CALLS[f"{spec}.{method}"] = (
            lambda spec=spec, method=method, **given: getattr(c3d.load_agent(spec, GAME), method)(
                **given
            ),
            {"boards": BOARDS, "rng": RNG},
        )


def test_every_public_name_that_takes_input_is_covered():
    only_returned = {"C3DError", "Game", "Match", "Run"}
    assert set(c3d.__all__) - {name.split(".")[0] for name in CALLS} == only_returned


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", CALLS)
@settings(max_examples=80, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(data=st.data())
def test_an_odd_argument_works_or_is_refused(name, data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    call, sound = CALLS[name]
    with contextlib.suppress(c3d.C3DError):
        call(**sound | {data.draw(st.sampled_from(list(sound))): data.draw(ODD)})


@pytest.mark.parametrize("name", sorted(CALLS.keys() - {"train"}))
def test_the_sound_arguments_work(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    call, sound = CALLS[name]
    try:
        call(**sound)
    except c3d.C3DError as error:
        pytest.fail(f"the property test would try nothing but this refusal: {error}")


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: c3d.Batch("qubic", 2.5), "size must be a whole number"),
        (lambda: c3d.Batch("qubic", 2).reset([5]), "games to reset"),
        (lambda: c3d.play_match("random", "random", games=4.0), "games must be a whole number"),
        (lambda: c3d.play_match("random", "random", seed=-1), "seed must be"),
    ],
)
def test_a_refusal_names_the_argument(call, cause):
    with pytest.raises(c3d.C3DError, match=cause):
        call()


def test_a_match_takes_paths(tiny_run):
    assert c3d.play_match(tiny_run, tiny_run / "agent.safetensors", games=2).games == 2
