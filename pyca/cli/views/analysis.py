"""The input and output of `pyca analyze`. Import it inside the command: it loads NumPy."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from pydantic import TypeAdapter, ValidationError

from pyca.analytics.device import Device
from pyca.cli.prices import config_symbols, load_prices, market_symbol
from pyca.cli.views.output import console, print_json, print_rows
from pyca.config import fields
from pyca.config.settings import Analytics, Config, did_you_mean
from pyca.config.state import StatePaths
from pyca.errors import PycaError, UsageError
from pyca.history.candles import Candles
from pyca.history.store import CandleStore, NoCandles
from pyca.signals.registry import all_plugins
from pyca.signals.running import Markets
from pyca.signals.stored import stored_markets
from pyca.text import counted, duration, iso

if TYPE_CHECKING:  # it loads numba, which a mistyped option need not wait for
    from pyca.signals.analysis import Analysis, RegimeReturns


@dataclass(frozen=True, slots=True)
class Subject:
    symbol: str
    candles: Candles  # as given, up to `as_of`
    markets: Markets  # as plugins see them
    as_of: int
    is_demo: bool

    @property
    def last_close_at(self) -> int:
        return int(self.candles.time[-1]) + self.candles.interval_seconds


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
    date_order: str | None,
    as_of: int | None,
) -> Subject:
    """Without --symbol: the first file's market, or the first stored one that the config trades."""
    until = math.inf if as_of is None else as_of
    if prices:
        markets = Markets(load_prices(prices, typed_symbol, config, date_order))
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
    return Subject(
        symbol, candles, markets.hourly().closed_by(moment), moment, paths.mode == "demo" and not prices
    )


def _stored(paths: StatePaths, until: float) -> Markets:
    try:
        markets = stored_markets(CandleStore(paths.candles), as_of=until)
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


def print_document(subject: Subject, analysis: "Analysis", device: Device) -> None:
    print_json(
        {
            "symbol": subject.symbol,
            "device": device.name,
            "as_of": iso(subject.as_of),
            "last_close_at": iso(subject.last_close_at),
            "signals": {each.name: each.value for each in analysis.signals},
            "units": {each.name: each.unit or None for each in analysis.signals},
            "meanings": {each.name: each.sentence for each in analysis.signals},
            "regimes": list(map(asdict, analysis.regimes)),
            "problems": analysis.failures,
        }
    )


def print_tables(subject: Subject, analysis: "Analysis", device: Device, config: Config) -> None:
    out = console()
    candles, seen = subject.candles, subject.markets.candles[subject.symbol]
    joined = "" if seen.interval_seconds == candles.interval_seconds else f", joined into {len(seen):,}"
    market = " in the demo's market" if subject.is_demo else ""
    out.print(f"{subject.symbol}{market} as of {iso(subject.as_of)}, last close {candles.close[-1]:,.10g}")
    out.print(
        f"{counted(len(candles), 'candle')} of {duration(candles.interval_seconds)}{joined}, on {device}"
    )
    if (age := subject.as_of - subject.last_close_at) > config.analytics.stale_after:
        out.print(
            f"The last candle closed {duration(age)} before that: to a rule, these values would be stale."
        )
    if others := [symbol for symbol in subject.markets.candles if symbol != subject.symbol]:
        out.print(f"Also here: {', '.join(others)}. Choose one with --symbol.")

    signals = [(each.name, each.shown, each.unit, each.sentence) for each in analysis.signals]
    print_rows(("Signal", "Value", "Unit", "Meaning"), signals, numbers=("Value",))
    if analysis.regimes:
        out.print("Returns of the next candle, after each regime")
        numbers = ("Candles", "Share", "Mean a day", "Volatility a year", "Skewness", "Kurtosis")
        print_rows(("Regime", *numbers), list(map(_regime_cells, analysis.regimes)), numbers=numbers)
        out.print(
            "A mean within about twice its standard error (±) could be chance. `pyca tune` tests a rule."
        )


def _regime_cells(row: "RegimeReturns") -> Sequence[str]:
    error = "" if row.standard_error is None else f" ±{row.standard_error:.2%}"
    return (
        "all" if row.trend == "all" else f"{row.trend}, {row.volatility}",
        f"{row.candles:,}",
        f"{row.share:.0%}",
        f"{row.mean_per_day:+.2%}{error}",
        f"{row.volatility_per_year:.0%}",
        *("-" if each is None else f"{each:.2f}" for each in (row.skewness, row.kurtosis)),
    )
