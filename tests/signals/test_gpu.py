"""On a GPU the plugins give the CPU's signals."""

import gzip
from datetime import datetime

import numpy as np
import pytest

from pyca.analytics.device import DeviceError, choose_device
from pyca.history.candles import Candles
from pyca.model import DAY, HOUR, Candle
from pyca.signals.analysis import analyze
from pyca.signals.registry import BUILT_IN
from pyca.signals.running import Markets
from tests.signals.markets import arrays, config_with, from_closes, signals_of, three_coins

MARKETS = {
    "hourly": lambda: three_coins(1, 200),
    "daily": lambda: three_coins(2, 400, DAY),
    "flat": lambda: {"btcusd": from_closes(np.ones(70 * 24))},
}


@pytest.fixture
def gpu():
    try:
        return choose_device("cuda")
    except DeviceError as error:
        pytest.skip(f"no GPU: {error.__cause__}")


def assert_same_series(markets, gpu, plugin, options):
    on_cpu, on_gpu = (
        arrays(signals_of(markets, [plugin], each, **{plugin: options})) for each in ("cpu", gpu)
    )
    for name, values in on_cpu.items():
        # The line behind the slope is found only to a tolerance, in each device's own way.
        close_enough = 2e-5 if name == "trend.slope" else 1e-8
        np.testing.assert_allclose(on_gpu[name], values, rtol=1e-6, atol=close_enough, err_msg=name)


@pytest.mark.parametrize("market", MARKETS)
@pytest.mark.parametrize(
    ("plugin", "options"), [*((name, {}) for name in BUILT_IN), ("regimes", {"method": "meanshift"})]
)
def test_gpu_series_equal_the_cpus(gpu, market, plugin, options):
    assert_same_series(MARKETS[market](), gpu, plugin, options)


def test_gpu_analysis_equals_the_cpus(gpu):
    markets = Markets(three_coins(3, 90))
    on_cpu, on_gpu = (
        analyze(config_with(), markets, "btcusd", BUILT_IN, each) for each in (choose_device("cpu"), gpu)
    )
    assert not on_gpu.failures
    assert on_gpu.regimes == on_cpu.regimes
    expected = {each.name: each.value for each in on_cpu.signals}
    assert {each.name: each.value for each in on_gpu.signals} == pytest.approx(expected, rel=1e-6, abs=2e-5)


@pytest.mark.parametrize("plugin", ["regimes", "stats", "trend", "fill_odds"])
def test_gpu_series_equal_the_cpus_on_real_candles(gpu, test_data, plugin):
    with gzip.open(test_data / "prices/bitstamp-btcusd-1h.csv.gz", "rt") as file:  # with no need of pandas
        rows = [line.split(",") for line in file][1:]
    candles = (
        Candle(int(datetime.fromisoformat(time).timestamp()), *map(float, rest)) for time, *rest in rows
    )
    assert_same_series(Candles.from_rows(candles, HOUR), gpu, plugin, {})
