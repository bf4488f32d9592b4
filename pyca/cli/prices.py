"""`--prices` and `--symbol`, the same in every command. Import it inside commands: it loads NumPy."""

import os
import re
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from pyca.cli.views.output import warn
from pyca.config.settings import Config
from pyca.currencies import has_known_quote, pair_of
from pyca.errors import UsageError
from pyca.history.candles import Candles
from pyca.history.cleaning import describe_gaps
from pyca.history.combining import combine
from pyca.history.options import NO_HINTS, Hints
from pyca.text import counted, duration

if TYPE_CHECKING:
    from pyca.history.reader import Reading

_SYMBOL_AND_FILE = re.compile(r"\s*([A-Za-z0-9]+[-/_]?[A-Za-z0-9]+)\s*=\s*(.*)", re.DOTALL)


def market_symbol(typed: str) -> str:
    """BTC/USD and btc-usd are both btcusd."""
    symbol = re.sub(r"[-/_\s]", "", typed.lower())
    if not re.fullmatch(r"[a-z0-9]{4,20}", symbol):
        raise UsageError(f'{typed!r} is not a symbol; write the coin and its currency, like "btcusd"')
    return symbol


def doubt_symbol(symbol: str) -> None:
    """Only a warning, since an exchange may add a currency."""
    if not has_known_quote(symbol):
        warn(f'{symbol} does not end in a currency that pyca knows; a symbol names both, like "btcusd"')


def config_symbols(config: Config) -> list[str]:
    return list(dict.fromkeys(rule.symbol for rule in config.rules))


def read_price_file(path: str, symbol: str, hints: Hints) -> "Reading":
    """Warnings go to stderr."""
    from pyca.history.reader import read_prices  # it imports pandas, which is slow
    from pyca.history.whose import market_in_name

    reading = read_prices(path, symbol=symbol, **asdict(hints))
    for message in reading.warnings:
        warn(message)
    named = market_in_name(path)
    if named and pair_of(named).base != pair_of(symbol).base:
        warn(f"{path}: its name says {named}, but it is used as {symbol}")
    return reading


def _symbol_and_file(argument: str) -> re.Match[str] | None:
    """A file may have "=" in its own name."""
    return None if os.path.exists(argument) else _SYMBOL_AND_FILE.fullmatch(argument)


def with_markets(prices: Sequence[str], hints: Hints) -> list[str]:
    """Each bare file that says which market it holds, as SYMBOL=FILE."""
    from pyca.history.whose import stated_market

    return [
        f"{market}={each}" if is_bare(each) and (market := stated_market(each, hints)) else each
        for each in prices
    ]


def is_bare(argument: str) -> bool:
    return _symbol_and_file(argument) is None


def files_by_symbol(prices: Sequence[str], symbol: str | None, config: Config) -> dict[str, list[str]]:
    """A bare file serves `symbol`, else the config's only symbol."""
    defaults = [market_symbol(symbol)] if symbol is not None else config_symbols(config)
    files: dict[str, list[str]] = {}
    for argument in prices:
        if named := _symbol_and_file(argument):
            owner, path = market_symbol(named[1]), named[2]
        elif len(defaults) == 1:
            owner, path = defaults[0], argument
        else:
            raise UsageError(
                f"which market is {argument}? The config trades {', '.join(defaults) or 'none'}; "
                f"write it as {next(iter(defaults), 'btcusd')}={argument}"
            )
        if not path:
            raise UsageError(f"{argument!r} names no file")
        files.setdefault(owner, []).append(path)
    return files


def check_output(option: str, path: Path | None, config: Config, prices: Sequence[str] | None) -> None:
    """Before the long work, so that it is not lost; and never over one of the command's own inputs."""
    if path is None:
        return
    if path.is_dir() or not path.absolute().parent.is_dir():
        raise UsageError(f"{option} {path}: name a file, in a folder that exists")
    inputs = [config.path, *(part for each in prices or () for part in (each, each.partition("=")[2]))]
    if path.exists() and any(each and os.path.exists(each) and path.samefile(each) for each in inputs):
        raise UsageError(f"{option} {path} would overwrite an input; name another file")


def load_prices(
    prices: Sequence[str] | None, symbol: str | None, config: Config, hints: Hints = NO_HINTS
) -> dict[str, Candles]:
    """Candles by symbol, in the order given. Several files for one symbol are joined."""
    return {
        owner: _joined(owner, paths, hints)
        for owner, paths in files_by_symbol(prices or (), symbol, config).items()
    }


def _joined(symbol: str, paths: list[str], hints: Hints) -> Candles:
    candles = read_price_file(paths[0], symbol, hints).candles
    for path in paths[1:]:
        more = read_price_file(path, symbol, hints).candles
        if more.interval_seconds != candles.interval_seconds:
            raise UsageError(
                f"{paths[0]} has candles of {duration(candles.interval_seconds)} and {path} of "
                f"{duration(more.interval_seconds)}, so they cannot both be {symbol}. "
                "If they are different markets, write each as SYMBOL=FILE"
            )
        candles, conflicts = combine(candles, more)
        if conflicts * 2 > len(more):
            raise UsageError(
                f"{paths[0]} and {path} have different prices for the same times, so they cannot both be "
                f"{symbol}. If they are different markets, write each as SYMBOL=FILE"
            )
        if conflicts:
            warn(f"{path}: skipped {counted(conflicts, 'candle')} in conflict with an earlier file")
    for gaps in describe_gaps(candles) if len(paths) > 1 else ():
        warn(f"{symbol}, over all its files: {gaps}")
    return candles
