import re
import sqlite3
from contextlib import closing
from decimal import Decimal

import pytest
from bs4 import BeautifulSoup

from pyca.reports.in_force import config_in_force
from pyca.reports.pages.page import build_page
from pyca.reports.pages.regimes import RegimeFinder
from tests.reports.ledgers import HOSTILE, busy_world, saved, store_days, trade_days
from tests.reports.pages.scenes import open_row, page_of, running, tiles
from tests.world import START, World, config_of, rule


def test_the_page_gives_the_books_and_names_stay_text(tmp_path, visit):
    world = busy_world(HOSTILE)
    page = visit(page_of(world, tmp_path), 320)
    row = open_row(page, HOSTILE)
    assert page.locator("main img, main script").count() == 0
    assert tiles(page)["Put in"] == f"{world.debited():.2f} USD"
    fees = sum(book.traded.fees for book in world.ledger.books.values())
    assert page.inner_text(".saved b") == f"{fees:.2f} USD"  # the taker rate is twice the maker's
    assert "the line joins the fills" in row.inner_text()
    assert "no shibusd candles" in open_row(page, "shib").locator(".comparison").inner_text()


@pytest.mark.parametrize(
    "world", [lambda: World(), lambda: World(rule()).run(0), lambda: World(rule()).settle(True)]
)
def test_the_youngest_ledgers_have_a_page(tmp_path, world):
    world = world()
    page = BeautifulSoup(page_of(world, tmp_path).read_text(), "html.parser").main.text
    assert not re.search(r"\b(nan|inf|None)\b", page)
    assert ("Nothing has been bought" in page) != bool(world.debited())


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
    assert "Regimes are not shaded: their computation exited with status" in page
    assert "Cost against value" in page and "hush" not in page

    paths.candles.write_text("not a database, though long enough to be taken for one" * 9)
    page = build_page(paths, world.config, START)
    assert "Prices come from the fills alone" in page and "Cost against value" in page


def test_one_off_trades_share_a_row_that_lists_each(tmp_path):
    world = World().settle()
    for amount, terms in ((70, {}), (30, {}), (45, {"bound": Decimal(8000)})):
        world.ask("buy", "btcusd", amount, **terms)
        world.settle(fill=True).run(60, fill=True)
    page = BeautifulSoup(page_of(world, tmp_path).read_text(), "html.parser")
    (row,) = page.select(".row")
    assert "3 one-off buys of BTC" in row.summary.text and "100.00 USD paid" in row.summary.text
    assert [each.text for each in row.select("li b")] == ["45.00 USD", "30.00 USD", "70.00 USD"]
    assert {each.text for each in page.select("#fills li b")} == {"once/buy/btcusd"}


def test_a_plain_rule_has_no_lead_without_its_config_file_either(tmp_path):
    world = trade_days(World(rule()), [80_000, 70_000])
    paths = saved(world, tmp_path)
    store_days(paths, [80_000, 70_000])
    finder = RegimeFinder()
    with running(paths, world.config):
        served = build_page(paths, config_in_force(paths, None), START, finder=finder)
    stopped = build_page(paths, config_in_force(paths, None), START, finder=finder)
    assert "no lead to show" in served and "every 1d" in BeautifulSoup(served, "html.parser").summary.text
    assert "cannot tell whether it timed" in stopped and "Lead over plain DCA" not in served + stopped
