"""Each regime as a saver meets it: day by day, in spells, and with what came after. None of it is a forecast."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pyca.history.candles import Candles
from pyca.model import DAY
from pyca.signals.series import MarketSignals

LOOK_BACK_DAYS = 14
HORIZONS_DAYS = (7, 30)
ANY_DAY = "any day"

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True, slots=True)
class Followed:
    """The price's change over the next days, as fractions. 8 in 10 lay from `low` to `high`."""

    days: int
    cases: int
    median: float
    low: float
    high: float
    share_higher: float


@dataclass(frozen=True, slots=True)
class RegimeProfile:
    """A day has the regime that held at its close, in UTC."""

    name: str
    signal: str | None
    days: int
    share: float
    change_before: float | None  # the median, over the LOOK_BACK_DAYS up to such a day
    daily_move: float | None  # the median size of such a day's own change
    spells: int | None
    median_spell_days: float | None
    longest_spell_days: int | None
    current_spell_days: int | None  # if it holds on the last day
    followed: list[Followed]


def regime_profiles(candles: Candles, market: MarketSignals) -> list[RegimeProfile]:
    """One for each trend and volatility that occurred, and then one for any day that has a regime."""
    # The newest candle stands for a day that is not over.
    days, last_rows = np.unique((market.close_times[::-1] - 1) // DAY, return_index=True)
    rows, places = len(candles) - 1 - last_rows, days - days[0]
    closes = np.full(places[-1] + 1, np.nan)
    closes[places] = candles.close[rows]

    masks: dict[tuple[str, str | None], Mask] = {}
    for signal in ("regimes.trend", "regimes.volatility"):
        values = np.full(len(closes), -1)
        values[places] = market.series[signal].values[rows]
        masks |= {(label, signal): values == at for at, label in enumerate(market.series[signal].labels)}
    known = masks[ANY_DAY, None] = values >= 0
    return [_profile(*names, chosen, known, closes) for names, chosen in masks.items() if chosen.any()]


def _profile(name: str, signal: str | None, chosen: Mask, known: Mask, closes: Floats) -> RegimeProfile:
    def changes(days: int) -> Floats:
        """From each chosen day to so many later; or, if negative, from so many earlier."""
        padded = np.pad(closes, abs(days), constant_values=np.nan)
        other = padded[abs(days) + days :][: len(closes)]
        ratios: Floats = (other / closes if days > 0 else closes / other)[chosen] - 1
        return ratios[np.isfinite(ratios)]

    def followed(days: int, after: Floats) -> Followed:
        low, median, high = np.percentile(after, (10, 50, 90)).tolist()
        return Followed(days, len(after), median, low, high, float((after > 0).mean()))

    starts, stops = np.flatnonzero(np.diff(chosen, prepend=False, append=False)).reshape(-1, 2).T
    spells = stops - starts
    return RegimeProfile(
        name,
        signal,
        days=int(chosen.sum()),
        share=float(chosen.sum() / known.sum()),
        change_before=_median(changes(-LOOK_BACK_DAYS)),
        daily_move=_median(np.abs(changes(-1))),
        spells=len(spells) if signal else None,
        median_spell_days=float(np.median(spells)) if signal else None,
        longest_spell_days=int(spells.max()) if signal else None,
        current_spell_days=int(spells[-1]) if signal and chosen[-1] else None,
        followed=[followed(days, after) for days in HORIZONS_DAYS if len(after := changes(days))],
    )


def _median(values: Floats) -> float | None:
    return float(np.median(values)) if len(values) else None
