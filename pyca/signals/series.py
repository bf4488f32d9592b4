"""Signals over whole series, for the demo, backtests and charts."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from pyca.analytics.device import Device
from pyca.config.settings import Config
from pyca.history.candles import Candles
from pyca.model import Signals
from pyca.signals.registry import find_plugin, plugin_of, signals_in_use
from pyca.signals.running import Markets, PluginFailed, Runner, Series, pick_device, why_missing

__all__ = ["MarketSignals", "Series", "SignalHistory", "compute_signals"]

_NO_CANDLE = Signals(problem="no candle has closed yet")


@dataclass(frozen=True, slots=True, eq=False)
class MarketSignals:
    """One market's series, by full name. Value `i` is known from `close_times[i]` on."""

    close_times: NDArray[np.int64]
    series: dict[str, Series] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)  # of plugins, whose series are then absent

    def index_at(self, moments: NDArray[np.int64] | NDArray[np.float64]) -> NDArray[np.int64]:
        """The last candle closed by each moment; -1 before the first."""
        return np.searchsorted(self.close_times, moments, side="right") - 1


class SignalHistory:
    def __init__(
        self, markets: Mapping[str, MarketSignals], device: Device | None, warnings: list[str]
    ) -> None:
        self.markets = markets
        self.device = device  # None when no plugin ran
        self.warnings = warnings  # plugins that failed or look ahead: show these beside any result
        self._close_times = {symbol: market.close_times.tolist() for symbol, market in markets.items()}

    def at(self, symbol: str, now: float) -> Signals:
        """The values at the last candle closed by `now`."""
        close_times = self._close_times.get(symbol, ())
        index = bisect_right(close_times, now) - 1
        if index < 0:
            return _NO_CANDLE
        market = self.markets[symbol]
        values = {}
        problems = market.failures.copy()
        for name, series in market.series.items():
            if (value := series.value(index)) is None:
                problems.append(why_missing(name, series.signal))
            else:
                values[name] = value
        return Signals(values, close_times[index], "; ".join(problems) or None)


def compute_signals(
    config: Config,
    candles: Mapping[str, Candles],
    names: Iterable[str] | None = None,
    device: Device | str | None = None,
    *,
    daily: Mapping[str, Candles] | None = None,
) -> SignalHistory:
    """Run plugins over every candle. Candles shorter than an hour are first joined into hours.

    `names` are plugins or signals, to compute for every market; by default a market gets the signals
    that its rules read. `daily` candles extend the long windows to before the first candle.
    """
    markets = Markets(candles, daily or {}).hourly()
    named = None if names is None else frozenset(names)
    wanted = {
        symbol: signals_in_use(config, symbol) if named is None else named for symbol in markets.candles
    }
    results = {
        symbol: MarketSignals(each.time + each.interval_seconds) for symbol, each in markets.candles.items()
    }
    plugins = sorted({plugin_of(name) for each in wanted.values() for name in each})
    if not plugins:
        return SignalHistory(results, None, [])
    if not isinstance(device, Device):
        device = pick_device(device or config.analytics.device, max(map(len, markets.candles.values())))

    warnings = []
    for plugin in plugins:
        source = find_plugin(config, plugin)
        for symbol, result in results.items():
            if not any(plugin_of(name) == plugin for name in wanted[symbol]):
                continue
            try:
                runner = Runner(source)
                series = runner.run(markets.prices(symbol, device))
            except PluginFailed as failure:
                if source.file:  # a result without it would pass for the plan's
                    raise
                result.failures.append(str(failure))
                warnings.append(f"{failure}; its signals match nothing")
                continue
            result.series.update({name: series[name] for name in series if {name, plugin} & wanted[symbol]})
            warnings += runner.warnings
            if source.runs_users_code and (name := _looks_ahead(runner, markets, symbol, device, series)):
                warnings.append(
                    f"{name} changes when later candles are removed, so it sees the future "
                    "and results that rest on it cannot be repeated live"
                )
    return SignalHistory(results, device, list(dict.fromkeys(warnings)))


def _looks_ahead(
    runner: Runner, markets: Markets, symbol: str, device: Device, whole: Mapping[str, Series]
) -> str | None:
    """A spot check that catches the usual leaks: centred filters, and scaling by the whole series."""
    candles = markets.candles[symbol]
    count = 2 * len(candles) // 3
    if not count:
        return None
    earlier = markets.closed_by(int(candles.time[count - 1]) + candles.interval_seconds)
    try:
        part = runner.run(earlier.prices(symbol, device))
    except PluginFailed:
        return None  # it may simply need more candles
    for name, series in part.items():
        if not np.allclose(series.values, whole[name].values[:count], 1e-6, 1e-9, equal_nan=True):
            return name
    return None
