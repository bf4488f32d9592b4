import re
import sqlite3
from contextlib import closing
from datetime import UTC

import numpy as np
import pytest

from benchmarks.page import write_large_ledger
from pyca.config.state import StatePaths
from pyca.model import DAY
from pyca.reports.pages.charts import HEIGHT, WIDTH, Plot
from pyca.reports.pages.page import build_page
from pyca.reports.pages.regimes import mostly_on
from tests.reports.ledgers import HOSTILE, busy_world, saved, store_days, trade_days
from tests.world import START, World, config_of, rule


def page_of(paths, world):
    file = paths.folder / "page.html"
    file.write_text(build_page(paths, world.config, START + 400 * DAY))
    return file


def test_ten_years_make_a_small_page_that_reads_everywhere(pyca, tmp_path, visit):
    write_large_ledger(StatePaths(tmp_path, "demo"), 5_000)
    pyca("report", "--demo", "--state-dir", tmp_path, "--out", "page.html")
    file = tmp_path / "page.html"
    assert file.stat().st_size < 500_000

    backgrounds = set()
    for width, scheme in ((320, "dark"), (1200, "light")):
        page = visit(file, width, scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        for shape in ("line.price", "dot.buy", "shade.falling", "shade.rising", "line.buy", "line.lead"):
            drawn = page.locator(f".range:visible path.{shape}").all()
            assert max(each.bounding_box()["width"] for each in drawn) > width / 5
    assert len(backgrounds) == 2
    assert "0.0 bps" in page.inner_text(".comparison")

    axis = page.locator(".range:visible .wide .x")
    assert "2020" in axis.all_inner_texts()
    page.get_by_text("90 days").click()
    assert "Nov" in " ".join(axis.all_inner_texts())
    page.locator(".range:visible .wide .readouts > div").last.hover()
    last_quote = re.search(r"[\d,.]+(?= USD at)", page.inner_text(".why"))[0]
    assert last_quote in page.locator(".readouts p:visible").inner_text()


def test_the_page_gives_the_books_and_names_stay_text(tmp_path, visit):
    world = busy_world(HOSTILE)
    page = visit(page_of(saved(world, tmp_path), world), 320)
    assert page.locator("h2").first.inner_text() == HOSTILE
    assert page.locator("img, script").count() == 0
    tiles = dict(
        zip(*(page.locator(f".tiles {part}").all_inner_texts() for part in ("dt", ".big")), strict=True)
    )
    fees = sum(book.traded.fees for book in world.ledger.books.values())
    assert tiles["Paid"] == f"{world.debited():.2f} USD"
    assert tiles["Fees saved"] == f"{fees:.2f} USD"  # the taker rate is twice the maker's
    assert "the line joins the fills" in page.inner_text("main")
    assert "no btcusd candles" in page.locator(".comparison").first.inner_text()
    assert page.locator("#rule-1 path.dot").get_attribute("d").count("M") == 3


def test_no_fills(tmp_path, visit):
    world = World(rule(max_price=100), rule("later", start="2027-01-01")).settle()
    shown = visit(page_of(saved(world, tmp_path), world), 320).inner_text("main")
    assert "No fills yet" in shown and "is above max_price 100" in shown and "No slot has come due" in shown


@pytest.mark.parametrize(
    "world", [lambda: World(), lambda: World(rule()).run(0), lambda: World(rule()).settle(True)]
)
def test_the_youngest_ledgers_have_a_page(tmp_path, world):
    world = world()
    page = page_of(saved(world, tmp_path), world).read_text()
    assert not re.search(r"\b(nan|inf|None)\b", page)
    assert ("No fills yet" in page) != bool(world.debited())


def test_fees_saved_name_their_rate(paths, busy):
    assert "1.2% throughout: the taker rate that pyca last read" in build_page(paths, busy.config, START)
    with closing(sqlite3.connect(paths.ledger)) as disk, disk:
        disk.execute("DELETE FROM facts WHERE name = 'taker_rate'")
    config = config_of({"paper": {"taker_fee": "2%"}})
    assert "2% throughout: <code>taker_fee</code>" in build_page(paths, config, START)


def test_a_plugin_that_dies_or_a_damaged_store_does_not_cost_the_page(tmp_path):
    world = trade_days(World(rule()), [80_000, 70_000])
    paths = saved(world, tmp_path)
    store_days(paths, [80_000, 70_000])
    (tmp_path / "mine.py").write_text("import os\nos._exit(3)\n")
    analytics = {"regimes": {"plugin": f"{tmp_path / 'mine.py'}:signals"}}
    config = config_of({"analytics": analytics, "alerts": {"urls": ["ntfy://hush-hush"]}})
    page = build_page(paths, config, START)
    assert "Regimes are not shaded: their computation exited with status 3" in page
    assert "Lead over plain DCA" in page and "hush" not in page

    paths.candles.write_text("not a database, though long enough to be taken for one" * 9)
    page = build_page(paths, world.config, START)
    assert "Prices come from the fills alone" in page and "Cost against value" in page


@pytest.mark.parametrize(
    ("value", "label", "is_log"), [(200, "200", False), (200, "200", True), (2e-5, "0.00002", True)]
)
def test_a_point_lies_on_its_labels(value, label, is_log):
    plot = Plot("", "", START, START + 4 * DAY, UTC)
    plot.line("price", "Price", lambda at: value * np.interp(at, [START, START + 4 * DAY], [0.1, 2]))
    plot.dots("buy", "Buys", np.array([START + DAY]), np.array([value]))
    chart = plot.finish(may_be_log=is_log)
    x, y = map(float, dict(chart.shapes)["dot buy"].split()[1:3])
    assert {tick.label: tick.at for tick in chart.x_ticks}["Jan 2"] == pytest.approx(100 * x / WIDTH, abs=0.1)
    assert {tick.label: tick.at for tick in chart.y_ticks}[label] == pytest.approx(
        100 - 100 * y / HEIGHT, abs=0.1
    )


def test_a_column_is_shaded_when_its_regime_mostly_held():
    edges = np.arange(0.0, 60, 10)
    assert mostly_on([12, 24, 31, 34, 35, 39], edges).tolist() == [False, True, False, True, False]
