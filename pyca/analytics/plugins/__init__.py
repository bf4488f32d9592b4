"""The built-in plugins: their signals and options.

Every command reads these declarations to check the config, so the arithmetic, which needs NumPy,
is imported only when a plugin runs.
"""

from collections.abc import Mapping
from datetime import timedelta
from typing import Annotated, Any, Literal

from pydantic import Field

from pyca.analytics._plugin import Signal, signal_plugin

_Series = Mapping[str, Any]
_Window = Annotated[timedelta, Field(ge=timedelta(hours=6))]
_Lookback = Annotated[timedelta, Field(ge=timedelta(days=30))]
_DAY = timedelta(days=1)


@signal_plugin(
    trend=Signal("The price is {value}.", values=("falling", "sideways", "rising")),
    volatility=Signal("The market is {value}.", values=("calm", "wild")),
)
def regimes(
    candles: Any,
    method: Literal["kmeans", "meanshift"] = "kmeans",
    k: Annotated[int, Field(ge=2, le=32)] = 4,
    window: _Window = 7 * _DAY,
    lookback: _Lookback = 56 * _DAY,
) -> _Series:
    from pyca.analytics.plugins._regimes import compute

    return compute(candles, method, k, window, lookback)


@signal_plugin(
    volatility=Signal("Recent returns swing by {value} a year (one standard deviation).", "fraction"),
    skewness=Signal("Recent returns have a skewness of {value}; under 0, the big moves were falls."),
    kurtosis=Signal("Recent returns have a kurtosis of {value}; over 3, big moves are unusually common."),
    zscore=Signal("The close is {value} standard deviations from its recent mean.", "standard deviations"),
    drawdown=Signal("The close is {value} under the highest close of the drawdown window.", "fraction"),
)
def stats(candles: Any, window: _Window = 30 * _DAY, drawdown_window: _Window = 364 * _DAY) -> _Series:
    from pyca.analytics.plugins._stats import compute

    return compute(candles, window, drawdown_window)


@signal_plugin(
    below=Signal("The nearest price where volume gathered is {value} below the close.", "fraction"),
    above=Signal("The nearest price where volume gathered is {value} above the close.", "fraction"),
)
def levels(
    candles: Any,
    lookback: Annotated[timedelta, Field(ge=7 * _DAY)] = 30 * _DAY,
    bandwidth: Annotated[float, Field(ge=0.05, le=5)] = 0.25,
) -> _Series:
    from pyca.analytics.plugins._levels import compute

    return compute(candles, lookback, bandwidth)


@signal_plugin(
    slope=Signal("With the noise taken out, the price is moving by {value} a day.", "fraction"),
    noise=Signal("The price jitters around its path by {value} a candle.", "fraction"),
)
def trend(candles: Any, window: Annotated[timedelta, Field(ge=_DAY, le=60 * _DAY)] = 14 * _DAY) -> _Series:
    from pyca.analytics.plugins._trend import compute

    return compute(candles, window)


@signal_plugin(index=Signal("Of the trios of coins that include this one, {value} move as one.", "fraction"))
def herd(
    candles: Any,
    window: Annotated[timedelta, Field(ge=2 * _DAY)] = 30 * _DAY,
    correlation: Annotated[float, Field(gt=0, lt=1)] = 0.7,
) -> _Series:
    from pyca.analytics.plugins._herd import compute

    return compute(candles, window, correlation)


@signal_plugin(
    discount=Signal("A bid {value} under the close has the chosen odds of filling in time.", "fraction")
)
def fill_odds(
    candles: Any,
    odds: Annotated[float, Field(ge=0.05, le=0.95)] = 0.8,
    within: Annotated[timedelta, Field(ge=timedelta(hours=1), le=7 * _DAY)] = _DAY,
    lookback: _Lookback = 49 * _DAY,
) -> _Series:
    from pyca.analytics.plugins._fill_odds import compute

    return compute(candles, odds, within, lookback)
