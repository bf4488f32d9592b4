"""Each built-in signal means what it says."""

import warnings
from datetime import datetime

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy import stats

from pyca.history import load
from pyca.history.generated import generate
from pyca.model import DAY, HOUR, MINUTE
from pyca.signals.series import compute_signals
from tests.signals.markets import arrays, config_with, from_closes, last, signals_of, three_coins, walk

METHODS = pytest.mark.parametrize("method", ["kmeans", "meanshift"])
TWO_MONTHS = 61 * 24

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def regime(closes, method):
    values = last(signals_of(from_closes(closes), ["regimes"], regimes={"method": method})).values
    return values["regimes.trend"], values["regimes.volatility"]


@METHODS
@pytest.mark.parametrize(
    ("daily_drift", "step", "expected"),
    [
        (0.02, 0.002, ("rising", "calm")),
        (-0.02, 0.002, ("falling", "calm")),
        (0.1, 0.015, ("rising", "wild")),
    ],
)
def test_regimes_are_named_by_fixed_thresholds(method, daily_drift, step, expected):
    closes = walk(0, TWO_MONTHS, step) * np.exp(daily_drift / 24 * np.arange(TWO_MONTHS))
    assert regime(closes, method) == expected


@METHODS
def test_a_first_crash_reads_falling_and_wild(method):
    calm = walk(1, TWO_MONTHS, 0.001)
    assert regime(calm, method) == ("sideways", "calm")
    crash = calm[-1] * np.cumprod([0.9, 0.95, 1.04, 0.88, 0.97, 0.95])
    assert regime(np.append(calm, crash), method) == ("falling", "wild")


@METHODS
@pytest.mark.parametrize("prices", [[1.0], [1.0, 1.0001], [0.9999, 1.0, 1.0001]])
def test_a_stablecoin_is_sideways_and_calm(method, prices):
    closes = np.random.default_rng(0).choice(prices, TWO_MONTHS)
    assert regime(closes, method) == ("sideways", "calm")


def test_a_flat_price_gives_zeros_and_says_what_is_undefined():
    signals = last(signals_of(from_closes(np.full(TWO_MONTHS, 0.1))))
    numbers = {name: value for name, value in signals.values.items() if not name.startswith("regimes")}
    assert numbers.pop("indicators.rsi") == 50  # its middle
    assert len(numbers) == 8
    assert numbers == pytest.approx(dict.fromkeys(numbers, 0), abs=1e-12)
    assert "stats.kurtosis needs" in signals.problem and "a price that moves" in signals.problem


@METHODS
def test_real_regimes_match_the_chart(test_data, method):
    candles = load(test_data / "prices/bitstamp-btcusd-1h.csv.gz")
    history = signals_of(candles, ["regimes"], regimes={"method": method})

    def during(first_day, days):
        start = datetime.fromisoformat(f"{first_day}T00:00Z").timestamp()
        return [history.at("btcusd", start + hour * HOUR).values for hour in range(days * 24)]

    assert {tuple(each.values()) for each in during("2020-03-13", 6)} == {("falling", "wild")}
    assert {each["regimes.trend"] for each in during("2021-01-01", 10)} == {"rising"}
    assert {tuple(each.values()) for each in during("2018-10-25", 14)} == {("sideways", "calm")}


def test_stats_equal_scipys_on_the_trailing_window():
    candles = generate(2, 50)
    values = last(signals_of(candles, ["stats"], stats={"window": "10d"})).values
    returns, closes = np.diff(np.log(candles.close))[-240:], candles.close[-240:]
    assert values == pytest.approx(
        {
            "stats.volatility": returns.std() * np.sqrt(365 * 24),
            "stats.skewness": stats.skew(returns),
            "stats.kurtosis": stats.kurtosis(returns, fisher=False),
            "stats.zscore": stats.zscore(closes)[-1],
            "stats.drawdown": 1 - closes[-1] / candles.high.max(),
        }
    )


def test_drawdown_forgets_highs_that_leave_its_window():
    candles = generate(3, 40)
    drawdown = arrays(signals_of(candles, ["stats"], stats={"drawdown_window": "5d"}))["stats.drawdown"]
    assert np.isnan(drawdown[:119]).all()
    np.testing.assert_allclose(
        drawdown[119:], 1 - candles.close[119:] / sliding_window_view(candles.high, 120).max(1)
    )


def test_drawdown_finds_a_high_that_only_the_daily_candles_hold():
    hourly = from_closes(np.full(TWO_MONTHS, 80.0))
    daily = from_closes(
        [500] + [90] * 100 + [100] + [90] * 300, interval=DAY, start=hourly.time[0] - 402 * DAY
    )
    assert last(signals_of(hourly, ["stats"], daily={"btcusd": daily})).values[
        "stats.drawdown"
    ] == pytest.approx(0.2)


def test_levels_are_where_volume_gathered_not_where_time_passed():
    closes = np.resize([90.0, 95.0, 110.0], 40 * 24) * walk(0, 40 * 24, 1e-5) / 100
    volume = np.resize([50, 0.1, 50], 40 * 24)
    values = last(signals_of(from_closes(np.append(closes, 100), np.append(volume, 1)), ["levels"])).values
    assert values == pytest.approx({"levels.below": 0.1, "levels.above": 0.1}, abs=1e-3)


def test_there_is_no_level_above_a_new_high():
    signals = last(signals_of(from_closes(np.append(walk(0, 40 * 24), 500)), ["levels"]))
    assert list(signals.values) == ["levels.below"]
    assert "a level above the close" in signals.problem


def test_trend_finds_the_last_slope_under_the_noise():
    per_day = np.repeat([0.03, -0.01], [14 * 24, 7 * 24])
    noise = np.random.default_rng(0).normal(0, 0.005, len(per_day))
    values = last(signals_of(from_closes(np.exp(np.cumsum(per_day / 24) + noise)), ["trend"])).values
    assert values == pytest.approx({"trend.slope": -0.01, "trend.noise": 0.005}, rel=0.2)


@pytest.mark.parametrize("shared", [0.0, 0.6, 1.0])
def test_herd_rises_with_the_correlation_between_coins(shared):
    common = np.log(walk(0, TWO_MONTHS))
    markets = {
        symbol: from_closes(
            np.exp(shared**0.5 * common + (1 - shared) ** 0.5 * np.log(walk(seed, TWO_MONTHS)))
        )
        for seed, symbol in enumerate(("btcusd", "ethusd", "ltcusd", "solusd"), 1)
    }
    assert last(signals_of(markets, ["herd"])).values["herd.index"] == pytest.approx(shared, abs=0.1)


def test_herd_does_not_count_a_coin_whose_candles_stopped():
    markets = three_coins(0, 61)
    signals = last(signals_of(markets | {"ltcusd": markets["ltcusd"][: 35 * 24]}, ["herd"]))
    assert not signals.values
    assert "three or more markets" in signals.problem


@pytest.mark.parametrize("odds", [0.5, 0.8])
def test_bids_at_the_offered_discount_fill_about_as_often_as_promised(odds):
    candles = generate(4, 700, drift_scale=0)
    discount = arrays(signals_of(candles, ["fill_odds"], fill_odds={"odds": odds}))["fill_odds.discount"][
        :-24
    ]
    lowest = sliding_window_view(candles.low[1:], 24).min(axis=1)
    filled = (lowest < candles.close[:-24] * (1 - discount))[~np.isnan(discount)]
    assert filled.mean() == pytest.approx(odds, abs=0.04)


@pytest.mark.parametrize("count", [0, 1, 2, 50])
def test_a_short_series_has_no_values_and_says_why(count):
    signals = last(signals_of({symbol: each[:count] for symbol, each in three_coins(0, 3).items()}))
    assert not signals.values
    assert ("regimes.trend needs" if count else "no candle") in signals.problem


@pytest.mark.parametrize(("interval", "days"), [(HOUR, 61), (6 * HOUR, 61), (DAY, 61), (7 * DAY, 700)])
def test_every_interval_gives_every_signal(interval, days):
    series = signals_of(three_coins(6, days, interval)).markets["btcusd"].series
    assert len(series) == 15
    # `mayer` needs 200 days, and both indicators need candles of a day or less.
    lacking = {"indicators.mayer"} | ({"indicators.rsi"} if interval > DAY else set())
    for name, each in series.items():
        has_a_value = any(each.value(index) is not None for index in range(len(each.values)))
        assert has_a_value is (name not in lacking), name


def test_minute_candles_give_the_signals_of_their_hours():
    minutes = generate(7, 35, interval_seconds=MINUTE)
    assert last(signals_of(minutes[:-10])) == last(signals_of(minutes.resampled(HOUR)[:-1]))


def test_a_long_gap_is_not_read_as_a_calm_market_or_as_one_huge_move():
    candles = generate(8, 160)
    holed = candles[(np.arange(len(candles)) < 50 * 24) | (np.arange(len(candles)) >= 90 * 24)]
    history = signals_of(holed)
    assert history.at("btcusd", candles.time[92 * 24]).values.keys() == {"stats.drawdown"}
    again, unbroken = dict(last(history).values), dict(last(signals_of(candles)).values)
    del again["stats.drawdown"], unbroken["stats.drawdown"]  # the high may have been in the gap
    # Its smoothing reaches back over all days.
    assert again.pop("indicators.rsi") == pytest.approx(unbroken.pop("indicators.rsi"), abs=0.5)
    assert again == pytest.approx(unbroken)


def test_by_default_only_the_signals_that_rules_read_are_computed():
    config = config_with(when=[{"signal": "regimes.trend", "is": "falling"}])
    markets = three_coins(0, 40)
    history = compute_signals(config, markets)
    assert {symbol: list(each.series) for symbol, each in history.markets.items()} == {
        "btcusd": ["regimes.trend"],
        "ethusd": [],
        "ltcusd": [],
    }
    close = int(markets["btcusd"].time[-1])
    assert [history.at("btcusd", now).as_of for now in (close - 1, close)] == [close - HOUR, close]
    assert history.markets["btcusd"].index_at(np.array([0, close])).tolist() == [-1, 40 * 24 - 2]


def test_real_series_with_gaps_and_spikes_give_finite_values(test_data):
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        candles = load(test_data / "prices/gemini-btcusd-1h.csv.gz")[: 200 * 24]
    for name, values in arrays(signals_of(candles, ["stats", "trend", "fill_odds"])).items():
        assert np.isfinite(values[TWO_MONTHS:]).all(), name
