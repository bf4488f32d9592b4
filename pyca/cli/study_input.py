"""From the options of `backtest` and `tune` to a study. Import it inside commands: it loads NumPy."""

import atexit
import gc
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pyca.backtest.grid import Grid
from pyca.backtest.replay import Progress
from pyca.backtest.study import with_rules
from pyca.cli.context import DEFAULT_PLAN, required_config
from pyca.cli.prices import files_by_symbol, load_prices, market_symbol, with_markets
from pyca.cli.views.output import progress_bar, warn
from pyca.config import fields
from pyca.config.loading import find_config, parse_config, read_document
from pyca.config.settings import DEFAULT_USD_PER_DAY, Config
from pyca.config.state import StatePaths
from pyca.currencies import CASH, pair_of
from pyca.errors import ConfigError, UsageError
from pyca.history.options import Hints
from pyca.history.store import CandleStore, NoCandles
from pyca.signals.running import Markets
from pyca.signals.stored import stored_markets
from pyca.signals.validation import validate_signals


def read_settings(
    given: Path | None,
    symbol: str | None,
    prices: Sequence[str] | None,
    hints: Hints,
    *,
    needs_file: bool = False,
) -> tuple[Config, dict[str, Any]]:
    """The config to test, and its plain values. With none, the dry run's plan, on the first file's market."""
    if find_config(given) or needs_file:
        config = required_config(given)
        return _only_symbol(config, symbol, prices), read_document(Path(str(config.path)))
    (rule,) = DEFAULT_PLAN["buy"]
    if symbol is None and prices:
        symbol = next(
            iter(files_by_symbol(with_markets(prices[:1], hints), None, parse_config(DEFAULT_PLAN)))
        )
    if symbol is not None and (chosen := market_symbol(symbol)) != rule["symbol"]:
        rule = rule | {"name": f"daily-{chosen}", "symbol": chosen}
    document: dict[str, Any] = {"buy": [rule]}
    if (quote := pair_of(str(rule["symbol"])).quote) in CASH:
        document["limits"] = {quote: {"per_day": DEFAULT_USD_PER_DAY}}
    warn(f"there is no config, so this tests a rule that buys {rule['symbol']} for {rule['amount']} a day")
    return parse_config(document), document


def _only_symbol(config: Config, typed: str | None, prices: Sequence[str] | None) -> Config:
    """With --symbol, the rules of other markets stay only if they were given a file."""
    if typed is None:
        return config
    symbol = market_symbol(typed)
    if symbol not in (traded := _traded_symbols(config)):
        raise UsageError(
            f"no enabled rule trades {symbol}; the config trades {', '.join(traded) or 'nothing'}"
        )
    kept = {symbol, *files_by_symbol(prices or (), typed, config)}
    for name, (rule, *_) in config.baskets.items():
        if (
            rule.enabled
            and symbol in rule.weights
            and (missing := [each for each in rule.weights if each not in kept])
        ):
            raise UsageError(
                f'basket "{name}" is tested whole, so it needs prices for {missing[0]} too; leave out --symbol, '
                "and give each market's file as --prices SYMBOL=FILE"
            )
    tested = {name: kept >= rule.weights.keys() for name, (rule, *_) in config.groups.items()}
    if left_out := [table.name for table in config.tables if table.enabled and not tested[table.name]]:
        warn(f"left out, as they do not trade {symbol}: {', '.join(left_out)}")
    return with_rules(config, (rule for rule in config.rules if tested[rule.table_name]))


def load_history(
    config: Config,
    paths: StatePaths,
    prices: Sequence[str] | None,
    symbol: str | None,
    hints: Hints,
) -> Markets:
    """The files given, or else the store. Every market that an enabled rule trades must be there."""
    traded = _traded_symbols(config)
    enabled = with_rules(config, (rule for rule in config.rules if rule.enabled))
    if prices:
        given = files_by_symbol(prices, symbol, enabled)
        if missing := [each for each in traded if each not in given]:
            raise UsageError(
                f"no prices for {missing[0]}; add --prices {missing[0]}=FILE, "
                "or test the rules of one market with --symbol"
            )
        return Markets(load_prices(prices, symbol, enabled, hints))
    try:
        history = stored_markets(CandleStore.of(paths))
    except NoCandles:
        history = Markets({})
    if missing := [each for each in traded if each not in history.candles]:
        raise NoCandles(
            f"no {missing[0]} candles in {paths.candles}. Pass a file with --prices, or store some with "
            "`pyca history import` or `pyca history sync` (for --demo, play `pyca demo` with this config)"
        )
    return history


def further_markets(config: Config, history: Markets) -> list[str]:
    """Those whose files no rule needs."""
    return [symbol for symbol in history.candles if symbol not in _traded_symbols(config)]


def _traded_symbols(config: Config) -> list[str]:
    return list(dict.fromkeys(rule.symbol for rule in config.rules if rule.enabled))


def parse_windows(window: str | None, step: str | None) -> tuple[int, int] | None:
    """A window's length, and the step from one to the next."""
    if window is None:
        if step is not None:
            raise UsageError("--step goes with --window, as in --window 365d --step 30d")
        return None
    return _duration("--window", window), _duration("--step", "30d" if step is None else step)


def _duration(flag: str, typed: str) -> int:
    try:
        return fields.parse_duration(typed)
    except ValueError:
        raise UsageError(f"{flag} takes a number and a unit, such as 365d or 12w, not {typed!r}") from None


def command_with_write(config: Config) -> str | None:
    """This command line again, with --write. None where there is no config to write to."""
    return shlex.join(["pyca", *sys.argv[1:], "--write"]) if config.path else None


def check_new_signals(config: Config, grid: Grid) -> None:
    """A discount given to --vary can name a signal that the config does not."""
    known = {name for rule in config.rules for name in rule.signals}
    if new := {rule.signals: rule for rule in grid.variants if rule.signals - known}:
        try:
            validate_signals(with_rules(config, new.values()))
        except ConfigError as error:
            raise UsageError(f"with the values of --vary, {error}") from None


@contextmanager
def showing_progress(label: str) -> Iterator[Progress]:
    gc.set_threshold(100_000)  # loading numba and replaying make many objects and few cycles
    atexit.register(gc.freeze)  # or Python searches them all for cycles, only to exit
    with progress_bar() as bar:
        task = bar.add_task(label, total=1)
        yield lambda share: bar.update(task, completed=share)
