"""On a GPU the plugins give the CPU's signals. This file needs only NumPy, numba, CuPy and pydantic."""

import gzip
from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest

from pyca.analytics import plugins
from pyca.analytics._prices import Prices
from pyca.analytics.device import choose_device
from pyca.history.generated import generate
from pyca.model import DAY, HOUR, Candle

EVERY_PLUGIN = pytest.mark.parametrize(
    ("plugin", "options"),
    [
        *((name, {}) for name in ("indicators", "regimes", "stats", "levels", "trend", "herd", "fill_odds")),
        ("regimes", {"method": "meanshift"}),
    ],
)
# These come from searches that stop at a tolerance, which each device may reach by its own steps.
ABSOLUTE_TOLERANCES = {"slope": 1e-5, "below": 1e-5, "above": 1e-5}


def generated(days, interval):
    candles = generate(1, days, interval_seconds=interval)
    return [getattr(candles, name) for name in Candle._fields], interval


def flat():
    return [HOUR * np.arange(70 * 24), *np.ones((5, 70 * 24))], HOUR


def prices_on(device, columns, interval, start):
    """The market, beside two that partly follow it."""
    prices = Prices(*columns, interval, device, start % len(columns[0]))
    drifts = np.random.default_rng(0).normal(0, 0.003, (2, len(prices))).cumsum(axis=1)
    followers = (replace(prices, close=prices.close * np.exp(drift)) for drift in drifts)
    return replace(prices, others=dict(zip(("ethusd", "ltcusd"), followers, strict=True)))


def assert_same_series(gpu, plugin, options, market, start=0):
    on_cpu, on_gpu = (
        getattr(plugins, plugin)(prices_on(device, *market, start), **options)
        for device in (choose_device("cpu"), gpu)
    )
    for name, values in on_cpu.items():
        assert isinstance(on_gpu[name], np.ndarray)
        tolerance = ABSOLUTE_TOLERANCES.get(name, 1e-8)
        np.testing.assert_allclose(on_gpu[name][start:], values[start:], 1e-6, tolerance, err_msg=name)


@EVERY_PLUGIN
def test_gpu_series_equal_the_cpus(gpu, plugin, options):
    for market in (generated(200, HOUR), generated(400, DAY), flat()):
        assert_same_series(gpu, plugin, options, market)


@EVERY_PLUGIN
def test_gpu_live_values_equal_the_cpus(gpu, plugin, options):
    assert_same_series(gpu, plugin, options, generated(61, HOUR), start=-1)


@EVERY_PLUGIN
def test_gpu_series_equal_the_cpus_on_real_candles(gpu, test_data, plugin, options):
    with gzip.open(test_data / "prices/bitstamp-btcusd-1h.csv.gz", "rt") as file:  # with no need of pandas
        times, *values = zip(*(line.split(",") for line in list(file)[1:]), strict=True)
    seconds = np.array([int(datetime.fromisoformat(time).timestamp()) for time in times])
    assert_same_series(gpu, plugin, options, ([seconds, *np.array(values, dtype=float)], HOUR))
