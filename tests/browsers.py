"""Fixtures and helpers for the tests that drive a real browser."""

import contextlib
import os
import re
import shutil
import socket
import subprocess
import sys
import threading

import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright

import c3d
from c3d.web.api import Api
from c3d.web.roster import Roster
from c3d.web.server import make_app
from environment import CHROMIUMS

expect.set_options(timeout=120_000)  # the first move may have kernels to compile

RUN_NAME = "&lt;a run with a name that is much too long for its card"
IN_FIREFOX = os.environ.get("C3D_BROWSER") == "firefox"
# Neither browser may reach beyond this machine.
_CHROMIUM_ARGUMENTS = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-quic"]
_FIREFOX_PREFERENCES = {"network.dns.disabled": True, "network.connectivity-service.enabled": False}


def _find(*names):
    return next(filter(None, map(shutil.which, names)), None)


@pytest.fixture(scope="module")
def browser():
    """Chromium or, with C3D_BROWSER=firefox, the system's Firefox."""
    with sync_playwright() as playwright:
        if IN_FIREFOX:
            yield playwright.firefox.launch(
                channel="moz-firefox",
                executable_path=_find("firefox", "firefox-esr"),
                firefox_user_prefs=_FIREFOX_PREFERENCES,
            )
            return
        own = playwright.chromium.executable_path
        if not (path := _find(*CHROMIUMS, own)):
            (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
        yield playwright.chromium.launch(executable_path=path, args=_CHROMIUM_ARGUMENTS)


@pytest.fixture
def visit(browser):
    """Open a page. The test fails if it throws, or asks for anything outside its own address."""
    contexts, faults = [], []

    def open_page(url, **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.set_default_timeout(120_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda x: x.url.startswith((url, "data:", "blob:")) or faults.append(x))
        page.goto(url)
        expect(page.locator("#status")).to_have_text("Your move, as X.")
        if page.is_visible("#flips"):
            page.uncheck("#flips")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults


@contextlib.contextmanager
def serving(*arguments):
    command = [sys.executable, "-m", "c3d", "serve", "--seed", "0", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http\S+", server.stdout.readline())[0]
        finally:
            server.kill()


class Restartable:
    """A server in this process. `restart` stands for stopping it and serving another game."""

    def __init__(self, game):
        self.restart(game)
        listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        self.server = uvicorn.Server(uvicorn.Config(self, log_level="warning", lifespan="off"))
        threading.Thread(target=self.server.run, args=([listener],), daemon=True).start()

    def restart(self, game):
        self.app = make_app(Api(Roster(c3d.load_game(game), None), 0))

    async def __call__(self, scope, receive, send):
        await self.app(scope, receive, send)


@pytest.fixture
def serve():
    servers = []
    yield lambda game: servers.append(Restartable(game)) or servers[-1]
    for each in servers:
        each.server.should_exit = True


@pytest.fixture(scope="session")
def url(tiny_run, tmp_path_factory):
    run = shutil.copytree(tiny_run, tmp_path_factory.mktemp("served") / RUN_NAME)
    with serving(f"{run}:sims=0", "--port", "0") as address:
        yield address


@pytest.fixture
def page(visit, url):
    return visit(url)


def two_people(page, game="connect3d"):
    page.select_option("#player-o", "human")
    page.select_option("#game", game)
    expect(page.locator("#position")).to_have_value(re.compile(f"^{game} "))
    expect(page.locator("#status")).to_have_text("X to move.")


def without_pauses(page):
    """The page waits a moment before each reply, which adds up over a whole game."""
    page.evaluate("() => { const wait = setTimeout; window.setTimeout = (then) => wait(then); }")


def stones(page):
    return page.locator(".stone:not(.ghost)")


def click(page, cell):
    page.click(f'[data-cell="{cell}"].playable')


def play(page, *cells):
    """Each is a whole move, by a person."""
    for cell in cells:
        before = page.input_value("#position")
        click(page, cell)
        expect(page.locator("#position")).not_to_have_value(before)


def line_names(page):
    return page.locator("#lines button:first-child")


def paste(page, text):
    page.fill("#position", text)
    page.click("#load")


def open_record(page, text):
    page.set_input_files(
        "#record", {"name": "a.txt", "mimeType": "text/plain", "buffer": text.encode()}
    )


def downloaded_record(page):
    page.evaluate("URL.createObjectURL = (blob) => ((window.saved = blob), '#')")
    page.evaluate("HTMLAnchorElement.prototype.click = () => {}")
    page.click("#download")
    return page.evaluate("window.saved.text()")
