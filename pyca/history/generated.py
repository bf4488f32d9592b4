"""A made-up market for demos and tests. Its spells persist by design, so it proves no strategy."""

import numpy as np
from numpy.typing import NDArray

from pyca.history.candles import Candles
from pyca.model import DAY, HOUR

DEFAULT_START = 1_704_067_200  # 2024-01-01, UTC

_DAILY_DRIFTS = (0.010, -0.009, 0.0)  # rising, falling, sideways
_TREND_DAYS = (18, 50)
_DAILY_VOLATILITIES = (0.014, 0.020, 0.045)  # two kinds of calm, and wild
_VOLATILITY_DAYS = (10, 35)
_TAIL_DEGREES = 5  # of Student's t, for the fat tails of real returns
_DAILY_TURNOVER = 40e6  # in the quote currency


def generate(
    seed: int,
    days: float,
    *,
    start: float = DEFAULT_START,
    first_price: float = 40_000.0,
    interval_seconds: int = HOUR,
    volatility_scale: float = 1.0,
    drift_scale: float = 1.0,
) -> Candles:
    """Rising, falling and sideways spells, crossed with calm and wild ones.

    The first candle holds `start`. A longer run of one seed begins with the shorter run.
    """
    count = int(days * DAY // interval_seconds)
    elapsed = np.arange(count) * interval_seconds
    time = int(start // interval_seconds) * interval_seconds + elapsed
    # A stream for each use keeps early draws the same whatever the length.
    trends, moods, shocks, highs, lows, volumes = np.random.default_rng(seed).spawn(6)

    share_of_day = interval_seconds / DAY
    drift = _spells(trends, elapsed, _DAILY_DRIFTS, _TREND_DAYS) * share_of_day * drift_scale
    daily_volatility = _spells(moods, elapsed, _DAILY_VOLATILITIES, _VOLATILITY_DAYS)
    spread = daily_volatility * np.sqrt(share_of_day) * volatility_scale
    shock = shocks.standard_t(_TAIL_DEGREES, count) * np.sqrt(1 - 2 / _TAIL_DEGREES)
    change = drift + spread * shock

    path = first_price * np.exp(np.concatenate(([0.0], np.cumsum(change))))
    opens, closes = path[:-1], path[1:]
    highest = opens * np.exp((change + _bridge_reach(highs, change, spread)) / 2)
    lowest = opens * np.exp((change - _bridge_reach(lows, change, spread)) / 2)
    activity = daily_volatility / np.mean(_DAILY_VOLATILITIES) * (0.6 + 0.5 * np.abs(shock))
    turnover = _DAILY_TURNOVER * share_of_day * activity * volumes.lognormal(0, 0.35, count)

    places = max(2, 5 - int(np.floor(np.log10(first_price))))
    return Candles(
        time=time,
        open=opens.round(places),
        high=np.maximum.reduce([highest, opens, closes]).round(places),
        low=np.minimum.reduce([lowest, opens, closes]).round(places),
        close=closes.round(places),
        volume=(turnover / closes).round(8),
        interval_seconds=interval_seconds,
    )


def _spells(
    random: np.random.Generator, elapsed: NDArray[np.int64], levels: tuple[float, ...], days: tuple[int, int]
) -> NDArray[np.float64]:
    """A level for each candle. Levels take turns in shuffled rounds, so that any year shows them all."""
    values: list[float] = []
    ends = [0.0]
    while ends[-1] <= elapsed.max(initial=0):
        for level in random.permutation(levels):
            values.append(level)
            ends.append(ends[-1] + random.uniform(*days) * DAY)
    return np.array(values)[np.searchsorted(ends[1:], elapsed, side="right")]


def _bridge_reach(
    random: np.random.Generator, change: NDArray[np.float64], spread: NDArray[np.float64]
) -> NDArray[np.float64]:
    """A Brownian path from 0 to `change` peaks at (change + reach) / 2, so wicks fit the volatility."""
    return np.sqrt(change**2 + 2 * spread**2 * random.standard_exponential(len(change)))
