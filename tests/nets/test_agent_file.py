import json
import pickle
import sys

import pytest
import safetensors.torch
import torch

from c3d import C3DError, load_agent
from c3d.nets.agent_file import read_metadata


@pytest.fixture
def sound(tiny_run):
    return (tiny_run / "agent.safetensors").read_bytes()


def edited(data, **changes):
    header = json.loads(read_metadata(data)["c3d"]) | changes
    return safetensors.torch.save(safetensors.torch.load(data), {"c3d": json.dumps(header)})


def test_a_file_says_what_it_is(sound):
    header = json.loads(read_metadata(sound)["c3d"])
    assert (header["format"], header["game"], header["network"]["kind"]) == (
        1,
        "connect3d",
        "linenet",
    )
    assert header["training"]["config"]["stages"][0]["teacher"] == "heuristic"


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[:-10], "truncated"),
        (lambda data: data[:100], "truncated"),
        (lambda data: b"", "not a c3d agent"),
        (lambda data: pickle.dumps({"weights": [1, 2, 3]}), "not a c3d agent"),
        (lambda data: safetensors.torch.save({"w": torch.ones(1)}), "other program"),
        (lambda data: data[:-4] + b"\xff" * 4, "not finite"),
        (lambda data: edited(data, format=5), "format 5, newer"),
        (lambda data: edited(data, format="one"), "damaged"),
        (lambda data: edited(data, game="connect3d:size=99"), "limit of 512"),
        (lambda data: edited(data, network={"kind": "mlp", "width": 10**9}), "width"),
        (
            lambda data: edited(data, network={"kind": "conv3d", "width": 4096, "depth": 32}),
            "over the limit",
        ),
        (lambda data: edited(data, network={"kind": "linenet"}), "do not fit"),
    ],
)
def test_a_bad_file_is_refused_by_cause(sound, tmp_path, damage, cause):
    (path := tmp_path / "bad.safetensors").write_bytes(damage(sound))
    with pytest.raises(C3DError, match=cause):
        load_agent(path)


def test_a_mismatch_names_both_games(tiny_run):
    with pytest.raises(C3DError, match="plays connect3d, not qubic"):
        load_agent(tiny_run, "qubic")


def test_a_file_cannot_import_code(sound, tmp_path):
    (path := tmp_path / "custom.safetensors").write_bytes(
        edited(sound, network={"kind": "this.Net"})
    )
    with pytest.raises(C3DError, match=r"network=this\.Net"):
        load_agent(path)
    assert "this" not in sys.modules


def test_a_shipped_name_wins_over_a_folder(sound, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "qubic").mkdir()
    (tmp_path / "qubic" / "agent.safetensors").write_bytes(sound)
    assert str(load_agent("qubic").game) == "qubic"
    assert str(load_agent("./qubic").game) == "connect3d"
