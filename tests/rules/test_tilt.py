from decimal import Decimal as D
from math import inf, nan

import pytest

from pyca.model import HOUR, Signals
from pyca.rules.tilt import describe, tilt, usable_values
from tests.world import START, config_of, rule

DIP = {"signal": "stats.zscore", "above": -3, "below": -1, "pace": 2, "discount": "2%"}
BEAR = {"signal": "regimes.trend", "is": "bear", "pace": D("0.5")}


def tilted(values, age=0, problem=None, **keys):
    (parsed,) = config_of({"buy": [rule(**{"discount": "1%", "when": [DIP, BEAR]} | keys)]}).rules
    result = tilt(parsed, Signals(values, None if age is None else START - age, problem), START, HOUR)
    return result, result.words(parsed)


@pytest.mark.parametrize(
    ("zscore", "trend", "pace", "discount", "words"),
    [
        (-2.0, "bear", "2", "0.02", "pace 2, as stats.zscore is above -3 and below -1"),
        (-1.0, "bear", "0.5", "0.01", "pace 0.5, as regimes.trend is bear"),
        (-3.0, "bull", "1", "0.01", "pace 1, as no condition matches"),
        ("low", 1.0, "1", "0.01", "pace 1, as no condition matches"),
    ],
)
def test_the_first_clause_that_matches_sets_pace_and_discount(zscore, trend, pace, discount, words):
    result, said = tilted({"stats.zscore": zscore, "regimes.trend": trend})
    assert (result.pace, result.discount, result.lack, said) == (D(pace), D(discount), None, words)


@pytest.mark.parametrize(("test", "paces"), [({"above": 0}, [1, 1, 2]), ({"below": 0}, [2, 1, 1])])
def test_a_bound_alone_is_strict(test, paces):
    when = [{"signal": "stats.zscore", "pace": 2} | test]
    assert [tilted({"stats.zscore": value}, when=when)[0].pace for value in (-0.5, 0.0, 0.5)] == paces


def test_all_needs_every_condition():
    when = [
        {
            "all": [{"signal": "stats.zscore", "below": 0}, {"signal": "regimes.trend", "is": "bear"}],
            "pace": 3,
        }
    ]
    assert tilted({"stats.zscore": -1.0, "regimes.trend": "bull"}, when=when)[0].pace == 1
    result, _ = tilted({"stats.zscore": -1.0, "regimes.trend": "bear"}, when=when)
    assert (result.pace, describe(result.clause)) == (3, "stats.zscore is below 0 and regimes.trend is bear")


@pytest.mark.parametrize(
    ("age", "problem", "is_fault", "cause"),
    [
        (None, None, True, "analytics have no result yet"),
        (None, "no candles", True, "no candles"),
        (HOUR, None, False, "regimes.trend has no value"),
        (HOUR, "it crashed", True, "it crashed"),
        (HOUR + 1, None, True, "analytics are stale: their last candle closed at 2025-12-31T22:59:59Z"),
        (
            2 * HOUR,
            "hung",
            True,
            "analytics are stale: their last candle closed at 2025-12-31T22:00:00Z (hung)",
        ),
    ],
)
def test_without_signals_it_is_plain_dca_and_says_why(age, problem, is_fault, cause):
    result, said = tilted({}, age, problem)
    assert (result.pace, result.discount, result.lack.is_fault) == (1, D("0.01"), is_fault)
    assert said == f"plain DCA, as {cause}"


def test_a_later_clause_still_matches_when_an_earlier_signal_is_missing():
    result, _ = tilted({"regimes.trend": "bear"})
    assert (result.pace, result.lack.names) == (D("0.5"), {"stats.zscore"})


def test_only_fresh_and_finite_values_are_used():
    values = {"a.nan": nan, "a.inf": inf, "a.number": 1.5, "a.name": "bear"}
    assert usable_values(Signals(values, START), START + HOUR, HOUR) == {"a.number": 1.5, "a.name": "bear"}
    assert usable_values(Signals(values, START), START + HOUR + 1, HOUR) == {}
    assert usable_values(Signals(values), START, HOUR) == {}


@pytest.mark.parametrize(
    ("value", "discount"), [(0.0123, "0.0123"), (5.0, "0.1"), (-1.0, "0"), ("deep", "0"), (nan, "0")]
)
def test_a_discount_from_a_signal_stays_between_none_and_ten_percent(value, discount):
    result, _ = tilted({"levels.below": value}, discount="levels.below", when=[])
    assert result.discount == D(discount)
    result, _ = tilted(
        {"levels.below": value, "regimes.trend": "bear"}, when=[BEAR | {"discount": "levels.below"}]
    )
    assert result.discount == D(discount)


def test_a_rule_without_conditions_has_nothing_to_explain():
    assert tilted({}, when=[])[1] == ""
