"""`pyca buy` and `pyca sell`, against a practice exchange on loopback."""

import io
import json
import socket
import time
from decimal import Decimal

import pytest

from pyca.clock import SystemClock
from pyca.config.state import StatePaths
from pyca.exchange.paper.server import serve
from pyca.exchange.practice import Practice
from pyca.ledger.requests import RequestFiles
from pyca.model import DAY, HOUR
from pyca.reports.metrics import exposition
from pyca.reports.pulse import read_daemon
from tests.processes.rig import Rig, wait_until
from tests.reports.ledgers import saved
from tests.scenarios.command_line import run
from tests.world import GEMINI, World, about, config_of, rule

__all__ = ["run"]


@pytest.fixture(scope="module")
def gemini():
    with serve(Practice(SystemClock(), config_of({}), 0, "either"), 0) as url:
        yield GEMINI | {"base_url": url}


@pytest.fixture
def filed(run, gemini, tmp_path):
    """The requests on file, beside a config with no rule."""
    run("check", gemini=gemini, limits={"USD": {"per_day": 2000, "per_month": 2500}})
    return RequestFiles(StatePaths(tmp_path, "sandbox")).read


def test_with_no_daemon_it_is_kept_and_shown_and_can_be_withdrawn(run, filed):
    printed = run("buy BTCUSD 1,500 --max-price 70000 --expires 2h --yes")
    assert "pyca is not running" in printed and "above 70,000.00 USD, as it is now" in printed
    (request,) = filed()
    assert (request.label, request.amount, request.bound) == ("once/buy/btcusd", 1500, 70_000)
    assert request.expires_at - request.asked_at == 2 * HOUR
    assert "once/buy/btcusd: a buy of 1,500.00 USD of BTC at 70,000.00 USD or less" in run("status")
    assert "1,500.00 USD of that is taken; ask for 500.00 USD or less" in run("buy ethusd 501 -y", 2)
    assert "on top of an earlier request" in run("buy btcusd 500 -y")

    assert "Withdrew 2 requests" in run("pause once/buy/btcusd")
    assert [each["state"] for each in json.loads(run("status --json"))["requests"]] == ["withdrawn"] * 2
    assert "for good" in run("resume once/buy/btcusd", 1)
    assert "on top of" not in run("buy btcusd 2000 -y")
    run("pause")
    assert "run `pyca resume` first" in run("sell btcusd 5 -y", 1)


@pytest.mark.parametrize(("typed", "amount", "in_coins"), [("0.5 ETH", "0.5", True), ("$300", 300, False)])
def test_a_sale_is_in_coins_or_in_cash(run, filed, typed, amount, in_coins):
    run(f"sell ethusd {typed} -y")
    assert [(each.amount, each.in_coins) for each in filed()] == [(Decimal(amount), in_coins)]


@pytest.mark.parametrize(("answer", "code"), [("y\n", 0), ("\n", 1), ("no\n", 1), ("", 2)])
def test_it_asks_first(run, filed, monkeypatch, answer, code):
    monkeypatch.setattr("sys.stdin", io.StringIO(answer))
    assert "Buy 500.00 USD of BTC, fee included (a sandbox account" in run("buy btcusd 500", code)
    assert len(filed()) == (not code)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("buy btcusd 2001", "`limits.USD.per_day` allows 2,000.00 USD"),
        ("sell ethusd 1 ETH", "1 ETH, worth about"),
        ("buy btcusd 0.01", "under the minimum order of btcusd, which is 0.00001 BTC; ask for at least 0.8"),
        ("sell ethusd 2", 'For coins, write "2 ETH"'),
        ("sell ethusd 0.0001 ETH", "sell at least 0.001 ETH"),
        ("buy btcgbp 50", "add a table [limits.GBP]"),
        ("buy btxusd 50", "has no market btxusd"),
        ("buy bitcoin 50", "did you mean btcusd?"),
        ("buy btc 50", "did you mean btcusd?"),
        ("buy BTC/USD 50", 'did you mean "btcusd"?'),
        ("buy 50 btcusd", "the market comes first"),
        ("buy btcusd 0.01 BTC", "not in coins"),
        ("buy btcusd 50 EUR", "AMOUNT is in EUR"),
        ("buy btcusd 5 00", "must be a sum above 0"),
        ("buy btcusd 12,50", "with a point for decimals"),
        ("buy btcusd 0", "must be a sum above 0"),
        ("buy btcusd nan", "must be a sum above 0"),
        ("buy btcusd 50 --max-price 90k", "--max-price must be a plain number"),
        ("buy btcusd 50 --expires soon", "must be a duration"),
    ],
)
def test_a_mistake_names_its_fix_and_asks_for_nothing(run, filed, line, words):
    assert words in run(f"{line} --yes", 2)
    assert not filed()


def test_with_the_exchange_out_of_reach_only_what_is_plainly_wrong_is_refused(run):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        gemini = GEMINI | {"base_url": f"http://127.0.0.1:{deaf.getsockname()[1]}"}
        assert "cannot read the price now" in run("buy btcusd 100 -y", gemini=gemini)
        assert "under the minimum" in run("buy btcusd 0.01 -y", 2)
        assert "over your limit" in run("sell btcusd 1 BTC -y", 2)


def test_what_rules_traded_and_hold_counts_against_the_limits(run, gemini, tmp_path):
    world = World(rule(amount=100), start=int(time.time()) - 2 * DAY - HOUR)
    saved(world.settle(fill=True).run(DAY, step=DAY, fill=True).run(DAY, step=DAY), tmp_path, "sandbox")
    limits = {"USD": {"per_day": 400, "per_month": 550}}
    by_day = {"USD": {"per_day": 400}}
    assert "100.00 USD of that is taken" in run("buy ethusd 301 -y", 2, gemini=gemini, limits=by_day)
    assert "per_month` allows 550.00 USD" in run("buy ethusd 251 -y", 2, gemini=gemini, limits=limits)
    run("buy ethusd 249.99 -y")
    run("sell ethusd 400 -y")


def test_reports_show_requests_under_one_name(run, tmp_path):
    world = World(rule(enabled=False), start=int(time.time()) // DAY * DAY - 3 * DAY).settle()
    world.ask("buy", "btcusd", 100), world.ask("buy", "btcusd", 40)
    world.ask("sell", "ethusd", 30), world.ask("sell", "ethusd", "0.1", in_coins=True)
    world.ask("buy", "ethusd", 70, expires=HOUR, bound=Decimal(1000))
    paths = saved(world.run(2 * DAY, step=HOUR, fill=True), tmp_path, "sandbox")
    first, second = (time.strftime("%F", time.gmtime(time.time() - days * DAY)) for days in (3, 2))

    document = json.loads(run("status --json", buy=[rule(enabled=False)]))
    (bought,) = [each for each in document["rules"] if each["name"] == "once/buy/btcusd"]
    assert Decimal(bought["spent"]) == world.debited() == about(140)
    assert [each["state"] for each in document["requests"]] == [*["done"] * 4, "expired"]
    assert "once/buy/ethusd: expired: 0.00 USD of 70.00 USD was bought" in run("status")
    assert "max_price 1000" in run(f"log --rule once/buy/ethusd --on {first}").partition("\nOn ")[2]
    assert "once/" not in run(f"log --on {second}")
    assert "ethusd" not in run("log --rule once/buy/btcusd")

    metrics = exposition(paths, None, "text/plain")[1].decode()
    series = [line.rpartition(" ")[0] for line in metrics.splitlines() if not line.startswith("#")]
    assert len(series) == len(set(series))
    for printed in (
        metrics,
        *map(run, ("status -v", "export", "export --format koinly", f"log --on {first}")),
    ):
        assert "once/buy/btcusd" in printed and "@" not in printed


def test_beside_a_daemon_it_is_followed_to_its_order_and_made_once(tmp_path, user_env):
    with Rig(tmp_path, user_env) as rig:
        rig.start_practice()
        rig.configure()
        daemon = rig.start_daemon()
        wait_until(lambda: read_daemon(StatePaths(rig.state, "sandbox")).pulse)
        printed = rig.command("buy", "btcusd", "500", "--yes")
        assert printed.startswith(("Placed: an order to buy", "Bought"))
        assert "no order yet" in rig.command("sell", "ethusd", "50", "--min-price", "9000", "--yes")
        wait_until(lambda: "done:" in rig.log, 400)
        rig.stop(daemon)
        trades = rig.assert_ledger_equals_record()
    assert sum(trade.price * trade.quantity + trade.fee for trade in trades) == about(500)


def test_a_request_over_both_limits_is_offered_what_fits_both(run, gemini):
    run("check", gemini=gemini, limits={"USD": {"per_day": 5000, "per_month": 1400}})
    assert "ask for 1,400.00 USD or less, or raise `per_day` and `per_month`" in run("buy btcusd 6000 -y", 2)
