import numpy as np
import pytest
import talib

from pyca.errors import ConfigError
from pyca.history import load
from pyca.history.generated import generate
from pyca.model import DAY, HOUR
from pyca.signals.validation import validate_signals
from tests.signals.markets import arrays, config_with, from_closes, last, signals_of


def assert_equals_ta_lib(candles, average=200, period=14):
    options = {"average": f"{average}d", "rsi": f"{period}d"}
    ours = arrays(signals_of(candles, ["indicators"], indicators=options))
    closes = candles.to_frame()["close"]
    daily = closes.resample("1D").last().dropna()
    ends = daily.index.as_unit("s").asi8 + DAY
    finished = np.searchsorted(ends, candles.time + candles.interval_seconds, "right")
    means, strengths = (
        np.append(np.nan, each)[finished]
        for each in (talib.SMA(daily.to_numpy(), average), talib.RSI(daily.to_numpy(), period))
    )
    assert np.isfinite(means).mean() > 0.5
    np.testing.assert_allclose(ours["indicators.mayer"], candles.close / means, 1e-9)
    np.testing.assert_allclose(ours["indicators.rsi"], strengths, 1e-9)


@pytest.mark.parametrize("interval", [HOUR, 6 * HOUR, DAY])
def test_they_equal_ta_libs(interval):
    assert_equals_ta_lib(generate(4, 500, interval_seconds=interval)[3:])
    assert_equals_ta_lib(generate(4, 120, interval_seconds=interval), average=50, period=5)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ["binance-btcusdt", "gemini-ethusd"])
def test_they_equal_ta_libs_on_real_candles(test_data, name):
    assert_equals_ta_lib(load(test_data / "prices" / f"{name}-1h.csv.gz"))


def test_an_unfinished_day_moves_the_close_and_not_the_average():
    values = last(signals_of(from_closes([100] * 200 * 24 + [80] * 23), ["indicators"])).values
    assert values == {"indicators.mayer": 0.8, "indicators.rsi": 50}


def test_they_are_missing_without_their_days():
    short = last(signals_of(generate(1, 199), ["indicators"]))
    assert list(short.values) == ["indicators.rsi"] and "200 by default" in short.problem
    candles = generate(1, 700, interval_seconds=DAY)
    after_a_gap = candles[np.r_[:210, 695:700]]
    weekly = generate(1, 2000, interval_seconds=7 * DAY)
    assert [last(signals_of(each, ["indicators"])).values for each in (after_a_gap, weekly)] == [{}, {}]


@pytest.mark.parametrize(("span", "cause"), [("36h", 'at least "2d"'), ("60h", "must be whole days")])
def test_a_window_is_whole_days(span, cause):
    with pytest.raises(ConfigError, match=cause):
        validate_signals(config_with(analytics={"indicators": {"average": span}}))
