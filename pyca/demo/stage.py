"""What a demo plays: its rules, its candles and its dates."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from importlib.resources import files
from pathlib import Path
from string import Template
from zlib import crc32

import tomlkit

from pyca import text
from pyca.config.loading import read_text
from pyca.config.settings import Config
from pyca.currencies import pair_of
from pyca.errors import UsageError
from pyca.exchange.paper.moving import dollars
from pyca.history.candles import Candles
from pyca.history.generated import DEFAULT_START, generate
from pyca.model import DAY

BASKET_SYMBOLS = ("btcusd", "ethusd", "solusd")
_WARM_UP_DAYS = 61  # the hourly candles that Gemini serves, so signals start as they would live


@dataclass(frozen=True, slots=True)
class Stage:
    candles: Mapping[str, Candles]
    start: int
    end: int
    label: str


def generated_stage(symbols: list[str], days: int, seed: int, *, from_today: bool) -> Stage:
    start = int(time.time() // DAY * DAY if from_today else DEFAULT_START)
    candles = {}
    for symbol in symbols:
        pair = pair_of(symbol)
        candles[symbol] = generate(
            seed if symbol == "btcusd" else seed + crc32(symbol.encode()),
            days + _WARM_UP_DAYS,
            start=start - _WARM_UP_DAYS * DAY,
            first_price=dollars(pair.base) / dollars(pair.quote),
        )
    return Stage(candles, start, start + days * DAY, f"a generated market (seed {seed}), not real prices")


def recorded_stage(candles: Mapping[str, Candles], days: int) -> Stage:
    """The first `days` that every file covers."""
    start = max(int(each.time[0]) for each in candles.values())
    end = min(start + days * DAY, *(int(each.time[-1]) + each.interval_seconds for each in candles.values()))
    if end <= start:
        raise UsageError(f"the price files for {', '.join(candles)} have no time in common")
    played = {symbol: each.closed_by(end) for symbol, each in candles.items()}
    return Stage(played, start, end, "prices from a file, with simulated fills")


def built_in_rules(stage: Stage) -> str:
    """A config for the stage's first market, whose sell rule waits while the price is a quarter under its start.

    It has a basket too, if the stage has those markets.
    """
    symbol, candles = next(iter(stage.candles.items()))
    pair = pair_of(symbol)
    floor = Decimal(f"{0.75 * candles.between(stage.start, None).close[0]:.2g}")
    template = Template(files(__package__).joinpath("rules.toml").read_text("utf-8"))
    rules = template.substitute(
        first_sale=text.iso(stage.start + 3 * DAY),
        symbol=symbol,
        coin=pair.base.lower(),
        quote=pair.quote,
        min_price=text.plain(floor),
    )
    has_basket = set(BASKET_SYMBOLS) <= set(stage.candles)
    return rules + files(__package__).joinpath("basket.toml").read_text("utf-8") * has_basket


def with_herd(symbols: list[str], config: Config) -> list[str]:
    """`herd.index` compares three coins or more, so a rule that reads it gets company."""
    reads_herd = any("herd.index" in rule.signals for rule in config.rules)
    return list(dict.fromkeys([*symbols, *(("btcusd", "ethusd", "avaxusd") if reads_herd else ())]))


def has_dates(config: Config) -> bool:
    return any(rule.start or rule.end for rule in config.rules)


def without_secrets(path: Path) -> str:
    """The user's config as it is kept beside the demo's ledger, for its page. Alert URLs are secrets."""
    document = tomlkit.parse(read_text(path))
    return tomlkit.dumps(
        {key: value for key, value in document.unwrap().items() if key not in ("alerts", "gemini", "kraken")}
    )
