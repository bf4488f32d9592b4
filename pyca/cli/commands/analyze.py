"""`pyca analyze`: each signal, with its meaning and unit."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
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
from pyca.cli.study_options import PageOption

AsOfOption = Annotated[
    str | None,
    typer.Option(
        "--as-of", metavar="TIME", help="See only the candles closed by then, as 2020-03-13T12:00Z."
    ),
]
DeviceOption = Annotated[
    str | None, typer.Option("--device", metavar="DEVICE", help="auto, cpu, cuda or cuda:N.")
]
PluginOption = Annotated[
    list[str] | None, typer.Option("--plugin", metavar="NAME", help="Run only this plugin; repeatable.")
]


@contextmanager
def _without_collection() -> Iterator[None]:
    """Most of this command is importing numba and pandas, whose objects are not worth searching for garbage."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@app.command()
@_without_collection()
def analyze(
    prices: PricesOption = None,
    symbol: SymbolOption = None,
    as_of: AsOfOption = None,
    device: DeviceOption = None,
    plugin: PluginOption = None,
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
    """Show each signal that a rule can use, with its meaning.

    It reads the stored candles, or the files given with --prices. Further markets serve herd.index.
    With --out it draws the price with its regimes, and what followed each.
    """
    from pyca.cli import analysis_input
    from pyca.cli.context import config_or_default, state_paths
    from pyca.cli.prices import check_output
    from pyca.cli.views import analysis as view
    from pyca.cli.views.output import warn
    from pyca.currencies import Pair
    from pyca.history.options import Hints
    from pyca.signals.running import pick_device

    hints = Hints(date_order, time_column, close_column, timezone)
    settings = config_or_default(config)
    paths = state_paths(settings, state_dir, dry_run=dry_run, demo=demo)
    moment = None if as_of is None else analysis_input.parse_as_of(as_of, settings)
    plugins = analysis_input.chosen_plugins(plugin and [*plugin, *(["regimes"] if out else [])], settings)
    check_output("--out", out, settings, prices)
    spec = settings.analytics.device if device is None else analysis_input.parse_device(device)
    if spec != "auto":
        pick_device(spec, 0)  # a missing GPU is reported before a long file is read

    subject = analysis_input.find_subject(settings, paths, prices, symbol, hints, moment)
    chosen = pick_device(spec, len(subject.markets.candles[subject.symbol]))
    from pyca.signals.analysis import analyze as run_plugins

    analysis = run_plugins(settings, subject.markets, subject.symbol, plugins, chosen)
    for message in (*subject.warnings, *analysis.failures):
        warn(message)
    if out:
        from pyca.reports.pages.analysis_page import write_analysis_page

        pair = Pair("", "") if subject.unnamed_file else settings.pair(subject.symbol)
        write_analysis_page(
            analysis, subject.candles, subject.unnamed_file or subject.symbol, pair, settings, out
        )
    if as_json:
        view.print_document(subject, analysis, chosen)
    else:
        view.print_tables(subject, analysis, chosen, settings)
