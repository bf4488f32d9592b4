"""The built-in plugins: their signals and options.

Every command reads these declarations to check the config, so the arithmetic, which needs NumPy,
is imported only when a plugin runs.
"""

from collections.abc import Mapping
from datetime import timedelta
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from pyca.analytics._plugin import Signal, signal_plugin

_Series = Mapping[str, Any]
_DAY = timedelta(days=1)
_Window = Annotated[timedelta, Field(ge=timedelta(hours=6), le=364 * _DAY)]
_Lookback = Annotated[timedelta, Field(ge=21 * _DAY)]


def _whole_days(span: timedelta) -> timedelta:
    if span % _DAY or span < 2 * _DAY:
        raise ValueError('must be whole days, and at least "2d"')
    return span


_Days = Annotated[timedelta, AfterValidator(_whole_days)]

# With the defaults, a window, a lookback and a week between refits fit in the 61 days of hourly
# candles that Gemini serves, so a new install gives the values that a backtest over years does.
_FOR_REGIMES = "three to four weeks of recent candles (`window`, then a week of fitting up to a Monday)"
_FOR_STATS = "recent candles that span `window` (30 days by default)"
_FOR_LEVELS = "candles for half of `lookback` (15 days by default), and a level {} the close"
_FOR_TREND = "recent candles that span `window` (14 days by default)"


@signal_plugin(
    mayer=Signal(
        "The close is {value} times its long average (200 days by default); under 1, it is below that average.",
        needs="a daily close for each day of `average` (200 by default)",
    ),
    rsi=Signal(
        "The relative strength index is {value}; under 30 is called oversold, and over 70 overbought.",
        "0 to 100",
        needs="a daily close for each day of `rsi` (14 by default), and one more",
    ),
)
def indicators(candles: Any, average: _Days = 200 * _DAY, rsi: _Days = 14 * _DAY) -> _Series:
    from pyca.analytics.plugins._indicators import compute

    return compute(candles, average.days, rsi.days)


@signal_plugin(
    trend=Signal(
        "The market is in a {value} regime, judged by the close against its recent average.",
        values=("falling", "sideways", "rising"),
        needs=_FOR_REGIMES,
    ),
    volatility=Signal(
        "The market is {value}; wild starts at a volatility of about 70% a year.",
        values=("calm", "wild"),
        needs=_FOR_REGIMES,
    ),
)
def regimes(
    candles: Any,
    method: Literal["kmeans", "meanshift"] = "kmeans",
    k: Annotated[int, Field(ge=2, le=32)] = 4,
    window: _Window = 14 * _DAY,
    lookback: _Lookback = 35 * _DAY,
) -> _Series:
    from pyca.analytics.plugins._regimes import compute

    return compute(candles, method, k, window, lookback)


@signal_plugin(
    volatility=Signal(
        "Recent returns have a standard deviation of {value} a year.", "fraction", needs=_FOR_STATS
    ),
    skewness=Signal(
        "Recent returns have a skewness of {value}; under 0, the big moves were mostly falls.",
        needs=f"{_FOR_STATS}, and a price that moves",
    ),
    kurtosis=Signal(
        "Recent returns have a kurtosis of {value}; over 3, big moves outnumber a normal curve's.",
        needs=f"{_FOR_STATS}, and a price that moves",
    ),
    zscore=Signal(
        "The close is {value} standard deviations from its recent mean.",
        "standard deviations",
        needs=_FOR_STATS,
    ),
    drawdown=Signal(
        "The close is {value} under the highest known price of the drawdown window.",
        "fraction",
        needs="14 days of candles",
    ),
)
def stats(
    candles: Any,
    window: _Window = 30 * _DAY,
    drawdown_window: Annotated[timedelta, Field(ge=timedelta(hours=2))] = 364 * _DAY,
) -> _Series:
    from pyca.analytics.plugins._stats import compute

    return compute(candles, window, drawdown_window)


@signal_plugin(
    below=Signal(
        "The nearest price at which volume gathered is {value} below the close.",
        "fraction",
        needs=_FOR_LEVELS.format("below"),
    ),
    above=Signal(
        "The nearest price at which volume gathered is {value} above the close.",
        "fraction",
        needs=_FOR_LEVELS.format("above"),
    ),
)
def levels(
    candles: Any,
    lookback: Annotated[timedelta, Field(ge=7 * _DAY)] = 30 * _DAY,
    bandwidth: Annotated[float, Field(ge=0.05, le=5)] = 0.15,
) -> _Series:
    from pyca.analytics.plugins._levels import compute

    return compute(candles, lookback, bandwidth)


@signal_plugin(
    slope=Signal(
        "With the noise taken out, the price is moving by {value} a day.", "fraction", needs=_FOR_TREND
    ),
    noise=Signal("The price jitters around its path by {value} a candle.", "fraction", needs=_FOR_TREND),
)
def trend(candles: Any, window: _Window = 14 * _DAY) -> _Series:
    from pyca.analytics.plugins._trend import compute

    return compute(candles, window)


@signal_plugin(
    index=Signal(
        "The coins move as one to a degree of {value}, from 0 (unrelated) to 1 (in lockstep).",
        needs="recent candles of three or more markets, for most of `window` (30 days by default)",
    )
)
def herd(candles: Any, window: _Window = 30 * _DAY) -> _Series:
    from pyca.analytics.plugins._herd import compute

    return compute(candles, window)


@signal_plugin(
    discount=Signal(
        "A bid {value} under the close fills at the chosen odds (by default, 80% within a day).",
        "fraction",
        needs="three to five weeks of recent candles",
    )
)
def fill_odds(
    candles: Any,
    odds: Annotated[float, Field(ge=0.05, le=0.95)] = 0.8,
    within: Annotated[timedelta, Field(ge=timedelta(hours=1), le=7 * _DAY)] = _DAY,
    lookback: _Lookback = 42 * _DAY,
) -> _Series:
    from pyca.analytics.plugins._fill_odds import compute

    return compute(candles, odds, within, lookback)
