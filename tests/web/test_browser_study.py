"""Studying a game on the page: variations, reviews and records. No game may be lost."""

import re

import pytest
from browsers import (
    IN_FIREFOX,
    click,
    downloaded_record,
    line_names,
    open_record,
    paste,
    play,
    stones,
    two_people,
)
from playwright.sync_api import expect

# O's first move loses by force, and X wins.
LOST = "game: tictactoe\nX: Alice\nO: Bob\nflips: 0.5\n2,2\n2,1\n1,1\n3,3\n1,3\n3,1\n1,2"


@pytest.fixture
def studied(page):
    open_record(page, LOST)
    expect(stones(page)).to_have_count(7)
    return page


def test_the_better_move_is_a_variation(studied):
    played = downloaded_record(studied)
    studied.click("#review")
    first = studied.locator("#mistakes button").first
    expect(first).to_contain_text("The deciding move. Move 2, O at b1")
    expect(first).to_contain_text("a draw into a loss")
    first.click()
    expect(studied.locator("#leading")).to_contain_text("a draw")
    expect(studied.locator("#notice")).to_contain_text(re.compile(r"Better was [ac][13]\."))
    click(studied, 0)
    expect(studied.locator("#notice")).to_contain_text("This is a variation")
    studied.reload()
    studied.get_by_role("button", name="The game as played").click()
    expect(stones(studied)).to_have_count(7)
    expect(first).to_contain_text("The deciding move")
    with_variation = (
        played.replace("format: 1", "format: 2") + "\nvariation: from move 2\n2. O 1,1\n"
    )
    assert downloaded_record(studied) == with_variation


def test_back_forward_and_undo_keep_the_moves(studied):
    for action, count in [("#undo", 6), ("#back", 5), ("#forward", 6)]:
        studied.click(action)
        expect(stones(studied)).to_have_count(count)
    for key, count in [("ArrowLeft", 5), (".", 6), ("ArrowRight", 7)]:
        studied.keyboard.press(key)
        expect(stones(studied)).to_have_count(count)
    expect(studied.locator("#forward")).to_be_disabled()


@pytest.mark.parametrize(
    "replace",
    [
        lambda page: page.click("#new"),
        lambda page: paste(page, "tictactoe X--------"),
        lambda page: open_record(page, "game: tictactoe\n1,1"),
    ],
)
def test_whatever_replaces_a_game_can_be_undone(studied, replace):
    played = downloaded_record(studied)
    replace(studied)
    expect(studied.locator("#notice")).to_contain_text("is kept")
    studied.click("#bring-back")
    expect(stones(studied)).to_have_count(7)
    assert downloaded_record(studied) == played


def test_a_game_that_is_not_on_screen_is_kept_too(studied):
    two_people(studied, "connect4")
    paste(studied, "tictactoe X--------")
    expect(stones(studied)).to_have_count(1)
    studied.click("#bring-back")
    expect(stones(studied)).to_have_count(7)


def test_an_unchanged_field_and_a_cut_record_replace_nothing(studied):
    played = downloaded_record(studied)
    studied.click("#load")
    open_record(studied, played[: played.index("flips")])
    expect(studied.locator("#error")).to_contain_text("cut off")
    assert downloaded_record(studied) == played


def test_typing_is_left_alone_while_agents_play(page):
    page.select_option("#player-x", "random")
    page.fill("#position", "half a posit")
    expect(stones(page).nth(stones(page).count() + 2)).to_be_attached()
    expect(page.locator("#position")).to_have_value("half a posit")


def test_a_record_keeps_its_facts(studied):
    studied.click("#swap")
    assert "X: Alice\nO: Bob\nflips: 0.5\n" in downloaded_record(studied)
    open_record(studied, "game: tictactoe\nO: runs/gone/best.safetensors\n2,2\n1,1")
    expect(stones(studied)).to_have_count(2)
    studied.reload()
    expect(studied.locator("#notice")).to_contain_text("O's place from “runs/gone/best")
    assert "O: runs/gone/best.safetensors\n" in downloaded_record(studied)


def test_a_late_review_does_not_land_on_another_game(studied):
    held = []
    studied.route("**/api/review", lambda route: held.append(route))
    studied.click("#review")
    two_people(studied, "connect4")
    held[0].continue_()
    expect(studied.locator("#review")).to_have_text("Review")
    expect(studied.locator("#thoughts")).to_be_hidden()
    studied.select_option("#game", "tictactoe")
    expect(studied.locator("#mistakes")).to_contain_text("The deciding move")


def test_other_programs_games_open(page):
    open_record(page, "Piskvorky 20x20, 11:11, 0\r\n10,10,250\r\n11,11,0\r\none\r\ntwo\r\n")
    expect(page.locator("#position")).to_have_value(re.compile("^gomoku:shape=20x20"))
    paste(page, "4453")
    expect(page.locator("#position")).to_have_value(f"connect4 {'-' * 31}O-----OXX--.0")
    open_record(page, "(;GM[4]SZ[15];B[hh];W[ih];B[aa])")
    expect(stones(page)).to_have_count(3)


@pytest.mark.skipif(IN_FIREFOX, reason="Playwright cannot read a request of the system's Firefox")
def test_a_failed_move_can_be_tried_again(page):
    def fail_the_agent(route):
        if route.request.post_data_json["move"] is None:
            route.fulfill(status=500)
        else:
            route.continue_()

    page.route("**/api/move", fail_the_agent)
    click(page, 0)
    expect(page.locator("#status")).to_have_text("O could not move.")
    page.unroute("**/api/move")
    page.get_by_role("button", name="Try again").click()
    expect(stones(page)).to_have_count(2)


def test_going_back_over_a_flip_says_so(page):
    open_record(page, "game: connect3d\n1,1,1\n2,2,2 flip x")
    expect(stones(page)).to_have_count(2)
    page.click("#back")
    expect(page.locator("#notice")).to_contain_text("mirrored back, left to right")


@pytest.mark.skipif(IN_FIREFOX, reason="Playwright cannot make the system's Firefox take a touch")
def test_a_small_cell_takes_two_taps(visit, url):
    page = visit(url, viewport={"width": 390, "height": 720}, has_touch=True)
    two_people(page, "gomoku")
    page.tap('[data-cell="112"]')
    expect(page.locator(".again")).to_be_visible()
    expect(stones(page)).to_have_count(0)
    page.tap('[data-cell="112"]')
    expect(stones(page)).to_have_count(1)


def test_a_saved_game_of_format_3_opens_whole(page, root):
    saved = (root / "tests" / "fixtures" / "saved-game-3.json").read_text()
    page.evaluate("(saved) => sessionStorage.setItem('c3d', saved)", saved)
    page.reload()
    expect(stones(page)).to_have_count(2)
    page.get_by_role("button", name="The game as played").click()
    expect(page.locator("#mistakes")).to_contain_text("The deciding move")
    assert "X: Alice\nO: Bob\nflips: 0.5\n" in downloaded_record(page)
    page.click("#bring-back")
    expect(stones(page)).to_have_count(1)


def test_after_undo_the_next_move_is_the_main_line(page):
    two_people(page, "tictactoe")
    play(page, 4, 0, 8, 2)
    page.dblclick("#undo")
    expect(stones(page)).to_have_count(2)
    play(page, 1)
    expect(page.locator("#notice")).not_to_contain_text("variation")
    expect(line_names(page)).to_have_text([re.compile("Main line"), "Variation from 3. X c3"])
    assert "2. O 1,1\n3. X 2,1\n\nvariation: from move 3\n3. X 3,3\n4. O 3,1" in downloaded_record(
        page
    )


def test_moves_after_a_records_end_are_a_variation_and_not_its_players(page):
    open_record(page, "game: tictactoe\nX: Alice\nO: Bob\n2,2\n1,1")
    expect(stones(page)).to_have_count(2)
    play(page, 8)
    expect(page.locator("#notice")).to_contain_text("This is a variation")
    assert "X: Alice\nO: Bob\n" in (text := downloaded_record(page))
    assert text.endswith("2. O 1,1\n\nvariation: from move 3\n3. X 3,3\n")
    page.click("#promote")
    expect(line_names(page)).to_have_count(1)
    assert "X: Alice, then human\nO: Bob\n" in downloaded_record(page)


def test_variations_are_listed_once_downloaded_restored_and_deleted(page, root):
    text = (root / "tests" / "fixtures" / "record-2.txt").read_text()
    open_record(page, text)
    names = [
        "Variation from 2. O a1",
        "Variation from 2. O a1, then 3. X c1",
        "Variation from 4. O a2",
    ]
    expect(line_names(page)).to_have_text([re.compile("Main line"), *names])
    assert downloaded_record(page) == text
    page.check("#flips")  # a move that is played again must not get another flip
    page.dblclick("#back")
    expect(stones(page)).to_have_count(1)
    play(page, 0)
    expect(line_names(page)).to_have_count(4)
    page.get_by_role("button", name="Delete").first.click()
    expect(line_names(page)).to_have_text([re.compile("Main line"), names[2]])
    expect(stones(page)).to_have_count(1)
    page.click("#bring-back")
    expect(line_names(page)).to_have_count(4)


def test_in_a_review_a_person_moves_for_either_side_and_no_button_moves(page):
    def places():
        buttons = page.locator("aside button, #promote").all()
        return [x.evaluate("(x) => [x.offsetLeft, x.offsetTop]") for x in buttons]

    two_people(page, "tictactoe")
    before = places()
    open_record(page, LOST.replace("Bob", "random").replace("0.5", "0"))
    page.click("#review")
    page.locator("#mistakes button").first.click()
    expect(page.locator("#leading")).to_contain_text("a draw")
    expect(page.locator("#pause")).to_have_text("Go on")
    assert places() == before
    play(page, 0, 8, 2)  # O, X and O, though an agent has O
    expect(page.locator("#position")).to_have_value("tictactoe O-O-X---X.0")
    assert places() == before


def test_thinking_gives_values_and_calls_a_lost_position_lost(page):
    two_people(page, "tictactoe")
    paste(page, "XX-X-O-O-.1")
    page.check("#thinking")
    expect(page.locator(".worth").first).to_have_text("loss")
    assert set(page.locator(".worth").all_text_contents()) == {"loss"}
    page.select_option("#game", "connect4")
    expect(page.locator("#leading")).to_contain_text(re.compile(r"column 4chances of \d+%"))


def test_a_jump_back_tells_only_the_net_flip(page):
    open_record(page, "game: connect3d\n1,1,1 flip x\n2,2,2 flip y\n3,3,3 flip x")
    page.check("#thinking")
    page.locator("#graph .target").first.click()
    expect(page.locator("#notice")).to_have_text("The board is mirrored back, front to back (y).")


def test_an_empty_file_is_called_empty(page):
    open_record(page, " \n")
    expect(page.locator("#error")).to_have_text("a.txt: it is empty")


def test_a_saved_game_of_format_4_opens_whole(page, root):
    saved = (root / "tests" / "fixtures" / "saved-game-4.json").read_text()
    page.evaluate("(saved) => sessionStorage.setItem('c3d', saved)", saved)
    page.reload()
    expect(line_names(page)).to_have_count(4)
    expect(page.locator("#mistakes")).to_contain_text("Move 2, O at b1")
    assert downloaded_record(page) == (root / "tests" / "fixtures" / "record-2.txt").read_text()


def test_undo_in_a_variation_leaves_the_main_line_whole(studied):
    main_line = downloaded_record(studied).partition("start:")[2]
    studied.uncheck("#flips")
    studied.dblclick("#back")
    expect(stones(studied)).to_have_count(5)
    play(studied, 3)
    studied.dblclick("#undo")
    expect(stones(studied)).to_have_count(4)
    assert main_line in downloaded_record(studied)
