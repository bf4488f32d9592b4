"""From the options of `analyze` to its subject. Import it inside the command: it loads NumPy."""

import math
from collections.abc import Sequence
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from pyca.cli.prices import config_symbols, is_bare, load_prices, market_symbol, with_markets
from pyca.cli.views.analysis import Subject
from pyca.config import fields
from pyca.config.settings import Analytics, Config, did_you_mean
from pyca.config.state import StatePaths
from pyca.errors import PycaError, UsageError
from pyca.history.options import Hints
from pyca.history.store import CandleStore, NoCandles
from pyca.signals.registry import all_plugins
from pyca.signals.running import Markets
from pyca.signals.stored import stored_markets
from pyca.text import iso


def parse_as_of(typed: str, config: Config) -> int:
    try:
        return config.moment(TypeAdapter(fields.Moment).validate_python(typed))
    except ValidationError:
        raise UsageError(
            f"--as-of must be a date or a time such as 2020-03-13 or 2020-03-13T12:00:00Z, not {typed!r}"
        ) from None


def parse_device(typed: str) -> str:
    try:
        return Analytics(device=typed.strip().lower()).device
    except ValidationError:
        raise UsageError(f"--device must be auto, cpu, cuda or cuda:N, not {typed!r}") from None


def chosen_plugins(typed: Sequence[str] | None, config: Config) -> list[str]:
    known = all_plugins(config)
    for name in typed or ():
        if name not in known:
            hint = did_you_mean(name, known) or f"; the plugins are {', '.join(known)}"
            raise UsageError(f"there is no plugin `{name}`{hint}")
    return list(dict.fromkeys(typed or known))


def find_subject(
    config: Config,
    paths: StatePaths,
    prices: Sequence[str] | None,
    typed_symbol: str | None,
    hints: Hints,
    as_of: int | None,
) -> Subject:
    """Without --symbol: the first file's market, or the first stored one that the config trades."""
    until = math.inf if as_of is None else as_of
    unnamed = None
    if prices and typed_symbol is None:
        prices = with_markets(prices, hints)
        unnamed = Path(prices[0]).name if is_bare(prices[0]) else None
    if prices:
        markets = Markets(load_prices(prices, typed_symbol, config, hints))
        preferred = list(markets.candles)
    else:
        markets = _stored(paths, until)
        preferred = [*(each for each in config_symbols(config) if each in markets.candles), *markets.candles]
    symbol = preferred[0] if typed_symbol is None else market_symbol(typed_symbol)
    if symbol not in markets.candles:
        source = "among the files given" if prices else f"in {paths.candles}"
        raise PycaError(f"no {symbol} candles {source}; there are {', '.join(markets.candles)}")

    given = markets.candles[symbol]
    candles = given.closed_by(until)
    if not candles:
        first = iso(int(given.time[0]) + given.interval_seconds)
        raise PycaError(f"no {symbol} candle had closed by {iso(until)}; the first closes at {first}")
    moment = int(candles.time[-1]) + candles.interval_seconds if as_of is None else as_of
    is_demo = paths.mode == "demo" and not prices
    return Subject(symbol, candles, markets.hourly().closed_by(moment), moment, is_demo, unnamed)


def _stored(paths: StatePaths, until: float) -> Markets:
    try:
        markets = stored_markets(CandleStore.of(paths), as_of=until)
    except NoCandles:
        markets = Markets({})
    if markets.candles:
        return markets
    advice = (
        "Run `pyca demo` first"
        if paths.mode == "demo"
        else "Fetch some with `pyca history sync`, pass a file with --prices, "
        "or run `pyca demo` and then `pyca analyze --demo`"
    )
    raise NoCandles(f"no candles in {paths.candles}. {advice}")
