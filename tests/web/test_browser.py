"""The page in a real browser, against the real server."""

import re

import pytest
from browsers import (
    IN_FIREFOX,
    RUN_NAME,
    click,
    downloaded_record,
    open_record,
    paste,
    serving,
    stones,
    two_people,
    without_pauses,
)
from playwright.sync_api import expect
from typed import TYPED_RECORDS

from c3d.games.line_game import PRESETS


def test_a_whole_game_by_clicks(page):
    name = page.locator("#side-o .name")
    expect(name).to_have_text(f"{RUN_NAME}, best")  # as text, not markup
    assert name.evaluate("(name) => name.scrollWidth <= name.clientWidth")
    without_pauses(page)
    for turn in range(32):
        page.locator(".cell.playable").first.click()
        expect(stones(page)).to_have_count(2 * turn + 2)
    expect(page.locator("#status")).to_contain_text(re.compile("wins|Draw"))
    points = sum(int(score) for score in page.locator(".side output").all_text_contents())
    assert page.locator(".line.complete").count() == points > 0


def test_hover_hint_undo_and_reload(page):
    page.hover('[data-cell="0"]')
    expect(page.locator(".line.open")).to_have_count(7)
    click(page, 0)
    expect(stones(page)).to_have_count(2)
    position = page.input_value("#position")
    page.reload()
    expect(page.locator("#position")).to_have_value(position)
    page.click("#hint")
    expect(page.locator(".hinted")).to_have_count(1)
    page.click("#undo")
    expect(stones(page)).to_have_count(0)
    expect(page.locator("#undo")).to_be_disabled()
    expect(page.locator("#undo")).to_be_focused()


def test_two_tabs_do_not_disturb_each_other(page, url):
    other = page.context.new_page()
    other.goto(url)
    two_people(other, "connect4")
    click(other, 3)
    click(page, 5)
    expect(stones(page)).to_have_count(2)
    other.reload()
    expect(other.locator("#position")).to_have_value("connect4 " + "-" * 38 + "X---.1")  # it fell


def test_keyboard_at_phone_width(page):
    page.set_viewport_size({"width": 360, "height": 740})
    two_people(page)
    page.focus('[data-cell="0"]')
    for key in ("ArrowRight", "ArrowDown", "PageDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator('[data-cell="21"]')).to_have_attribute("aria-label", "2,2,2: X")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_copied_position_is_the_same_game_in_another_tab(page, visit, url):
    other = visit(url)
    page.evaluate(
        "() => { navigator.clipboard.writeText = async (text) => (window.copied = text); }"
    )
    for game in reversed(PRESETS):
        two_people(page, game)
        for status in ("Your move, as X.", "Paused, with O to move."):
            paste(other, text := page.input_value("#position"))
            expect(other.locator("#position")).to_have_value(text)
            expect(other.locator("#game")).to_have_value(game)
            expect(other.locator("#status")).to_have_text(status)
            before = stones(page).count()
            page.locator(".cell.playable").last.click()
            expect(stones(page)).to_have_count(before + 1)
    page.click("#copy")
    expect(page.locator("#copy")).to_have_text("Copied")
    assert page.evaluate("window.copied") == page.input_value("#position")


def test_a_bare_position_loads_in_the_game_that_is_shown(page):
    two_people(page, "tictactoe")
    paste(page, "<b>")
    expect(page.locator("#error")).to_contain_text("character 1 is '<'")
    paste(page, "xx oo    ")
    expect(page.locator("#position")).to_have_value("tictactoe XX-OO----.0")


def test_changing_the_game_loses_neither_the_game_nor_the_checkpoint(page):
    checkpoint = page.locator("#player-o option").nth(2).get_attribute("value")
    page.select_option("#player-o", checkpoint)
    click(page, 0)
    expect(stones(page)).to_have_count(2)
    page.select_option("#game", label="Score Four")
    expect(stones(page)).to_have_count(0)
    page.reload()
    page.select_option("#game", label="Connect3D")
    expect(stones(page)).to_have_count(2)
    expect(page.locator("#player-o")).to_have_value(checkpoint)
    assert checkpoint.startswith("step-")


@pytest.mark.skipif(IN_FIREFOX, reason="as Playwright drives it, Firefox plays both clicks")
def test_a_double_click_is_one_move(page):
    two_people(page, "connect4")
    page.dblclick('[data-cell="3"]', delay=100)
    click(page, 0)
    expect(page.locator("#position")).to_have_value("connect4 " + "-" * 35 + "O--X---.0")
    expect(page.locator("#notice")).to_have_text("Last move: column 1.")


@pytest.mark.skipif(IN_FIREFOX, reason="it fails in the system's Firefox, perhaps over touch")
def test_a_phone_is_told_of_an_outage_and_goes_on_after_it(visit):
    with serving("planner", "--port", "0") as address:
        page = visit(address, viewport={"width": 390, "height": 720}, has_touch=True)
        page.tap('[data-cell="0"]')
        expect(stones(page)).to_have_count(2)
        expect(page.locator(".ghost")).to_have_count(0)
    page.locator(".cell.playable").last.tap()
    expect(page.locator("#error")).to_contain_text("does not answer")
    expect(page.locator("#error")).to_be_in_viewport(ratio=1)
    expect(page.locator(".stone")).to_have_count(2)
    with serving("--port", re.search(r":(\d+)", address)[1]):
        expect(page.locator("#error")).to_be_hidden()
        expect(page.locator("#notice")).to_contain_text("“planner” is no longer on the server")
        page.locator(".cell.playable").last.tap()
        expect(stones(page)).to_have_count(4)


def test_a_record_opens_downloads_and_is_reviewed(page, root):
    text = (root / "tests" / "fixtures" / "record-1.txt").read_text()
    open_record(page, text.replace("X 1,1", "X 2,3"))
    expect(page.locator("#error")).to_contain_text("line 11, move 3: 2,3 is taken")
    open_record(page, text)
    expect(page.locator("#position")).to_have_value("tictactoe --X-X-OOX.1")
    assert downloaded_record(page) == text
    page.click("#review")
    page.locator("#graph .mistake.proved").first.click()
    expect(page.locator("#notice")).to_contain_text("Move 2, O at b1. Proved")
    expect(page.locator(".hinted")).to_have_count(1)
    expect(stones(page)).to_have_count(1)


def test_the_page_reads_moves_as_people_type_them(page):
    for game, lines, cells in TYPED_RECORDS:
        open_record(page, f"game: {game}\n{lines}")
        board = ["-"] * PRESETS[game].cells
        for ply, cell in enumerate(cells):
            board[cell] = "XO"[ply % 2]
        position = f"{game} {''.join(board)}.{len(cells) % 2}"
        expect(page.locator("#position")).to_have_value(position)


def test_two_flips_in_a_row_are_both_told(page):
    open_record(page, "game: connect3d\nO: planner\n1,1,1 flip x\n2,2,2 flip xyz")
    expect(page.locator("#notice")).to_contain_text(
        re.compile("X's move.* left to right.*O's move.* through its centre")
    )


def test_thinking_and_going_back(page):
    page.check("#thinking")
    expect(page.locator(".heat").first).to_be_visible()
    click(page, 0)
    expect(page.locator("#graph .target")).to_have_count(3)
    page.locator("#graph .target").nth(1).click()
    expect(stones(page)).to_have_count(1)
    page.click("#pause")
    expect(stones(page)).to_have_count(2)


def test_two_agents_play_with_flips(page):
    page.check("#flips")
    page.select_option("#player-x", "random")
    expect(page.locator("#notice")).to_contain_text("Flip!")


def test_a_saved_game_of_format_1_opens(page, root):
    saved = (root / "tests" / "fixtures" / "saved-game-1.json").read_text()
    page.evaluate("(saved) => sessionStorage.setItem('c3d', saved)", saved)
    page.reload()
    expect(page.locator("#position")).to_have_value("tictactoe O---X----.0")
    page.click("#undo")
    expect(stones(page)).to_have_count(0)


def test_a_saved_game_of_format_2_opens_with_its_flips_and_its_other_games(page, root):
    saved = (root / "tests" / "fixtures" / "saved-game-2.json").read_text()
    page.evaluate("(saved) => sessionStorage.setItem('c3d', saved)", saved)
    page.reload()
    expect(page.locator("#position")).to_have_value("tictactoe --X--O---.0")
    assert downloaded_record(page).endswith("1. X 1,1\n2. O 1,2 flip x\n")
    page.select_option("#game", "connect3d")
    expect(stones(page)).to_have_count(1)


def test_the_flips_of_a_saved_game_of_format_1_are_recovered(page, root):
    saved = (root / "tests" / "fixtures" / "saved-game-1.json").read_text()
    saved = saved.replace("----X----", "X--------").replace('"last":4', '"last":0')
    saved = saved.replace('"O---X----.0","last":0', '"--X--O---.0","last":5')
    page.evaluate("(saved) => sessionStorage.setItem('c3d', saved)", saved)
    page.reload()
    expect(stones(page)).to_have_count(2)
    assert downloaded_record(page).endswith("1. X 1,1\n2. O 1,2 flip x\n")
