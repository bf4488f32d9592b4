"""Running one plugin on one market, and checking what it returns."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyca.analytics._plugin import Plugin, Signal
from pyca.analytics._prices import Prices
from pyca.analytics.device import COLD_CROSSOVER, Device, DeviceError, choose_device, to_host
from pyca.errors import PycaError
from pyca.history.candles import VALUE_COLUMNS, Candles
from pyca.model import HOUR
from pyca.signals.isolation import describe_error
from pyca.signals.registry import PluginSource, load_plugin

MISSING_LABEL = -1


class PluginFailed(PycaError):
    """Its message names the plugin and what it did."""


@dataclass(frozen=True, slots=True, eq=False)
class Series:
    """One value for each candle: floats (NaN is missing), or indices into `labels` (-1 is missing)."""

    signal: Signal
    values: NDArray[Any]

    @property
    def labels(self) -> tuple[str, ...]:
        return self.signal.values

    def value(self, index: int) -> float | str | None:
        value = self.values.item(index)
        if self.labels:
            return None if value == MISSING_LABEL else self.labels[value]
        return None if value != value else float(value)


@dataclass(frozen=True, slots=True)
class Markets:
    """Every market's candles, by symbol. Daily ones may reach further back than the others."""

    candles: Mapping[str, Candles]
    daily: Mapping[str, Candles] = field(default_factory=dict)

    def hourly(self) -> "Markets":
        """The daemon sees hourly candles, so a backtest on shorter ones must see those too."""
        return replace(
            self, candles={symbol: _at_least_hourly(each) for symbol, each in self.candles.items()}
        )

    def closed_by(self, moment: float) -> "Markets":
        return Markets(
            {symbol: each.closed_by(moment) for symbol, each in self.candles.items()},
            {symbol: each.closed_by(moment) for symbol, each in self.daily.items()},
        )

    def prices(self, symbol: str, device: Device, start: int = 0) -> Prices:
        daily = self.daily.get(symbol)
        return replace(
            _prices(self.candles[symbol], device),
            start=start,
            daily=_prices(daily, device) if daily else None,
            others={name: _prices(each, device) for name, each in self.candles.items() if name != symbol},
        )


def _at_least_hourly(candles: Candles) -> Candles:
    interval = candles.interval_seconds
    return candles.resampled(interval * -(-HOUR // interval))


def _prices(candles: Candles, device: Device) -> Prices:
    columns = {name: getattr(candles, name).view() for name in ("time", *VALUE_COLUMNS)}
    for column in columns.values():
        column.flags.writeable = False  # the next plugin, and the backtest, read the same memory
    return Prices(**columns, interval_seconds=candles.interval_seconds, device=device)


def pick_device(spec: str, candles: int | None = None) -> Device:
    """The device for a job that needs signals for this many candles; without `candles`, for a large job."""
    # Plugins make many small calls, so a running GPU gains them no more than one that has to start.
    if spec == "auto" and candles is not None and candles < COLD_CROSSOVER:
        return Device(None, "signals for so few candles take less time than starting a GPU")
    try:
        return choose_device(spec)
    except DeviceError as error:
        raise PycaError(str(error)) from None


class Runner:
    """A loaded plugin. Whatever its code raises comes out as PluginFailed; what it prints goes to stderr."""

    def __init__(self, source: PluginSource) -> None:
        self.name = source.name
        try:
            with redirect_stdout(sys.stderr):
                self._plugin, self._options = load_plugin(source)
        except PycaError as error:
            raise PluginFailed(str(error)) from error
        except (Exception, SystemExit) as error:
            raise PluginFailed(f"plugin {self.name} {describe_error(error)}") from error

    @property
    def signals(self) -> dict[str, Signal]:
        return {f"{self.name}.{name}": signal for name, signal in self._plugin.signals.items()}

    @property
    def warnings(self) -> Sequence[str]:
        """What was skipped in a file that it reads."""
        return getattr(self._plugin.compute, "warnings", ())

    def run(self, prices: Prices) -> dict[str, Series]:
        """Each declared signal, by its full name."""
        try:
            with redirect_stdout(sys.stderr):
                returned = self._plugin(prices, **self._options) if len(prices) else self._nothing()
            series = _checked(self._plugin, returned, len(prices))
        except PluginFailed as error:
            raise PluginFailed(f"plugin {self.name} {error}") from None
        except (Exception, SystemExit) as error:
            raise PluginFailed(f"plugin {self.name} {describe_error(error)}") from error
        return {f"{self.name}.{name}": each for name, each in series.items()}

    def _nothing(self) -> Mapping[str, Any]:
        return dict.fromkeys(self._plugin.signals, ())


def _checked(plugin: Plugin, returned: object, count: int) -> dict[str, Series]:
    if not isinstance(returned, Mapping) or returned.keys() != plugin.signals.keys():
        raise PluginFailed(f"must return a dict with exactly the keys {', '.join(plugin.signals)}")
    series = {}
    for name, signal in plugin.signals.items():
        values = to_host(returned[name])
        if values.shape != (count,):
            raise PluginFailed(f"returned `{name}` with shape {values.shape}, for {count} candles")
        if signal.values:
            series[name] = Series(signal, _label_indices(name, values, signal.values))
        else:
            numbers = values.astype(np.float64) + 0.0  # the sum turns -0.0 into 0.0
            series[name] = Series(signal, np.where(np.isfinite(numbers), numbers, np.nan))
    return series


def _label_indices(name: str, values: NDArray[Any], labels: tuple[str, ...]) -> NDArray[np.int16]:
    if values.dtype.kind in "iu":
        indices = values
        wrong = (values < MISSING_LABEL) | (values >= len(labels))
    else:
        values = values.astype(object)
        indices = np.select([values == label for label in labels], range(len(labels)), MISSING_LABEL)
        blank = (values == "") | (values == None) | (values != values)  # noqa: E711  (compared one by one)
        wrong = (indices == MISSING_LABEL) & ~blank
    if wrong.any():
        raise PluginFailed(
            f"returned {values[wrong].item(0)!r} for `{name}`, whose values are {', '.join(labels)}"
        )
    return indices.astype(np.int16)


def why_missing(name: str, signal: Signal) -> str:
    return f"{name} needs {signal.needs}" if signal.needs else f"{name} has no value for this candle"
