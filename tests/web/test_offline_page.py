"""The one-file page, opened from disk."""

import dataclasses
import re

import numpy as np
import pytest
import torch
from browsers import click, downloaded_record, open_record, paste, stones, without_pauses
from playwright.sync_api import expect
from pydantic import TypeAdapter

import c3d
from c3d.agents.factory import network_file
from c3d.agents.registry import shipped
from c3d.agents.spec import AgentSpec
from c3d.games.line_game import PRESETS
from c3d.games.reading import read_record
from c3d.games.state import GameState
from c3d.nets.build import build_network
from c3d.nets.spec import AnySpec, OwnSpec
from c3d.web.offline_page import export_page

NETWORKS = [(game, {"kind": kind}) for game in PRESETS for kind in ("mlp", "conv3d", "linenet")] + [
    ("connect4", {"kind": "mlp", "wide": True, "activations": ["tanh", "sigmoid"]}),
    ("tictactoe", {"kind": "mlp", "line_features": False, "noise": "single"}),
    ("score-four:wrap=true", {"kind": "conv3d", "wide": True, "line_pooling": True}),
    ("connect3d:shape=5x3x2,connect=3,wrap=true", {"kind": "conv3d"}),
    ("connect4", {"kind": "linenet", "version": 1, "parity": True, "beneath": True}),
    ("gomoku", {"kind": "linenet", "version": 1, "sparse": True}),
    ("gomoku", {"kind": "linenet", "version": 2, "sparse": True, "idle_layers": 1}),
    ("connect4", {"kind": "linenet", "version": 2, "parity": True, "beneath": True}),
]


def exported(agent, path):
    export_page(AgentSpec.parse(str(agent)), None, path)
    return path.as_uri()


def test_logits_and_values_match_torchs(browser, tmp_path, rng):
    page = browser.new_page()
    for number, (game, options) in enumerate(NETWORKS):
        network = build_network(
            c3d.load_game(game),
            TypeAdapter(AnySpec).validate_python({"width": 6, "depth": 2} | options),
        )
        for weights in network.parameters():  # some start at 0
            weights.data += torch.tensor(rng.normal(0, 0.02, weights.shape))
        if options.get("sparse"):  # so that some of its contexts are clipped
            network.contexts[1].weight.data *= 50
        agent = c3d.save_agent(network, tmp_path / "agent.safetensors")
        page.goto(exported(agent, tmp_path / f"{number}.html"))
        batch, boards = c3d.Batch(game, 1), []
        while not batch.done[0]:
            boards.append(batch.observe()[0].tolist())
            batch.step(batch.random_moves(rng))
        boards = [boards[len(boards) * quarter // 4] for quarter in range(4)]
        noise = (2 * rng.standard_normal((4, network.noise_size))).tolist()
        found = page.evaluate("([b, n]) => b.map((x, i) => c3d.predict(x, n[i]))", [boards, noise])
        expected = network(torch.tensor(boards).float(), torch.tensor(noise))
        for key, tensor in zip(("logits", "value"), expected, strict=True):
            ours = [each[key] for each in found]
            np.testing.assert_allclose(
                ours, tensor.detach(), 1e-4, 1e-4, err_msg=f"{game} {options}"
            )
    page.close()


@pytest.mark.parametrize("name", shipped())
def test_each_shipped_agent_fits_in_two_megabytes(name, cli, tmp_path):
    cli("export", name, "page.html")
    assert (tmp_path / "page.html").stat().st_size < 2_000_000


def test_a_whole_game_by_clicks_follows_the_rules(visit, tmp_path):
    page = visit(exported("connect3d", tmp_path / "page.html"))
    page.check("#flips")
    page.emulate_media(reduced_motion="reduce")
    without_pauses(page)
    for turn in range(32):
        page.locator(".cell.playable").first.click()
        expect(stones(page)).to_have_count(2 * turn + 2)
    (tmp_path / "game.txt").write_text(downloaded_record(page))
    end = read_record(tmp_path / "game.txt").now
    expect(page.locator("#position")).to_have_value(f"connect3d {end}")
    expect(page.locator("#status")).to_have_text(f"{end.outcome}.")
    assert len(end.complete_lines(-1)) > len(end.complete_lines(1))


def test_it_plays_as_the_agent_does_and_shows_its_thinking(visit, tmp_path, rng):
    page = visit(exported("score-four:noise=0", tmp_path / "page.html"))
    page.check("#thinking")
    expect(page.locator(".heat").first).to_be_visible()
    click(page, 1)  # on no mirror of the board, or rounding would choose between two replies
    agent = c3d.load_agent("score-four:noise=0")
    state = GameState.start(agent.game).after(49)
    state = state.after(agent.moves(state.view[None], rng)[0])
    expect(page.locator("#position")).to_have_value(f"score-four {state}")
    page.click("#hint")
    expect(page.locator(".hinted")).to_have_count(1)
    expect(page.locator("#graph .target")).to_have_count(3)
    expect(page.locator("#review")).to_be_hidden()
    paste(page, "qubic " + "-" * 64)
    expect(page.locator("#error")).to_contain_text("plays only Score Four")


def test_its_hint_is_steady_and_it_reads_columns(visit, tmp_path):
    page = visit(exported("connect4:noise=5", tmp_path / "page.html"))
    paste(page, "4453")
    expect(stones(page)).to_have_count(4)
    hints = set()
    for _ in range(6):
        page.click("#hint")
        expect(page.locator("#hint")).to_have_text("Hint")  # and no longer "Thinking…"
        hints.add(str(page.locator(".hinted").bounding_box()))
    assert len(hints) == 1


def test_names_stay_text_and_records_open(visit, tmp_path, root):
    name = "<!--<script>&amp;$&" if tmp_path.drive == "" else "&amp;$&"
    file = network_file(AgentSpec.parse("tictactoe"))
    dataclasses.replace(file, training={"config": "</script><b>"}).save(tmp_path / name)
    page = visit(exported(tmp_path / name, tmp_path / "page.html"))
    expect(page.locator("#side-o .name")).to_have_text(f"{name}, full strength")
    assert str(tmp_path) not in (tmp_path / "page.html").read_text(encoding="utf-8")
    open_record(page, (root / "tests" / "fixtures" / "record-1.txt").read_text())
    expect(page.locator("#position")).to_have_value("tictactoe --X-X-OOX.1")


def test_a_custom_network_is_pointed_to_onnx(cli, tmp_path):
    file = network_file(AgentSpec.parse("tictactoe"))
    dataclasses.replace(file, spec=OwnSpec(kind="my.Net")).save(tmp_path / "own")
    assert re.search("my.Net.*ONNX", cli("export", "./own", "page.html").stderr)
    assert not (tmp_path / "page.html").exists()


def test_it_keeps_variations_and_says_which_records_need_c3d(visit, tmp_path, root):
    page = visit(exported("tictactoe", tmp_path / "page.html"))
    open_record(page, text := (root / "tests" / "fixtures" / "record-2.txt").read_text())
    expect(stones(page)).to_have_count(3)
    assert downloaded_record(page) == text
    for other in ("(;GM[4]SZ[15];B[hh])", "Piskvorky 20x20, 11:11, 0\n10,10,250", "h8i9", "[0, 1]"):
        open_record(page, "")
        expect(page.locator("#error")).to_contain_text("it is empty")
        open_record(page, other)
        expect(page.locator("#error")).to_contain_text("needs c3d itself")


def test_two_pages_in_one_tab_each_bring_back_their_own_game(browser, tmp_path):
    pages = [exported(name, tmp_path / f"{name}.html") for name in ("tictactoe", "connect4")]
    tab = browser.new_page()
    for address in pages:
        tab.goto(address)
        click(tab, 4)
        expect(stones(tab)).to_have_count(2)
        tab.click("#new")
        expect(stones(tab)).to_have_count(0)
    for address in pages:
        tab.goto(address)
        tab.click("#bring-back")
        expect(stones(tab)).to_have_count(2)
    tab.close()
