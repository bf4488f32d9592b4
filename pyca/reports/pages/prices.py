"""A market's price through time, pieced together from whatever is known of it."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from pyca.history.candles import Candles
from pyca.history.store import CandleStore
from pyca.model import DAY, HOUR
from pyca.reports.pages.activity import Floats


@dataclass(frozen=True, slots=True)
class PriceLine:
    """Straight lines between known prices, oldest first."""

    time: Floats = field(default_factory=lambda: np.empty(0))
    price: Floats = field(default_factory=lambda: np.empty(0))

    @classmethod
    def of(cls, candles: Candles) -> Self:
        """A close counts as the last second of its candle, so that the day's last one belongs to that day."""
        times = np.column_stack((candles.time, candles.time + candles.interval_seconds - 1))
        return cls(times.ravel().astype(np.float64), np.column_stack((candles.open, candles.close)).ravel())

    def at(self, moments: Floats) -> Floats:
        """NaN before the first known price; the last one holds afterwards."""
        if not len(self.time):
            return np.full(len(moments), np.nan)
        return np.interp(moments, self.time, self.price, left=np.nan)

    def distance(self, moments: Floats) -> Floats:
        """Seconds from each moment to the nearest known price."""
        padded = np.concatenate(([-np.inf], self.time, [np.inf]))
        after = np.searchsorted(padded, moments)
        return np.minimum(moments - padded[after - 1], padded[after] - moments)

    def filled_in(self, other: "PriceLine", gap: float) -> Self:
        """With those of the other's prices that are more than `gap` seconds from any of these."""
        wanted = self.distance(other.time) > gap
        time, first = np.unique(np.concatenate((self.time, other.time[wanted])), return_index=True)
        return type(self)(time, np.concatenate((self.price, other.price[wanted]))[first])


def stored_prices(store: CandleStore, symbol: str, start: float, end: float) -> PriceLine:
    """Hourly candles where there are any, then longer ones; short ones, which are slow to read, come last."""
    line = PriceLine()
    days = np.linspace(start, end, int((end - start) // DAY) + 2)
    for interval in sorted(store.intervals(symbol), key=lambda each: (each < HOUR, abs(each - HOUR))):
        if line.distance(days).max() <= DAY / 2:
            break
        line = line.filled_in(PriceLine.of(store.load(symbol, interval).closed_by(end)), interval / 2)
    return line
