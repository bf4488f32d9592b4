"""The page of `pyca analyze --out`."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from pyca import text
from pyca.config.settings import Config
from pyca.currencies import Pair
from pyca.history.candles import Candles
from pyca.history.cleaning import describe_jumps
from pyca.model import Side
from pyca.reports.output import replacing
from pyca.reports.pages.activity import Trades
from pyca.reports.pages.charts import Columns, charts_of
from pyca.reports.pages.prices import PriceLine
from pyca.reports.pages.regimes import changes_of
from pyca.reports.pages.rendering import render
from pyca.signals import regime_profiles
from pyca.signals.analysis import Analysis


class _Market(NamedTuple):
    symbol: str
    pair: Pair
    side: Side = Side.BUY


def write_analysis_page(
    analysis: Analysis, candles: Candles, name: str, pair: Pair, config: Config, path: Path
) -> None:
    """`name` is the market's symbol, or else the file's name; then `pair` is blank."""
    prices, market = PriceLine.of(candles), _Market(name, pair)
    start, end = prices.time[0], prices.time[-1]
    columns = Columns.over(start, end, config.zone)
    changes = changes_of(analysis.regime_series) if analysis.regime_series else {}
    first, last = (text.day(each, config.zone) for each in (start, end - 1))
    count = text.counted(len(candles), "candle")
    page = render(
        "analysis.html",
        has_charts=True,
        analysis=analysis,
        warnings=[*describe_jumps(candles), *analysis.failures],
        market=market,
        span=f"{count} of {text.duration(candles.interval_seconds)}, from {first} to {last}",
        last_day=last,
        charts=charts_of(market, columns, Trades(*np.empty((4, 0))), prices, changes, None),
        method=regime_profiles,
    )
    with replacing(path) as file:
        file.write(page)
