"""`pyca backtest`: the config against plain DCA, on past prices."""

from pathlib import Path
from typing import Annotated

import typer

from pyca.cli.app import app
from pyca.cli.options import (
    ConfigOption,
    DemoOption,
    DryRunOption,
    JsonOption,
    PricesOption,
    StateDirOption,
    SymbolOption,
)
from pyca.cli.price_options import CloseColumnOption, DateOrderOption, TimeColumnOption, TimezoneOption
from pyca.cli.study_options import FromOption, PageOption, ToOption

FillsOption = Annotated[Path | None, typer.Option("--fills", metavar="FILE", help="Write every fill as CSV.")]
WindowOption = Annotated[
    str | None,
    typer.Option(
        "--window", metavar="TIME", help="Also start the plan afresh on many dates, for this long: 365d."
    ),
]
StepOption = Annotated[
    str | None,
    typer.Option("--step", metavar="TIME", help="With --window: between start dates. Default: 30d."),
]


@app.command()
def backtest(
    prices: PricesOption = None,
    symbol: SymbolOption = None,
    first: FromOption = None,
    last: ToOption = None,
    window: WindowOption = None,
    step: StepOption = None,
    fills: FillsOption = None,
    out: PageOption = None,
    date_order: DateOrderOption = None,
    time_column: TimeColumnOption = None,
    close_column: CloseColumnOption = None,
    timezone: TimezoneOption = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
    state_dir: StateDirOption = None,
    dry_run: DryRunOption = False,
    demo: DemoOption = False,
) -> None:
    """Replay the config on past prices, beside plain DCA.

    It runs the engine that trades, on the stored candles or the files given with --prices.
    """
    from dataclasses import replace

    from pyca.backtest import windows
    from pyca.backtest.comparison import backtest as run_backtest
    from pyca.backtest.replay import part_of
    from pyca.backtest.study import prepare_study
    from pyca.cli import study_input
    from pyca.cli.context import state_paths
    from pyca.cli.dates import parse_span
    from pyca.cli.prices import check_output
    from pyca.cli.views import backtest as view
    from pyca.cli.views.output import warn
    from pyca.history.options import Hints

    hints = Hints(date_order, time_column, close_column, timezone)
    stride = study_input.parse_windows(window, step)
    settings, _ = study_input.read_settings(config, symbol, prices, hints)
    paths = state_paths(settings, state_dir, dry_run=dry_run, demo=demo)
    start, end = parse_span(first, last, settings)
    check_output("--fills", fills, settings, prices)
    check_output("--out", out, settings, prices)
    history = study_input.load_history(settings, paths, prices, symbol, hints)

    with study_input.showing_progress("Replaying") as progress:
        study = prepare_study(settings, history, start, end)
        fresh = windows.run_windows(study, *stride, part_of(progress, 0, 0.5)) if stride else None
        result = replace(
            run_backtest(study, part_of(progress, 0.5, 1) if stride else progress), windows=fresh
        )
    for message in result.study.warnings:
        warn(message)
    if fills:
        from pyca.reports.exports import write_fills
        from pyca.reports.output import replacing

        with replacing(fills) as file:
            write_fills(result.replay.fills, {book.id: book for book in result.replay.books.values()}, file)
    if out:
        from pyca.reports.pages.study_pages import write_backtest_page

        write_backtest_page(result, out)
    (view.print_document if as_json else view.print_tables)(result)
