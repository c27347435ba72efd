import shutil

import pytest
from starlette.testclient import TestClient

from c3d import Game
from c3d.agents.specs import AgentSpec
from c3d.web.api import Api
from c3d.web.roster import MOST_MS, Roster
from c3d.web.server import make_app


def serve(spec=None):
    roster = Roster(Game(), spec and AgentSpec.parse(str(spec)))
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
        (b'{"game": "qubic", "cell": 64}', 400),
        (b'{"game": "qubic", "cell": -1}', 400),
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
def test_thinking_time_is_capped(spec):
    with Roster(Game(), AgentSpec.parse(spec)).borrow(Game(), "served") as agent:
        assert agent.ms == MOST_MS


def test_new_checkpoints_are_offered_while_it_runs(tiny_run, tmp_path):
    run = shutil.copytree(tiny_run, tmp_path / "run")
    client = serve(run)
    question = {"game": "connect3d", "agent": "step-9999"}
    assert client.post("/api/move", json=question).status_code == 400
    shutil.copy(run / "agent.safetensors", run / "checkpoints" / "9999.safetensors")
    assert "step-9999" in client.get("/api/options").text
    assert sum(client.post("/api/move", json=question).json()["board"]) == 1
