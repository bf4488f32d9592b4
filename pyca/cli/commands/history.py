"""`pyca history`: fill the candle store, and look into it."""

from typing import Annotated

import typer

from pyca.cli.app import app
from pyca.cli.options import ConfigOption, DemoOption, DryRunOption, JsonOption, StateDirOption, SymbolOption
from pyca.cli.price_options import CloseColumnOption, DateOrderOption, TimeColumnOption, TimezoneOption

history = typer.Typer(
    help="Import, fetch and list stored candles.", no_args_is_help=True, rich_markup_mode=None
)
app.add_typer(history, name="history")


@history.command("import")
def import_file(
    file: Annotated[
        str,
        typer.Argument(metavar="FILE", help="A CSV file of prices, gzipped or not, or Kraken's zip of them."),
    ],
    symbol: SymbolOption = None,
    date_order: DateOrderOption = None,
    time_column: TimeColumnOption = None,
    close_column: CloseColumnOption = None,
    timezone: TimezoneOption = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Where stored candles differ, keep the file's.")
    ] = False,
    config: ConfigOption = None,
    state_dir: StateDirOption = None,
    dry_run: DryRunOption = False,
) -> None:
    """Add a price file's candles to the store.

    A failed import changes nothing, and a repeated one adds nothing.
    """
    from pyca.cli.context import config_or_default, state_paths
    from pyca.cli.prices import doubt_symbol, files_by_symbol, read_price_file
    from pyca.cli.views.history import print_taken
    from pyca.cli.views.output import warn
    from pyca.clock import SystemClock
    from pyca.errors import PycaError, UsageError
    from pyca.history.cleaning import describe_jumps
    from pyca.history.options import Hints
    from pyca.history.store import CandleStore
    from pyca.text import counted, duration, iso

    hints = Hints(date_order, time_column, close_column, timezone)
    settings = config_or_default(config)
    # The store keeps what it is given, so the default plan's symbol is no ground for a guess.
    if symbol is None and settings.path is None:
        raise UsageError(f"say which market {file} holds, as in --symbol btcusd")
    ((symbol, (path,)),) = files_by_symbol([file], symbol, settings).items()
    doubt_symbol(symbol)
    reading = read_price_file(path, symbol, hints)
    in_file = reading.candles
    # An unfinished candle would stand in the way of the finished one.
    candles = in_file.closed_by(SystemClock().now())
    if not len(candles):
        raise PycaError(f"{path}: no candle has closed yet; the first opens at {iso(int(in_file.time[0]))}")
    if unfinished := len(in_file) - len(candles):
        warn(f"{path}: skipped {counted(unfinished, 'candle')} not yet closed")

    paths = state_paths(settings, state_dir, dry_run=dry_run)
    store = CandleStore.of(paths)
    merge = store.merge(symbol, candles, replace=replace)
    if merge.first_conflict is not None and not replace:
        warn(
            f"{path}: skipped {counted(merge.conflicts, 'candle')} in conflict with the store, from "
            f"{iso(merge.first_conflict)}. To keep the file's instead, import it again with --replace"
        )
    print(
        f"{symbol}: read {counted(len(candles), 'candle')} of {duration(candles.interval_seconds)}, "
        f"{iso(int(candles.time[0]))} to {iso(int(candles.time[-1]))}"
    )
    print_taken(reading.columns, candles)
    replaced = f", replaced {merge.conflicts:,}" if replace else ""
    print(f"added {merge.added:,}{replaced}, already had {merge.unchanged:,}, in {store.path}")
    for jump in describe_jumps(store.load(symbol, candles.interval_seconds)):
        warn(f"{symbol}: {jump}")
    if paths.mode == "sandbox":
        print("That is the sandbox's store. For the one that dry and live runs share, add --dry-run.")


@history.command()
def sync(
    symbol: SymbolOption = None,
    config: ConfigOption = None,
    state_dir: StateDirOption = None,
    dry_run: DryRunOption = False,
) -> None:
    """Fetch recent hourly and daily candles from the exchange.

    It needs no key. Without --symbol, it fetches those of the config.
    """
    from pyca.cli.context import config_or_default, on_real_prices, state_paths
    from pyca.cli.prices import config_symbols, market_symbol
    from pyca.cli.views.output import warn
    from pyca.clock import SystemClock
    from pyca.config.marks import check_store
    from pyca.errors import PycaError, UsageError
    from pyca.exchange.venues import venue_of
    from pyca.history.store import CandleStore
    from pyca.signals.sync import short_histories, sync_candles
    from pyca.text import counted, duration

    settings = config_or_default(config)
    symbols = config_symbols(settings) if symbol is None else [market_symbol(symbol)]
    if not symbols:
        raise UsageError("the config has no rules; say which market, as in --symbol btcusd")
    store = CandleStore(state_paths(settings, state_dir, dry_run=dry_run).candles, settings.exchange.table)
    check_store(store.path, settings.exchange.table)
    settings = on_real_prices(settings) if dry_run else settings
    result = sync_candles(venue_of(settings).connect(SystemClock()), store, symbols)
    for message in result.warnings:
        warn(message)
    for name, added in result.added.items():
        parts = (f"{counted(count, 'candle')} of {duration(interval)}" for interval, count in added.items())
        print(f"{name}: added {' and '.join(parts)}" if any(added.values()) else f"{name}: nothing new")
    for cause, fix in short_histories(settings, store):
        warn(f"{cause}; {fix}")
    if result.added and settings.exchange.environment == "sandbox" and not settings.exchange.base_url:
        warn("these are the sandbox's prices, and not the market's; for real ones, add --dry-run")
    if result.problems:
        raise PycaError("\n".join(f"cannot sync {name}: {why}" for name, why in result.problems.items()))


@history.command()
def show(
    symbol: SymbolOption = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
    state_dir: StateDirOption = None,
    dry_run: DryRunOption = False,
    demo: DemoOption = False,
) -> None:
    """List the stored series."""
    from dataclasses import asdict
    from decimal import Decimal

    from pyca.cli.context import config_or_default, state_paths
    from pyca.cli.prices import market_symbol
    from pyca.cli.views.output import print_json, print_rows
    from pyca.errors import PycaError
    from pyca.history.store import CandleStore
    from pyca.text import duration, iso, plain

    wanted = None if symbol is None else market_symbol(symbol)
    store = CandleStore.of(state_paths(config_or_default(config), state_dir, dry_run=dry_run, demo=demo))
    stored = store.series()
    series = [each for each in stored if wanted in (None, each.symbol)]
    if wanted and not series:
        others = ", ".join(dict.fromkeys(each.symbol for each in stored)) or "nothing"
        raise PycaError(f"no {wanted} candles in {store.path}, which holds {others}")
    records = [
        asdict(each)
        | {name: iso(getattr(each, name)) for name in ("first", "last")}
        | {name: plain(Decimal(repr(getattr(each, name)))) for name in ("first_close", "last_close")}
        for each in series
    ]
    if as_json:
        print_json({"series": records})
        return
    rows = [
        record
        | {"interval_seconds": duration(each.interval_seconds), "rows": f"{each.rows:,}"}
        | {name: record[name][:16].replace("T", " ") for name in ("first", "last")}
        for each, record in zip(series, records, strict=True)
    ]
    print_rows(
        ("symbol", "interval", "candles", "first (UTC)", "last (UTC)", "first close", "last close"),
        [list(row.values()) for row in rows],
        numbers=("candles", "first close", "last close"),
    )
