"""The dashboard's page, left open."""

import threading
from types import SimpleNamespace

import pytest

from pyca.ledger.commands import CommandFile
from pyca.model import DAY
from pyca.reports.pages.dashboard import Dashboard
from pyca.reports.pages.page import build_page
from tests.reports.ledgers import saved
from tests.reports.pages.scenes import drawn, open_row, readings, running
from tests.world import World, rule


@pytest.fixture
def served(tmp_path):
    world = World(rule(every="5d"), rule("other", every="5d")).run(15 * DAY, step=5 * DAY, fill=True)
    paths, answers = saved(world, tmp_path), threading.Event()
    answers.set()

    def build():
        answers.wait()
        return build_page(paths, world.config, world.time.now(), refreshes=True)

    with running(paths, world.config), Dashboard(0, build) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield SimpleNamespace(url=server.url, world=world, paths=paths, answers=answers)
        answers.set()
        server.shutdown()


def test_a_refresh_keeps_focus_place_and_choices(served, visit):
    page = visit(served.url, 360, fake_clock=True)
    row = open_row(page, "btc")
    page.locator("#more-events summary").click()
    row.get_by_role("button", name="7 days").click()
    drawn(page).locator(".frame").first.focus()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("ArrowRight")
    before = readings(row)["date"], page.locator(":focus").bounding_box()

    served.world.run(5 * DAY, step=5 * DAY, fill=True)
    saved(served.world, served.paths.folder)
    CommandFile(served.paths).append("pause", None, served.world.time.now())
    row.get_by_label("From").evaluate("from => from.dispatchEvent(new Event('change'))")
    page.clock.fast_forward(30_000)
    page.locator("#waits").wait_for()
    drawn(page)
    assert page.locator(".frame:focus").bounding_box()["y"] == pytest.approx(before[1]["y"], abs=1)
    assert readings(row)["date"] == before[0] == "Sun 11 Jan 2026"
    assert [each.input_value() for each in row.locator("input").all()] == ["2026-01-10", "2026-01-21"]
    assert page.locator("#more-events li").first.is_visible() and page.locator("#lost").is_hidden()
    page.keyboard.press("End")
    assert readings(row)["totalCash"] == "250.00 USD"
    # A page that is left open for weeks must not keep each drawing.
    assert page.evaluate("Bokeh.documents.length") == 2


def test_a_dashboard_that_hangs_or_is_gone_is_said_until_it_answers(served, visit):
    page = visit(served.url, fake_clock=True)
    lost, badge = page.locator("#lost"), page.locator(".row .badge").first
    green = badge.evaluate("each => getComputedStyle(each).color")
    served.answers.clear()
    with page.expect_request(served.url):
        page.clock.fast_forward(30_000)
    assert lost.is_hidden()
    page.clock.fast_forward(10_000)
    assert lost.is_visible() and "not answering. This page is from 2026-01-16 00:00 UTC" in lost.inner_text()
    assert badge.evaluate("each => getComputedStyle(each).color") != green
    served.answers.set()
    lost.wait_for(state="hidden")
    assert not visit.complaints

    page.context.set_offline(True)
    page.clock.fast_forward(20_000)
    lost.wait_for()
    page.close()
    visit.complaints.clear()  # the browser logs the request that failed
