"""What the page opens with is true: the money, the trouble, and the plan that is running."""

import re
import time
from contextlib import contextmanager
from datetime import date
from decimal import Decimal

import pytest

from pyca.cli.report_context import ledger_and_running_config
from pyca.model import DAY, HOUR, MINUTE, Side
from pyca.reports.pages.page import build_page
from tests.reports.ledgers import saved
from tests.reports.pages.scenes import (
    SPLIT_NUMBERS,
    badges,
    config_from_file,
    open_row,
    page_of,
    running,
    tiles,
)
from tests.world import START, World, answer, rule

BOTH_WAYS = """
buy = [{ name = "daily-btc", symbol = "btcusd", amount = 25, every = "1d" }]
sell = [{ name = "weekly-sale", symbol = "btcusd", amount = 100, every = "7d" }]
"""


def test_the_demo_does_not_count_coins_that_it_sold_as_held(pyca, tmp_path, visit):
    (tmp_path / "both.toml").write_text(BOTH_WAYS)
    pyca("demo", "--config", "both.toml")
    pyca("report", "--demo", "--config", "both.toml", "--out", "page.html")
    page = visit(tmp_path / "page.html")
    assert "You hold 0.02373204 BTC, worth 3,029.92 USD" in page.inner_text(".held")
    assert (tiles(page)["Worth now"], tiles(page)["Gain"]) == ("3,029.92 USD", "-826.88 USD")


def cents(amount):
    return amount.quantize(Decimal("0.01"))


def test_the_page_status_and_gains_agree_with_the_exchanges_record(pyca, tmp_path, visit):
    own, own_cost = Decimal("0.0007"), Decimal("21.37")
    world = World(
        rule(amount=33),
        rule("core", symbol=None, weights={"btcusd": 2, "ethusd": 1}, amount=100, every="2d"),
        sells=[
            rule("income", amount=95, every="3d", start="2026-01-02"),
            rule("trim", symbol="ethusd", amount="0.007 ETH", every="4d", start="2026-01-03"),
        ],
        holding=[
            {"coin": "BTC", "amount": float(own), "cost": float(own_cost), "acquired": date(2025, 9, 1)}
        ],
    )
    for day, swing in enumerate([1, 0.871, 1.133, 0.757, 0.949, 1.067, 1.211, 0.913]):
        world.time.advance_to(START + day * DAY)
        world.set_price("btcusd", 80_000 * swing)
        world.set_price("ethusd", 3_000 / swing)
        world.settle(fill=True)
    page = visit(page_of(world.run(HOUR, step=5 * MINUTE), tmp_path))
    saved(world, tmp_path, "sandbox")
    status, gains = (
        " ".join(pyca(command, "--state-dir", tmp_path).stdout.split()) for command in ("status", "gains")
    )

    # By hand, first in, first out. A lot is its coins, and what each cost.
    lots = {"BTC": [[own, own_cost / own]], "ETH": []}
    put_in, taken_out, cost_of_sold = own_cost, 0, 0
    trades = [(order.symbol[:3].upper(), trade) for order in world.orders for trade in order.trades]
    for coin, trade in sorted(trades, key=lambda each: each[1].time):
        gross, left = trade.price * trade.quantity, trade.quantity
        if trade.side is Side.BUY:
            put_in += gross + trade.fee
            lots[coin].append([left, (gross + trade.fee) / left])
            continue
        taken_out += gross - trade.fee
        for lot in lots[coin]:
            used = min(left, lot[0])
            lot[0], left, cost_of_sold = lot[0] - used, left - used, cost_of_sold + used * lot[1]
        assert not left
    assert len({(coin, trade.side) for coin, trade in trades}) == 4

    worth = 0
    for coin, left in lots.items():
        held = sum(coins for coins, _ in left).normalize()
        value = cents(held * world.exchange.quote(f"{coin.lower()}usd").bid)
        for shown in (page.inner_text(".held"), status):
            assert f"{held} {coin}, worth {value} USD" in shown
        assert f"{held} {coin}, which cost {cents(sum(coins * each for coins, each in left))} USD" in gains
        worth += value
    put_in, taken_out, cost_of_sold = map(cents, (put_in, taken_out, cost_of_sold))
    figures = {
        "Put in": f"{put_in} USD",
        "Taken out": f"{taken_out} USD",
        "Worth now": f"{worth} USD",
        "Gain": f"{worth + taken_out - put_in:+} USD",
    }
    assert tiles(page) == figures
    assert " ".join(f"{label} {figure}" for label, figure in figures.items()) in status
    assert f"{taken_out} USD {cost_of_sold} USD {taken_out - cost_of_sold} USD" in gains


def test_on_a_phone_a_shib_amount_is_whole_and_the_figures_add_up_as_shown(tmp_path, visit):
    world = World(rule("shib", symbol="shibusd", amount=40)).settle(fill=True)
    (trade,) = world.orders[0].trades
    world.set_price("shibusd", 0.000012298)
    page = visit(page_of(world.run(HOUR, step=5 * MINUTE), tmp_path), 360)
    assert tiles(page) == {"Put in": "40.00 USD", "Worth now": "39.75 USD", "Gain": "-0.25 USD"}
    assert f"{trade.quantity.normalize():,f} SHIB" in open_row(page, "shib").inner_text()
    assert page.evaluate(SPLIT_NUMBERS) == []
    assert "Lead over plain DCA" not in page.inner_text("main")


@pytest.fixture
def world():
    """Ten minutes before its second slot."""
    world = World(rule(), rule("eth", symbol="ethusd")).settle(fill=True)
    world.time.advance_to(START + DAY - 10 * MINUTE)
    return world.run(MINUTE)


@pytest.fixture
def look(world, tmp_path, visit):
    """Open the page, with its files found as the commands find them."""

    def opened():
        saved(world, tmp_path, "sandbox")
        located = ledger_and_running_config(tmp_path / "pyca.toml", tmp_path, False, False)
        (tmp_path / "page.html").write_text(build_page(*located, world.time.now()))
        return visit(tmp_path / "page.html", 360)

    return opened


@contextmanager
def daemon(world, folder):
    with running(saved(world, folder, "sandbox"), config_from_file(world, folder)):
        yield folder / "pyca.toml"


def banner(page):
    """Its one line, which a phone shows without scrolling."""
    box = page.locator("#faults").bounding_box()
    assert box["y"] + box["height"] < 400 and "needs you" in page.title()
    (line,) = page.locator("#faults li").all_inner_texts()
    return line


def test_an_outage_has_a_banner_until_it_is_over(world, look, tmp_path):
    with daemon(world, tmp_path):
        world.faults["*"] = answer(503)
        world.run(12 * MINUTE)
        page = look()
        assert re.search(r"out of reach: .*503.*\(for 1[01]m, .* Check this machine's network", banner(page))
        assert all(words.startswith("not trading, 1") for words in badges(page).values())
        assert "was due on 2026-01-02 00:00 UTC" in page.inner_text("#rules")

        world.faults.clear()
        world.run(5 * MINUTE, fill=True)
        page = look()
        assert not page.locator("#faults").count() and set(badges(page).values()) == {"on plan"}


def test_a_daemon_that_hangs_or_has_stopped_has_a_banner(world, look, tmp_path, monkeypatch):
    with daemon(world, tmp_path), monkeypatch.context() as patch:
        real = time.monotonic
        patch.setattr(time, "monotonic", lambda: real() + 12 * MINUTE)
        page = look()
    assert "pyca is hung, so nothing trades (for 12m" in banner(page)
    assert "pyca is running" not in page.inner_text("main")
    assert set(badges(page).values()) == {"not trading, 12m"}

    page = look()
    assert "pyca is not running, so nothing trades" in banner(page)
    assert all(words.startswith("not trading") for words in badges(page).values())


@pytest.mark.parametrize(
    ("edit", "warning"),
    [
        ("amount = 5", "is edited, not loaded"),
        ("amount = 50\nenabled = false", "is edited, not loaded"),
        ("amuont = 50", "pyca goes on trading by the plan that it last loaded.*amuont"),
    ],
)
def test_an_edit_or_a_typo_leaves_the_running_plan_on_the_page(world, look, tmp_path, edit, warning):
    with daemon(world, tmp_path) as file:
        file.write_text(file.read_text().replace("amount = 50", edit, 1))
        page = look()
    assert re.search(warning, banner(page), re.DOTALL)
    row = open_row(page, "btc").inner_text()
    assert "a buy of 50.00 USD" in row and "5.00 USD" not in row and "disabled" not in row
    assert badges(page)["btc"] == "on plan" and tiles(page)["Put in"] == "100.00 USD"
