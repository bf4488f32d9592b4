"""Regimes to shade a chart with. They come from a child process, so that no failure there costs the page."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from pyca.config.settings import Alerts, Config
from pyca.errors import PycaError
from pyca.history.store import CandleStore
from pyca.reports.pages.activity import Floats
from pyca.signals.isolation import ChildFailed, IsolatedCall

if TYPE_CHECKING:
    from pyca.signals.series import MarketSignals

_TIMEOUT = 120  # the first run compiles its kernels
_SHOWN = dict.fromkeys(("falling", "sideways", "rising"), "regimes.trend") | {"wild": "regimes.volatility"}

Changes = dict[str, list[int]]  # by regime: the times at which it begins, ends, begins, ...


@dataclass(frozen=True, slots=True)
class Regimes:
    changes: dict[str, Changes] = field(default_factory=dict)  # by symbol
    problem: str | None = None


def changes_of(market: "MarketSignals") -> Changes:
    changes = {}
    for regime, name in _SHOWN.items():
        series = market.series.get(name)
        if series and regime in series.labels:
            # A value holds from its candle's close to the next one's.
            is_on = series.values[:-1] == series.labels.index(regime)
            flips = np.flatnonzero(np.diff(is_on, prepend=False, append=False))
            changes[regime] = market.close_times[flips].tolist()
    return changes


def mostly_on(changes: Sequence[int], starts: Floats, ends: Floats) -> NDArray[np.bool_]:
    """Whether a regime held for more than half of each span."""
    if not changes:
        return np.zeros(len(starts), dtype=np.bool_)
    lengths = np.diff(changes, prepend=changes[0])
    lengths[::2] = 0
    before, after = np.interp([starts, ends], changes, np.cumsum(lengths))
    return np.asarray(after - before > (ends - starts) / 2)


class RegimeFinder:
    """It keeps its last answer until the candles or the options change, for a page that refreshes."""

    def __init__(self) -> None:
        self._question: object = None
        self._answer = Regimes()

    def find(self, config: Config, candles: Path, symbols: Sequence[str]) -> Regimes:
        if not symbols or not candles.exists():
            return Regimes()
        options = json.dumps(config.analytics.plugins, default=str)
        question = (options, candles, candles.stat().st_mtime_ns, tuple(symbols))
        if question != self._question:
            without_secrets = config.model_copy(update={"alerts": Alerts()})
            try:
                answer = Regimes(
                    **IsolatedCall(_in_child, without_secrets, candles, symbols).result(_TIMEOUT)
                )
            except ChildFailed as failure:
                answer = Regimes(problem=f"their computation {failure}")
            self._question, self._answer = question, answer
        return self._answer


def _in_child(config: Config, path: Path, symbols: Sequence[str]) -> dict[str, object]:
    from pyca.signals.series import compute_signals
    from pyca.signals.stored import stored_markets

    try:
        markets = stored_markets(CandleStore(path), symbols)
        if not markets.candles:
            return {}
        history = compute_signals(config, markets.candles, ["regimes"], "cpu", daily=markets.daily)
    except PycaError as error:
        return {"problem": str(error)}
    changes = {symbol: changes_of(market) for symbol, market in history.markets.items()}
    failures = [failure for market in history.markets.values() for failure in market.failures]
    return {"changes": changes, "problem": failures[0] if failures else None}
