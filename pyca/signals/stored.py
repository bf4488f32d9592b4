"""From the candle store to what plugins are given."""

import math
from collections.abc import Collection

from pyca.history.store import CandleStore, Series
from pyca.model import DAY, HOUR
from pyca.signals.running import Markets


def stored_markets(
    store: CandleStore, symbols: Collection[str] | None = None, as_of: float = math.inf
) -> Markets:
    """Each symbol's best series for that moment, and its daily one. It raises NoCandles with no store."""
    stored = [series for series in store.series() if symbols is None or series.symbol in symbols]
    candles, daily = {}, {}
    for symbol in sorted({series.symbol for series in stored}):
        choices = [series for series in stored if series.symbol == symbol]
        interval = _best_interval(choices, as_of)
        candles[symbol] = store.load(symbol, interval)
        if interval < DAY and any(series.interval_seconds == DAY for series in choices):
            daily[symbol] = store.load(symbol, DAY)
    return Markets(candles, daily)


def _best_interval(choices: list[Series], as_of: float) -> int:
    """Hourly, else the shortest; but not a series that starts later, or that ended while another went on."""
    begun = [series for series in choices if series.first + series.interval_seconds <= as_of] or choices
    reach = {series.interval_seconds: min(as_of, series.last + series.interval_seconds) for series in begun}
    current = [interval for interval, end in reach.items() if end >= max(reach.values()) - DAY]
    return HOUR if HOUR in current else min(current)
