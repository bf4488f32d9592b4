"""Wealth, drawdown, totals, clauses and windows."""

import json
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pytest

from benchmarks.fair_markets import START, fair_market, write_csv
from pyca.backtest.comparison import backtest
from pyca.backtest.tuning import tune
from pyca.backtest.windows import run_windows
from pyca.model import DAY, HOUR
from tests.backtest.studies import DAILY, grid_of, study_of, with_made_up_signals
from tests.backtest.test_backtest import only_rule, steady
from tests.scenarios.command_line import run

__all__ = ["run"]
FREE = {"paper": {"maker_fee": "0%"}}
ON_TIME = DAILY | {"jitter": "0", "amount": 100}
ETHER = DAILY | {"name": "ether", "symbol": "ethusd", "amount": 40}
LADDER = {"discount": "2%", "reprice_after": "12h"}
SELL = DAILY | {"name": "trim", "premium": "2%", "reprice_after": "12h"}
PLANS = {
    "ladder": {"buy": [DAILY | LADDER | {"reserve": 90}]},
    "sell for cash": {"sell": [SELL]},
    "sell coins": {"sell": [SELL | {"amount": "0.001 BTC"}]},
    "total": {"buy": [DAILY | {"max_price": 29_000, "total": 210}]},
    "two markets": {"buy": [DAILY | LADDER, ETHER]},
    "competing": {"buy": [DAILY | LADDER, ETHER], "limits": {"USD": {"per_day": 50}}},
    "in and out": {"buy": [DAILY | LADDER], "sell": [SELL]},
    "basket": {
        "buy": [
            {
                "name": "core",
                "weights": {"btcusd": 1, "ethusd": 1},
                "amount": 90,
                "every": "2d",
                "rebalance": True,
            }
        ]
    },
}
MARKETS = {
    "btcusd": fair_market(0, 30, volatility=1, interval=6 * HOUR),
    "ethusd": fair_market(1, 30, volatility=1, interval=6 * HOUR, first_price=2000),
}


def test_wealth_idle_cash_and_the_worst_drawdown_agree_with_arithmetic():
    # It buys 1 coin at 100, none at 200, and 4 at 50. Plain DCA buys 1, 0.5 and 2.
    summary = only_rule(FREE | {"buy": [ON_TIME | {"max_price": 150}]}, steady([100, 200, 50])).summary
    assert (summary.put_in, summary.plan.wealth, summary.twin.wealth, summary.lump_sum.wealth) == (
        300,
        250,
        175,
        150,
    )
    assert summary.wealth.words() == "250.00 USD, against 175.00 USD for plain DCA: 42.9% more"
    assert (summary.plan.idle, summary.plan.most_idle, summary.twin.most_idle) == (0, 100, 0)
    assert [each.worst_drawdown for each in summary[2:]] == [150, 225, 450]
    assert (summary.plan.worst_drawdown_percent, summary.lump_sum.worst_drawdown_percent) == (37.5, 75)


def test_a_sell_ends_with_its_proceeds_and_what_it_did_not_sell():
    sell = ON_TIME | {"amount": "1 BTC", "min_price": 150, "catch_up": 0}
    summary = only_rule(FREE | {"sell": [sell]}, steady([100, 200, 50])).summary
    assert (summary.put_in, summary.plan.idle) == (300, 100)
    assert (summary.plan.wealth, summary.twin.wealth) == (Decimal("300.01"), Decimal("350.03"))


def test_no_more_is_put_in_than_the_total():
    summary = only_rule(
        FREE | {"buy": [ON_TIME | {"max_price": 60, "total": 250}]}, steady([100] * 8)
    ).summary
    assert (summary.put_in, summary.plan.wealth, summary.plan.idle, summary.twin.idle) == (250, 250, 250, 0)


@pytest.mark.parametrize("name", ["ladder", "sell for cash", "sell coins", "total"])
def test_tune_and_backtest_give_a_setting_the_same_wealth(name):
    study = study_of(PLANS[name], MARKETS)
    tuned = tune(study, grid_of(PLANS[name], "steps=4"), confirm=False).best_wealth
    replayed = backtest(study).totals[0].wealth
    assert replayed.lead_percent
    assert tuned[:2] == pytest.approx(replayed[:2], abs=Decimal("0.01"))


@pytest.mark.parametrize("name", PLANS)
def test_a_window_is_a_backtest_of_its_own_dates(name):
    windows = run_windows(study_of(PLANS[name], MARKETS), 12 * DAY, 9 * DAY)
    assert [(each.start - START) // DAY for each in windows.each] == [0, 9, 18] and windows.separate == 2
    for window in windows.each[1:]:
        (total,) = backtest(study_of(PLANS[name], MARKETS, start=window.start, end=window.end)).totals
        assert window.wealth[:2] == pytest.approx(total.wealth[:2], abs=Decimal("0.01"))


def clauses_of(when, levels, **keys):
    """`made.level` has these values at the slots, and none at the first."""
    study = with_made_up_signals(
        {"buy": [ON_TIME | keys | {"when": when}]}, steady([100] * (len(levels) + 1))
    )
    series = study.signals.markets["btcusd"].series
    series["made.level"] = replace(series["made.level"], values=np.array([*levels, 0.0]))
    (rule,) = backtest(study).rules
    return [(each.matched, each.first, each.applied, each.moved) for each in rule.clauses], " ".join(
        rule.findings
    )


def level(**keys):
    return {"signal": "made.level"} | keys


def test_each_clause_is_counted_and_an_idle_one_is_named():
    when = [level(below=0, pace=2), level(below=-5, pace=3), level(above=50, pace=0), level(above=0, pace=0)]
    counts, findings = clauses_of(when, [-1, 1, -9, -1, 1, 1, np.nan])
    assert counts == [(3, 3, 1, 100), (1, 0, 0, 0), (0, 0, 0, 0), (3, 3, 3, -300)]
    assert "Clause 1 (made.level is below 0) changed nothing in 2 of its 3 slots: a pace above 1" in findings
    assert (
        "Clause 2 (made.level is below -5) is always shadowed: whenever it matched, so did clause 1"
        in findings
    )
    assert "Clause 3 (made.level is above 50) never fired" in findings and "Clause 4" not in findings
    assert (
        "At 2 of its 8 slots a signal had no value" in findings and "reserve grew to 200.00 USD" in findings
    )


def test_a_full_reserve_and_a_discount_count_as_they_act():
    when = [level(above=0, pace=0), level(below=-5, discount="1%"), level(below=0, discount="0%")]
    counts, findings = clauses_of(when, [1, 1, 1, 1, 1, -9, -1], max_reserve=150)
    assert counts == [(5, 5, 2, -150), (1, 1, 1, 0), (2, 1, 0, 0)]
    assert "at its `max_reserve`" in findings and "reserve grew" not in findings


@pytest.fixture
def prices(tmp_path):
    for symbol, candles in MARKETS.items():
        write_csv(candles, tmp_path / f"{symbol[:3]}.csv")
    return "--prices btcusd=btc.csv --prices ethusd=eth.csv"


def test_several_rules_get_a_total_in_money_and_windows(run, prices):
    command = f"backtest {prices} --window 10d --step 5d"
    document = json.loads(run(f"{command} --json", **PLANS["two markets"]).partition("\nwarning:")[0])

    def wealth(rule, outcome):
        return Decimal(outcome["filled"]) * Decimal(rule["last_close"]) + Decimal(outcome["idle"])

    ours = sum(wealth(rule, rule) for rule in document["rules"])
    plain = sum(wealth(rule, rule["twin"]) for rule in document["rules"])
    assert Decimal(document["total"]["wealth"]) == ours
    assert document["total"]["lead_percent"] == pytest.approx(float(ours / plain - 1) * 100)
    leads = [window["lead_percent"] for window in document["windows"]]
    assert len(leads) == 5 and document["windows"][-1]["to"] == document["to"]

    printed = run(command)
    assert f"put in 1,950.00 USD, and ended with {ours:,.2f} USD, against {plain:,.2f} USD" in printed
    assert f"in {sum(lead > 0 for lead in leads)} of 5 windows" in printed
    assert "not independent trials" in printed and "bps" not in printed


def test_currencies_are_never_added_up(run, prices):
    plan = {"buy": [DAILY, ETHER | {"symbol": "etheur"}], "limits": {"EUR": {"per_day": 100}}}
    command = f"backtest {prices.replace('ethusd', 'etheur')}"
    document = json.loads(run(f"{command} --json", **plan).partition("\nwarning:")[0])
    assert (document["total"], [each["currency"] for each in document["totals"]]) == (None, ["USD", "EUR"])
    assert "EUR and USD, which do not add up" in run(f"{command} --window 10d", 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--step 5d", "--step goes with --window"),
        ("--window 365", "--window takes a number and a unit"),
        ("--window 31d", "longer than these prices, which cover 30d"),
        ("--window 5d --step 1h", "--step must be at least one candle"),
    ],
)
def test_mistakes_in_windows(run, prices, options, message):
    assert message in run(f"backtest {prices} {options}", 2, **PLANS["two markets"])
