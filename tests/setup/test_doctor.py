"""Each fault is named with its fix, against the practice exchange."""

import json
import os
import time
from dataclasses import replace
from decimal import Decimal

import pytest

from pyca.clock import SystemClock
from pyca.config.loading import load_config
from pyca.config.state import StatePaths
from pyca.currencies import Pair
from pyca.exchange import Exchange
from pyca.exchange.gemini.client import GeminiClient
from pyca.history.candles import Candles
from pyca.history.store import CandleStore
from pyca.ledger.files import open_ledger
from pyca.model import HOUR, Candle, Side
from pyca.rules.book import Book, Control
from pyca.setup.doctor.examination import examine
from pyca.signals.sync import sync_candles
from tests.daemon.rig import KEY, SECRET, TOKEN, Webhook
from tests.world import World, rule

TILTED = rule(when=[{"signal": "regimes.trend", "is": "rising", "pace": 0.5}])


@pytest.fixture
def doctor(rig, monkeypatch):
    """What is wrong, by check, besides having no alerts."""
    for name in ("PYCA_API_KEY", "PYCA_API_SECRET", "CREDENTIALS_DIRECTORY"):
        monkeypatch.delenv(name, raising=False)

    def run(*buys, **settings):
        rig.write_config(*buys, **{"alerts": {"urls": []}} | settings)
        paths = StatePaths(rig.state, "sandbox")
        findings = list(
            examine(load_config(rig.config), paths, SystemClock(), dry_run=False, send=False, ping=False)
        )
        assert not [path for _, path in rig.calls if path.startswith(("/v1/order/new", "/v1/order/cancel"))]
        assert "Sentinel" not in str(findings)
        faults = [each for each in findings if each.status in ("warn", "fail")]
        assert all(each.fix for each in faults)
        return {
            each.name: f"{each.status}: {each.detail} => {each.fix}"
            for each in faults
            if each.name not in ("alerts", "ping")
        }

    return run


def only(faults, name, status, cause, fix):
    assert list(faults) == [name]
    found, _, advice = faults[name].partition(" => ")
    assert found.startswith(status)
    assert cause in found
    assert fix in advice


@pytest.mark.parametrize(
    ("key_has", "gemini", "finding"),
    [
        ({"secret": "other"}, {}, ("key", "fail", "the secret is not this key's", "a matching pair")),
        ({"key": "account-new"}, {}, ("key", "fail", "revoked", "make a new key")),
        ({"nonce": "time"}, {}, ("nonce", "fail", "time-based nonces", 'set nonce = "time"')),
        (
            {"nonce": "increasing", "last_nonces": {KEY: 10**12}},
            {"nonce": "time"},
            ("nonce", "fail", "does not take time-based", 'set nonce = "increasing"'),
        ),
        ({"last_nonces": {KEY: 10**18}}, {}, ("nonce", "fail", "far larger nonces", "make a new key")),
        ({}, {"account": "primary"}, ("account", "fail", "an account key", "remove gemini.account")),
        ({"roles": ["Auditor"]}, {}, ("roles", "fail", "read-only", "Trader role")),
        ({"roles": ["Trader", "FundManager"]}, {}, ("roles", "warn", "can withdraw", "only the Trader role")),
    ],
)
def test_faults_of_the_key(rig, doctor, key_has, gemini, finding):
    vars(rig.api).update(key_has)
    only(doctor(gemini=gemini), *finding)


def test_a_master_key_needs_its_account(rig, doctor):
    rig.api.key = "master-Sentinel"
    rig.write_key(rig.api.key, SECRET)
    only(doctor(), "account", "fail", "master key", 'account = "primary"')
    assert doctor(gemini={"account": "primary"}) == {}


def test_a_clock_45_seconds_off_is_named_and_nothing_is_signed(rig, doctor):
    rig.clock.error = 45
    only(doctor(), "clock", "fail", "s behind Gemini's", "timedatectl")
    assert {method for method, _ in rig.calls} == {"GET"}


def test_an_exchange_that_is_down_is_one_failure(rig, doctor):
    rig.is_down = True
    only(doctor(), "clock", "fail", "cannot be reached", "check the network")


@pytest.mark.parametrize(
    ("buy", "finding"),
    [
        (rule(symbol="ethusd", amount=1), ("markets", "warn", "minimum of 3.02 USD", "raise `amount`")),
        (rule(max_order=0.5), ("markets", "fail", "minimum of 0.80 USD", "raise `max_order`")),
        (rule(symbol="bctusd"), ("markets", "fail", "no market bctusd", "correct `symbol`")),
        (rule(max_price=18000), ("markets", "warn", "past max_price", "change `max_price`")),
        (rule(cron="0 9 31 * *"), ("config", "warn", "short months", "`L`")),
        (TILTED, ("candles", "warn", "none of btcusd", "pyca history sync")),
    ],
)
def test_faults_of_a_rule(doctor, buy, finding):
    only(doctor(buy), *finding)


def test_a_closed_market(rig, doctor):
    rig.exchange.set_market(replace(rig.exchange.market("btcusd"), status="closed"))
    only(doctor(), "markets", "fail", "closed", "another market")


def test_days_of_funds_left(rig, doctor):
    limits = {"USD": {"per_day": 10**7}}
    low = doctor(rule(amount=250_000), limits=limits, alerts={"urls": [], "low_funds": "7d"})
    only(low, "funds", "warn", "4.0 days at 250,000.00 USD a day", "deposit 750,000.00 USD")
    only(
        doctor(rule(amount=1_000_030), limits=limits),
        "funds",
        "fail",
        "less than a slot",
        "deposit 30.00 USD",
    )
    sell = rule("eth", symbol="ethusd", amount="1 ETH", keep=9.5)
    only(doctor(sell=[sell]), "funds", "warn", "10 ETH is available, and keep is 9.5", "lower `keep`")


def test_orders_of_the_2019_pyca_are_reported_and_left(rig, doctor):
    for client_id in (None, "PYCA-BUY|2019"):
        order = rig.exchange.submit("btcusd", Side.BUY, Decimal(9000), Decimal("0.01"), client_id, None)
    only(doctor(), "old orders", "warn", f"order {order.order_id}, a buy of 0.01", "cancel the order")
    assert len(rig.exchange.open_orders()) == 2


def test_stale_candles(rig, doctor):
    hour = int(time.time()) // HOUR * HOUR
    store = CandleStore(StatePaths(rig.state, "sandbox").candles)
    store.add("btcusd", Candles.from_rows([Candle(hour - 9 * HOUR, 1, 1, 1, 1, 1)], HOUR))
    only(doctor(TILTED), "candles", "warn", "closed 8h", "pyca history sync")
    store.add("btcusd", Candles.from_rows([Candle(hour - HOUR, 1, 1, 1, 1, 1)], HOUR))
    assert doctor(TILTED) == {}


def test_a_gpu_that_is_not_there(doctor):
    only(doctor(analytics={"device": "cuda:99"}), "gpu", "fail", "cuda:99", 'device = "cpu"')


def test_a_key_that_others_can_read_or_that_is_missing(rig, doctor):
    (secret := rig.folder / "key" / "api_secret").chmod(0o644)
    only(doctor(), "permissions", "warn", f"other users can read {secret}", f"-rwx {secret}")
    secret.unlink()
    only(doctor(), "key", "fail", f"{secret}: cannot read it", "put the value there")


def test_faults_of_the_ledger(rig, doctor):
    paths = StatePaths(rig.state, "sandbox")
    with open_ledger(paths) as ledger:
        ledger.add_name(
            "btc",
            ledger.save_book(
                Book(1, "btc", Side.BUY, "btcusd", Pair("BTC", "USD"), control=Control(halted=True))
            ),
        )
    only(doctor(), "ledger", "fail", "halted", "pyca resume btc")
    only(doctor(rule(symbol="ethusd")), "ledger", "fail", "cannot change", "a new name")
    paths.ledger.write_bytes(os.urandom(8192))
    only(doctor(), "ledger", "fail", "is damaged", "put a backup in its place")


def test_the_command_tests_each_target_and_pings_only_when_asked(rig, pyca):
    refusing = Webhook(rig.stack)
    refusing.status = 401
    urls = [rig.hook.url, refusing.url, f"nosuchservice://{TOKEN}"]
    rig.write_config(alerts={"urls": urls, "ping_url": rig.hook.ping_url})
    result = pyca("doctor", "--json", code=1)
    report = json.loads(result.stdout)
    alerts = [(each["status"], each["detail"]) for each in report["checks"] if each["name"] == "alerts"]
    assert alerts[:2] == [
        ("ok", "alert target 1 (json) took a test message"),
        ("fail", "alert target 2 (json): it answered HTTP 401"),
    ]
    assert alerts[2][0] == "fail"
    assert [each["fix"] for each in report["checks"] if each["name"] == "alerts"][2].startswith("correct")
    assert {each["name"] for each in report["checks"] if each["status"] == "ok"} == {
        *("config", "permissions", "ledger", "clock", "key", "nonce", "roles", "account", "fees", "markets"),
        *("funds", "lookups", "old orders", "candles", "gpu", "alerts"),
    }
    assert (report["ok"], rig.hook.titles, rig.hook.pings) == (False, ["pyca (sandbox): test"], 0)
    assert "Sentinel" not in result.stdout + result.stderr
    assert not rig.state.exists()

    rig.write_config(alerts={"urls": [], "ping_url": rig.hook.ping_url})
    assert "running or not" in pyca("doctor", "--ping").stdout
    assert rig.hook.pings == 1


def test_a_dry_run_loads_no_key_and_never_pings(rig, pyca):
    rig.write_config(alerts={"urls": [], "ping_url": rig.hook.ping_url})
    rig.write_key("not a key", "")
    assert "a dry run loads no key" in pyca("doctor", "--dry-run", "--ping").stdout
    assert (rig.hook.pings, {method for method, _ in rig.calls}) == (0, {"GET"})


def test_a_bad_config_is_a_finding_too(rig, pyca):
    rig.write_config(dryrun=True)
    (finding,) = json.loads(pyca("doctor", "--json", code=78).stdout)["checks"]
    assert (finding["name"], finding["status"]) == ("config", "fail")
    assert "`dryrun` is not a known key" in finding["detail"]


def test_it_makes_every_read_that_the_engine_can(doctor, monkeypatch):
    unread = {name for name in vars(Exchange) if not name.startswith("_")} - {"place", "cancel"}

    def noting(name, read):
        return lambda *arguments: unread.discard(name) or read(*arguments)

    for name in unread:
        monkeypatch.setattr(GeminiClient, name, noting(name, getattr(GeminiClient, name)))
    assert len(unread) >= 10
    assert (doctor(), unread) == ({}, set())


def test_it_asks_every_path_that_a_run_does(rig, doctor, tmp_path):
    world = World(rule(), rule("wary", max_move="10%")).land_an_order_late().run(600, fill=True)
    sync_candles(world.client, CandleStore(tmp_path / "candles.db"), ["btcusd"])
    reads = {path for path in world.calls if path.startswith("/")} - {"/v1/order/new", "/v1/order/cancel"}
    assert {"/v1/order/status", "/v2/candles/btcusd/1day"} < reads
    assert (doctor(), reads - {path for _, path in rig.calls}) == ({}, set())


def test_an_unknown_wording_of_no_such_order_is_shown(rig, doctor):
    rig.api.oddities.reasons = {"OrderNotFound": "Gone"}
    only(doctor(), "lookups", "fail", "HTTP 404: Gone", "--record FILE")


def test_rows_that_cannot_be_read(rig, doctor):
    client_id = "pyca-0123456789-012345678-0123456789"
    trade = rig.exchange.owner_trade("btcusd", Side.BUY, Decimal(9000), Decimal("0.01"), client_id)
    rig.api.oddities.garbled_trades = {trade.trade_id}
    only(doctor(), "lookups", "fail", f"order {trade.order_id}: `price` is not a number", "--record FILE")
    rig.api.oddities.garbled_trades, rig.api.oddities.null_balances = set(), {"USD"}
    only(doctor(), "funds", "fail", "balance of USD is unreadable", "--record FILE")


def test_a_test_order_that_was_left_behind(rig, doctor):
    rig.exchange.submit("btcusd", Side.BUY, Decimal(9000), Decimal("0.01"), "pyca-test-0123456789")
    only(doctor(), "old orders", "warn", "an earlier `doctor --test-order`", "cancel the order")
