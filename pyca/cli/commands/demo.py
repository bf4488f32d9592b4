from pathlib import Path
from typing import Annotated

from typer import Option

from pyca.cli.app import app
from pyca.cli.options import PricesOption, StateDirOption, SymbolOption
from pyca.cli.price_options import CloseColumnOption, DateOrderOption, TimeColumnOption, TimezoneOption


@app.command()
def demo(
    config: Annotated[
        Path | None, Option("--config", metavar="FILE", help="Play these rules instead.")
    ] = None,
    state_dir: StateDirOption = None,
    prices: PricesOption = None,
    symbol: SymbolOption = None,
    date_order: DateOrderOption = None,
    time_column: TimeColumnOption = None,
    close_column: CloseColumnOption = None,
    timezone: TimezoneOption = None,
    days: Annotated[int, Option(min=1, max=7300, help="How many days to play, from the first.")] = 365,
    seed: Annotated[int, Option(min=0, help="Which generated market.")] = 1,
) -> None:
    """Play a year of trading in seconds, offline."""
    import shlex

    from pyca import text
    from pyca.cli.context import DEFAULT_PLAN, located_ledger, read_config
    from pyca.cli.prices import config_symbols, doubt_symbol, load_prices, market_symbol
    from pyca.cli.views.demo import print_outcome
    from pyca.cli.views.output import console, progress_bar, warn
    from pyca.config.loading import parse_config, parse_text
    from pyca.demo.play import play
    from pyca.demo.stage import (
        BASKET_SYMBOLS,
        built_in_rules,
        generated_stage,
        has_dates,
        recorded_stage,
        with_herd,
        without_secrets,
    )
    from pyca.errors import UsageError
    from pyca.history.cleaning import describe_jumps
    from pyca.history.options import Hints
    from pyca.ledger.files import read_ledger
    from pyca.reports.plan import table_headline
    from pyca.signals.series import compute_signals

    hints = Hints(date_order, time_column, close_column, timezone)
    paths = located_ledger(config, state_dir, demo=True)
    settings = read_config(config) if config else parse_config(DEFAULT_PLAN)
    symbols = [market_symbol(symbol)] if symbol and not config else config_symbols(settings)
    if not symbols:
        raise UsageError(f"{config} has no rule to play")
    if not config:
        doubt_symbol(symbols[0])
    if prices:
        stage = recorded_stage(load_prices(prices, symbol, settings, hints), days)
    else:
        symbols = symbols if config or symbol else list(BASKET_SYMBOLS)
        stage = generated_stage(with_herd(symbols, settings), days, seed, from_today=has_dates(settings))
    if config is None:
        settings = parse_text(built_in_rules(stage))
    if missing := [each for each in config_symbols(settings) if each not in stage.candles]:
        raise UsageError(
            f"the config trades {missing[0]}, which has no prices; add --prices {missing[0]}=FILE"
        )

    out = console()
    out.print(
        f"pyca demo: {text.iso(stage.start)[:10]} to {text.iso(stage.end)[:10]}, on {stage.label}.",
        style="bold",
    )
    for name, (rule, *_) in settings.groups.items():
        out.print(f"  {name}: {table_headline(rule, settings)}", soft_wrap=True)
    with progress_bar() as progress:
        task = progress.add_task("Finding regimes", total=None)
        signals = compute_signals(settings, stage.candles)
        progress.update(task, description="Trading", total=1)
        played = without_secrets(settings.path) if settings.path else built_in_rules(stage)
        play(settings, played, stage, signals, paths, lambda done: progress.update(task, completed=done))
    for warning in signals.warnings:
        warn(warning)
    for name, candles in stage.candles.items():
        for jump in describe_jumps(candles):
            warn(f"{name}: {jump}")

    with read_ledger(paths.ledger) as ledger:
        print_outcome(settings, ledger)
    flags = (("--config", config), ("--state-dir", state_dir))
    same = "".join(f" {flag} {shlex.quote(str(value))}" for flag, value in flags if value)
    print(f"\nLook closer: `pyca status --demo{same}`, or `pyca report --demo{same} --out demo.html`.")
    print("Next: `pyca --dry-run` follows real prices, with paper money and no key.")
