"""Candles and configs for the tests of signals."""

import numpy as np

from pyca.config.loading import parse_config
from pyca.history.candles import Candles
from pyca.history.generated import DEFAULT_START, generate
from pyca.model import HOUR
from pyca.signals.registry import BUILT_IN
from pyca.signals.series import compute_signals

RULE = {"name": "daily-btc", "symbol": "btcusd", "amount": 25, "every": "1d"}


def config_with(path=None, analytics=None, gemini=None, **rule):
    document = {"buy": [RULE | rule], "analytics": analytics or {}, "gemini": gemini or {}}
    return parse_config(document, path)


def reading(*signals):
    """`when` clauses that read these numbers."""
    return [{"signal": name, "above": 0} for name in signals]


def from_closes(closes, volume=None, interval=HOUR, start=DEFAULT_START):
    closes = np.asarray(closes, dtype=float)
    volume = np.zeros(len(closes)) if volume is None else volume
    return Candles(
        start + interval * np.arange(len(closes)), closes, closes, closes, closes, volume, interval
    )


def walk(seed, count, step=0.004):
    return 100 * np.exp(np.cumsum(np.random.default_rng(seed).normal(0, step, count)))


def three_coins(seed, days, interval=HOUR):
    """A generated market, and two that partly follow it."""
    leader = generate(seed, days, interval_seconds=interval)
    markets = {"btcusd": leader}
    for number, symbol in enumerate(("ethusd", "ltcusd"), 1):
        own = walk(seed + number, len(leader), 0.003 * np.sqrt(interval / HOUR))
        markets[symbol] = from_closes(leader.close * own / 1000, leader.volume, interval)
    return markets


def signals_of(markets, names=BUILT_IN, device="cpu", daily=None, **options):
    """The whole series for btcusd, from plugins that must not fail."""
    markets = markets if isinstance(markets, dict) else {"btcusd": markets}
    history = compute_signals(config_with(analytics=options), markets, names, device, daily=daily)
    assert not history.warnings
    return history


def arrays(history):
    return {name: series.values for name, series in history.markets["btcusd"].series.items()}


def last(history):
    return history.at("btcusd", np.inf)


def write_csv(path, candles):
    rows = (",".join(map(repr, row)) for row in candles.rows())
    path.write_text("\n".join(("time,open,high,low,close,volume", *rows)))
    return path
