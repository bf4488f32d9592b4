"""Reading a day and narrowing the range, by mouse, touch and keyboard."""

from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from pyca.config.state import StatePaths
from pyca.model import DAY, HOUR
from pyca.reports.pages.charts import Columns
from pyca.reports.pages.regimes import mostly_on
from tests.reports.ledgers import store_days, trade_days, trades_of
from tests.reports.pages.scenes import drawn, open_row, page_of, readings
from tests.world import START, World, rule

PRICES = [80_000 + 137 * day for day in range(90)]  # 1 January to 31 March
MARCH_13 = 71


@pytest.fixture(scope="module")
def quarter(browser, tmp_path_factory):
    """The page, and what the exchange says of 13 March."""
    folder, world = tmp_path_factory.mktemp("quarter"), World(rule()).settle(fill=True)
    for day, price in enumerate(PRICES[1:], 1):
        world.time.advance_to(START + day * DAY)
        world.set_price("btcusd", price)
        world.run(0, fill=True)
    store_days(StatePaths(folder, "live"), PRICES)
    trade = trades_of(world)[MARCH_13]
    return page_of(world, folder), {
        "date": "Fri 13 Mar 2026",
        "price": f"{PRICES[MARCH_13]:,.2f} USD",
        "fill": f"{trade.quantity.normalize()} BTC",
        "terms": f"for {trade.price * trade.quantity + trade.fee:.2f} USD, at {trade.price:,.2f}",
    }.items()


def spot(page, day, days=90):
    frame = page.locator(".frame").first
    frame.scroll_into_view_if_needed()
    box = frame.bounding_box()
    return box["x"] + box["width"] * (day + 0.5) / days, box["y"] + box["height"] / 2


def chosen_range(page):
    return [each.input_value() for each in drawn(page).locator(".dates input").all()]


def test_a_mouse_reads_a_day_and_drags_a_range_that_ends_in_the_past(quarter, visit):
    file, expected = quarter
    page = drawn(visit(file))
    page.mouse.move(*spot(page, MARCH_13))
    assert readings(page).items() >= expected
    # Bokeh drew that day where the pointer is.
    time = datetime.fromisoformat("2026-03-13T00:00Z").timestamp() * 1000
    where = """(time) => { const view = [...Bokeh.index].find((each) => each.el.closest("[data-kind=price]"));
        return view.el.getBoundingClientRect().left + view.frame.x_scale.compute(time) }"""
    assert page.evaluate(where, time) == pytest.approx(spot(page, MARCH_13)[0], abs=1)

    page.mouse.down()
    page.mouse.move(*spot(page, MARCH_13 - 9), steps=3)
    page.mouse.up()
    assert chosen_range(page) == ["2026-03-04", "2026-03-13"]
    page.mouse.move(*spot(page, 9, days=10))
    assert readings(page).items() >= expected
    assert page.evaluate(where, time) == pytest.approx(spot(page, 9, days=10)[0], abs=1)
    page.get_by_role("button", name="All").click()
    assert chosen_range(page) == ["2026-01-01", "2026-03-31"]


def test_a_finger_reads_a_day_and_drags_a_range(quarter, visit):
    file, expected = quarter
    page = drawn(visit(file, 360, has_touch=True, timezone_id="Pacific/Auckland"))
    page.touchscreen.tap(*spot(page, MARCH_13 - 1))
    page.get_by_role("button", name="The day after").tap()
    assert readings(page).items() >= expected

    finger = page.context.new_cdp_session(page)
    for kind, day in (("touchStart", 31), ("touchMove", 45), ("touchMove", 58)):
        x, y = spot(page, day)
        finger.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y}]})
    finger.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    assert chosen_range(page) == ["2026-02-01", "2026-02-28"]


def test_a_keyboard_reads_a_day_and_types_a_range(quarter, visit):
    file, expected = quarter
    page = drawn(visit(file, locale="en-US"))
    page.get_by_label("To", exact=True).focus()
    page.keyboard.type("0320")
    assert chosen_range(page) == ["2026-01-01", "2026-03-20"]
    for _ in range(8):
        if not page.locator(".frame:focus").count():
            page.keyboard.press("Tab")
    for key in ("End", "ArrowDown", "ArrowLeft", "ArrowRight"):
        page.keyboard.press(key)
    assert readings(page).items() >= expected
    spoken = page.locator(":focus").get_attribute("aria-valuetext")
    assert all(value in spoken for _, value in expected)
    page.keyboard.press("Escape")
    assert chosen_range(page) == ["2026-01-01", "2026-03-31"]


def test_only_a_rule_that_times_the_market_has_a_lead(tmp_path, visit):
    prices = [80_000, 40_000, 100_000, 50_000, 60_000]
    world = trade_days(World(rule("plain"), rule("picky", max_price=60_000)), prices)
    store_days(StatePaths(tmp_path, "live"), prices)
    page = visit(page_of(world, tmp_path))
    plain, picky = open_row(page, "plain"), open_row(page, "picky")
    assert "lead" not in readings(plain) and "no lead to show" in plain.inner_text()
    assert readings(picky)["lead"] == picky.locator(".comparison .big").inner_text() != "0.00 USD"


def test_columns_are_the_owners_days_across_a_change_of_the_clocks():
    zone = ZoneInfo("America/New_York")
    late = [datetime(2026, 3, day, 23, 30, tzinfo=zone).timestamp() for day in (6, 7, 8, 8, 10)]
    columns = Columns.over(late[0], late[-1], zone)
    assert date(1970, 1, 1) + timedelta(seconds=columns.first) == date(2026, 3, 6)
    assert (np.diff(columns.edges) / HOUR).tolist() == [24, 24, 23, 24, 24]
    assert columns.sums(np.array(late)).tolist() == [1, 1, 2, 0, 1]


def test_a_column_is_shaded_when_its_regime_mostly_held():
    starts = np.arange(0.0, 50, 10)
    assert mostly_on([12, 24, 31, 34, 35, 39], starts, starts + 10).tolist() == [
        False,
        True,
        False,
        True,
        False,
    ]
