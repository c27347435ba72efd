"""A rules file's game on the page, and what a tab does when the server's game changes."""

import re

import pytest
from browsers import click, downloaded_record, open_record, paste, play, stones
from playwright.sync_api import expect

import c3d
from c3d.web.description import describe


@pytest.fixture
def sit_down(visit, serve):
    def open_for_two(game):
        server = serve(game)
        page = visit(server.url)
        page.select_option("#player-o", "human")
        expect(page.locator("#status")).to_have_text("X to move.")
        return page, server

    return open_for_two


def cells(page, selector):
    found = page.locator(f".cell{selector}").all()
    return sorted(int(cell.get_attribute("data-cell")) for cell in found)


def test_a_move_of_two_parts_by_clicks_and_by_keys(sit_down):
    page, _ = sit_down("breakthrough.py")
    expect(page.locator("#rules")).to_contain_text("capture diagonally")
    expect(page.locator("#flips")).to_be_hidden()
    assert cells(page, ".lit") == list(range(6, 12))
    click(page, 6)
    assert cells(page, ".lit") == [12, 13]
    page.click("#cancel")
    assert cells(page, ".lit") == list(range(6, 12))
    click(page, 7)
    play(page, 14)
    expect(page.locator("#notice")).to_have_text("Last move: b2-c3.")
    assert cells(page, ".changed") == [7, 14]
    page.focus('[data-cell="24"]')
    for key in ("Enter", "Escape", "ArrowRight", "Enter", "ArrowUp", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#notice")).to_have_text("Last move: b5-b4.")
    text = downloaded_record(page)
    assert text.endswith("1. X b2-c3\n2. O b5-b4\n")
    page.select_option("#game", "qubic")
    expect(stones(page)).to_have_count(0)
    open_record(page, text)
    expect(page.locator("#notice")).to_contain_text("Last move: b5-b4.")


def test_a_move_that_may_go_on_is_ended_by_a_button(sit_down):
    page, _ = sit_down("pylos.py")
    paste(page, "-" * 48 + "XX--X-----O--O-O.0")
    expect(stones(page)).to_have_count(6)
    for cell in (53, 48):  # complete the square, and take one ball back but not two
        click(page, cell)
    page.click("#end-move")
    expect(page.locator("#position")).to_have_value(f"pylos.py {'-' * 48}-X--XX----O--O-O.1")


def test_a_button_is_a_move_and_a_pass_is_announced(sit_down):
    page, _ = sit_down("go.py")
    play(page, 24)
    page.get_by_role("button", name="pass").dblclick(delay=100)
    expect(page.locator("#notice")).to_have_text("O passed.")
    page.get_by_role("button", name="pass").click()
    expect(page.locator("#status")).to_have_text("X wins by 41.5.")
    expect(page.locator(".side output")).to_have_text(["49", "7.5"])


def test_othello_shows_the_discs_that_turned_and_who_had_to_pass(sit_down):
    page, _ = sit_down("othello.py")
    paste(page, "XO------" + "-" * 48 + "XO------.0")
    expect(stones(page)).to_have_count(4)
    play(page, 2)
    expect(page.locator("#notice")).to_contain_text("O had to pass.")
    expect(page.locator(".side output")).to_have_text(["4", "1"])
    assert cells(page, ".changed") == [1, 2]


def test_edges_are_found_from_the_rules(root, tmp_path):
    text = (root / "configs" / "games" / "hex.py").read_text()
    (tmp_path / "turned.py").write_text(text.replace("state.side == -1", "state.side == 1"))
    games = {"hex.py": [-1, 1], tmp_path / "turned.py": [1, -1], "othello.py": [], "go.py": []}
    assert {game: describe(c3d.load_game(game))["edges"] for game in games} == games


def test_an_edited_file_starts_a_new_game_and_says_why(sit_down, root, tmp_path):
    text, path = (root / "configs" / "games" / "hex.py").read_text(), tmp_path / "mine.py"
    path.write_text(text)
    page, server = sit_down(path)
    expect(page.locator(".edge")).to_have_count(4)
    play(page, 48)
    path.write_text(text.replace("SIZE = 7", "SIZE = 4"))
    server.restart(path)
    expect(page.locator("#notice")).to_contain_text("have changed, so this is a new game")
    expect(page.locator(".cell")).to_have_count(16)
    expect(page.locator("#bring-back")).to_be_disabled()
    path.write_text(text)
    server.restart(path)
    page.reload()
    expect(page.locator(".cell")).to_have_count(49)
    page.click("#bring-back")
    expect(stones(page)).to_have_count(1)
    server.restart(path.rename(tmp_path / "renamed.py"))
    expect(page.locator("#position")).to_have_value(re.compile("renamed.py -+X"))


def test_a_restart_keeps_a_large_gomoku_and_offers_the_new_game(sit_down):
    page, server = sit_down("gomoku:shape=19x19")
    play(page, 180)
    server.restart("hex.py")
    expect(page.locator("#notice")).to_contain_text("The server was started with Hex")
    expect(page.locator("#position")).to_have_value(re.compile("^gomoku:shape=19x19 -+X"))
    page.select_option("#game", label="Hex")
    play(page, 0)
    server.restart("connect3d")
    expect(page.locator("#notice")).to_contain_text("no longer offers Hex")
