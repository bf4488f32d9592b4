from dataclasses import replace
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

from benchmarks.fair_markets import START, fair_market
from pyca.backtest.comparison import backtest
from pyca.backtest.replay import replay
from pyca.errors import PycaError
from pyca.history import load
from pyca.history.candles import Candles
from pyca.model import DAY, HOUR, Candle
from tests.backtest.studies import DAILY, random_case, study_of

TILT = {"discount": "0.5%", "reserve": 100, "when": [{"signal": "stats.zscore", "below": 0, "pace": 2}]}
SHORT_STATS = {"stats": {"window": "2d"}}


def steady(prices, interval=DAY, reach=1):
    """Candles that open and close at these prices, and trade `reach` either side."""
    rows = (
        Candle(START + at * interval, each, each + reach, each - reach, each, 1)
        for at, each in enumerate(prices)
    )
    return Candles.from_rows(rows, interval)


def only_rule(document, candles, **options):
    (rule,) = backtest(study_of(document, candles, **options)).rules
    return rule


def test_a_plain_rule_agrees_with_arithmetic_and_has_no_edge():
    candles = fair_market(3, 40, interval=DAY)
    assert (candles.low < candles.open).all()
    budget = coins = fees = Fraction(0)
    for price in (Fraction(str(each)) for each in candles.open):
        budget += 25
        bought = Fraction(budget / (price * Fraction("1.006")) * 10**8 // 1, 10**8)
        budget -= bought * price * Fraction("1.006")
        coins, fees = coins + bought, fees + bought * price * Fraction("0.006")

    rule = only_rule({"buy": [DAILY | {"jitter": "0"}]}, candles)
    ours = rule.outcome
    assert (ours.granted, ours.spent, ours.filled, ours.fees) == (1000, 1000 - budget, coins, fees)
    assert (ours.fees_saved, ours.idle, ours.seconds_to_fill, rule.orders) == (fees, budget, DAY, 40)
    assert ours.gain == coins * Fraction(str(candles.close[-1])) - (1000 - budget)
    assert (rule.edge_bps, rule.twin) == (0, ours)


@pytest.mark.parametrize(
    ("side", "changes", "edge_bps"),
    [
        ("buy", {"discount": "2%"}, (1 / 98 - 1 / 100) * 100 / 1.006 * 10_000),
        ("sell", {"premium": "2%"}, (1 / 100.01 - 1 / 102.02) * 100 * 10_000),
        ("sell", {"premium": "2%", "amount": "0.25 BTC"}, (102.02 - 100.01) * 0.994 / 100 * 10_000),
        ("buy", {"max_price": 50}, (1 - 1 / 1.006) * 10_000),  # it never trades, and so pays no fee
    ],
)
def test_the_edge_is_final_wealth_beyond_the_twins(side, changes, edge_bps):
    rule = only_rule({side: [DAILY | {"jitter": "0"} | changes]}, steady([100] * 10, reach=5))
    assert rule.edge_bps == pytest.approx(edge_bps, abs=0.001)


def test_the_twin_spreads_the_reserve_evenly_and_the_lump_sum_spends_it_at_once():
    rule = DAILY | {"jitter": "0", "reserve": 50, "reserve_per_slot": 2}
    result = backtest(study_of({"buy": [rule], "paper": {"maker_fee": "0%"}}, steady([100] * 9 + [200])))
    assert [fill.price * fill.quantity for fill in result.twin_replay.fills] == [32] * 10
    (rule,) = result.rules
    assert (rule.outcome.granted, rule.twin.granted, rule.outcome.idle) == (320, 320, 70)
    assert (rule.lump_sum.filled, rule.lump_sum_edge_bps) == (Decimal("3.2"), 1000)


def test_a_price_that_only_touches_the_order_does_not_fill_it():
    rule = only_rule({"buy": [DAILY]}, steady([100] * 5, reach=0))
    assert (rule.outcome.fills, rule.outcome.average_price, rule.orders > 0) == (0, None, True)


def test_cutting_the_candles_short_changes_no_earlier_fill():
    document, candles = {"buy": [DAILY | TILT], "analytics": SHORT_STATS}, fair_market(5, 40)
    whole = replay(study_of(document, candles))
    assert {grant.pace for grant in whole.grants["daily"]} == {1, 2}
    for count in (1, 300, 601):
        end = START + count * HOUR
        assert replay(study_of(document, candles[:count])).fills == [
            each for each in whole.fills if each.time < end
        ]


def test_signals_see_the_candles_before_the_first_date():
    document = {"buy": [DAILY | TILT], "analytics": SHORT_STATS}
    falling = steady(np.linspace(200, 100, 240).round(2), HOUR)
    study = study_of(document, falling, start=START + 5 * DAY, end=START + 7 * DAY)
    assert [(grant.slot, grant.pace) for grant in replay(study).grants["daily"]] == [
        (START + 5 * DAY, 2),
        (START + 6 * DAY, 2),
    ]


def test_years_follow_the_configs_zone_and_add_up():
    candles = fair_market(1, 6)
    candles = replace(candles, time=candles.time - 3 * DAY)
    for zone, granted in (("UTC", [75, 75]), ("America/New_York", [100, 50])):
        rule = only_rule({"buy": [DAILY | {"jitter": "0"}], "timezone": zone}, candles)
        assert [(year.year, year.outcome.granted) for year in rule.years] == list(
            zip((2019, 2020), granted, strict=True)
        )
        assert sum(year.outcome.filled for year in rule.years) == rule.outcome.filled


@pytest.mark.parametrize(
    ("shared", "most"),
    [({"limits": {"USD": {"per_day": 30}}}, 300), ({"paper": {"balances": {"USD": 200}}}, 200)],
)
def test_rules_on_two_markets_share_limits_and_balances(shared, most):
    document = {"buy": [DAILY, DAILY | {"name": "ether", "symbol": "ethusd"}], **shared}
    candles = {"btcusd": fair_market(1, 10), "ethusd": fair_market(2, 10, first_price=2000)}
    spent = [rule.outcome.spent for rule in backtest(study_of(document, candles)).rules]
    assert most * Decimal("0.9") < sum(spent) <= most
    assert min(spent) > 50


def test_each_rule_runs_while_its_own_market_has_candles():
    document = {"buy": [DAILY, DAILY | {"name": "ether", "symbol": "ethusd"}]}
    ether = fair_market(2, 20, first_price=2000, interval=HOUR // 4).between(
        START + 5 * DAY, START + 12 * DAY
    )
    result = backtest(study_of(document, {"btcusd": fair_market(1, 20), "ethusd": ether}))
    assert [rule.outcome.granted for rule in result.rules] == [500, 175]
    assert "ethusd has candles of 15m" in result.study.warnings[0]


def test_a_disabled_rule_is_not_tested_but_its_keep_binds():
    sells = [DAILY | {"amount": "0.1 BTC"}, DAILY | {"name": "off", "enabled": False, "keep": Decimal("0.7")}]
    rule = only_rule({"sell": sells, "paper": {"balances": {"BTC": 1}}}, steady([100] * 10))
    assert rule.outcome.filled == Decimal("0.3")


@pytest.mark.parametrize(
    ("changes", "warning"),
    [
        ({"reprice_after": "5m"}, "reprice_after is 5m, shorter than a candle"),
        ({"max_move": "5%"}, "max_move needs hourly candles"),
        ({"start": "2030-01-01"}, "has no slot on these candles"),
        ({"when": [{"signal": "stats.drawdown", "above": 0}]}, "stats.drawdown never has a value"),
    ],
)
def test_what_the_candles_cannot_show_gets_a_warning(changes, warning):
    result = backtest(study_of({"buy": [DAILY | {"reprice_after": "1d"} | changes]}, steady([100] * 5)))
    assert len(result.study.warnings) == 1
    assert warning in result.study.warnings[0]
    assert result.rules[0].edge_bps == 0


@pytest.mark.parametrize("seed", range(100, 110))
def test_shortcuts_change_nothing(seed):
    study = random_case(seed).study
    if seed % 2:
        other = study.config.rules[0].model_copy(
            update={"name": "other", "reprice_after": 3 * study.interval}
        )
        study = study.with_rules([*study.config.rules, other])
    quick, full = replay(study), replay(study, shortcuts=False)
    assert (quick.fills, quick.grants, quick.orders) == (full.fills, full.grants, full.orders)


def test_a_bug_in_the_engine_fails_the_replay():
    study = study_of({"buy": [DAILY]}, steady([100] * 3))
    broken = study.config.rules[0].model_copy(update={"steps": None})
    with pytest.raises(PycaError, match="the replay failed"):
        replay(study.with_rules([broken]))


def test_real_prices_with_a_hole_of_five_weeks(test_data):
    with pytest.warns(UserWarning):
        candles = load(test_data / "prices" / "bitfinex-ltcusd-1h.csv.gz")
    document = {"buy": [DAILY | {"symbol": "ltcusd"}]}
    rule = only_rule(
        document, {"ltcusd": candles}, start=1_648_771_200, end=1_656_633_600
    )  # 2022, second quarter
    assert (rule.outcome.granted, rule.edge_bps) == (91 * 25, 0)
    assert rule.book.sums.forgone >= 30 * 25


def test_on_closes_alone_an_order_fills_when_the_next_close_passes_it():
    rule = only_rule({"buy": [DAILY]}, steady([60_000, 61_000] * 15, reach=0))
    assert (rule.outcome.granted, round(rule.outcome.spent), rule.outcome.fills) == (725, 700, 14)
    assert rule.outcome.gross == 61_000 * rule.outcome.filled


def test_a_result_names_a_redenomination_that_it_spans():
    candles = steady([2_000] * 10 + [2_000_000] * 10)
    assert "jumps 1,000-fold on" in " ".join(study_of({"buy": [DAILY]}, candles).warnings)
    assert "fold" not in " ".join(study_of({"buy": [DAILY]}, candles, start=START + 10 * DAY).warnings)
