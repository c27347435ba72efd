import itertools
import re
import shutil
import socket
import subprocess
import sys
import types

import httpx
import numpy as np
import pytest
import reference
import uvicorn
from starlette.testclient import TestClient

from c3d import load_agent
from c3d.agents import mcts as player
from c3d.agents.spec import AgentSpec
from c3d.games.line_game import DEFAULT_GAME
from c3d.mcts import puct as thinking
from c3d.solvers import solver
from c3d.web.api import Api
from c3d.web.roster import MOST_MS, Roster
from c3d.web.server import make_app


def serve(spec=None):
    roster = Roster(DEFAULT_GAME, spec and AgentSpec.parse(str(spec)))
    return TestClient(make_app(Api(roster, 0)), base_url="http://127.0.0.1:8333")


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "http://127.0.0.1:8333"}, 200),
        ({"Host": "elsewhere.example"}, 403),
        ({"Host": "localhost.elsewhere.example:8333"}, 403),
        ({"Origin": "http://elsewhere.example"}, 403),
        ({"Origin": "http://127.0.0.1:9999"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_only_its_own_page_is_answered(headers, status):
    assert serve().get("/", headers=headers).status_code == status
    assert serve().post("/api/view", json={"game": "qubic"}, headers=headers).status_code == status


def test_opponents_cannot_be_named_by_path_or_spec(tiny_run):
    for agent in (str(tiny_run), "minimax:depth=60", "step-../agent"):
        answer = serve(tiny_run).post("/api/move", json={"game": "connect3d", "agent": agent})
        assert "not on the server's list" in answer.json()["error"]


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"x" * 10_000, 413),
        (b"{", 400),
        (b"[" * 5000, 400),
        (b"[]", 400),
        (b'{"game": "qubic:size=8"}', 400),
        (b'{"game": "\\ud800"}', 400),
        (b'{"game": "qubic", "move": [64]}', 400),
        (b'{"game": "qubic", "move": [-1]}', 400),
        (b'{"game": "qubic", "move": []}', 400),
        (b'{"game": "qubic", "move": [1, 2]}', 400),
        (b'{"game": "tictactoe", "position": "XXXOO----", "agent": "random"}', 400),
    ],
)
def test_bad_requests_get_a_message(body, status):
    answer = serve().post("/api/move", content=body)
    assert answer.status_code == status
    assert answer.json()["error"]


@pytest.mark.parametrize(
    "spec", ["minimax:depth=60", "connect3d:sims=100000", "connect3d:ms=999999"]
)
def test_thinking_time_is_capped(spec, monkeypatch, rng):
    """On a clock that gains a second at each look, a capped search looks only a few times."""
    agent, looks = (
        Roster(DEFAULT_GAME, AgentSpec.parse(spec)).agent(DEFAULT_GAME, "served"),
        itertools.count(),
    )

    def clock():
        now = next(looks)
        assert now < 30
        return now

    for module in (player, solver, thinking):
        monkeypatch.setattr(module, "time", types.SimpleNamespace(perf_counter=clock))
    agent.moves(np.zeros((1, 64), np.int8), rng)
    assert next(looks) > MOST_MS / 1000


@pytest.mark.parametrize("key", ["served", "minimax"])
def test_minimax_is_the_same_agent_as_in_the_terminal(key, rng):
    served = Roster(DEFAULT_GAME, AgentSpec.parse("minimax")).agent(DEFAULT_GAME, key)
    for empties in (50, 30, 11):
        boards = np.array(reference.positions(DEFAULT_GAME, empties, 1), np.int8)
        here, there = (agent.label(boards, rng) for agent in (served, load_agent("minimax")))
        assert (here.values, here.exact) == (there.values, there.exact)
        assert ((here.scores == 0) == (there.scores == 0)).all()


def test_the_other_opponents_outlive_a_deleted_run(tiny_run, tmp_path):
    client = serve(run := shutil.copytree(tiny_run, tmp_path / "run"))
    shutil.rmtree(run)
    assert "level-1" in client.get("/api/options").text
    gone, other = (
        client.post("/api/move", json={"game": "connect3d", "agent": x})
        for x in ("served", "level-1")
    )
    assert "no agent file or run folder" in gone.json()["error"]
    assert sum(other.json()["view"]["board"]) == 1


def test_a_client_that_leaves_mid_request_is_no_fault():
    command = [sys.executable, "-m", "c3d", "serve", "--port", "0"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            url = re.search(r"http\S+", server.stdout.readline())[0]
            with socket.create_connection(("127.0.0.1", httpx.URL(url).port)) as client:
                client.sendall(
                    b"POST /api/view HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{"
                )
                assert httpx.get(url, trust_env=False, timeout=60).is_success
            assert httpx.get(f"{url}api/options", trust_env=False, timeout=60).is_success
        finally:
            server.terminate()
        assert server.stderr.read() == ""


def test_connections_do_not_wait_to_fill_a_packet(cli, monkeypatch):
    options = []

    def accept_one(server, listeners):
        (listener,) = listeners
        with (
            listener,
            socket.create_connection(listener.getsockname()),
            listener.accept()[0] as connection,
        ):
            options.append(connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY))

    monkeypatch.setattr(uvicorn.Server, "run", accept_one)
    cli("serve", "--port", 0)
    assert options[0]


def test_new_checkpoints_are_offered_while_it_runs(tiny_run, tmp_path):
    run = shutil.copytree(tiny_run, tmp_path / "run")
    client = serve(run)
    question = {"game": "connect3d", "agent": "step-9999"}
    assert client.post("/api/move", json=question).status_code == 400
    shutil.copy(run / "agent.safetensors", run / "checkpoints" / "9999.safetensors")
    assert "step-9999" in client.get("/api/options").text
    assert sum(client.post("/api/move", json=question).json()["view"]["board"]) == 1


def test_after_a_flip_the_planners_reason_names_the_cells_as_they_lie():
    question = {"game": "qubic", "position": "XXX-" + "-" * 55 + "OO--O", "agent": "planner"}
    answer = serve().post("/api/move", json=question | {"flip": "z"}).json()
    assert answer["played"]["last"] == [51]
    assert "finish the line 1,1,4 to 4,1,4" in answer["reason"]


def test_a_game_is_known_by_any_of_its_specs():
    answer = serve().post("/api/view", json={"game": "tictactoe:shape=15x15,connect=5"})
    assert answer.json()["game"] == "gomoku"
