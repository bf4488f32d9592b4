"""Markets in which the truth is known: no edge at all, or a planted one."""

import math

import numpy as np

from pyca.history.candles import Candles
from pyca.model import DAY, HOUR

START = 1_577_836_800  # 2020-01-01, UTC
YEAR = 365.25 * DAY
_MOOD_MEMORY = 10 * DAY


def fair_market(
    seed: int,
    days: float,
    *,
    clustered: bool = False,
    jumps: bool = False,
    volatility: float = 0.6,
    drift: float = 0.0,
    cycle: float = 0.0,
    cycle_seconds: float = 13 * HOUR,
    first_price: float = 30_000.0,
    interval: int = HOUR,
) -> Candles:
    """By default the price is a martingale, inside candles too, so no order has an edge.

    `volatility` and `drift` are per year. `cycle` is the amplitude of a sine wave, as a share of the price.
    With `jumps`, the price moves once a candle, which then has no wicks.
    """
    random = np.random.default_rng(seed)
    count = int(days * DAY // interval)
    elapsed = np.arange(count + 1) * interval
    spread = np.full(count, volatility * math.sqrt(interval / YEAR))
    if clustered:
        spread *= _moods(random, count, interval)
    # Taking off half the variance makes the price itself, and not its logarithm, the martingale.
    change = spread * random.standard_normal(count) - spread**2 / 2 + drift * interval / YEAR
    change += np.diff(cycle * np.sin(2 * np.pi * (elapsed / cycle_seconds + random.random())))
    path = first_price * np.exp(np.append(0, np.cumsum(change)))
    # The exact law of a Brownian bridge's extremes. Wicks drawn any other way give ladders a real edge.
    up, down = np.sqrt(change**2 + 2 * spread**2 * random.standard_exponential((2, count)))
    if jumps:
        up = down = np.abs(change)
    opens, closes = path[:-1], path[1:]
    highs, lows = opens * np.exp((change + up) / 2), opens * np.exp((change - down) / 2)
    places = max(2, 5 - math.floor(math.log10(first_price)))
    prices = (each.round(places) for each in (opens, highs, lows, closes))
    return Candles(START + elapsed[:-1], *prices, random.lognormal(3, 0.5, count), interval)


def _moods(random: np.random.Generator, count: int, interval: int) -> np.ndarray:
    """Factors on the volatility: spells that last for weeks, and single wild candles for fat tails."""
    memory = math.exp(-interval / _MOOD_MEMORY)
    level, levels = random.standard_normal(), []
    for shock in (random.standard_normal(count) * math.sqrt(1 - memory**2)).tolist():
        level = memory * level + shock
        levels.append(level)
    lasting, passing = 0.5, 0.35
    return np.exp(
        lasting * np.array(levels) + passing * random.standard_normal(count) - lasting**2 - passing**2
    )


def write_csv(candles: Candles, path) -> None:
    rows = "\n".join(",".join(map(str, row)) for row in candles.rows())
    path.write_text(f"time,open,high,low,close,volume\n{rows}\n")
