"""No plugin sees the future, so every way of asking for a value gives the same one."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from pyca.analytics.device import choose_device
from pyca.history.generated import DEFAULT_START
from pyca.model import DAY, HOUR
from pyca.signals.registry import BUILT_IN, find_plugin
from pyca.signals.running import Markets, Runner
from tests.signals.markets import arrays, config_with, signals_of, three_coins

EVERY_PLUGIN = [
    *((name, {}) for name in BUILT_IN),
    ("indicators", {"average": "20d"}),
    ("regimes", {"method": "meanshift"}),
]


def with_gaps(candles, random):
    kept = random.random(len(candles)) > 0.03
    hole = random.integers(len(candles))
    kept[hole : hole + 2 * DAY // candles.interval_seconds] = False
    return candles[kept]


def changed_after(candles, moment, random):
    """Wild prices and volumes, and some candles gone, among those that close after the moment."""
    later = candles.time + candles.interval_seconds > moment
    factor = np.where(later, random.lognormal(0, 0.3, len(candles)), 1)
    columns = {name: getattr(candles, name) * factor for name in ("open", "high", "low", "close", "volume")}
    return replace(candles, **columns)[~later | (random.random(len(candles)) > 0.2)]


@pytest.mark.parametrize(("plugin", "options"), EVERY_PLUGIN)
@settings(max_examples=8)
@example(seed=1, interval=HOUR, cut_hour=49 * 24)  # a Monday midnight, when every model is fitted again
@given(
    seed=st.integers(0, 10_000),
    interval=st.sampled_from([HOUR, HOUR // 4, DAY]),
    cut_hour=st.integers(45 * 24, 65 * 24),
)
def test_changing_or_removing_later_candles_changes_no_earlier_value(
    plugin, options, seed, interval, cut_hour
):
    random = np.random.default_rng(seed)
    markets = {symbol: with_gaps(each, random) for symbol, each in three_coins(seed, 75, interval).items()}
    moment = DEFAULT_START + cut_hour * HOUR
    changed = {symbol: changed_after(each, moment, random) for symbol, each in markets.items()}

    cut_off = {symbol: each.closed_by(moment) for symbol, each in markets.items()}

    before, after, cut = (
        signals_of(each, [plugin], daily={"btcusd": each["btcusd"].resampled(DAY)}, **{plugin: options})
        for each in (markets, changed, cut_off)
    )
    count = np.searchsorted(before.markets["btcusd"].close_times, moment, side="right")
    assert any(value is not None for index in range(count) for value in values_at(before, index))
    assert any(
        not np.array_equal(arrays(before)[name], arrays(after)[name], equal_nan=True)
        for name in arrays(before)
    )
    for name, values in arrays(before).items():
        np.testing.assert_allclose(arrays(after)[name][:count], values[:count], 1e-9, 1e-12, err_msg=name)
        np.testing.assert_allclose(
            arrays(cut)[name], values[: len(arrays(cut)[name])], 1e-9, 1e-12, err_msg=name
        )


def values_at(history, index):
    return (series.value(index) for series in history.markets["btcusd"].series.values())


@pytest.mark.parametrize(("plugin", "options"), EVERY_PLUGIN)
def test_what_gemini_serves_gives_the_values_of_a_backtest_over_years(plugin, options):
    markets = three_coins(5, 420)
    whole = signals_of(markets, [plugin], **{plugin: options})
    runner = Runner(find_plugin(config_with(analytics={plugin: options}), plugin))
    # Steps of 31 hours reach every day of the week, and so every distance from the last refit.
    for now in markets["btcusd"].time[0] + 380 * DAY + 31 * HOUR * np.arange(20):
        hourly = {symbol: each.closed_by(now)[-1463:] for symbol, each in markets.items()}
        daily = {"btcusd": markets["btcusd"].closed_by(now).resampled(DAY)[-364:]}
        series = runner.run(Markets(hourly, daily).prices("btcusd", choose_device("cpu"), start=1462))
        live = {name: each.value(-1) for name, each in series.items() if each.value(-1) is not None}
        assert live
        assert live == pytest.approx(whole.at("btcusd", now).values)
