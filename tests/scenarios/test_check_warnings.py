"""`pyca check` warns of a plan that cannot do what it says, and the fix that it names ends the warning."""

import json
import re
import time

import pytest

from pyca.model import DAY, HOUR
from tests.daemon.conftest import stack
from tests.daemon.rig import Rig
from tests.reports.ledgers import saved, store_days, trade_days
from tests.scenarios.command_line import run
from tests.world import START, World, rule

__all__ = ["run", "stack"]
FALLING = {"signal": "regimes.trend", "is": "falling", "pace": 2}


@pytest.fixture
def warnings(run, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: START + 2 * DAY)
    return lambda **document: json.loads(run("check --json", **document))["warnings"]


def only(found):
    assert len(found) == 1, found
    return found[0]


def test_an_amount_that_looks_like_coins(warnings, tmp_path):
    assert "means 0.001 USD each time, which is 0.03 USD a month" in only(warnings(buy=[rule(amount=0.001)]))
    assert 'amount = "0.5 BTC"' in only(warnings(sell=[rule(amount=0.5)]))
    assert warnings(sell=[rule(amount="0.5 BTC")], buy=[rule("small", amount=0.5, every="1h")]) == []
    saved(trade_days(World(rule()), [80_000]), tmp_path, "sandbox")
    assert "0.001 BTC was worth 80.00 USD on 2026-01-01" in only(warnings(buy=[rule(amount=0.001)]))


def test_a_total_under_one_slot(warnings):
    assert "stops after 0.50 USD" in only(warnings(buy=[rule(total=0.5)]))


@pytest.mark.parametrize(
    ("buys", "key", "limit", "fits"),
    [
        ([rule()], "per_day", 50, 100),
        ([rule(jitter=None)], "per_month", 1500, 1550),
        ([rule(amount=1, every="1h")], "per_day", 24, 25),
        ([rule(amount=1, cron="* * * * *")], "per_day", 1440, 1450),
        ([rule(amount=400, cron="0 9 1 * *")], "per_month", 400, 800),  # February is short
        ([rule(amount=200, cron="0 9 1,15 * *")], "per_month", 400, 600),
        ([rule(amount=100, every="1w")], "per_month", 435, 500),
        (
            [rule(amount=300, cron="0 9 1 * *"), rule("b", amount=300, cron="0 9 * * mon")],
            "per_day",
            500,
            600,
        ),
        (
            [rule(amount=300, cron="0 9 * * mon", jitter="2h"), rule("b", amount=300, cron="0 10 * * tue")],
            *("per_day", 500, 600),
        ),
        ([rule(amount=300, every="1w", reserve=250, when=[FALLING])], "per_day", 500, 550),
    ],
)
def test_a_limit_that_throttles_is_given_one_that_fits(warnings, buys, key, limit, fits):
    warning = only(warnings(buy=buys, limits={"USD": {key: limit}}))
    assert f"limits.USD.{key} = {limit} " in warning and f"set {key} = {fits} " in warning
    assert warnings(buy=buys, limits={"USD": {key: fits}}) == []


def test_rules_that_never_meet_share_a_limit(warnings):
    monday, tuesday = rule(amount=400, cron="0 9 * * mon"), rule("b", amount=400, cron="0 10 * * tue")
    assert "in the 24 hours to 2026-01-06" in only(warnings(buy=[monday, tuesday | {"cron": "0 8 * * tue"}]))
    assert warnings(buy=[monday, tuesday], sell=[monday | {"name": "c"}]) == []
    assert warnings(buy=[monday | {"end": "2026-06-01"}, monday | {"name": "b", "start": "2026-06-01"}]) == []
    assert warnings(buy=[rule(amount=1000, every="4w", max_order=100, order_gap="1d")]) == []


def test_with_the_named_limit_buys_stop_drifting(warnings):
    daily = rule(cron="0 9 * * *", jitter=None)
    named = re.search(r"set per_day = (\d+)", only(warnings(buy=[daily], limits={"USD": {"per_day": 50}})))

    def lateness(limit):
        world = World(daily, limits={"USD": {"per_day": limit}})
        while world.time.now() < START + 5 * DAY:
            world.engine.tick()
            world.time.sleep(600)
            world.fill()
        return max((trade.time - START - 9 * HOUR) % DAY for order in world.orders for trade in order.trades)

    assert lateness(int(named[1])) <= HOUR / 2 < lateness(50)


def test_a_sell_in_coins_meets_the_limit_at_the_last_price(warnings, tmp_path):
    saved(trade_days(World(rule()), [80_000]), tmp_path, "sandbox")
    sell = rule("exit", amount="0.01 BTC", every="1w")
    assert "set per_day = 800 " in only(warnings(buy=[rule()], sell=[sell]))


def test_max_order_and_order_gap_that_let_through_a_fifth(warnings):
    slow = rule(amount=100, max_order=10, order_gap="12h")
    warning = only(warnings(buy=[slow]))
    assert "608.75 USD a month can trade, of the 3,043.75 USD" in warning
    assert 'set order_gap = "1h55m", or max_order = 63' in warning
    assert warnings(buy=[slow | {"order_gap": "1h55m"}]) == warnings(buy=[slow | {"max_order": 63}]) == []
    assert "at most 200.00 USD in an order" in only(warnings(buy=[rule(order_gap="1w")]))


def test_a_bound_far_from_the_last_known_price(warnings, tmp_path):
    assert warnings(buy=[rule(max_price=9000)]) == []
    paths = saved(trade_days(World(rule()), [80_000]), tmp_path, "sandbox")
    warning = only(warnings(buy=[rule(max_price=9000)]))
    assert "on 2026-01-01, so nothing trades until the price falls by 89%" in warning
    assert "an extra digit" in only(warnings(buy=[rule(max_price=900_000)]))
    assert "rises by 1,025%" in only(warnings(buy=[rule()], sell=[rule("exit", min_price=900_000)]))
    assert warnings(buy=[rule(max_price=90_000)], sell=[rule("exit", min_price=150_000)]) == []
    store_days(paths, [10_000], first_day=1)
    assert warnings(buy=[rule(max_price=9000)]) == []
    paths.ledger.unlink()
    assert "10,000.00 USD on 2026-01-03" in only(warnings(buy=[rule(max_price=900)]))


def test_a_slot_under_the_markets_last_known_minimum(warnings, tmp_path):
    small = rule(symbol="ethusd", amount=1)
    saved(World(small).settle(), tmp_path, "sandbox")
    warning = only(warnings(buy=[small]))
    assert "minimum of 3.02 USD" in warning and "every 4d" in warning and "set amount = 3.8" in warning
    assert warnings(buy=[small | {"amount": 3.8}]) == []
    assert "no order can be placed" in only(warnings(buy=[small | {"amount": 5, "max_order": 2}]))


def test_a_zone_with_no_summer_time(warnings):
    assert "America/New_York" in only(warnings(buy=[rule()], timezone="EST"))


def test_check_its_json_and_the_log_say_the_same(run, tmp_path, user_env, stack):
    rig = Rig(tmp_path, user_env, stack)
    rig.write_config(rule(amount=0.001))
    document = json.loads(run("check --json"))
    warning = only(document["warnings"])
    assert [(each["kind"], each["rule"]) for each in document["warning_details"]] == [
        ("looks_like_coins", "btc")
    ]
    assert f"warning: {warning}" in run("check") and not rig.calls
    daemon = rig.start()
    daemon.await_log(warning)
    daemon.reload()
    daemon.await_log(warning, times=2)
    daemon.stop()


CORE = rule("core", symbol=None, weights={"btcusd": 70, "ethusd": 30}, amount=300, cron="0 9 15,L * *")
EXIT = rule(
    "exit",
    symbol="ethusd",
    amount=None,
    total="2 ETH",
    cron="0 9 1 * *",
    start="2027-01-01",
    end="2028-01-01",
)


def test_a_basket_is_warned_once_and_counts_once_towards_a_limit(warnings):
    assert warnings(buy=[CORE]) == []
    assert only(warnings(buy=[CORE | {"cron": "0 9 31 * *"}])).startswith("core: short months")
    warning = only(warnings(buy=[CORE], limits={"USD": {"per_day": 250}}))
    assert "buys (core) can come to 300.00 USD" in warning


def test_a_spread_meets_the_daily_limit_part_by_part(warnings):
    weekly = rule(amount=700, every="1w", spread="1d")
    assert warnings(buy=[weekly]) == []
    assert "set per_day = 200 " in only(warnings(buy=[weekly], limits={"USD": {"per_day": 150}}))


def test_a_coins_share_of_a_part_can_be_under_the_minimum(warnings, tmp_path):
    saved(World(CORE | {"amount": 100, "spread": "1d"}).run(8 * DAY, step=DAY), tmp_path, "sandbox")
    small = CORE | {"amount": 100, "spread": "1d"}
    warning = only(warnings(buy=[small]))
    assert warning.startswith("core/ethusd: a part of 1.88 USD is under") and "set amount = 210" in warning
    assert warnings(buy=[small | {"amount": 210}]) == warnings(buy=[small | {"spread": "2d"}]) == []


def test_a_total_by_an_end(warnings, tmp_path):
    assert warnings(sell=[EXIT]) == []
    assert 'write total = "2 ETH"' in only(warnings(sell=[EXIT | {"total": 2}]))
    warning = only(warnings(sell=[EXIT | {"total": 1200, "amount": 50}]))
    assert "come to 600.00 USD, and not 1,200.00 USD" in warning and "remove `amount`" in warning
    saved(World(rule(symbol="ethusd")).settle(), tmp_path, "sandbox")
    assert "set per_day = 750 " in only(warnings(sell=[EXIT | {"total": "3 ETH"}]))
