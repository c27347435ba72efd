"""The page in real Chromium, against the real server."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=120_000)  # the first move may have kernels to compile


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        names = (
            "chromium",
            "chromium-browser",
            "google-chrome",
            playwright.chromium.executable_path,
        )
        if not (path := next(filter(None, map(shutil.which, names)), None)):
            (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=path, args=offline)


@pytest.fixture(scope="module")
def url(tiny_run, tmp_path_factory):
    run = shutil.copytree(tiny_run, tmp_path_factory.mktemp("served") / "&lt;run")
    command = [sys.executable, "-m", "c3d", "serve", f"{run}:sims=0", "--port", "0", "--seed", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http\S+", server.stdout.readline())[0]
        finally:
            server.kill()


@pytest.fixture
def page(browser, url):
    context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])
    page, faults = context.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: request.url.startswith(url) or faults.append(request))
    page.goto(url)
    page.uncheck("#flips")
    expect(page.locator("#status")).to_have_text("Your move, as X.")
    yield page
    context.close()
    assert not faults


def stones(page):
    return page.locator(".stone:not(.ghost)")


def click(page, cell):
    page.click(f'[data-cell="{cell}"].playable')


def two_people(page, game="connect3d"):
    page.select_option("#player-o", "human")
    page.select_option("#game", game)
    expect(page.locator("#status")).to_have_text("X to move.")


def test_a_whole_game_by_clicks(page):
    expect(page.locator("#side-o .name")).to_have_text("&lt;run, best")  # as text, not markup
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


def test_two_tabs_do_not_disturb_each_other(page, url):
    other = page.context.new_page()
    other.goto(url)
    two_people(other, "connect4")
    click(other, 3)
    click(page, 5)
    expect(stones(page)).to_have_count(2)
    other.reload()
    expect(other.locator("#position")).to_have_value("-" * 38 + "X---.1")  # it fell


def test_keyboard_at_phone_width(page):
    page.set_viewport_size({"width": 360, "height": 740})
    two_people(page)
    page.focus('[data-cell="0"]')
    for key in ("ArrowRight", "ArrowDown", "PageDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator('[data-cell="21"]')).to_have_attribute("aria-label", "2,2,2: X")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_paste_and_copy(page):
    two_people(page, "tictactoe")
    expect(page.locator(".cell")).to_have_count(9)
    page.fill("#position", "<b>")
    page.click("#load")
    expect(page.locator("#error")).to_contain_text("'<'")
    page.fill("#position", "xx oo    ")
    page.click("#load")
    expect(stones(page)).to_have_count(4)
    page.click("#copy")
    assert page.evaluate("navigator.clipboard.readText()") == "XX-OO----.0"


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
    expect(page.locator("#position")).to_have_value("O---X----.0")
    page.click("#undo")
    expect(stones(page)).to_have_count(0)
