"""Whatever keeps a rule from trading stands at the top of `status` and the page: once, with its age and step."""

from decimal import Decimal

import pytest
from bs4 import BeautifulSoup

from pyca.cli.views.status import print_status
from pyca.ledger.files import locked
from pyca.model import DAY, HOUR
from pyca.reports.pages.page import build_page
from pyca.reports.status import read_status, status_document
from pyca.rules.waits import HANDLING, Wait
from tests.reports.ledgers import saved
from tests.scenarios.test_no_silent_stop import SCENES, kind_of, tick_until
from tests.world import START, World, rule

STEPS = {
    Wait.SAVING_UP: "Raise `amount`",
    Wait.RESTING: "lower `discount`",
    Wait.MARKET_UNREADABLE: "Check the rule's `symbol`",
    Wait.MARKET_CLOSED: "Look at the market",
    Wait.NO_QUOTE: "Look at the market",
    Wait.NO_MEDIAN: "Take `max_move` out",
    Wait.MISCONFIGURED: "Edit the config",
    Wait.PRICE_BOUND: "change `max_price`",
    Wait.MAX_MOVE: "raise `max_move`",
    Wait.ORDER_GAP: "shorten `order_gap`",
    Wait.LIMIT: "Raise that limit",
    Wait.FUNDS: "Deposit USD",
    Wait.KEEP: "Lower `keep`",
    Wait.BALANCE_UNREADABLE: "`pyca doctor`",
    Wait.REFUSED: "`pyca doctor --test-order`",
    Wait.UNCLEAR_REFUSAL: "`pyca reload`",
    Wait.REJECTED: "A small `discount`",
    Wait.CANCELLING: "cancel it there",
    Wait.BUG: "Restart pyca",
    Wait.OUTAGE: "Check this machine's network",
    Wait.KEY: "`pyca doctor`",
    Wait.CLOCK: "Set this machine's clock",
    Wait.COMMANDS: "`pyca doctor`",
    Wait.PAUSED: "Run `pyca resume btc`",
    Wait.HALTED: "run `pyca resume",
}


def shown(world, folder):
    """The status and the page, with the daemon running."""
    with locked(paths := saved(world, folder)):
        now = world.clock.now()
        return read_status(paths, world.config, now), BeautifulSoup(
            build_page(paths, world.config, now), "html.parser"
        )


def badges(page):
    return {row.h2.text: row.select_one(".badge").text for row in page.select(".row > summary")}


@pytest.mark.parametrize("kind", [kind for kind in Wait if not HANDLING[kind].ends_by])
def test_every_wait_that_does_not_end_by_itself_is_shown_once(kind, tmp_path, capsys):
    world = SCENES[kind]()
    assert tick_until(world, lambda: kind_of(world) is kind and HANDLING[kind].told_by in world.alerts())
    alerted_at = next(event.time for event in world.events if event.kind is HANDLING[kind].told_by)
    status, page = shown(world, tmp_path)
    (need,) = [need for need in status.needs if need.kind != "low_funds"]
    assert STEPS[kind] in need.words and START <= need.since <= alerted_at

    print_status(status)
    for top in (capsys.readouterr().out.replace("`", ""), page.select_one("#faults, #waits").text):
        for words in (f"{need.message} (for {need.age(status.now)}, since", need.step):
            assert words.replace("`", "") in " ".join(top.split())
    assert "on plan" not in badges(page)["btc"]


def test_a_bound_needs_its_owner_once_it_is_idle_and_the_other_rules_stay_green(tmp_path):
    world = World(rule(max_price=8000), rule("eth", symbol="ethusd", every="30d")).settle(fill=True)
    status, page = shown(world.run(6.5 * DAY, step=12 * HOUR), tmp_path)
    assert [(need.kind, need.is_asked_for) for need in status.needs] == [("bound", True)]
    assert badges(page) == {"btc": "waiting, 6d", "eth": "on plan"}

    status, page = shown(world.run(DAY, step=12 * HOUR), tmp_path)
    (need,) = status_document(status)["needs"]
    assert "400.00 USD has not traded" in need["message"] and "400.00 USD" in world.said("idle")[0]
    assert badges(page) == {"btc": "not trading, 7d", "eth": "on plan"} and not page.select("#waits")


def test_a_paused_basket_is_one_line_with_one_sum(tmp_path):
    world = World(rule("core", symbol=None, weights={"btcusd": 3, "ethusd": 1}, amount=100))
    world.command("pause")
    status, _ = shown(world.settle().run(7.5 * DAY, step=12 * HOUR), tmp_path)
    (need,) = status.needs
    assert need.rule == "core" and "800.00 USD has not traded. Run `pyca resume core`" in need.words


def test_a_one_off_trade_says_when_it_lapses_and_how_to_withdraw_it(tmp_path):
    world = World().settle()
    world.ask("buy", "btcusd", 50, bound=Decimal(8000))
    status, _ = shown(world.settle().run(60), tmp_path)
    (need,) = status.needs
    assert need.step == "It lapses on 2026-01-02 00:02 UTC; `pyca pause once/buy/btcusd` withdraws it now"
    world.command("pause", "once/buy/btcusd")
    assert not shown(world.run(60), tmp_path)[0].needs
