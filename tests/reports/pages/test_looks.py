"""Each kind of page, on a phone and a desktop, in light and dark. `visit` fails on any console message."""

import re
from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from tests.reports.pages import scenes
from tests.reports.pages.scenes import SPLIT_NUMBERS, badges, drawn, open_row, readings

SCENES = {"no_fills": "btc", "eight_rules": "shib", "ten_years": "daily-btc"}  # and the row to open


@pytest.fixture(scope="module")
def pages(browser, tmp_path_factory):
    made = {}
    return lambda name: (
        made.get(name) or made.setdefault(name, getattr(scenes, name)(tmp_path_factory.mktemp(name)))
    )


def share_in_colour(element, name):
    """Of its pixels on the screen, for one of the style sheet's colours."""
    colour = element.evaluate("(each, name) => getComputedStyle(each).getPropertyValue(name)", f"--{name}")
    pixels = np.asarray(Image.open(BytesIO(element.screenshot())).convert("RGB"), dtype=int)
    return (np.abs(pixels - list(bytes.fromhex(colour[1:]))).sum(axis=2) < 40).mean()


@pytest.mark.parametrize("scene", SCENES)
@pytest.mark.parametrize("width", [360, 1200])
def test_it_fits_and_is_accessible_in_light_and_dark(pages, visit, serious_findings, scene, width):
    page = visit(pages(scene), width)
    row = open_row(page, SCENES[scene])
    backgrounds = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert serious_findings(page) == []
        if scene != "no_fills":
            drawn(page)
            assert share_in_colour(row.locator("[data-kind=price] .frame"), "buy") > 0.0003
    assert len(backgrounds) == 2
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert page.evaluate(SPLIT_NUMBERS) == []


def test_eight_rules_on_a_phone_show_the_one_out_of_funds(pages, visit):
    page = visit(pages("eight_rules"), 360)
    banner = page.locator("#faults")
    assert banner.bounding_box()["y"] < 200 and "needs you" in page.title()
    assert re.search(r"trim: .*\(for 80d, since 2026-01-21 .*\)\. Deposit ETH", banner.inner_text())
    held_up = {name: words for name, words in badges(page).items() if words != "on plan"}
    assert held_up == {"trim": "not trading, 80d", "bargains": "not trading, 100d"}
    overview = page.locator("#rules").bounding_box()
    assert overview["y"] + overview["height"] < 2 * page.viewport_size["height"]

    shortfall = open_row(page, "trim").locator(".why dd").first.inner_text()
    assert "ETH" in shortfall and shortfall in banner.inner_text()
    last = open_row(page, "income")
    last.get_by_role("button", name="30 days").click()
    drawn(page)
    assert last.get_by_label("From").input_value() == "2026-03-13"


def test_ten_years_make_a_small_page_that_ends_on_the_books(pages, visit):
    assert pages("ten_years").stat().st_size < 1_000_000
    page = drawn(visit(pages("ten_years")))
    shown = readings(page)
    assert shown["price"] in page.inner_text(".why")
    figures = page.locator(".figures dd").all_inner_texts()
    assert [shown["totalCash"], shown["average"], shown["value"]] == [figures[1], figures[3], figures[4]]
    assert shown["regime"].partition(",")[0] in ("Falling", "Sideways", "Rising")
    assert share_in_colour(page.locator("[data-kind=value] .frame"), "cost") > 0.001


def test_with_no_fills_each_rule_says_what_it_waits_for(pages, visit):
    page = visit(pages("no_fills"), 360)
    assert "Nothing has been bought or sold yet" in page.inner_text("main")
    assert "above max_price 100" in page.inner_text("#waits") and not page.locator("#faults").count()
    assert "on 2027-01-01" in page.locator(".row > summary").last.inner_text()
