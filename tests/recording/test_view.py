"""The page that `tickline trace view` writes, in headless Chromium."""

from pathlib import Path

import pytest
from installed import need
from playwright.sync_api import sync_playwright

STORED = Path(__file__).parent / "stored/v1/events.mcap"
MARKUP = "</script><img src=x onerror=alert(1)><!--"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=need("chromium"))


@pytest.fixture
def view(browser, run, tmp_path):
    """Opens a recording's page, which must raise nothing and fetch nothing."""
    page, trouble = browser.new_page(), []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: trouble.append(message))
    page.on("request", lambda request: request.is_navigation_request() or trouble.append(request))

    def view(recording, *options):
        run("tickline", "trace", "view", recording, "--output", tmp_path / "page.html", *options)
        page.goto((tmp_path / "page.html").as_uri())
        return page

    yield view
    assert trouble == []


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def test_each_host_has_a_lane_with_a_row_for_each_kind(view):
    page = view(STORED)
    assert texts(page, ".lane h2") == ["(common)", "db"]
    assert texts(page, ".lane p") == ["timers", "effects", "inputs", "state", "reads", "faults"]


def test_search_finds_a_call_and_its_completion(view):
    page = view(STORED)
    page.fill("#search", "SELECT")
    assert page.inner_text("#count") == "2 of 2 matches in view"
    page.click("#list button >> nth=0")
    assert '(100ms later)\ncomplete #8 with the error "refused"' in page.inner_text("#detail")


def test_the_chart_zooms_moves_and_is_clicked(view):
    page = view(STORED)
    chart, row = (page.locator(name).last.bounding_box() for name in ["canvas", ".lane p"])
    whole = page.locator("canvas").screenshot()
    page.click("#zoom-in")
    assert page.locator("canvas").screenshot() != whole
    assert texts(page, "#list button")[0].startswith("#5 ")
    page.mouse.move(chart["x"] + 50, row["y"])
    page.mouse.down()
    page.mouse.move(chart["x"] + chart["width"] - 50, row["y"])
    page.mouse.up()
    assert texts(page, "#list button")[0].startswith("#1 ")
    page.click("#fit")
    assert page.inner_text("#count") == "16 of 16 events in view"
    # The fault is 1 s into the 1.4 s, and the chart has a margin of 12 pixels.
    page.mouse.click(chart["x"] + 12 + (chart["width"] - 24) / 1.4, row["y"] + 12)
    assert page.inner_text("#detail").endswith("fault jump +6s")


def test_recorded_text_stays_text(view, run, tmp_path):
    path = tmp_path / "<img src=x>.mcap"
    run("rust", "record", path, input=f"buy 1 100 {MARKUP}\n")
    page = view(path)
    page.click("#list button >> nth=1")
    assert MARKUP in page.inner_text("#detail")
    assert (page.title(), page.locator("img").count()) == (path.name, 0)


def test_a_part_with_no_events_is_a_page_too(view):
    assert view(STORED, "--from", "100").inner_text("#summary") == "no events"
